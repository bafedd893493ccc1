import json
import re
from pathlib import Path

import pytest
from fake_models import STAND_IN, FakeModel, rot13
from hypothesis import given, settings
from hypothesis import strategies as st

from seqedge.runtime.text.pipeline import Pipeline

CASES = [
    json.loads(line) for line in (Path(__file__).parent / "protected.jsonl").read_text("utf-8").splitlines()
]
BEHAVIOURS = {
    "copies": rot13,
    "drops": lambda text: STAND_IN.sub("", rot13(text)),
    "drops the first": lambda text: STAND_IN.sub("", rot13(text), count=1),
    "repeats": lambda text: STAND_IN.sub(r"\g<0> \g<0>", rot13(text)),
    "glues": lambda text: STAND_IN.sub(r"\g<0>0", rot13(text)),
    "reverses": lambda text: " ".join(reversed(rot13(text).split())),
    "changes digits": lambda text: re.sub(r"\d", "8", rot13(text)),
}

name = st.text("abcdefgh", min_size=2, max_size=6)
span = st.one_of(
    name.map("{{{}}}".format),
    name.map("{{{{ {} }}}}".format),
    name.map("${{{}}}".format),
    name.map("%({})s".format),
    name.map("`{} it`".format),
    name.map("<{}>".format),
    st.sampled_from(
        [
            "%s",
            "%d",
            "%2$d",
            "🎉",
            "👨‍👩‍👧",
            "≥",
            "東京",
            "Łódź",
            ">>de<<",
            "[CLS]",
            "X1",
            "Z2",
            "\ufdd0",
            "\U000f0000",
        ]
    ),
    st.builds("https://{}.org/{}?lang=en".format, name, name),
    st.builds("{}@{}.com".format, name, name),
    st.builds("/{}/{}.txt".format, name, name),
    st.builds("C:\\{}\\{}.ini".format, name, name),
    st.builds("{}_{}".format, name, name),
    st.integers(10**7, 10**20).map(str),
    st.uuids().map(str),
)
WORDS = ["window", "story", "simply", "town"]


def translate(text, model=None):
    return Pipeline(model or FakeModel()).translate([text])[0]


@pytest.mark.parametrize("behaviour", BEHAVIOURS)
@settings(derandomize=True, max_examples=120, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(WORDS), span, st.sampled_from([" ", ", ", ". "])), min_size=1, max_size=12
    )
)
def test_spans_survive_any_model_and_the_words_between_are_translated(behaviour, items):
    text = "".join(f"{word} {span}{gap}" for word, span, gap in items)
    result = translate(text, FakeModel(BEHAVIOURS[behaviour]))
    for _, kept, _ in items:
        assert result.text.count(kept) == text.count(kept)
    assert not [word for word in WORDS if word in result.text]
    assert result.flags == ()


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.text(st.characters(exclude_categories=["Cs", "M"], exclude_characters=map(chr, range(0x1100, 0x1200))))
)
def test_a_model_that_copies_gives_back_any_text_unchanged(text):
    assert translate(text, FakeModel(str)).text == text


@pytest.mark.parametrize("behaviour", BEHAVIOURS)
def test_the_known_hard_cases_keep_their_spans(behaviour):
    for case in CASES:
        text = translate(case["text"], FakeModel(BEHAVIOURS[behaviour])).text
        assert [text.count(kept) for kept in case["keep"]] == [1] * len(case["keep"])


def test_placeholders_filled_by_position_keep_their_order():
    model = FakeModel(BEHAVIOURS["reverses"])
    assert re.findall("%.", translate("from %s take %d now", model).text) == ["%s", "%d"]
    assert translate("from {a} take {b} now", model).text == "abj {b} gnxr {a} sebz"


def test_a_span_stays_attached_to_what_it_touched():
    model = FakeModel(lambda text: text.replace("Width", "Breite").replace("bold", "fett"))
    assert (
        translate("Width: %dpx or ¥35 in <b>bold</b> now", model).text
        == "Breite: %dpx or ¥35 in <b>fett</b> now"
    )


def test_a_compound_does_not_grow_onto_an_address():
    model = FakeModel(lambda text: "Die X1-Seite ist da")
    assert translate("The https://a.org/x page is up", model).text == "Die https://a.org/x Seite ist da"


def test_a_stand_in_that_the_model_invents_is_not_passed_on():
    model = FakeModel(lambda text: rot13(text).replace("X1", "X1 X2"))
    assert translate("take one {a} now", model).text == "gnxr bar {a} abj"


def test_quotes_and_dashes_that_the_vocabulary_lacks_become_ones_that_it_has():
    assert translate("He said “don’t” – twi\u00adce").text == 'Ur fnvq "qba\'g" - gjvpr'


def test_decomposed_accents_are_composed_in_prose_but_not_in_a_path():
    assert translate("cafe\u0301 at /tmp/cafe\u0301").text == "pnsé ng /tmp/cafe\u0301"


def test_one_rare_character_does_not_hide_a_whole_chinese_clause():
    model = FakeModel(str, source="zh", alphabet=frozenset("我们喜欢山 X1"))
    translate("我们喜欢龘山", model)
    assert model.seen[0] == "我们喜欢X1山"


def test_a_count_is_shown_to_the_model_as_a_number():
    model = FakeModel(lambda text: text.replace(" files of", "-Dateien von"))
    assert translate("%d files of {user}", model).text == "%d Dateien von {user}"
    assert model.seen == ["14 files of X1"]
