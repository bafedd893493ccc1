import logging

import pytest
from document_doubles import (
    FakeTranslator,
    each_text,
    phrase_book,
    reversing,
    seen,
    shouting,
    translated,
    writing,
)
from hypothesis import given
from hypothesis import strategies as st

from seqedge.documents import translate_document
from seqedge.formats.passages.batch import Batch
from seqedge.formats.passages.pieces import Tag
from seqedge.runtime.text.segments import merge_text

ROLES = ["open", "close", "word", "object", "position", "wrap", "firm_wrap", "break", "boundary"]
words = st.sampled_from(["one ", " two", "Three.", " ", "4", "five six seven", "東京", ","])
tags = st.builds(Tag, st.sampled_from(ROLES), st.none(), st.sampled_from("ab"), st.booleans())
passages = st.lists(words | tags, max_size=14)


def run(pieces, translator):
    batch = Batch(translator.translate_marked, "file")
    passage = batch.add(pieces)
    batch.run()
    return passage.result


@given(passages)
def test_an_unchanged_translation_gives_back_the_same_pieces(pieces):
    assert run(pieces, FakeTranslator()) == merge_text(pieces)


@given(passages, st.sampled_from(["reverse", "short", "long", "drop", "repeat"]))
def test_no_translator_can_lose_repeat_or_disorder_a_tag(pieces, kind):
    translator = {
        "reverse": reversing(),
        "short": writing("x"),
        "long": writing("a b c d e f"),
        "drop": FakeTranslator(lambda segment: ["x"]),
        "repeat": FakeTranslator(lambda segment: [*segment, *segment]),
    }[kind]
    before, after = (
        [p for p in side if isinstance(p, Tag) and p.role != "wrap"]
        for side in (pieces, run(pieces, translator))
    )
    assert sorted(map(id, before)) == sorted(map(id, after))
    for keeps_order in (lambda tag: tag.role == "boundary", lambda tag: tag.ordered and tag.role == "word"):
        assert list(filter(keeps_order, before)) == list(filter(keeps_order, after))


def test_a_file_is_one_call_and_a_repeated_passage_is_sent_once():
    translator = shouting()
    translated("html", "".join(f"<p>Line {n % 300}</p><img alt='Cat {n}'>" for n in range(600)), translator)
    assert [len(call) for call in translator.calls] == [900]


def test_tags_follow_their_words():
    assert translated("html", "<b>red</b> car <i>of mine</i>", reversing()) == "<i>mine of</i> car <b>red</b>"


def test_spaces_stay_outside_a_pair():
    book = phrase_book({"a [red] car": "une voiture[ rouge ]vif"})
    assert translated("html", "a<b> red </b>car", book) == "une voiture <b>rouge</b> vif"


def test_a_pair_inside_a_word_takes_the_whole_word():
    assert seen("html", "The <b>H</b>yper <a>link</a>s and un<i>real</i> ones") == [
        "The [Hyper] [links] and [unreal] ones"
    ]


@pytest.mark.parametrize("whole", ["[]sieh das", "sieh[,] das"])
def test_a_link_left_without_words_is_translated_in_parts(whole):
    book = phrase_book({"see [this] now": whole, "see": "sieh", "this": "das", "now": "jetzt"})
    assert translated("html", "see <a>this</a> now", book) == "sieh <a>das</a> jetzt"


def test_control_characters_are_kept_only_if_they_are_the_sources():
    assert translated("markdown", "a\x1bb", writing("c\x1b\x07d")) == "c\x1bd"


def test_a_row_of_links_is_not_a_sentence():
    assert seen("html", "<a>Home</a> | <a>About us</a>") == ["Home", "About us"]
    assert seen("html", "<span>This is </span><span>one sentence.</span>") == ["[This is] [one sentence.]"]


def test_line_breaks_go_between_the_characters_of_an_unspaced_script():
    assert translated("html", "good old<br>friend of mine", writing("我的好朋友。")) == "我的<br>好朋友。"
    assert seen("markdown", "我的\n朋友") == ["我的朋友"]


@pytest.mark.parametrize("translator", [each_text(lambda text: " \n"), FakeTranslator(flags=("loop",))])
def test_a_doubtful_passage_keeps_its_text_and_is_reported_with_its_line(translator, caplog):
    with caplog.at_level(logging.WARNING, "seqedge"):
        result = translate_document(translator, b"```\n```\n\nHello.\n", format="md", name="a.md")
    assert (result.data, result.flagged) == (b"```\n```\n\nHello.\n", 1)
    assert caplog.messages[0].startswith("a.md:4: ")
