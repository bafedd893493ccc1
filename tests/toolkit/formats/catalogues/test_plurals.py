"""A plural gets the categories that the target language needs, in every format."""

import json
from xml.etree import ElementTree

import pytest
import yaml
from document_doubles import FakeTranslator, translated
from pyicumessageformat import Parser

from seqedge.runtime.results import Markup

# From CLDR's chart of plural rules.
NEEDED = {
    "de": "one other",
    "ja": "other",
    "ro": "one few other",
    "ru": "one few many other",
    "pt-BR": "one many other",
    "ar": "zero one two few many other",
}


def icu(target, translator):
    text = translated("json", '["{n, plural, one {# cat} other {# cats}}"]', translator, target=target)
    options = Parser().parse(json.loads(text)[0])[0]["options"]
    return {name: parts[-1] for name, parts in options.items()}


def i18next(target, translator):
    text = translated(
        "json", '{"a_one": "{{count}} cat", "a_other": "{{count}} cats"}', translator, target=target
    )
    return {key.removeprefix("a_"): value for key, value in json.loads(text).items()}


def android(target, translator):
    items = '<item quantity="one">%d cat</item><item quantity="other">%d cats</item>'
    text = translated(
        "android", f'<resources><plurals name="a">{items}</plurals></resources>', translator, target=target
    )
    return {item.get("quantity"): item.text for item in ElementTree.fromstring(text)[0]}


def xcstrings(target, translator):
    forms = {"one": {"stringUnit": {"value": "%lld cat"}}, "other": {"stringUnit": {"value": "%lld cats"}}}
    file = {
        "sourceLanguage": "en",
        "strings": {"a": {"localizations": {"en": {"variations": {"plural": forms}}}}},
    }
    result = json.loads(translated("xcstrings", json.dumps(file), translator, target=target))
    plural = result["strings"]["a"]["localizations"][target]["variations"]["plural"]
    return {name: form["stringUnit"]["value"] for name, form in plural.items()}


def rails(target, translator):
    text = translated(
        "yaml", 'en:\n  a:\n    one: "%{count} cat"\n    other: "%{count} cats"\n', translator, target=target
    )
    return yaml.safe_load(text)[target]["a"]


FORMATS = [icu, i18next, android, xcstrings, rails]


@pytest.mark.parametrize("target", NEEDED)
@pytest.mark.parametrize("forms", FORMATS)
def test_the_categories_are_the_targets(forms, target):
    needed = NEEDED[target].split() + ["one"] * (forms is rails)
    words = {name: text.split()[-1] for name, text in forms(target, None).items()}
    assert words == {name: "CAT" if name == "one" else "CATS" for name in needed}


@pytest.mark.parametrize("forms", FORMATS)
def test_the_model_is_told_a_count_of_each_category(forms):
    telling = FakeTranslator(
        lambda parts: [*parts, *(f" {p.number}" for p in parts if isinstance(p, Markup))]
    )
    counts = {name: text.split()[-1] for name, text in forms("ru", telling).items()}
    assert counts == {"one": "1", "few": "3", "many": "7", "other": "None"}


@pytest.mark.parametrize(
    ("target", "text", "result"),
    [
        (
            "ru",
            "one {a cat} other {# cats}",
            "=1 {A CAT} one {# CATS} few {# CATS} many {# CATS} other {# CATS}",
        ),
        ("ja", "offset:1 one {a cat} other {# cats}", "offset:1 =2 {A CAT} other {# CATS}"),
        ("de", "=1 {a cat} other {# cats}", "=1 {A CAT} other {# CATS}"),
        ("ro", "one {cat} other {cats}", "one {CAT} few {CATS} other {CATS}"),
    ],
)
def test_a_singular_without_its_number_stands_only_for_one(target, text, result):
    assert translated("json", f'"{{n, plural, {text}}}"', target=target) == f'"{{n, plural, {result}}}"'


def test_ordinals_have_categories_of_their_own():
    text = '"{n, selectordinal, one {# st} two {# nd} few {# rd} other {# th}}"'
    assert translated("json", text, target="fr") == '"{n, selectordinal, one {# ST} other {# TH}}"'


def test_a_librarys_own_zero_stays_and_other_keys_are_no_plural():
    keys = ["a_zero", "a_one", "a_other", "gender_male", "gender_other", "step_one", "step_two"]
    result = json.loads(translated("json", json.dumps(dict.fromkeys(keys, "Text")), target="ja"))
    assert list(result) == [key for key in keys if key != "a_one"]
