import html
import re

import pytest
import srt
import webvtt
from document_doubles import (
    HOSTILE,
    FakeTranslator,
    awkward_text,
    phrase_book,
    reversing,
    seen,
    translated,
    writing,
)
from hypothesis import example, given

from seqedge.runtime.errors import InputError


def subrip(*texts, step=2):
    return "".join(
        f"{n + 1}\n00:00:{n * step:02},000 --> 00:00:{n * step:02},900\n{text}\n\n"
        for n, text in enumerate(texts)
    )


def vtt(*texts):
    return "WEBVTT\n\n" + subrip(*texts).replace(",000", ".000").replace(",900", ".900")


def contents(text):
    return [cue.content for cue in srt.parse(text)]


def test_a_sentence_over_cues_is_translated_whole_and_spread_at_its_comma():
    book = phrase_book(
        {
            "When you come home, we will all eat together.": "Wenn du nach Hause kommst, essen wir.",
            "Good.": "Gut.",
        }
    )
    result = translated("srt", subrip("When you come home,", "we will all eat together.", "Good."), book)
    assert result == subrip("Wenn du nach Hause kommst,", "essen wir.", "Gut.")


@pytest.mark.parametrize(
    ("cues", "sentences"),
    [
        (["I went to", "London with Mr.", "Smith."], ["I went to London with Mr. Smith."]),
        (["I was going...", "...to the shop."], ["I was going to the shop."]),
        (["At the museum", "And here he is."], ["At the museum", "And here he is."]),
        (["When we wrote—", "did we?"], ["When we wrote—", "did we?"]),
        (["Wait...", "Who is it?"], ["Wait...", "Who is it?"]),
        (["- Are you\n- No, I am", "not."], ["Are you", "No, I am not."]),
        (["(door opens)", "MAN:\nWho is\nthere?"], ["(door opens)", "MAN:", "Who is there?"]),
        (["ANN: Come in."], ["ANN", "Come in."]),
        (["♪ Over the hills ♪", "♪ and far away ♪"], ["Over the hills", "and far away"]),
        (["Chapter one", "The storm"], ["Chapter one", "The storm"]),
        (["{\\an8}<i>It was</i>\n<i>a dark</i>", "<i>night.</i>"], ["It was a dark night."]),
        (["I <i>really\nwant</i> it."], ["I [really want] it."]),
        (['<font color="red">So we</font>', '<font color="blue">no way.</font>'], ["So we", "no way."]),
        (["a b"] + [f"c {n}" for n in range(5)], ["a b c 0 c 1 c 2", "c 3 c 4"]),
    ],
)
def test_cues_and_lines_are_joined_only_where_a_sentence_runs_on(cues, sentences):
    assert seen("srt", subrip(*cues)) == sentences
    assert translated("srt", subrip(*cues)).upper().split() == subrip(*cues).upper().split()


def test_a_long_silence_ends_a_sentence():
    assert seen("srt", subrip("I think", "so.", step=30)) == ["I think", "so."]


def test_each_cue_keeps_its_own_styling():
    result = translated(
        "srt", subrip("<i>one two</i>", "<i>three four.</i>"), writing("eins zwei drei vier.")
    )
    assert contents(result) == ["<i>eins zwei</i>", "<i>drei vier.</i>"]


def test_no_cue_is_left_empty_by_a_short_translation():
    book = phrase_book({"Thank you very much.": "Danke.", "Thank you": "Danke", "very much.": "sehr."})
    assert contents(translated("srt", subrip("Thank you", "very much."), book)) == ["Danke", "sehr."]


@pytest.mark.parametrize("gap", ["\n", "\n\n", "\n \n", "\n\n\n\n", "\n" * 5000])
def test_odd_numbers_times_and_spacing_are_kept(gap):
    text = f"\n7\n0:01:39 --> 00:01:41.04 X1:40\nHello.{gap}"
    text += f"9\n00:02:00,0 --> 00:02:01,0\n\n3\n00:03:00,0 --> 00:03:01,0\nBye.{gap}"
    assert translated("srt", text) == text.replace("Hello", "HELLO").replace("Bye", "BYE")


@given(awkward_text)
@example(HOSTILE)
@example("1 00:00:09,000 --> 00:00:10,000")
def test_model_output_adds_no_cue_or_tag(text):
    cues = ["First <b>line</b> and\nsecond", "line.", "<i>Bye.</i>"]
    result = translated("srt", subrip(*cues), writing(text))
    assert [cue.start for cue in srt.parse(result)] == [cue.start for cue in srt.parse(subrip(*cues))]
    assert (result.count("-->"), result.count("<b>"), result.count("\n\n"), "<script" in result) == (
        3,
        1,
        3,
        False,
    )
    result = translated("vtt", vtt(*cues), writing(text))
    assert len(webvtt.from_string(result)) == 3
    assert (result.count("-->"), result.count("<")) == (3, 4)


def test_webvtt_escapes_are_read_and_written():
    assert seen("vtt", vtt("Tom &amp; Ann")) == ["Tom & Ann"]
    [cue] = webvtt.from_string(translated("vtt", vtt("Hi"), writing("a < b & c")))
    assert html.unescape(cue.raw_text) == "a < b & c"


def test_webvtt_keeps_all_but_the_cue_text():
    text = (
        "WEBVTT - title\nKind: captions\n\nREGION\nid:a\n\nSTYLE\n::cue { color: red }\n\n"
        "NOTE a --> b\nmore\n\n"
        "intro\n00:01.000 --> 00:02.000 region:a align:left\n<v.loud Ann Lee>Hello\n \n"
        "next one\n00:03.000 --> 00:04.000\n<v Bob>well <c.red>bye</c></v>\n\nNOTE the end\n"
    )
    assert seen("vtt", text) == ["Hello", "well [bye]"]
    assert translated("vtt", text) == text.replace("Hello", "HELLO").replace("well", "WELL").replace(
        "bye", "BYE"
    )


def test_word_timings_stay_in_order_and_out_of_the_sentence():
    text = vtt("one<00:00:00.200><c> two</c><00:00:00.400><c> six</c>")
    assert seen("vtt", text) == ["one two six"]
    assert translated("vtt", text, reversing()) == vtt(
        "six<00:00:00.200><c> two</c><00:00:00.400><c> one</c>"
    )


@pytest.mark.parametrize(
    ("format", "text", "line"),
    [
        ("srt", "Just some prose.\n", 1),
        ("srt", subrip("One.", "Two.").replace("00:00:02,000", "00:0x:02"), 6),
        ("srt", subrip("One.") + "2\n00:00:02,000 --> \nTwo.\n", 5),
        ("srt", subrip("x" * 5000), 3),
        ("vtt", subrip("One."), 1),
        ("vtt", vtt("One.", "Two.").replace("00:00:02.000", "soon"), 8),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(format, text, line):
    with pytest.raises(InputError, match=f"^in.{format}:{line}: "):
        translated(format, text, FakeTranslator())


def test_a_file_without_cues_comes_back():
    assert (translated("srt", "\n"), translated("vtt", "WEBVTT\n")) == ("\n", "WEBVTT\n")


def test_a_speakers_name_stays_at_the_start_of_each_cue():
    cues = ["Mark Baker: I forgot it, so", "Mark Baker: if you", "Mark Baker: missed it", "Ann: oh no."]
    assert seen("vtt", vtt(*cues)) == ["I forgot it, so if you missed it", "oh no."]
    result = [cue.text for cue in webvtt.from_string(translated("vtt", vtt(*cues), reversing()))]
    assert [text.partition(": ")[0] for text in result] == ["Mark Baker"] * 3 + ["Ann"]


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (
            ["- Ann: Hi.\n- <i>Dr. de Vries (host): Bye.</i>"],
            ["- Ann: HI.\n- <i>Dr. de Vries (host): BYE.</i>"],
        ),
        (["Note: it is hot.", "Note: it is wet."], ["NOTE: IT IS HOT.", "NOTE: IT IS WET."]),
        (["He said: go.", "We need\ntwo things: tea."], ["HE SAID: GO.", "WE NEED\nTWO THINGS: TEA."]),
        (["jsmith: ok."] * 5, ["jsmith: OK."] * 5),
    ],
)
def test_only_names_are_kept(cues, expected):
    assert contents(translated("srt", subrip(*cues))) == expected


ROLLING = [
    " \nwe<00:00:00.200><c> will</c><00:00:00.400><c> now</c><00:00:00.600><c> bake</c>",
    "we will now bake\n ",
    "we will now bake\nsome<00:00:04.200><c> fresh</c><00:00:04.400><c> bread</c>",
    "some fresh bread\n ",
]


def test_rolling_captions_repeat_one_translation_of_each_line():
    book = phrase_book({"we will now bake some fresh bread": "wir backen frisches Brot"})
    result = translated("vtt", vtt(*ROLLING).replace("WEBVTT", "WEBVTT\nLanguage: en"), book)
    lines = [re.sub("<[^>]*>", "", line) for line in result.split("\n") if re.search("[a-z]", line)]
    assert lines == ["Language: de", *["wir backen"] * 3, *["frisches Brot"] * 2]
    assert "<c></c>" not in result
    assert result.count("<c>") == result.count("</c>")
    assert translated("vtt", vtt(*ROLLING), FakeTranslator()) == vtt(*ROLLING)


def test_three_rows_roll_in_subrip_too():
    cues = ["a b", "a b\nc d", "a b\nc d\ne f", "c d\ne f\ng h"]
    assert contents(translated("srt", subrip(*cues), reversing())) == [
        "h g",
        "h g\nf e",
        "h g\nf e\nd c",
        "f e\nd c\nb a",
    ]


def test_a_rubys_reading_is_no_part_of_the_sentence():
    assert seen("vtt", vtt("We saw <ruby>Kyoto<rt>kyoh-toh</rt></ruby> then.")) == ["We saw [Kyoto] then."]
