"""Numbers, times and counts keep their values."""

import pytest
from babel.numbers import format_decimal, parse_decimal
from fake_models import FakeModel
from hypothesis import given
from hypothesis import strategies as st

from seqedge.runtime.languages.codes import language_code
from seqedge.runtime.text.pipeline import Pipeline
from seqedge.translator import translator_for


def translate(text, output, target="de", source="en"):
    behaviour = output if callable(output) else lambda _: output
    return Pipeline(FakeModel(behaviour, source, target, alphabet=None)).translate([text])[0]


@pytest.mark.parametrize(
    ("target", "text", "output", "expected"),
    [
        ("de", "It is 1.234 now.", "Es ist 1.234.", "Es ist 1,234."),
        ("de", "Pay $1,250.50 now.", "Zahle $1,250.50.", "Zahle $1.250,50."),
        ("fr", "Pay $1,250 now.", "Payez 1,250 $.", "Payez 1\u202f250 $."),
        ("fr", "It is 1.234 now.", "Voici 1 234.", "Voici 1,234."),
        ("de", "Sell 1,250 at 1.250.", "Gib 1,250 zu 1.250.", "Gib 1.250 zu 1,250."),
        ("de", "Buy a table 1.250 m long.", "Kauf Tische von 1.250 m.", "Kauf Tische von 1,250 m."),
        ("de", "Sell 1,000-2,000.", "Gib 1,000-2,000.", "Gib 1.000-2.000."),
        ("de", "See section 3.141.", "Siehe Abschnitt 3,141.", "Siehe Abschnitt 3.141."),
        ("de", "Go at 12 a.m.", "Geh um 12.00 Uhr.", "Geh um 0.00 Uhr."),
        ("fr", "Go at 7:30pm.", "Va à 7h30.", "Va à 19h30."),
        ("de", "Open 2 to 4 p.m.", "Offen 2 bis 4 Uhr.", "Offen 14 bis 16 Uhr."),
        ("de", "Open 7 am to 7 pm.", "Offen 7 bis 7 Uhr.", "Offen 7 bis 19 Uhr."),
        ("de", "On May 3 - 7 pm.", "Am 3. Mai - 7 Uhr.", "Am 3. Mai - 19 Uhr."),
        ("ro", "Go at 2 a.m.", "Vino la 2 p.m.", "Vino la 2 a.m."),
    ],
)
def test_a_value_that_would_change_is_written_anew(target, text, output, expected):
    result = translate(text, output, target)
    assert (result.text, result.flags) == (expected, ())


@pytest.mark.parametrize(
    ("target", "text", "output"),
    [
        ("de", "Get version 1.234 now.", "Hol Version 1.234."),
        ("de", "See sections 1.100 and 1.200.", "Siehe Teile 1.100 und 1.200."),
        ("de", "It runs on Python 3.11.", "Es läuft mit Python 3.11."),
        ("de", "Sell 12,500 now.", "Gib 12 500 ab."),
        ("ja", "Sell 1,250.", "1,250を売る。"),
        ("de", "Go at 12 p.m.", "Geh um 12 Uhr."),
        ("de", "Go at 7 p.m.", "Geh um 7 Uhr abends."),
        ("fr", "Go at 5 p.m.", "Va à 5 heures du soir."),
        ("de", "Take it once a day.", "Nimm es täglich."),
        ("de", "Use rgb(255,255,255) now.", "Nimm rgb(255,255,255)."),
        ("de", "The two of us go twice a day.", "Wir beide gehen zweimal am Tag."),
        ("de", "Once a user asks, both open.", "Fragt jemand, öffnen sich zwei."),
        ("de", "One of the two left.", "Einer der beiden ging."),
        ("fr", "Take two pills twice a day.", "Prenez deux pilules deux fois par jour."),
    ],
)
def test_a_right_output_stays(target, text, output):
    result = translate(text, output, target)
    assert (result.text, result.flags) == (output, ())


@pytest.mark.parametrize(
    ("target", "text", "output"),
    [
        ("de", "Go at 7 p.m.", "Geh um 7 Uhr morgens."),
        ("de", "Send 5 men at 5 p.m.", "Schick um 5 Uhr 5 Mann."),
        ("de", "Take one tablet twice a day.", "Nimm zwei Tabletten am Tag."),
        ("fr", "Take two pills three times a day.", "Prenez trois pilules deux fois par jour."),
        ("de", "Book three rooms for us.", "Buche vier Zimmer für uns."),
    ],
)
def test_a_changed_time_or_count_is_flagged(target, text, output):
    assert translate(text, output, target).flags == ("unit",)


def test_a_changed_count_is_tried_again_with_digits():
    def behaviour(text):
        return "Nimm eine Tablette 2 Mal am Tag." if "2" in text else "Nimm zwei Tabletten am Tag."

    result = translate("Take one tablet twice a day.", behaviour)
    assert (result.text, result.flags) == ("Nimm eine Tablette 2 Mal am Tag.", ())


@given(st.decimals(0, 999_999, places=3), st.sampled_from([("en", "de"), ("en", "fr"), ("de", "en")]))
def test_a_copied_number_keeps_its_value_by_babel(value, languages):
    source, target = languages
    written = f"{value:,}" if source == "en" else f"{value:,}".translate(str.maketrans(".,", ",."))
    output = translate(f"ab {written}", f"cd {written}", target, source).text
    assert parse_decimal(output[3:], target) == value


@pytest.mark.parametrize(
    ("source", "target", "number", "output", "expected"),
    [
        ("en", "es-MX", "1,250", "1,250", "1,250"),
        ("en", "es_419", "1,250.50", "1.250,50", "1,250.50"),
        ("en", "es-ES", "1,250", "1,250", "1.250"),
        ("en", "de-CH", "1.234", "1.234", "1.234"),
        ("en", "de-CH", "1,250", "1.250", format_decimal(1250, locale="de_CH")),
        ("en", "de-CH", "1.5", "1,5", "1.5"),
        ("en", "de-CH", "12,500", "12 500", "12 500"),
        ("en", "Brazilian Portuguese", "1,250", "1,250", "1.250"),
        ("en", "de-JP", "1,250", "1,250", "1,250"),
        ("es-MX", "en", "1,250", "1,250", "1,250"),
        ("es-ES", "en", "1,250", "1,250", "1.250"),
        ("es", "en", "1,250", "1,250", "1,250"),
    ],
)
def test_a_region_has_its_own_marks(source, target, number, output, expected):
    model = FakeModel(lambda _: f"cd {output}", language_code(source), language_code(target), alphabet=None)
    [result] = translator_for(model).translate(f"ab {number}", source=source, target=target)
    assert (result.text, result.flags) == (f"cd {expected}", ())
