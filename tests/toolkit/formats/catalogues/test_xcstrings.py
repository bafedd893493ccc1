import json

import pytest
from document_doubles import HOSTILE, seen, translated, writing

from seqedge.runtime.errors import InputError


def unit(value, state="translated"):
    return {"stringUnit": {"state": state, "value": value}}


def catalogue(strings, language="en"):
    file = {"sourceLanguage": language, "strings": strings, "version": "1.0"}
    return json.dumps(file, indent=2, separators=(",", " : "), ensure_ascii=False, sort_keys=True)


def counted(make):
    forms = {"one": make("%arg cat"), "other": make("%arg cats")}
    cats = {"argNum": 1, "formatSpecifier": "lld", "variations": {"plural": forms}}
    return make("See %#@cats@") | {"substitutions": {"cats": cats}}


STRINGS = {
    "": {},
    "Acme": {"shouldTranslate": False},
    "Done": {"localizations": {"de": unit("Fertig")}},
    "Open %@": {"comment": "A button", "localizations": {"fr": unit("Ouvrir %@")}},
    "cats": {"localizations": {"en": counted(unit)}},
    "tap": {
        "localizations": {"en": {"variations": {"device": {"mac": unit("Click"), "other": unit("Tap")}}}}
    },
}


def test_the_target_is_added_for_review_in_xcodes_layout():
    def ours(text):
        return unit(text.upper().replace("%ARG", "%arg").replace("@CATS@", "@cats@"), "needs_review")

    expected = json.loads(json.dumps(STRINGS))
    expected["Open %@"]["localizations"]["de"] = ours("Open %@")
    expected["cats"]["localizations"]["de"] = counted(ours)
    expected["tap"]["localizations"]["de"] = {
        "variations": {"device": {"mac": ours("Click"), "other": ours("Tap")}}
    }
    assert translated("xcstrings", catalogue(STRINGS)) == catalogue(expected)
    assert seen("xcstrings", catalogue(expected)) == []


def test_model_output_adds_no_entry():
    assert list(json.loads(translated("xcstrings", catalogue(STRINGS), writing(HOSTILE)))["strings"]) == list(
        STRINGS
    )


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("[]", "not a string catalogue"),
        (
            catalogue({"a": {"localizations": {"en": {"stringUnit": 1}}}}),
            "in.xcstrings:4: 'a' is not laid out",
        ),
        (catalogue({"a": "b"}), "'a' is not laid out"),
        (catalogue({}, "fr"), "its source language is fr"),
    ],
    ids=["list", "unit", "entry", "language"],
)
def test_a_malformed_file_is_refused(text, error):
    with pytest.raises(InputError, match=error):
        translated("xcstrings", text)
