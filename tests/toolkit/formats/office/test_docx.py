import io
from collections import Counter
from functools import partial

import docx
import pytest
from document_doubles import HOSTILE, FakeTranslator, phrase_book, reversing, writing
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from lxml import etree
from packages import (
    PNG,
    converted_by_libreoffice,
    needs_libreoffice,
    parts_of,
    saved,
    translate_package,
    with_part,
)

from seqedge import Translator
from seqedge.runtime.errors import InputError

translate = partial(translate_package, "docx")

W = nsdecls("w", "r") + ' xmlns:v="urn:schemas-microsoft-com:vml"'
TEXT_BOX = "<w:r><w:pict><v:textbox><w:txbxContent><w:p>{}</w:p></w:txbxContent></v:textbox></w:pict></w:r>"
WORD_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml"


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(instruction, result):
    mark = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'.format
    code = f"<w:r><w:instrText>{instruction}</w:instrText></w:r>"
    return mark("begin") + code + mark("separate") + run(result) + mark("end")


def with_paragraphs(*contents):
    document = docx.Document()
    for content in contents:
        document.element.body.sectPr.addprevious(parse_xml(f"<w:p {W}>{content}</w:p>"))
    return saved(document)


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
    assert translate(data, FakeTranslator()) == data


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


def test_what_is_left_untranslated_is_named(caplog):
    choices = '<w:r><w:fldChar><w:ffData><w:listEntry w:val="Yes"/></w:ffData></w:fldChar></w:r>'
    translate(with_part(with_paragraphs(run("a") + choices), "word/embeddings/sheet.xlsx", "x"))
    assert caplog.messages == [
        "in.docx: left untranslated: word/document.xml (the choices of a legacy form field)",
        "in.docx: left untranslated: word/embeddings/sheet.xlsx (an embedded file)",
    ]


def test_a_choice_gets_a_new_label_and_keeps_its_value():
    choices = '<w:dropDownList><w:listItem w:displayText="yes" w:value="yes"/></w:dropDownList>'
    data = with_paragraphs(
        f"<w:sdt><w:sdtPr>{choices}</w:sdtPr><w:sdtContent>{run('yes')}</w:sdtContent></w:sdt>"
    )
    assert opened(translate(data)).element.xpath("//w:listItem/@* | //w:t/text()") == ["YES", "yes", "YES"]


def bookmark(number, name="_Ref1"):
    return f'<w:bookmarkStart w:id="{number}" w:name="{name}"/>', f'<w:bookmarkEnd w:id="{number}"/>'


def test_a_bookmark_stays_around_the_words_that_a_reference_repeats():
    start, end = bookmark(1)
    data = with_paragraphs(start + run("Table one") + end + run(" shows all the figures"))
    result = opened(translate(data, reversing())).element
    assert result.xpath(
        "//w:r[preceding-sibling::w:bookmarkStart and following-sibling::w:bookmarkEnd]/w:t/text()"
    ) == ["one Table"]


def test_crossed_stray_and_unfinished_bookmarks_cut_no_sentence():
    (a, end_a), (b, end_b), (c, end_c), (d, _) = bookmark(1), bookmark(2), bookmark(3, "_Hlk1"), bookmark(4)
    marks = [a, b, end_a, end_b, c, end_c, d, ""]
    data, translator = (
        with_paragraphs("".join(run(f"w{i} ") + mark for i, mark in enumerate(marks))),
        reversing(),
    )
    assert structure(translate(data, translator)) == structure(data)
    assert translator.seen == ["w0 [w1 w2] w3 w4 w5 w6 w7"]


def drop_cap(letter):
    frame = '<w:framePr w:dropCap="drop" w:lines="3" w:wrap="around" w:vAnchor="text" w:hAnchor="text"/>'
    return f"<w:pPr>{frame}</w:pPr>" + run(letter, '<w:sz w:val="96"/>')


@pytest.mark.parametrize(
    ("letter", "rest", "translation", "expected"),
    [
        ("Y", "esterday we walked.", "Gestern gingen wir.", ["G", "estern gingen wir."]),
        ("I", " walked.", "Ich ging.", ["I", "ch ging."]),
        ("“W", "ait.”", "„Étwas Geduld.“", ["„É", "twas Geduld.“"]),
    ],
)
def test_a_drop_cap_is_the_first_letter_of_the_translation(letter, rest, translation, expected):
    data = with_paragraphs(drop_cap(letter), run(rest))
    cap, body = opened(translate(data, phrase_book({letter + rest: translation}))).paragraphs
    assert [cap.text, body.text] == expected
    assert cap._p.xpath(".//w:framePr/@w:dropCap") == ["drop"]
    assert (cap.runs[0].font.size.pt, body.runs[0].font.size) == (48, None)


def test_a_drop_cap_without_a_size_becomes_a_large_first_letter():
    data = with_paragraphs(drop_cap("Y").replace('<w:sz w:val="96"/>', ""), run("esterday we walked."))
    translator = phrase_book({"Yesterday we walked.": "Gestern gingen wir."})
    [paragraph] = opened(translate(data, translator)).paragraphs
    assert [(r.text, r.font.size and r.font.size.pt) for r in paragraph.runs] == [
        ("G", 24),
        ("estern gingen wir.", None),
    ]


def test_a_drop_cap_does_not_part_letters_that_join():
    data = with_paragraphs(drop_cap("W"), run("e walked."))
    [paragraph] = opened(translate(data, phrase_book({"We walked.": "مشينا."}), target="ar")).paragraphs
    assert [(r.text, r.font.size) for r in paragraph.runs] == [("مشينا.", None)]


def test_a_drop_cap_with_a_bookmark_keeps_its_frame():
    bookmark = '<w:bookmarkStart w:id="1" w:name="start"/><w:bookmarkEnd w:id="1"/>'
    data = with_paragraphs(drop_cap("W") + bookmark, run("e walked."))
    cap, _ = opened(translate(data, phrase_book({"We walked.": "مشينا."}), target="ar")).paragraphs
    assert cap._p.xpath("w:bookmarkStart/@w:name") == ["start"]


def test_a_real_model_translates_the_word_that_a_drop_cap_begins(t5_int8):
    data = with_paragraphs(drop_cap("Y"), run("esterday we walked to the lake."))
    cap, body = opened(translate(data, Translator(t5_int8, threads=1), target="de")).paragraphs
    assert (cap.text, body.text.split()[0]) == ("G", "estern")


def test_a_large_first_letter_stays_one_letter():
    data = with_paragraphs(run("Y", '<w:sz w:val="96"/>') + run("esterday we walked."))
    [paragraph] = opened(
        translate(data, phrase_book({"Yesterday we walked.": "Gestern gingen wir."}))
    ).paragraphs
    assert [(r.text, r.font.size is not None) for r in paragraph.runs] == [
        ("G", True),
        ("estern gingen wir.", False),
    ]


def test_alternative_text_watermarks_and_the_title_are_translated():
    document = opened(
        with_paragraphs(
            '<w:r><w:pict><v:shape alt="a stamp"><v:textpath string="draft"/></v:shape></w:pict></w:r>'
        )
    )
    document.core_properties.title = "report"
    for description in ("a red kite\n\nover a hill", "C:\\photos\\kite", "my kite.png"):
        properties = document.add_picture(io.BytesIO(PNG))._inline.docPr
        properties.attrib.update({"descr": description, "title": "kite"})
    result = opened(translate(saved(document)))
    assert [(s._inline.docPr.get("descr"), s._inline.docPr.get("title")) for s in result.inline_shapes] == [
        ("A RED KITE\n\nOVER A HILL", "KITE"),
        ("C:\\photos\\kite", "KITE"),
        ("my kite.png", "KITE"),
    ]
    assert result.element.xpath("//@alt | //@string") == ["A STAMP", "DRAFT"]
    assert result.inline_shapes[0]._inline.docPr.get("name") == "Picture 1"
    assert result.core_properties.title == "REPORT"


def hebrew_document():
    centred = '<w:pPr><w:keepNext/><w:jc w:val="center"/></w:pPr>' + run(
        "Open Word now.", '<w:b/><w:iCs/><w:u w:val="single"/>'
    )
    document = opened(
        with_paragraphs(centred, '<w:pPr><w:pStyle w:val="SourceCode"/></w:pPr>' + run("x = 1"))
    )
    document.add_table(1, 1)
    return translate(saved(document), writing("פתח את Word 365 עכשיו."), target="he")


def test_a_right_to_left_target_turns_the_document_around():
    result = opened(hebrew_document())
    prose, code = result.paragraphs
    assert [etree.QName(item).localname for item in prose._p.pPr] == ["keepNext", "bidi", "jc"]
    assert [(r.text, r.font.rtl) for r in prose.runs] == [
        ("פתח את ", True),
        ("Word", None),
        (" 365 עכשיו.", True),
    ]
    assert [etree.QName(item).localname for item in prose.runs[0]._r.rPr] == ["b", "bCs", "u", "rtl", "lang"]
    assert not code._p.xpath(".//w:bidi")
    assert result.tables[0]._tbl.xpath("w:tblPr/w:bidiVisual")
    assert result.sections[0]._sectPr.xpath("w:bidi")


@pytest.mark.parametrize("source", ["he", None])
def test_a_left_to_right_target_turns_it_back(source):
    result = opened(translate(hebrew_document(), writing("Öffne es."), source=source, target="de"))
    assert result.element.xpath("//w:bidi | //w:rtl | //w:bidiVisual") == []


def test_model_output_adds_no_element():
    data = with_paragraphs(*SENTENCES)
    result = translate(data, writing(HOSTILE))
    assert structure(result) == structure(data)
    assert opened(result).paragraphs[0].text.startswith("<script>alert(1)</script> -->")


@pytest.mark.slow
@needs_libreoffice
def test_libreoffice_opens_the_result(tmp_path):
    data = translate(with_paragraphs(*SENTENCES))
    assert b"GO HERE NOW" in converted_by_libreoffice(data, "docx", "txt:Text", tmp_path)


def test_a_package_of_another_kind_is_refused():
    with pytest.raises(InputError, match=r"in\.docx: not a Word document.*no main document"):
        translate(with_part(with_paragraphs(run("a")), "[Content_Types].xml", "<Types/>"))


@pytest.mark.parametrize(
    ("content", "segment"),
    [
        (run("Less ") + run("à", '<w:rFonts w:ascii="Wingdings"/>') + run(" more"), "Less @ more"),
        (run("On the 3") + run("rd ", '<w:vertAlign w:val="superscript"/>') + run("day"), "On the 3rd day"),
        (run("OUR VERY ") + run("L", '<w:sz w:val="40"/>') + run("AST DAY"), "OUR VERY [LAST] DAY"),
    ],
)
def test_symbols_are_hidden_and_words_are_whole(content, segment):
    translator = FakeTranslator()
    translate(with_paragraphs(content), translator)
    assert segment in translator.seen


def test_a_styled_initial_stays_in_its_link():
    link = f'<w:hyperlink w:anchor="a">{run("garden")}</w:hyperlink>'
    data = with_paragraphs(run("M", "<w:b/>") + run("y own ") + link)
    [paragraph] = opened(translate(data, phrase_book({"My own [garden]": "[Garten] von mir"}))).paragraphs
    assert [(one.text, one.bold) for one in paragraph.hyperlinks[0].runs] == [("G", True), ("arten", None)]
