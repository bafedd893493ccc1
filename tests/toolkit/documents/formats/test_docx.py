import io
import shutil
import subprocess
import zipfile
from collections import Counter

import docx
import pytest
from document_doubles import HOSTILE, FakeTranslator, reversing, shouting, writing
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from lxml import etree

from seqedge.documents import limits, translate_document
from seqedge.runtime.errors import InputError

W = nsdecls("w", "r") + ' xmlns:v="urn:schemas-microsoft-com:vml"'
TEXT_BOX = "<w:r><w:pict><v:textbox><w:txbxContent><w:p>{}</w:p></w:txbxContent></v:textbox></w:pict></w:r>"
WORD_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml"


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(instruction, result):
    mark = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'.format
    code = f"<w:r><w:instrText>{instruction}</w:instrText></w:r>"
    return mark("begin") + code + mark("separate") + run(result) + mark("end")


def saved(document):
    data = io.BytesIO()
    document.save(data)
    return data.getvalue()


def with_paragraphs(*contents):
    document = docx.Document()
    for content in contents:
        document.element.body.sectPr.addprevious(parse_xml(f"<w:p {W}>{content}</w:p>"))
    return saved(document)


def parts_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def with_part(data, name, content, kind=None):
    parts = parts_of(data) | {name: content}
    if kind:
        override = f'<Override PartName="/{name}" ContentType="{kind}"/></Types>'
        parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(b"</Types>", override.encode())
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as archive:
        for part, value in parts.items():
            archive.writestr(part, value)
    return result.getvalue()


def translate(data, translator=None):
    return translate_document(translator or shouting(), data, format="docx", name="in.docx").data


def opened(data):
    return docx.Document(io.BytesIO(data))


def structure(data):
    """Every element but those that carry text."""
    root = etree.fromstring(parts_of(data)["word/document.xml"])
    names = Counter(etree.QName(element).localname for element in root.iter())
    return {
        name: count for name, count in names.items() if name not in ("r", "rPr", "t", "b", "lang", "proofErr")
    }


SENTENCES = {
    run("by", "<w:b/>") + run(" ") + run("word", "<w:b/>"): ["by word"],
    run("Spl") + '<w:proofErr w:type="spellStart"/>' + run("it word", '<w:lang w:val="en-GB"/>'): [
        "Split word"
    ],
    run("a ") + run("bo", "<w:b/>") + run("ld", "<w:b/>") + run(" b"): ["a [bold] b"],
    run("see ") + f'<w:hyperlink w:anchor="x">{run("this page", "<w:i/>")}</w:hyperlink>': [
        "see [this page]"
    ],
    run("go ") + field('HYPERLINK "https://a.org"', "here") + run(" now"): ["go [here] now"],
    run("on ") + field("DATE", "Monday") + run(" we go"): ["on @ we go"],
    run("I ") + '<w:bookmarkStart w:id="1" w:name="a"/><w:bookmarkEnd w:id="1"/>' + run("am here"): [
        "I am here"
    ],
    run("an ")
    + f'<w:del w:id="2"><w:r><w:delText>old</w:delText></w:r></w:del><w:ins w:id="3">{run("odd")}</w:ins>': [
        "an [odd]"
    ],
    "<w:r><w:t>Name</w:t><w:tab/><w:t>Town</w:t><w:br/><w:t>Land</w:t></w:r>": ["Name", "Town", "Land"],
    run("pick ") + f"<w:sdt><w:sdtPr/><w:sdtContent>{run('one')}</w:sdtContent></w:sdt>": ["pick [one]"],
    run("call ")
    + run("print it", '<w:rStyle w:val="HTMLCode"/>')
    + run(" on H")
    + run("2", "<w:vertAlign/>"): ["call @ on H@"],
    run("out ") + TEXT_BOX.format(run("in box")): [
        "out",
        "in box",
    ],
}


@pytest.mark.parametrize(
    ("content", "segments"), SENTENCES.items(), ids=[value[0] for value in SENTENCES.values()]
)
def test_a_paragraph_is_translated_whole_and_keeps_its_elements(content, segments):
    data, translator = with_paragraphs(content), reversing()
    result = translate(data, translator)
    assert translator.seen == segments
    assert structure(result) == structure(data)


def test_an_unchanged_translation_keeps_every_part():
    data = with_paragraphs(*SENTENCES)
    assert parts_of(translate(data, FakeTranslator())) == parts_of(data)


def test_formatting_and_links_follow_their_words():
    link = '<w:hyperlink w:anchor="x">' + run("link", '<w:u w:val="single"/>') + "</w:hyperlink>"
    data = with_paragraphs(
        run("bold", "<w:b/>") + run(" and ") + run("leaning", "<w:i/>") + run(" or ") + link
    )
    [paragraph] = opened(translate(data, reversing())).paragraphs
    assert paragraph.text == "link or leaning and bold"
    assert [(r.text, r.bold, r.italic) for r in paragraph.runs if r.bold or r.italic] == [
        ("leaning", None, True),
        ("bold", True, None),
    ]
    assert [(r.text, r.underline) for r in paragraph.hyperlinks[0].runs] == [("link", True)]
    assert set(paragraph._p.xpath(".//w:lang/@w:val")) == {"de"}


def test_tables_headers_comments_notes_and_text_boxes_are_translated():
    document = opened(with_paragraphs(list(SENTENCES)[-1]))
    document.add_table(1, 1).cell(0, 0).text = "cell"
    document.sections[0].header.paragraphs[0].text = "top"
    document.sections[0].footer.paragraphs[0].text = "bottom"
    paragraph = document.add_paragraph("some ", style="Heading 1")
    document.add_comment(paragraph.add_run("words"), "remark")
    note = "<w:r><w:footnoteRef/></w:r>" + run(" note")
    notes = f'<w:footnotes {W}><w:footnote w:id="1"><w:p>{note}</w:p></w:footnote></w:footnotes>'
    data = translate(with_part(saved(document), "word/footnotes.xml", notes, f"{WORD_TYPE}.footnotes+xml"))
    result = opened(data)
    section = result.sections[0]
    texts = [
        result.tables[0].cell(0, 0),
        section.header.paragraphs[0],
        section.footer.paragraphs[0],
        *result.comments,
        result.paragraphs[1],
    ]
    assert [item.text for item in texts] == ["CELL", "TOP", "BOTTOM", "REMARK", "SOME WORDS"]
    assert result.paragraphs[1].style.name == "Heading 1"
    assert b"> NOTE<" in parts_of(data)["word/footnotes.xml"]
    assert b">IN BOX<" in parts_of(data)["word/document.xml"]


def test_parts_left_untranslated_are_named(caplog):
    chart = "application/vnd.openxmlformats-officedocument.drawingml.chart+xml"
    data = with_part(with_paragraphs(run("a")), "word/charts/chart1.xml", "<c><t>Sales</t></c>", chart)
    translate(with_part(data, "word/embeddings/sheet.xlsx", "x"))
    assert caplog.messages == [
        "in.docx: left untranslated: word/charts/chart1.xml (a chart or diagram)",
        "in.docx: left untranslated: word/embeddings/sheet.xlsx (an embedded file)",
    ]


def test_model_output_adds_no_element():
    data = with_paragraphs(*SENTENCES)
    result = translate(data, writing(HOSTILE))
    assert structure(result) == structure(data)
    assert opened(result).paragraphs[0].text.startswith("<script>alert(1)</script> -->")


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_opens_the_result(tmp_path):
    (tmp_path / "a.docx").write_bytes(translate(with_paragraphs(*SENTENCES)))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run(
        ["soffice", profile, "--headless", "--convert-to", "txt:Text", "a.docx"],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    assert "GO HERE NOW" in (tmp_path / "a.txt").read_text(errors="replace")


@pytest.mark.parametrize(
    ("damage", "error"),
    [
        (lambda data: data[:-200], "damaged"),
        (lambda data: b"\xd0\xcf\x11\xe0" + data, "password"),
        (lambda data: with_part(data, "[Content_Types].xml", "<Types/>"), "no main document"),
        (
            lambda data: with_part(data, "word/document.xml", "<a>\n<b></a>"),
            "in.docx: word/document.xml:2: not well-formed",
        ),
        (
            lambda data: with_part(data, "word/document.xml", '<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>'),
            "entities",
        ),
        (lambda data: with_part(data, "word/big.bin", bytes(4_000_000)), "unpacks to more than 3 MB"),
    ],
)
def test_a_malformed_file_is_refused(damage, error, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", 3_000_000)
    with pytest.raises(InputError, match=error):
        translate(damage(with_paragraphs(run("a"))))
