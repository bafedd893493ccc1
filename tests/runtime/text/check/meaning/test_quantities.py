"""A number keeps its unit, whatever the model writes."""

import random

import pytest
from babel.units import format_unit
from fake_models import FakeModel, rot13

from seqedge.runtime.text.pipeline import Pipeline


def translate(text, output, source="en", target="de"):
    """The model writes `output`, and keeps any stand-in."""
    model = FakeModel(lambda asked: rot13(asked) if "X1" in asked else output, source, target, alphabet=None)
    result = Pipeline(model).translate([text])[0]
    assert result.flags == ()
    return result.text


@pytest.mark.parametrize(
    ("target", "text", "output", "expected"),
    [
        ("de", "It is 10 feet deep.", "Es ist 10 Meter tief.", "Es ist 10 Fuß tief."),
        ("de", "It is ten feet deep.", "Es ist zehn Meter tief.", "Es ist zehn Fuß tief."),
        ("de", "A 10-foot pole fell.", "Ein 10-Meter-Stab fiel.", "Ein 10-Fuß-Stab fiel."),
        ("de", "It is 8 feet by 3 m.", "Es ist 8 m mal 3 Fuß.", "Es ist 8 Fuß mal 3 m."),
        ("de", "It has 800 sq. ft. of room.", "Es hat 800 m² Platz.", "Es hat 800 Quadratfuß Platz."),
        ("de", "Go 30 miles an hour.", "Fahr mit 30 km/h.", "Fahr mit 30 Meilen pro Stunde."),
        ("de", "Heat it to 350 degrees.", "Heiz auf 350 °C.", "Heiz auf 350 Grad."),
        ("de", "It is 90°F now.", "Es sind 90°C jetzt.", "Es sind 90°F jetzt."),
        ("de", "Wait for 3 weeks.", "Warte 3 Tage lang.", "Warte 3 Wochen lang."),
        ("de", "It is 1 mile away.", "Es ist 1 Kilometer weg.", "Es ist 1 Meile weg."),
        ("fr", "It is 3 miles from here.", "C'est à 3 kilomètres de là.", "C'est à 3 miles de là."),
        ("ro", "It has 800 square feet.", "Are 800 de metri pătraţi.", "Are 800 de picioare pătrate."),
        ("ru", "It is 5 feet deep.", "Глубина 5 метров.", "Глубина 5 футов."),
        ("zh", "It is 10 feet deep.", "水深10米。", "水深10英尺。"),
        ("de", "Pour in 2 pints now.", "Gieß 2 Pfeffer ein.", "Cbhe va 2 Pints abj."),
        ("de", "Boil 2 quarts now.", "Koch 2 Quartiere.", "Obvy 2 Quart abj."),
        ("de", "Pour in 1½ pints now.", "Gieß 1½ Pfeffer ein.", "Cbhe va 1½ Pints abj."),
        ("de", "Pour in ½ pint now.", "Gieß ½ Pfeffer ein.", "Cbhe va ½ Pints abj."),
        ("de", "We walked for miles.", "Wir gingen Kilometer weit.", "Wir gingen Meilen weit."),
        ("de", "It is sold per yard.", "Es wird pro Meter verkauft.", "Es wird pro Yard verkauft."),
        ("de", "Dig for 1,200 yards.", "Grab 1.200 Gärten.", "Qvt sbe 1.200 Yards."),
    ],
)
def test_a_changed_unit_is_put_right(target, text, output, expected):
    assert translate(text, output, target=target) == expected


def test_a_fraction_that_the_model_cannot_spell_keeps_its_unit():
    model = FakeModel(lambda asked: "Gieß X1 Pfeffer ein." if "pints" in asked else rot13(asked))
    assert Pipeline(model).translate(["Pour in 1½ pints now."])[0].text == "Cbhe va 1½ Pints abj."


def test_the_source_need_not_be_english():
    assert translate("Es ist 10 Meter tief.", "It is 10 feet deep.", "de", "en") == "It is 10 meters deep."


@pytest.mark.parametrize(
    ("target", "text", "output"),
    [
        ("de", "After 5 kilometres we stop.", "Nach 5 Kilometern halten wir."),
        ("de", "My feet hurt after 5 km.", "Meine Füße schmerzen nach 5 km."),
        ("de", "Go 30 miles an hour.", "Fahr mit 30 mph."),
        ("de", "It lost 5m in 2019.", "Es verlor 2019 5 Mio."),
        ("de", "He is 18 years old.", "Er ist 18-jährig."),
        ("de", "Add 2 kilograms now.", "Gib 2 Kilo dazu."),
        ("ro", "It has 9 square miles.", "Are 9 mile pătraţi."),
        ("ro", "It costs 20 pounds.", "Costă 20 de lire."),
        ("fr", "Bake at 350 degrees Fahrenheit.", "Cuire à 350 degrés de Fahrenheit."),
    ],
)
def test_a_right_unit_is_left_alone(target, text, output):
    assert translate(text, output, target=target) == output


@pytest.mark.parametrize("target", ["de", "fr", "es", "it", "nl", "pl", "sv", "tr"])
def test_any_length_in_place_of_another_is_put_right(target):
    rng, units = random.Random(target), ["foot", "inch", "yard", "meter", "kilometer", "centimeter"]
    for _ in range(10):
        number, (right, wrong) = rng.randrange(2, 999), rng.sample(units, 2)
        text, output, expected = (
            " ".join(f"{words} {format_unit(number, f'length-{unit}', locale=language)}.".split())
            for words, unit, language in (
                ("It is", right, "en"),
                ("Vg vf", wrong, target),
                ("Vg vf", right, target),
            )
        )
        assert translate(text, output, target=target) == expected
