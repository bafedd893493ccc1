import json
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path

import pytest
from fake_models import FakeModel

from seqedge import Translator
from seqedge.runtime.errors import InputError, SourceTooLongError, UsageError
from seqedge.runtime.results import Markup
from seqedge.translation.options import TranslateOptions
from seqedge.translator import start_call, translator_for

CASES = Path(__file__).parents[1] / "runtime" / "text" / "protect" / "protected.jsonl"


@pytest.fixture
def fake():
    return translator_for(FakeModel())


@pytest.fixture(scope="module")
def t5(t5_int8):
    return Translator(t5_int8)


def german(translator, text, **options):
    return translator.translate(text, target="de", **options)[0].text


def test_a_single_string_is_one_text(fake):
    assert [result.text for result in fake.translate("Go home.")] == ["Tb ubzr."]


def test_a_stream_reads_no_further_than_its_window(fake):
    numbers = count()
    results = fake.stream((f"dog {number}" for number in numbers), window=10)
    assert [result.text for result in islice(results, 2)] == ["qbt 0", "qbt 1"]
    assert next(numbers) == 10


def test_raw_mode_gives_each_text_to_the_model_as_it_is(fake):
    assert [result.text for result in fake.translate(["- Go. {a}", ""], raw=True)] == ["- Tb. n", ""]


def test_a_text_too_long_for_raw_mode_is_named_by_its_place(fake):
    with pytest.raises(SourceTooLongError) as error:
        list(fake.stream(["a", "b", "c", "word " * 600], raw=True, window=2))
    assert error.value.index == 3


def test_joined_lines_keep_their_source(fake):
    (result,) = fake.translate("Go\nhome.", join_lines=True)
    assert (result.source, result.text) == ("Go\nhome.", "Tb ubzr.")


def test_progress_adds_up_to_the_number_of_texts(fake):
    steps = []
    start_call(fake, TranslateOptions(), steps.append).translate(
        ["One. Two. Six.", "", "Ten is. Many are. Few go."]
    )
    assert steps == [1, 1, 1]


@pytest.mark.parametrize(
    ("texts", "options", "error"),
    [
        (["a"], {"beam": 0}, UsageError),
        (["a"], {"raw": True, "glossary": {"a": "b"}}, UsageError),
        ([b"a"], {}, UsageError),
        ([None], {"join_lines": True}, UsageError),
        (["caf\udce9"], {}, InputError),
    ],
)
def test_bad_arguments_are_refused(fake, texts, options, error):
    with pytest.raises(error):
        fake.translate(texts, **options)


@pytest.mark.parametrize("target", ["de", "fr", "ro"])
def test_t5_keeps_every_span_and_translates_the_words_around_it(t5, target):
    cases = [json.loads(line) for line in CASES.read_text("utf-8").splitlines()]
    results = t5.translate([case["text"] for case in cases], target=target)
    for case, result in zip(cases, results, strict=True):
        assert [result.text.count(span) for span in case["keep"]] == [1] * len(case["keep"])
        prose = re.sub("|".join(map(re.escape, case["keep"])), "", case["text"])
        words = re.findall(r"[A-Za-z]{3,}", prose)
        assert sum(word in re.findall(r"\w+", result.text) for word in words) <= len(words) / 2, result.text
        assert result.flags == ()


def test_t5_translates_every_sentence_of_a_paragraph(t5):
    sentences = ["We have 5 dogs.", "The house is red.", "It rained all day.", "Where is the station?"]
    alone = [result.text for result in t5.translate(sentences, target="de", raw=True)]
    assert german(t5, "  ".join(sentences)) == "  ".join(alone)


def test_t5_translates_capitals_like_ordinary_case(t5):
    assert (
        german(t5, "THE MEETING IN PARIS IS CANCELLED.")
        == german(t5, "The meeting in Paris is cancelled.").upper()
    )


def test_t5_writes_letters_that_its_vocabulary_lacks(t5):
    assert german(t5, "Oil prices fell.").startswith("Die Ölpreise")


def test_t5_uses_the_glossary(t5):
    assert german(t5, "The dog is in the garden.", glossary={"garden": "Park"}).endswith(" Park.")


def test_t5_moves_markup_with_its_words(t5):
    opening, closing = Markup(1, "open"), Markup(1, "close")
    (result,) = t5.translate_marked([("I have ", opening, "seen", closing, " the red house.")], target="de")
    assert result.parts == ("Ich habe das rote Haus ", opening, "gesehen", closing, ".")


def test_threads_can_share_a_translator(t5):
    def translate(target):
        return t5.translate("Hello {name}, we have 5 dogs.", target=target)[0].text

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(translate, ["de", "fr", "ro"])) == [
            translate(target) for target in ("de", "fr", "ro")
        ]
