"""Placeholders that are numbers reach the model as numbers."""

import pytest
from fake_models import FakeModel, rot13

from seqedge.runtime.results import Markup
from seqedge.runtime.text.pipeline import Pipeline


@pytest.mark.parametrize(
    ("count", "shown"),
    [
        *(
            (Markup(1, "alone", text), "14")
            for text in ("#", "{n}", "%d", "%,d", "{{fileCount}}", "{x, number}", "{0}")
        ),
        (Markup(1, "alone", "{x}", number=2), "2"),
        (Markup(1, "alone", "<br/>"), "X1"),
    ],
)
def test_a_count_stands_in_as_a_number(count, shown):
    model = FakeModel()
    (result,) = Pipeline(model).translate_marked([(count, " files were deleted")])
    assert (model.seen, result.parts) == ([f"{shown} files were deleted"], (count, " svyrf jrer qryrgrq"))


@pytest.mark.parametrize(
    "text", ["{0} likes this", "{name} was invited", "{admin} has left", "{domain} is down"]
)
def test_other_placeholders_do_not(text):
    model = FakeModel()
    Pipeline(model).translate([text])
    assert model.seen[0].startswith("X1 ")


def test_a_sample_number_that_the_model_spells_out_gives_way_to_a_larger_one():
    model, count = (
        FakeModel(lambda text: rot13(text).replace("1 ", "eine ")),
        Markup(1, "alone", "#", number=1),
    )
    (result,) = Pipeline(model).translate_marked([(count, " file")])
    assert (model.seen, result.parts) == (["1 file", "14 file"], (count, " svyr"))


@pytest.mark.parametrize(
    "text", ["must be over {count}", "at least %d.", "be {min} or more", "over {n} to go"]
)
def test_a_count_with_nothing_to_count_is_no_number(text):
    model = FakeModel()
    Pipeline(model).translate([text])
    assert "X1" in model.seen[0]


@pytest.mark.parametrize(("ending", "shown"), [("th", "14th"), ("st", "21st"), ("rd", "23rd")])
@pytest.mark.parametrize("own", [".", "e"])
def test_an_ordinal_takes_the_ending_that_the_model_gives_it(ending, shown, own):
    model = FakeModel(lambda text: rot13(text).replace(shown, shown[:2] + own))
    (result,) = Pipeline(model).translate([f"my {{n}}{ending} visit"])
    assert (model.seen, result.text) == ([f"my {shown} visit"], f"zl {{n}}{own} ivfvg")


def test_an_ordinal_that_stays_english_is_flagged():
    model = FakeModel(lambda text: text.replace("my", "mein").replace("visit", "Besuch"))
    assert Pipeline(model).translate(["my {n}th visit"])[0].flags
