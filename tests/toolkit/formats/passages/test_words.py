"""Markup inside a word, or around a sentence's punctuation, doesn't cut what the translator sees."""

import pytest
from document_doubles import FakeTranslator, each_text, phrase_book, reversing, seen, translated
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree


@pytest.mark.parametrize(
    ("kind", "source", "segment", "translation", "expected"),
    [
        (
            "html",
            "<p>Our <big>L</big><small>AST</small> <big>P</big><small>AGE</small></p>",
            "Our [LAST] [PAGE]",
            "Unsere [LETZTE] [SEITE]",
            "<p>Unsere <big>L</big><small>ETZTE</small> <big>S</big><small>EITE</small></p>",
        ),
        (
            "html",
            "<h2>O<small>LD</small> H<small>OUSE</small></h2>",
            "[OLD] [HOUSE]",
            "[ALTES] [HAUS]",
            "<h2>A<small>LTES</small> H<small>AUS</small></h2>",
        ),
        ("markdown", "The **L**ast one", "The [Last] one", "Der [Letzte] da", "Der **L**etzte da"),
        ("html", "<p><a><b>G</b>arden</a></p>", "Garden", "Hof", "<p><a><b>H</b>of</a></p>"),
        ("html", "<p>on 3<sup>rd</sup> May</p>", "on 3rd May", "am 3. Mai", "<p>am 3. Mai</p>"),
        ("markdown", "the 1<sup>st</sup> day", "the 1st day", "der 1. Tag", "der 1. Tag"),
        ("json", '["the 2<sup>nd</sup> day"]', "the 2nd day", "der 2. Tag", '["der 2. Tag"]'),
        ("html", "<p>Go (now<i>).</i></p>", "Go (now[).]", "Geh (jetzt[).]", "<p>Geh (jetzt<i>).</i></p>"),
        ("html", "<p>Pay <b>$1,250</b></p>", "Pay [$1,250]", "Zahle [$1.250]", "<p>Zahle <b>$1.250</b></p>"),
    ],
)
def test_the_translator_sees_whole_words(kind, source, segment, translation, expected):
    assert seen(kind, source) == [segment]
    assert translated(kind, source, phrase_book({segment: translation})) == expected


@pytest.mark.parametrize(
    ("source", "segments"),
    [
        ("in 2019<sup>e</sup> too", ["in 2019@ too"]),
        ("at 2<sup>n</sup> bytes", ["at 2@ bytes"]),
        ("so <b>A</b><i>Title</i>", ["so [A][Title]"]),
        ("Name <b>*</b>", ["Name"]),
        ('Thanks <span style="font-family:Wingdings">J</span>', ["Thanks @"]),
        ('An <font face="Symbol">a</font> ray', ["An @ ray"]),
    ],
)
def test_indexes_and_symbols_are_no_part_of_a_word(source, segments):
    assert seen("html", f"<p>{source}</p>") == segments


WORDS = [
    "<b>L</b>ast",
    "<b>P</b><i>AGE</i>",
    "O<i>LD</i>",
    "<a><b>G</b>arden</a>",
    "<b><u>A</u></b><i><s>BC</s> d</i>",
]


@given(st.lists(st.sampled_from([*WORDS, "word", " ", "<b>I</b>", "<i>).</i>", "X"]), min_size=1, max_size=6))
def test_each_tag_comes_back_once_and_well_nested(words):
    def tags(page):
        return sorted(element.tag for element in etree.fromstring(page).iter())

    page = f"<p>{''.join(words)}</p>"
    assert translated("html", page, FakeTranslator()) == page
    for translator in (reversing(), each_text(str.swapcase), each_text(lambda text: "5")):
        assert tags(translated("html", page, translator)) == tags(page)
