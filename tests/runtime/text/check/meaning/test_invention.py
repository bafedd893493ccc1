"""Invented, copied and shortened output, from models that misbehave in a known way."""

import re
from dataclasses import replace

import pytest
from fake_models import FakeModel, rot13
from hypothesis import given
from hypothesis import strategies as st

from seqedge.runtime.models.protocol import Generation
from seqedge.runtime.text.check.meaning.invention import owes_enough
from seqedge.runtime.text.check.outcome import Exchange, Outcome
from seqedge.runtime.text.pipeline import Pipeline

PRAISE = "Sehr freundliches Personal."
REVIEW = "The sheets were damp."


def translate(text, behaviour, **model):
    result = Pipeline(FakeModel(behaviour, can_score=True, **model)).translate([text])[0]
    return result.text, result.flags


def only_in_a_frame(otherwise):
    """Translates what follows a label. Given anything else, even nothing, it does `otherwise`."""
    return lambda text: rot13(text) if re.match(r"X\d( -|:) \w", text) else otherwise(text)


def test_an_invention_is_cured_in_a_frame():
    assert translate(REVIEW, only_in_a_frame(lambda text: PRAISE)) == (rot13(REVIEW), ())


def test_a_second_frame_is_tried_only_if_the_first_keeps_a_word_of_the_source():
    def tries(first_frame):
        def behaviour(text):
            return first_frame(text) if text.startswith("X1 - T") else only_in_a_frame(lambda _: PRAISE)(text)

        model = FakeModel(behaviour, can_score=True)
        return Pipeline(model).translate([REVIEW])[0].text, len(model.seen)

    assert tries(rot13) == (rot13(REVIEW), 2)
    assert tries(lambda text: rot13(text).replace(rot13("damp"), "damp")) == (rot13(REVIEW), 3)


def test_a_cure_keeps_the_spans_and_drops_the_frame():
    assert translate("Ask {name} for towels.", only_in_a_frame(lambda text: f"{PRAISE} X1")) == (
        "Nfx {name} sbe gbjryf.",
        (),
    )


def test_an_invention_that_no_frame_cures_is_flagged_and_the_source_kept():
    assert translate(REVIEW, lambda text: PRAISE) == (REVIEW, ("invented", "source_kept"))


def test_a_guess_is_flagged_although_it_depends_on_the_source():
    class Guessing(FakeModel):
        def generate(self, texts, options):
            outputs = super().generate(texts, options)
            return [replace(output, log_probability=-1.5 * output.target_tokens) for output in outputs]

    (result,) = Pipeline(Guessing(can_score=True)).translate([REVIEW])
    assert (result.text, result.flags) == (REVIEW, ("invented", "source_kept"))


def test_a_set_phrase_that_every_try_agrees_on_stands():
    def always_thanks(text):
        return re.sub(r"^(X1 -|X1:|).*", r"\1 Vielen Dank.", text).strip()

    assert translate("Many thanks.", always_thanks) == ("Vielen Dank.", ())


@pytest.mark.parametrize(("source", "target"), [(None, None), ("en", "en")])
def test_a_model_that_is_no_translator_is_not_second_guessed(source, target):
    assert translate(REVIEW, lambda text: PRAISE, source=source, target=target) == (PRAISE, ())
    assert translate("Loading", str, source=source, target=target) == ("Loading", ())


def test_a_good_translation_takes_one_search():
    model = FakeModel(can_score=True)
    assert Pipeline(model).translate([REVIEW])[0].text == rot13(REVIEW)
    assert model.seen == [REVIEW]


@pytest.mark.parametrize("text", ["Loading...", "Out of stock", "undo"])
def test_a_short_copy_is_cured_or_flagged(text):
    assert translate(text, str) == (text, ("copied", "source_kept"))
    assert translate(text, only_in_a_frame(str)) == (rot13(text), ())


@pytest.mark.parametrize("text", ["Cras dapibus.", "Tutto bene!"])
def test_a_copied_sentence_is_flagged_however_short_it_is_and_sure_the_model(text):
    class Sure(FakeModel):
        def generate(self, texts, options):
            return [replace(one, log_probability=0.0) for one in super().generate(texts, options)]

    pipeline = Pipeline(Sure(str))
    sentence, term = pipeline.translate([text, text[:-1]])
    assert (sentence.text, sentence.flags, term.flags) == (text, ("copied", "source_kept"), ())


@pytest.mark.parametrize("name", ["PDF", "Maria Garcia", "x"])
def test_a_name_is_no_fault(name):
    assert translate(name, str) == (name, ())


@pytest.mark.parametrize(
    ("text", "dropped"),
    [
        ("The door is not locked at night.", " not"),
        ("You must be 18 or older to enter.", " or older"),
        ("Bring cups, plates, spoons, forks and a knife.", ", spoons"),
        ("We disagree with the plan.", "dis"),
    ],
)
def test_a_lost_word_is_flagged(text, dropped):
    def careless(text):
        return rot13(text.replace(dropped, ""))

    assert translate(text, careless) == (careless(text), ("omitted",))


def test_a_lost_negation_is_cured_in_a_frame():
    def behaviour(text):
        return rot13(text).replace(" abg", " nicht" if text.startswith("X1") else "")

    assert translate("It is not locked.", behaviour) == ("Vg vf nicht ybpxrq.", ())


def test_a_negation_that_is_worded_otherwise_is_no_fault():
    assert translate("It is not locked.", rot13) == (rot13("It is not locked."), ())


@given(
    surprisals=st.lists(st.integers(0, 12), min_size=1, max_size=30),
    letters=st.integers(1, 100),
    unexplained=st.floats(0, 1),
)
def test_scoring_an_outputs_beginning_decides_as_scoring_all_of_it(surprisals, letters, unexplained):
    is_grounded, _ = scored(surprisals, letters, unexplained)
    owed = (sum(surprisals) - 2 * unexplained) / letters
    assert is_grounded == (owed >= 0.4) or owed == pytest.approx(0.4)


def test_the_rest_of_an_output_is_scored_only_if_its_beginning_leaves_doubt():
    assert scored([6] * 20, letters=50, unexplained=4) == (True, [8])
    assert scored([2] * 20, letters=50, unexplained=4) == (True, [8, 20])
    assert scored([1] * 20, letters=50, unexplained=4) == (False, [8, 20])


def scored(surprisals, letters, unexplained):
    """The verdict on an output whose tokens are their own surprisals, and the tokens in each request."""
    output = Generation("a" * letters, len(surprisals), -unexplained, False, tokens=tuple(surprisals))
    exchange = Exchange("source", "", output, is_plain=True)
    step = owes_enough(Outcome(output.text, -unexplained, len(surprisals), exchange=exchange))
    answers, counts = None, []
    try:
        while True:
            ((_, part),) = step.send(answers)
            answers = [replace(part, log_probability=-sum(part.tokens))]
            counts.append(part.target_tokens)
    except StopIteration as stop:
        return stop.value, counts
