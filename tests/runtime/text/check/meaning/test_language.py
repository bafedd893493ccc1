"""Sentences in other languages and scripts, inside a text."""

import pytest
from fake_models import FakeModel, rot13

from seqedge.runtime.text.pipeline import Pipeline


def translate(text, **model):
    result = Pipeline(FakeModel(**model)).translate([text])[0]
    return result.text, result.flags


@pytest.mark.parametrize(
    "foreign",
    [
        "Il pacco non è mai arrivato. ",
        "Het pakket is nooit aangekomen. ",
        "Заказ не пришёл. ",
        "部屋が汚かったです。",
    ],
)
def test_a_foreign_sentence_is_kept_and_flagged_and_the_rest_translated(foreign):
    assert translate(f"Go home. {foreign}Sit down.") == (
        f"Tb ubzr. {foreign}Fvg qbja.",
        ("other_language", "source_kept"),
    )


def test_a_sentence_in_the_target_language_is_kept_without_a_flag():
    assert translate("Go home. Das Essen war kalt.") == ("Tb ubzr. Das Essen war kalt.", ())


@pytest.mark.parametrize(
    "text", ["Rio de Janeiro", "Pasta carbonara", "Invalid value.", "unique integer value"]
)
def test_names_and_short_lines_are_not_taken_for_foreign(text):
    assert translate(text) == (rot13(text), ())


def test_german_nouns_do_not_make_a_sentence_a_title():
    assert translate("Vielen Dank für Ihre Nachricht.", target="fr")[1] == ("other_language", "source_kept")


def test_a_model_that_reads_the_language_is_given_it():
    class Multilingual(FakeModel):
        def reads(self, language):
            return True

    text = "Siamo chiusi la domenica."
    assert Pipeline(Multilingual()).translate([text])[0].text == rot13(text)


def test_text_wholly_in_letters_that_the_model_lacks_is_flagged_but_a_name_is_not():
    assert translate("Заказ", source=None) == ("Заказ", ("unreadable", "source_kept"))
    assert translate("Łódź") == ("Łódź", ())
