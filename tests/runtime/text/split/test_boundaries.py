import pytest
from fake_models import FakeModel, rot13

from seqedge.runtime.text.pipeline import Pipeline


def sent_to_the_model(text, language="en"):
    model = FakeModel(str, source=language, alphabet=None)
    assert Pipeline(model).translate([text])[0].text == text
    return model.calls[0]


@pytest.mark.parametrize(
    ("language", "gap", "sentences"),
    [
        ("en", "  ", ["Mr. Smith left the U.S. on Jan. 5 at noon.", "Did he?", "Yes!"]),
        ("en", " ", ['"Why?" he asked.', '"Because."', "Well... maybe."]),
        ("de", " ", ["Am 3. Oktober kam er z. B. heim.", "Gut."]),
        ("zh", "", ["你好。", "他说：“走吧。”", "“好吗？”", "我们走了！"]),
        ("ko", " ", ["안녕하세요.", "반갑습니다!", "잘 지내요?"]),
        ("my", " ", ["မင်္ဂလာပါ။", "သူ၏ အိမ် ကောင်းလား။"]),
        (None, " ", ["One is here.", "Two is there."]),
    ],
)
def test_each_sentence_reaches_the_model_alone(language, gap, sentences):
    assert sent_to_the_model(gap.join(sentences), language) == sentences


def test_an_emoji_ends_a_sentence_only_between_two_whole_ones():
    text = "Our new list is online 🎉🎉 Come and see it. We 😍 New York and its people."
    assert sent_to_the_model(text) == [
        "Our new list is online",
        "Come and see it.",
        "We X1 New York and its people.",
    ]


def test_a_quoted_speech_is_split_too():
    assert sent_to_the_model('"We won. They lost. It rained."') == ["We won.", "They lost.", "It rained."]


def test_a_full_stop_inside_a_span_ends_nothing():
    assert sent_to_the_model("Run `a. B c` now. See {x}. Go.") == ["Run X1 now.", "See X1.", "Go."]


def test_chinese_sentences_get_a_space_between_them_in_english():
    model = FakeModel({"你好。": "Hello.", "再见。": "Bye."}.get, source="zh", target="en", alphabet=None)
    assert Pipeline(model).translate(["你好。再见。"])[0].text == "Hello. Bye."


def test_a_long_sentence_is_cut_at_its_clauses():
    clauses = ["the quick brown fox jumps", "a lazy dog sleeps all day", "some birds sing at dawn"]
    model = FakeModel(max_source_tokens=8)
    assert Pipeline(model).translate([", ".join(clauses)])[0].text == rot13(", ".join(clauses))
    assert model.seen == clauses


WORDS = [a + b + c for a in "bcdfghklmn" for b in ("an", "el", "io", "ur") for c in "prstvwxyz"]


@pytest.mark.parametrize("gap", [" ", ",", ". "])
def test_nothing_of_a_very_long_line_is_lost(gap):
    text = gap.join(WORDS * 20)
    result = Pipeline(FakeModel(source=None, max_source_tokens=60)).translate([text])[0]
    assert (result.text, result.flags) == (rot13(text), ())


def test_a_long_line_of_an_unspaced_script_is_cut_between_letters():
    text = "".join(chr(0x4E00 + n * 7 % 5000) for n in range(9000))
    model = FakeModel(str, source="zh", alphabet=None, max_source_tokens=50)
    assert Pipeline(model).translate([text])[0].text == text
    assert max(model.count_tokens(model.seen)) <= 50


@pytest.mark.parametrize("names", ["1 " * 900, "1.2.3.4.5.6.7.8.9.0.1.2.3 and " * 4])
def test_long_identifiers_do_not_push_a_sentence_past_the_limit(names):
    result = Pipeline(FakeModel(max_source_tokens=60)).translate([f"Go {names}on"])[0]
    assert (result.text, result.flags) == (rot13(f"Go {names}on"), ())
