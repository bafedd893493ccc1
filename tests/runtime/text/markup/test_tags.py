import re
from collections import Counter

import pytest
from fake_models import STAND_IN, FakeModel, rot13
from hypothesis import given, settings
from hypothesis import strategies as st

from seqedge.runtime.errors import UsageError
from seqedge.runtime.results import Markup
from seqedge.runtime.text.pipeline import Pipeline


def parse(text):
    roles = {"": "open", "/": "close", "!": "alone"}
    parts = filter(None, re.split(r"(<[/!]?\d+>)", text))
    return tuple(
        Markup(int(tag[2]), roles[tag[1]]) if (tag := re.fullmatch(r"<(\D?)(\d+)>", part)) else part
        for part in parts
    )


def reverse(text):
    """Reverses the words, and keeps quotes around the same ones."""
    return " ".join(reversed(re.findall(r'"[^"]*"|[^\s"]+', rot13(text))))


def translate(text, behaviour):
    return Pipeline(FakeModel(behaviour)).translate_marked([parse(text)])[0].parts


@pytest.mark.parametrize(
    ("text", "behaviour", "expected"),
    [
        ("click <1>here</1> to read <2>more</2>", reverse, "<2>zber</2> ernq gb <1>urer</1> pyvpx"),
        ("now <1>open <2>this</2> door</1> please", reverse, "cyrnfr <1>qbbe <2>guvf</2> bcra</1> abj"),
        ("first <1><!2></1> then <!3> ends", reverse, "raqf <!3> gura <1><!2></1> svefg"),
        (
            "One is <1>good. Two is bad. Six</1> is fine.",
            rot13,
            "Bar vf <1>tbbq. Gjb vf onq. Fvk</1> vf svar.",
        ),
        ("<1>Go home.</1> <2>Sit down.</2>", rot13, "<1>Tb ubzr.</1> <2>Fvg qbja.</2>"),
        ("he saw <1>red</1> and red cars", rot13, "ur fnj <1>erq</1> naq erq pnef"),
    ],
)
def test_markup_ends_up_around_the_matching_words(text, behaviour, expected):
    assert translate(text, behaviour) == parse(expected)


def test_the_sentence_is_translated_whole_and_without_its_tags():
    model = FakeModel()
    Pipeline(model).translate_marked([parse("The <1>re</1>d house <2>fell</2>.")])
    assert model.calls[0] == ["The red house fell."]


@st.composite
def marked_texts(draw):
    text, opened = "", []
    choices = [
        "<",
        "<",
        ">",
        ">",
        "!",
        "cat ",
        "Big dogs",
        " ",
        ". ",
        ", ",
        "\n",
        "{x}",
        "🎉",
        "DO NOT RUN ",
        '"',
        "- ",
    ]
    for key, choice in enumerate(draw(st.lists(st.sampled_from(choices), max_size=30))):
        if choice == "<":
            opened.append(key)
            text += f"<{key}>"
        elif choice == ">":
            text += f"</{opened.pop()}>" if opened else ""
        else:
            text += f"<!{key}>" if choice == "!" else choice
    return text + "".join(f"</{key}>" for key in reversed(opened))


def parents(segment):
    stack, found = [None], {}
    for part in segment:
        if isinstance(part, Markup) and part.role == "open":
            found[part.key] = stack[-1]
            stack.append(part.key)
        elif isinstance(part, Markup) and part.role == "close":
            assert stack.pop() == part.key
    assert stack == [None]
    return found


@pytest.mark.parametrize(
    "behaviour", [reverse, lambda text: STAND_IN.sub("", rot13(text)), lambda text: "Ja"]
)
@settings(derandomize=True, max_examples=250, deadline=None)
@given(marked_texts())
def test_each_markup_comes_out_once_and_nested_as_it_was(behaviour, text):
    source, result = parse(text), translate(text, behaviour)
    assert Counter(p for p in result if isinstance(p, Markup)) == Counter(
        p for p in source if isinstance(p, Markup)
    )
    assert parents(result) == parents(source)
    assert "".join(p for p in result if isinstance(p, str)).count("{x}") == text.count("{x}")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(marked_texts())
def test_a_model_that_copies_leaves_markup_exactly_where_it_was(text):
    assert translate(text, str) == parse(text)


@pytest.mark.parametrize("text", ["<1>a", "a</1>", "<1><2>a</1></2>"])
def test_badly_nested_markup_is_refused(text):
    with pytest.raises(UsageError, match="Markup"):
        translate(text, str)
