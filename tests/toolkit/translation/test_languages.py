"""Detecting a text's language, and choosing the model by it."""

import subprocess
import sys

import pytest
from fake_models import FakeModel, rot13

import seqedge
from seqedge.runtime.errors import LanguageError, UsageError
from seqedge.translator import translator_for

ITALIAN, GERMAN, ENGLISH = "Siamo chiusi la domenica.", "Das Essen war kalt.", "The food was cold."


class ModelForEachSource:
    is_loaded = False

    def __init__(self, *sources):
        self.sources, self.chosen = sources, set()

    def usual_source(self, target):
        return "en"

    def languages(self, source, target):
        return None if source == "auto" else source or "en", target

    def directions(self, source, target, caller):
        if (source or "en") not in self.sources:
            raise LanguageError("No such model.")
        if (source or "en") == target:
            raise UsageError("Name the `source`.")
        self.chosen.add(source or "en")
        return [FakeModel(source=source or "en", target=target)]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        (ITALIAN, "it"),
        ("Bonjour", "fr"),
        ("Invalid value.", "en"),
        ("我的包裹还没有到。", "zh"),
        ("Siehe https://example.org/the/best/of/the/world für mehr.", "de"),
        ("12 345 !", None),
    ],
)
def test_detect(text, language):
    assert seqedge.detect(text).language == language


def test_detection_can_be_limited_to_some_languages():
    assert seqedge.detect(ITALIAN, languages=["Spanish", "de"]).language == "es"


@pytest.mark.parametrize("source", [None, "auto"])
@pytest.mark.parametrize("target", ["de", "en"])
def test_the_model_is_chosen_for_the_language_of_the_text(source, target):
    models = ModelForEachSource("en", "it")
    results = translator_for(models).stream(["", ITALIAN, "Ciao"], source=source, target=target, window=1)
    assert [result.text for result in results] == ["", rot13(ITALIAN), "Pvnb"]
    assert models.chosen == {"it"}


@pytest.mark.parametrize("source", [None, "auto"])
def test_a_language_that_no_model_reads_is_refused_by_name(source):
    with pytest.raises(LanguageError, match="The text is in Italian"):
        translator_for(ModelForEachSource("en")).translate(ITALIAN, source=source, target="de")


@pytest.mark.parametrize(("texts", "source"), [([ITALIAN, ITALIAN, ENGLISH], None), ([ITALIAN], "en")])
def test_strays_and_a_named_source_change_no_model(texts, source):
    models = ModelForEachSource("en", "it")
    first, *_ = translator_for(models).translate(texts, source=source, target="de")
    assert (first.text, first.flags, models.chosen) == (ITALIAN, ("other_language", "source_kept"), {"en"})


@pytest.mark.parametrize(("text", "source", "target"), [(GERMAN, None, "de"), (ENGLISH, "auto", "en")])
def test_text_in_the_target_language_stays_with_a_notice(text, source, target, caplog):
    (result,) = translator_for(ModelForEachSource("en")).translate(text, source=source, target=target)
    assert (result.text, result.flags) == (text, ())
    assert "already in" in caplog.text


def test_an_ordinary_sentence_loads_neither_the_detector_nor_cldr(t5_int8):
    program = (
        "import sys, seqedge;"
        "translator = seqedge.Translator(sys.argv[1], threads=1);"
        "translator.translate(['Hello world', 'The room was dirty.'], target='de');"
        "print({'py3langid', 'babel'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", program, t5_int8], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("set()\n", "")


MIXED = [
    "Hi team, our new price list is online at https://example.com/prices 🎉",
    "Vi ricordiamo che i nostri uffici resteranno chiusi per tutta la prossima settimana a causa dei lavori.",
    "See you on Monday.",
]


@pytest.mark.parametrize("source", [None, "auto"])
@pytest.mark.parametrize("sentences", [MIXED, MIXED[1:], [*MIXED[1:], ITALIAN, ITALIAN, ITALIAN]])
def test_a_mixed_text_is_translated_as_far_as_a_model_reads_it(source, sentences):
    [result] = translator_for(ModelForEachSource("en")).translate(
        "\n".join(sentences), source=source, target="de"
    )
    assert MIXED[1] in result.text
    assert rot13(MIXED[2]) in result.text
    assert "other_language" in result.flags


def test_a_mixed_texts_source_is_the_language_of_most_sentences():
    models = ModelForEachSource("en", "it")
    translator_for(models).translate("\n".join(MIXED), source="auto", target="de")
    assert models.chosen == {"en"}


def test_a_stray_in_a_text_of_the_target_language_is_flagged():
    text = f"{GERMAN} {GERMAN} {ITALIAN}"
    [result] = translator_for(ModelForEachSource("en")).translate(text, source="auto", target="de")
    assert (result.text, result.flags) == (text, ("other_language", "source_kept"))


@pytest.mark.parametrize("emoji", ["🎉", "👍🏽"])
@pytest.mark.parametrize(
    "foreign",
    [
        "Новые цены уже на сайте.",
        "الأسعار الجديدة متاحة الآن على الموقع.",
        "नई कीमतें अब वेबसाइट पर हैं।",
        "新的价格已经在网站上公布了。",
    ],
)
def test_a_sentence_in_another_script_after_an_emoji_is_flagged(emoji, foreign):
    [result] = translator_for(FakeModel()).translate(f"Our list is online {emoji} {foreign}")
    assert result.text == f"{rot13('Our list is online')} {emoji} {foreign}"
    assert "other_language" in result.flags
