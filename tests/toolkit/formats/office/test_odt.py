import io
from collections import Counter
from functools import partial

import pytest
from document_doubles import HOSTILE, FakeTranslator, reversing, shouting, writing
from lxml import etree
from odf import namespaces, teletype
from odf.opendocument import OpenDocumentSpreadsheet, OpenDocumentText, load
from odf.text import A, P, Span
from packages import (
    converted_by_libreoffice,
    needs_libreoffice,
    saved,
    translate_package,
    tree_of,
    with_part,
    with_replaced,
)

from seqedge.runtime.errors import InputError

translate = partial(translate_package, "odt")
PREFIXES = {
    name: getattr(namespaces, f"{name.upper()}NS")
    for name in ("office", "text", "style", "fo", "table", "draw", "svg", "xlink", "dc")
}
XMLNS = " ".join(f'xmlns:{name}="{uri}"' for name, uri in PREFIXES.items())
STYLES = {
    "Bold": 'fo:font-weight="bold"',
    "Edit1": 'xmlns:o="urn:example" o:rsid="1"',
    "Edit2": 'fo:language="en" fo:country="GB"',
    "Low": 'style:text-position="sub 58%"',
}


def span(style, text):
    return f'<text:span text:style-name="{style}">{text}</text:span>'


def document(body):
    styles = "".join(
        f'<style:style style:name="{name}" style:family="text"><style:text-properties {look}/></style:style>'
        for name, look in STYLES.items()
    )
    content = (
        f'<office:document-content {XMLNS} office:version="1.2"><office:automatic-styles>{styles}'
        f"</office:automatic-styles><office:body><office:text>{body}</office:text></office:body>"
        "</office:document-content>"
    )
    return with_part(saved(OpenDocumentText()), "content.xml", content)


def with_paragraphs(*contents):
    return document("".join(f"<text:p>{content}</text:p>" for content in contents))


def texts(data, kind=P):
    return [teletype.extractText(element) for element in load(io.BytesIO(data)).text.getElementsByType(kind)]


def find(data, part, path):
    return tree_of(data, part).xpath(path, namespaces=PREFIXES)


def structure(data):
    names = Counter(
        etree.QName(element).localname for element in find(data, "content.xml", "//office:text//*")
    )
    return {name: count for name, count in names.items() if name not in ("span", "s")}


NOTE = (
    '<text:note text:note-class="footnote"><text:note-citation>a</text:note-citation>'
    "<text:note-body><text:p>a note</text:p></text:note-body></text:note>"
)
COMMENT = (
    '<office:annotation office:name="c"><dc:creator>me</dc:creator><text:p>why</text:p></office:annotation>'
)
LINK = '<text:a xlink:type="simple" xlink:href="https://example.org/">this page</text:a>'
BOX = "<draw:text-box><text:p>in box</text:p></draw:text-box>"
SENTENCES = {
    span("Edit1", "Spl") + span("Edit2", "it") + " word": ["Split word"],
    "a " + span("Bold", "bo" + span("Edit1", "ld")) + " b": ["a [bold] b"],
    f"see {LINK} now": ["see [this page] now"],
    f"so{NOTE} it is": ["so@ it is", "a note"],
    f'an {COMMENT}odd<office:annotation-end office:name="c"/> one': ["an [odd] one", "why"],
    f"and {COMMENT}then": ["and then", "why"],
    'I <text:bookmark-start text:name="b"/>am<text:bookmark-end text:name="b"/> here': ["I [am] here"],
    "on <text:date>Monday</text:date> we\n   go": ["on @ we go"],
    'Name<text:tab/>Town<text:line-break/>Land<text:s text:c="9"/>Sea': ["Name", "Town", "Land", "Sea"],
    "call " + span("Source_20_Text", "print it") + " on H" + span("Low", "2"): ["call @ on H@"],
    f"out <draw:frame>{BOX}<svg:desc>a box</svg:desc></draw:frame>": [
        "out",
        "in box",
        "a box",
    ],
}


@pytest.mark.parametrize(("content", "segments"), SENTENCES.items(), ids=[s[0] for s in SENTENCES.values()])
def test_a_paragraph_is_translated_whole_and_keeps_its_elements(content, segments):
    data, translator = with_paragraphs(content), reversing()
    assert structure(translate(data, translator)) == structure(data)
    assert translator.seen == segments


def test_an_unchanged_translation_gives_the_same_file():
    data = with_paragraphs(*SENTENCES)
    assert translate(data, FakeTranslator()) == data


def test_formatting_and_links_follow_their_words():
    result = translate(with_paragraphs(f"{span('Bold', 'bold')} or {LINK}"), reversing())
    assert (texts(result), texts(result, Span), texts(result, A)) == (
        ["page this or bold"],
        ["bold"],
        ["page this"],
    )


def test_spaces_that_indent_a_paragraph_survive():
    result = translate(with_paragraphs("<text:s/>one", "\n  two"))
    assert texts(result) == [" ONE", "TWO"]
    assert len(find(result, "content.xml", "//text:p[1]/text:s")) == 1


def test_code_deleted_text_and_computed_cells_are_kept():
    cell = "<table:table-cell {}><text:p>{}</text:p></table:table-cell>".format
    row = cell('office:value-type="date" office:date-value="2020-05-01"', "May") + cell("", "a cell")
    translator = FakeTranslator()
    body = (
        "<text:tracked-changes><text:changed-region><text:deletion><text:p>gone</text:p></text:deletion>"
        "</text:changed-region></text:tracked-changes><text:h>top</text:h>"
        '<text:p text:style-name="Preformatted_20_Text">'
        f"x = y</text:p><table:table><table:table-row>{row}</table:table-row></table:table>"
    )
    translate(document(body), translator)
    assert translator.seen == ["top", "a cell"]


def test_headers_the_title_and_the_language_are_translated():
    header = "<style:header><text:p>top</text:p></style:header>"
    page = f'<style:master-page style:name="A">{header}</style:master-page>'
    styles = (
        f"<office:document-styles {XMLNS}><office:styles/>"
        f"<office:master-styles>{page}</office:master-styles></office:document-styles>"
    )
    data = with_part(with_paragraphs("a"), "styles.xml", styles)
    data = with_part(
        data, "meta.xml", f"<office:document-meta {XMLNS}><dc:title>name</dc:title></office:document-meta>"
    )
    result = translate(data, target="pt-BR")
    assert find(result, "styles.xml", "//text:p/text() | //@fo:language | //@fo:country") == [
        "pt",
        "BR",
        "TOP",
    ]
    assert find(result, "content.xml", "//@fo:language | //@fo:country") == ["pt", "BR"]
    assert find(result, "meta.xml", "//dc:title/text()") == ["NAME"]


def test_a_right_to_left_target_turns_the_text_around_and_keeps_it_bold():
    result = translate(with_paragraphs("a"), target="ar")
    [default] = find(result, "styles.xml", "//style:default-style/style:paragraph-properties")
    assert sorted(default.attrib.values()) == ["right", "rl-tb"]
    assert find(result, "content.xml", "//@style:font-weight-complex") == ["bold"]


def test_what_is_left_untranslated_is_named(caplog):
    translate(with_paragraphs('a<draw:frame><draw:object xlink:href="./Object 1"/></draw:frame>'))
    assert caplog.messages == ["in.odt: left untranslated: Object 1 (an embedded chart, formula or file)"]


def test_model_output_adds_no_element():
    data = with_paragraphs(*SENTENCES)
    result = translate(data, writing(HOSTILE))
    assert structure(result) == structure(data)
    assert texts(result)[0].startswith("<script>alert(1)</script> -->")


def test_a_spreadsheet_or_a_file_with_a_password_is_refused():
    with pytest.raises(InputError, match="another kind of document"):
        translate(saved(OpenDocumentSpreadsheet()))
    end = "</manifest:manifest>"
    with pytest.raises(InputError, match=r"in\.odt: has a password"):
        translate(
            with_replaced(
                with_paragraphs("a"), "META-INF/manifest.xml", end, f"<manifest:encryption-data/>{end}"
            )
        )


@pytest.mark.slow
@needs_libreoffice
def test_libreoffice_opens_the_result(tmp_path):
    data = translate(with_paragraphs(*SENTENCES), shouting())
    assert b"SEE THIS PAGE NOW" in converted_by_libreoffice(data, "odt", "txt:Text", tmp_path)
