from xml.etree import ElementTree

import pytest
from document_doubles import (
    HOSTILE,
    FakeTranslator,
    awkward_text,
    reversing,
    seen,
    translated,
    writing,
)
from hypothesis import example, given

from seqedge.runtime.errors import InputError


def old(body, attributes=""):
    return (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">'
        f'<file source-language="en"{attributes}><body>{body}</body></file></xliff>'
    )


def unit(source, rest="", attributes=""):
    return f'<trans-unit id="u"{attributes}><source>{source}</source>{rest}</trans-unit>'


def new(segments):
    return (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en">'
        f"<file><unit>{segments}</unit></file></xliff>"
    )


def target(text):
    return text[text.index(">", text.index("<target")) + 1 : text.index("</target>")]


def test_a_missing_target_is_added_after_its_source_and_marked_for_review():
    result = translated("xliff", old(unit("Hello", "<!-- c --><note>Keep</note>")))
    added = '<target state="needs-review-translation" state-qualifier="mt-suggestion">HELLO</target>'
    expected = old(unit("Hello", f"{added}<!-- c --><note>Keep</note>"), ' target-language="de"')
    assert result == f'<?xml version="1.0" encoding="UTF-8"?>\n{expected}\n'


def test_version_2_marks_the_segment():
    source = '<source>a <pc id="1">b <ph id="2"/></pc> c</source>'
    result = translated(
        "xliff", new(f"<segment>{source}</segment><ignorable><source> x</source></ignorable>"), reversing()
    )
    root = ElementTree.fromstring(result)
    assert target(result) == 'c <pc id="1"><ph id="2"/> b</pc> a'
    assert (root.get("trgLang"), root.find(".//{*}segment").get("state"), result.count("<target")) == (
        "de",
        "translated",
        1,
    )


def test_only_units_that_wait_for_a_translation_get_one():
    body = (
        unit("done", "<target>fertig</target>")
        + unit("same", "<target>same</target>")
        + unit("empty", "<target/>")
        + unit("copied", '<target state="new">copied</target>')
        + unit("meant", '<target state="final"/>')
        + unit("other", "<alt-trans><target>x</target></alt-trans>")
        + f'<group translate="no">{unit("locked")}</group>'
    )
    assert seen("xliff", old(body)) == ["empty", "copied", "other"]


@pytest.mark.parametrize(
    ("source", "segment"),
    [
        ('a <g id="1">b</g> c <x id="2"/>', "a [b] c @"),
        ('a <bpt id="1">&lt;b&gt;</bpt>b<ept id="1">&lt;/b&gt;</ept> c', "a [b] c"),
        ('a <x id="START_BOLD_TEXT"/>b<x id="CLOSE_BOLD_TEXT"/> c', "a [b] c"),
        ('a <mrk mtype="protected">Acme</mrk> <ph id="1">code</ph>', "a @ @"),
        ("a\n      <x id='1'/> c", "a @ c"),
        ("<![CDATA[a <b>b</b> c]]>", "a [b] c"),
    ],
)
def test_inline_elements_ride_in_the_sentence(source, segment):
    assert seen("xliff", old(unit(source))) == [segment]
    [[before, after]] = ElementTree.fromstring(translated("xliff", old(unit(source)), reversing())).iterfind(
        ".//{*}trans-unit"
    )
    assert sorted((e.tag, *e.attrib.items()) for e in before) == sorted(
        (e.tag, *e.attrib.items()) for e in after
    )


def test_a_line_end_that_is_not_layout_parts_two_lines():
    assert seen("xliff", old(unit("First line\nSecond line"))) == ["First line", "Second line"]


def test_icu_branches_may_hold_elements():
    source = '{VAR_PLURAL, plural, =1 {{}} other {<x id="N"/> {}}} <x id="M"/>'
    assert target(translated("xliff", old(unit(source.replace("{}", "cats"))))) == source.replace(
        "{}", "CATS"
    )


def test_a_segmented_source_gives_a_segmented_target():
    marked = '<mrk mtype="seg" mid="1">{}.</mrk> <mrk mtype="seg" mid="2">{}.</mrk>'
    result = translated("xliff", old(unit("a. b.", f"<seg-source>{marked.format('a', 'b')}</seg-source>")))
    assert target(result) == marked.format("A", "B")
    assert "</seg-source><target" in result


@given(awkward_text)
@example(HOSTILE)
def test_model_output_adds_no_element(text):
    root = ElementTree.fromstring(translated("xliff", old(unit('a <g id="1">b</g> c')), writing(text)))
    assert [element.tag.partition("}")[2] for element in root.iter()][4:] == ["source", "g", "target", "g"]


@pytest.mark.parametrize("encoding", ["iso-8859-15", "utf-16"])
def test_a_declared_encoding_is_honoured_and_updated(encoding):
    body = old(unit("5 € cœur"))
    assert translated(
        "xliff", f'<?xml version="1.0" encoding="{encoding}"?>\n{body}'.encode(encoding)
    ) == translated("xliff", body)


def test_an_external_entity_is_not_read(tmp_path):
    (tmp_path / "secret").write_text("hidden words")
    translator = FakeTranslator()
    with pytest.raises(InputError, match="entities"):
        translated(
            "xliff",
            f'<!DOCTYPE xliff [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>{old(unit("a &e;"))}',
            translator,
        )
    assert not translator.calls


def test_nested_entities_are_not_expanded():
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    with pytest.raises(InputError, match="entit"):
        translated("xliff", f'<!DOCTYPE xliff [<!ENTITY e0 "ha">{entities}]>{old(unit("&e10;"))}')


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (old("\n\n<trans-unit>"), "in.xliff:3: not well-formed"),
        ("<html/>", "not XLIFF"),
        (old("\n<trans-unit/>"), ":2: this <trans-unit> has no <source>"),
        (old("<group>" * 220 + "</group>" * 220), "nested more than 200"),
        (old("<group>" * 900 + "</group>" * 900), "nested more than 200"),
        (old(unit("a") + unit("b", "<target>c</target>"), ' target-language="fr"'), "translations into fr"),
    ],
    ids=["unclosed", "html", "no source", "deep", "deeper", "mixed"],
)
def test_a_malformed_file_is_refused(text, error):
    with pytest.raises(InputError, match=error):
        translated("xliff", text)
