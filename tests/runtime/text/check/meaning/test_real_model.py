"""Faults that t5-small makes on everyday text."""

import re

import pytest

from seqedge import Translator
from seqedge.runtime.models.direction import direction_of
from seqedge.runtime.models.seq2seq import Model
from seqedge.runtime.options import SearchOptions
from seqedge.runtime.results import Markup


@pytest.fixture(scope="module")
def translator(t5_int8):
    return Translator(t5_int8, threads=1)


@pytest.mark.parametrize(
    ("target", "text", "has", "lacks"),
    [
        ("de", "The room was dirty and the staff were rude.", "schmutzig", "Frühstück"),
        ("de", "Yes, my dear!", "Ja", "Kolleg"),
        ("de", "The pool is 10 feet deep.", "10 Fuß", "Meter"),
        ("fr", "Loading…", "Chargement", "Loading"),
        ("fr", "Next item", "", "COMMISSION"),
        ("de", "Berlin", "Berlin", "X1"),
        ("de", "must be greater than %{count}", "%{count}", "Jahre"),
        ("fr", "has to be under {count}", "{count}", "ans"),
        ("de", "{n}th", "{n}.", "th"),
        ("de", "We are closed on Wed.", "Mittwoch", "Wed"),
        ("de", "Mr", "Herr", "Abgeordnet"),
        ("de", "[ Gentle acoustic outro ]", "akustisch", "Gentle"),
        ("de", "Status", "Status", "X1"),
    ],
)
def test_it_is_cured(translator, target, text, has, lacks):
    (result,) = translator.translate(text, target=target)
    assert has in result.text and lacks not in result.text and not result.flags


def test_a_changed_dose_is_cured(translator, t5_float32):
    """The model is unsure of the noun's gender here, so in int8 that depends on the rounding."""
    for own, dose in (
        (Translator(t5_float32, threads=1), "eine Tablette 2 mal"),
        (translator, "eine? Tablette? 2 mal"),
    ):
        (result,) = own.translate("Take one tablet twice a day with food.", target="de")
        assert re.search(dose, result.text, re.IGNORECASE) and not result.flags


def test_a_lost_alternative_is_restored_or_flagged(translator):
    (result,) = translator.translate("You must be 18 or older to use the Service.", target="de")
    assert "oder älter" in result.text or result.flags == ("omitted",)


def test_a_count_stays_before_its_noun(translator):
    count = Markup(1, "alone", "#")
    (result,) = translator.translate_marked([(count, " files were deleted")], target="fr")
    assert result.parts == (count, " fichiers ont été supprimés")


def test_a_try_that_runs_away_is_given_up_early(t5_float32):
    direction, answers = direction_of(Model(t5_float32), "en", "de"), {}
    text, whole = "X1 – no no no no no no no no no no no no", SearchOptions(1)
    cut = SearchOptions(1, longest_output=lambda text: 20)
    direction.answer([(text, whole), (text, cut)], lambda arrived: answers.update(arrived) or [])
    long, short = answers[text, whole], answers[text, cut]
    assert 20 < len(short.text) < 35 < len(long.text)
    assert short.reached_limit and long.text.startswith(short.text)
