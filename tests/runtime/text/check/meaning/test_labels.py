"""Codes, and the names of days and months."""

import pytest
from babel.dates import get_day_names, get_month_names
from fake_models import FakeModel, rot13

from seqedge.runtime.text.pipeline import Pipeline
from seqedge.runtime.text.protect.glossary import Glossary


def translate(texts, source="en", target="de", **options):
    model = FakeModel(source=source, target=target, alphabet=None)
    return [result.text for result in Pipeline(model, **options).translate(texts)]


@pytest.mark.parametrize(("source", "target"), [("en", "de"), ("en", "fr"), ("en", "ja"), ("es", "de")])
@pytest.mark.parametrize("width", ["wide", "abbreviated"])
@pytest.mark.parametrize("names", [get_day_names, get_month_names])
def test_a_list_of_days_or_months_comes_from_cldr(source, target, width, names):
    own, wanted = (list(names(width, "stand-alone", language).values()) for language in (source, target))
    assert translate(["\t".join(own)], source, target) == ["\t".join(wanted)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Wed", "Mi"),
        ("Wed.", "Mi"),
        ("Thurs", "Do"),
        ("Shut on Sun at six.", rot13("Shut on Sunday at six.")),
        ("MONDAY", "MONTAG"),
        ("Sat, Sun", "Sa, So"),
        ("Open Mon-Fri", rot13("Open Monday-Friday")),
        ("Shut on Wed.", rot13("Shut on Wednesday.")),
        ("IT", "IT"),
        ("(US)", "(US)"),
        ("[!CAUTION] Wet", "[!CAUTION] Jrg"),
    ],
)
def test_a_label_is_not_left_to_the_model(text, expected):
    assert translate([text]) == [expected]


@pytest.mark.parametrize(
    "text", ["Sun", "march", "We", "NO", "The Sun is hot", "Sat down", "on Sun loungers"]
)
def test_a_word_that_looks_like_one_is_translated(text):
    assert translate([text, "Moon", "Star"])[0] == rot13(text)


def test_among_codes_a_word_is_a_code():
    assert translate(["DE\tFR\tIT\tNO"]) == ["DE\tFR\tIT\tNO"]


def test_no_label_depends_on_the_other_texts_of_its_call():
    texts = "Mon Tue Wed Sun Mo Tu We Th DE FR IT NO May".split()  # noqa: SIM905
    assert translate(texts) == [translate([text])[0] for text in texts]


def test_a_glossary_comes_first():
    assert translate(["Wed"], glossary=Glossary({"Wed": "Mittw."})) == ["Mittw."]
