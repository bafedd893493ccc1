import math

import pytest
from fake_models import FakeModel, rot13

from seqedge.runtime.text.check.gaps import fill_gaps
from seqedge.runtime.text.check.guards import fault
from seqedge.runtime.text.pipeline import Pipeline

SOURCE = "The committee will publish its final report next week."


def translate(text, behaviour):
    return Pipeline(FakeModel(behaviour)).translate([text])[0]


@pytest.mark.parametrize(
    ("behaviour", "flag"),
    [
        (lambda text: "", "empty"),
        (lambda text: rot13(text) + " ja" * 5, "loop"),
        (lambda text: rot13(text) + "nenenenenenenene", "loop"),
        (str, "copied"),
        (lambda text: "Ja.", "too_short"),
        (lambda text: " ".join(letter * 2 + "abcdefghijklmnop" for letter in "qrstuvwxyz"), "too_long"),
        (lambda text: "ja " * 300, "length_limit"),
        (lambda text: rot13(text) + " 99", "digits"),
        (lambda text: rot13(text).replace("r", "\ufffd"), "unknown_letter"),
    ],
)
def test_the_source_is_kept_and_flagged_when_every_try_fails(behaviour, flag):
    result = translate(SOURCE, behaviour)
    assert (result.text, result.flags) == (SOURCE, (flag, "source_kept"))


def test_only_the_failing_sentence_of_a_line_is_kept():
    result = translate("Go home. Bad one. Sit down.", lambda text: "" if "Bad" in text else rot13(text))
    assert result.text == "Tb ubzr. Bad one. Fvg qbja."


def test_a_loop_is_cured_by_a_safer_search_and_all_retries_share_one_call():
    class Looping(FakeModel):
        def generate(self, texts, options):
            self.behaviour = rot13 if options.decoding.no_repeat_ngram_size else lambda text: "ne " * 9
            return super().generate(texts, options)

    model = Looping()
    results = Pipeline(model).translate(["Go home.", "Sit down."])
    assert [(result.text, result.flags) for result in results] == [("Tb ubzr.", ()), ("Fvg qbja.", ())]
    assert len(model.calls) == 2


@pytest.mark.parametrize("kept_clauses", [1, 2])
def test_a_dropped_clause_is_recovered_by_translating_smaller_pieces(kept_clauses):
    text = "the river rose over the night, the bridge was closed at dawn, nobody could reach the town"
    assert translate(text, lambda text: rot13(",".join(text.split(",")[:kept_clauses]))).text == rot13(text)


def test_a_number_that_the_model_changes_gets_a_stand_in():
    result = translate("Pay $325 for 12 hats.", lambda text: rot13(text).replace("325", "375"))
    assert (result.text, result.flags) == ("Cnl $325 sbe 12 ungf.", ())


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("It is 1,000.50 now", "Es ist 1.000,50 nun"),
        ("It is 10,000 now", "C'est 10 000 ici"),
        ("At 9:30 on 1/2/2013", "À 9h30 le 01.02.2013"),
        ("At 5 p.m. or 10:00", "Um 17 Uhr oder 10 Uhr"),
        ("It is $5 or 3%", "Es ist 5 Dollar oder 3 Prozent"),
        ("In the 19th century", "Au XIXe siècle"),
        ("Up by 8 percent", "En hausse de 8 p. 100"),
        ("Twenty dogs ran", "20 Hunde liefen"),
        ("It is 25 now", "الآن هو ٢٥"),
        ("It is 30,000 now", "现在是3万"),
        ("10月5日下雨", "Rain on October 5"),
        ("no no no no no", "nein nein nein nein nein"),
        ("It is in Wales", "၄င်းသည် ေ၀လ"),
        ("Terms and Conditions", "AGB"),
    ],
)
def test_a_right_translation_passes(source, output):
    assert fault(source, output, "en") is None


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("It is 1.5 now", "Es ist 15 nun"),
        ("It is 1.05 now", "Es ist 1,5 nun"),
        ("It is $1,200.50 now", "Es ist $1,200,50 nun"),
        ("It is 1.200,50 now", "Es ist 1.200.50 nun"),
        ("It is 10,000 now", "Es ist 1.000 nun"),
        ("It is 7 or 7", "Es ist 7 oder so"),
        ("It is 5 now", "Es ist fünf nun"),
        ("It is $5 now", "Es ist 5 Euro"),
        ("It is -5 now", "Es ist 5 nun"),
        ("At 3:30 p.m. today", "Um 13:30 Uhr heute"),
    ],
)
def test_a_changed_number_is_caught(source, output):
    assert fault(source, output, "en") == "digits"


def test_confidence_is_the_mean_probability_of_a_token():
    assert translate("Go home. Sit down now.", rot13).confidence == pytest.approx(math.exp(-0.5))


def test_a_piece_does_not_double_the_comma_before_it():
    def behaviour(text):
        return "" if "," in text else f", {rot13(text)}"

    assert translate("the river rose, since it rained", behaviour).text == "gur evire ebfr, fvapr vg envarq"


@pytest.mark.parametrize(
    ("language", "text", "lacking"),
    [
        ("de", "Öffnen Öl Ökonomie Öffentlich Änderung Ärzte Ältere Ägypten Äpfel", "ÄÖ"),
        ("fr", "À Noël, le cœur naïf et l'œuvre. Ça, Être, Âge, maïs, Île", "ÀëœïÇÊÂÎ"),
        ("ro", "Şi Ţara Ţările Ştiinţa Şeful Ţinta Ăsta", "ŞŢĂ"),
    ],
)
def test_letters_that_the_model_cannot_write_are_put_back(language, text, lacking):
    assert fill_gaps(text.translate(dict.fromkeys(map(ord, lacking), "\ufffd")), language) == text


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("de", "?ltanks ?lplattform ?sthetik ?ltere", "Öltanks Ölplattform Ästhetik Ältere"),
        ("de", "?berg", None),
        ("fr", "Jo?o", None),
    ],
)
def test_a_letter_is_put_back_only_where_it_is_sure(language, text, expected):
    gapped = text.replace("?", "\ufffd")
    assert fill_gaps(gapped, language) == (expected or gapped)


def test_a_bracket_that_the_source_leaves_open_is_not_closed():
    assert translate("see it (here", lambda text: rot13(text) + ")").text == "frr vg (urer"
