from functools import partial
from xml.etree import ElementTree

import pytest
from fake_models import FakeModel, rot13
from hypothesis import given
from hypothesis import strategies as st

from seqedge.formats.passages.batch import Batch
from seqedge.server.xml_text import XmlOptions, translate_xml
from seqedge.translator import translator_for


def translated(text, model=None, **options):
    translate = partial(translator_for(model or FakeModel(alphabet=None)).translate_marked, source="en")
    chosen = {name: frozenset(value) if isinstance(value, list) else value for name, value in options.items()}
    return translate_xml(text, XmlOptions(**chosen), Batch(translate, "text"))


@pytest.mark.parametrize(
    ("text", "options", "sentences"),
    [
        ("Press <b>this key</b> now.", {}, ["Press this key now."]),
        ("<doc><title>the title</title><p>the text</p></doc>", {}, ["the title", "the text"]),
        ("<d><p>It had been </p><p>running late.</p></d>", {}, ["It had been", "running late."]),
        (
            "<d><p>It had been </p><p>Anna again.</p></d>",
            {"non_splitting_tags": ["p"]},
            ["It had been Anna again."],
        ),
        ("<d><p>the red </p><p>house</p></d>", {"outline_detection": False}, ["the red house"]),
        (
            "the title<hr/>the text <q>the quote</q>",
            {"splitting_tags": ["hr", "q"]},
            ["the title", "the text", "the quote"],
        ),
        ("the title\nthe text", {}, ["the title", "the text"]),
        ("the red\nhouse", {"newline": "wrap"}, ["the red house"]),
    ],
)
def test_where_sentences_end(text, options, sentences):
    model = FakeModel()
    translated(text, model, **options)
    assert set(sentences) <= set(model.seen)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Open <x a='>'>the <b>Menu</b>\n&lt;</x> now.", "Bcra <x a='>'>the <b>Menu</b>\n&lt;</x> abj."),
        (
            '<?xml version="1.0"?>\n<a><!-- note -->Good day.</a>',
            '<?xml version="1.0"?>\n<a><!-- note -->Tbbq qnl.</a>',
        ),
        ("Use &brand; with <![CDATA[a <b>]]> now.", "Hfr &brand; jvgu <![CDATA[a <b>]]> abj."),
        ("Good caf&#233; food.", "Tbbq pnsé sbbq."),
        ("Good <b>day.", "Tbbq <b>qnl."),
    ],
)
def test_what_is_kept(text, expected):
    assert translated(text, ignore_tags=["x"]) == expected


WORDS = st.sampled_from(
    [" Good day. ", " the red house ", " fish &amp; chips ", "\n", " ", "<e/>", "<x></x>"]
)
FRAGMENTS = st.recursive(
    WORDS,
    lambda inner: (
        st.builds("<{0}>{1}</{0}>".format, st.sampled_from("abpx"), st.lists(inner).map("".join))
        | st.lists(inner, max_size=4).map("".join)
    ),
    max_leaves=10,
)


@given(FRAGMENTS, st.booleans(), st.sampled_from(["boundary", "wrap"]), st.booleans())
def test_the_result_is_well_formed_and_has_every_element(text, outline_detection, newline, reverses):
    def behave(sentence):
        return " ".join(rot13(sentence).split()[:: -1 if reverses else 1])

    options = {"ignore_tags": ["x"], "splitting_tags": ["p"], "non_splitting_tags": ["a"], "newline": newline}
    output = translated(text, FakeModel(behave), outline_detection=outline_detection, **options)
    before, after = (ElementTree.fromstring(f"<r>{each}</r>") for each in (text, output))
    assert sorted(element.tag for element in after.iter()) == sorted(element.tag for element in before.iter())
    assert len("".join(after.itertext()).split()) == len("".join(before.itertext()).split())
