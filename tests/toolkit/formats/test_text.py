import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqedge.formats.text import rewrap, whole_sentences
from seqedge.io.lines import split_lines

PARAGRAPH = (
    "The committee met in London on Tuesday, and Mr. Smith said that the new line to Edinburgh would open "
    "in 2031. It will carry 400 trains a day, e.g. the night service of the Royal Mail, which asked for it."
)


def read(text):
    return [line for group in whole_sentences(split_lines([text], "f")) for line in group]


def texts(text):
    return [line.text for line in read(text)]


@pytest.mark.parametrize("width", range(36, 100))
def test_no_sentence_is_left_in_pieces_at_any_width(width):
    found = texts(textwrap.fill(PARAGRAPH, width))
    assert found in ([PARAGRAPH], PARAGRAPH.replace("2031. ", "2031.\n").split("\n"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Safety notes\nDo not open the door of the train before it\nhas stopped.",
            ["Safety notes", "Do not open the door of the train before it has stopped."],
        ),
        (
            "- Fix the crash that happens when a\n  file is empty\n- Add a menu",
            ["- Fix the crash that happens when a file is empty", "- Add a menu"],
        ),
        (
            "> We would like to know when the\n> parcel will come.\ntomorrow",
            ["> We would like to know when the parcel will come.", "tomorrow"],
        ),
        (
            "请不要在列车完全停稳之前打开\n车门，谢谢。",
            ["请不要在列车完全停稳之前打开车门，谢谢。"],
        ),
    ],
)
def test_wrapped_text_is_joined_within_its_layout(text, expected):
    assert texts(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "The train has left the station.\niPhones are not allowed on board.\nWe are sorry about that.",
        "Council approves the new bridge\nSchools will close on Friday\nThe mayor has resigned today.",
        "a man is riding a red bicycle\ntwo dogs are playing in the snow\na girl is reading a book",
        "a man is riding a red bicycle .\ntwo dogs are playing in the snow .",
        "The wind came over at night,\nAnd shook the doors of the town,\nAnd no one slept till dawn.",
        "Shopping for the weekend\nmilk\neggs\nbread.",
        "Name of the thing    Price of it\napples from spain    three euros.",
        "Set the two values as follows\nwidth = 80\nheight = 25.",
    ],
)
def test_lines_that_stand_alone_stay_apart(text):
    assert texts(text) == text.split("\n")


@given(
    st.integers(36, 99),
    st.lists(st.text("abä-1.", min_size=1, max_size=30), min_size=1),
    st.sampled_from(["", "  ", "> "]),
)
def test_a_translation_keeps_its_words_and_its_sources_lines(width, words, margin):
    source = textwrap.fill(PARAGRAPH, width, initial_indent=margin, subsequent_indent=margin).replace(
        "\n", "\r\n"
    )
    for line in read(source):
        assert rewrap(line.text, line) in source
        result = rewrap(margin + " ".join(words), line)
        assert result.count("\r\n") == len(line.wraps) and result.replace(">", "").split() == words
