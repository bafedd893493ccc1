import json

import pytest
from document_doubles import (
    HOSTILE,
    FakeTranslator,
    awkward_text,
    phrase_book,
    reversing,
    seen,
    translated,
    writing,
)
from hypothesis import example, given
from pyicumessageformat import Parser

from seqedge.runtime.errors import InputError

PLURAL = (
    "You have {n, plural, offset:1 =0 {no mail} "
    "other {# notes from {g, select, male {him} other {{who}}}}} today."
)


def message(text, translator=None):
    return json.loads(translated("json", json.dumps([text]), translator))[0]


def test_only_string_values_change():
    text = '{\n\t"b": "one", "a" : ["two", "", 1.50, 1e400, null, true],\n\t"b": {"x\\"": "caf\\u00e9"}}'
    assert translated("json", text) == text.replace("one", "ONE").replace("two", "TWO").replace(
        "caf\\u00e9", "CAFé"
    )
    assert translated("json", text, FakeTranslator()) == text


def test_metadata_is_kept_and_the_locale_updated():
    text = '{"@@locale": "en", "a": "hi", "@a": {"placeholders": {"n": {"type": "int"}}}, "@me": "you"}'
    assert translated("json", text) == text.replace("en", "de").replace("hi", "HI").replace("you", "YOU")


def test_icu_branches_are_translated_and_their_syntax_kept():
    assert sorted(seen("json", json.dumps(PLURAL))) == [
        "@ notes from @",
        "You have @ today.",
        "him",
        "no mail",
    ]
    assert message(PLURAL) == (
        "YOU HAVE {n, plural, offset:1 =0 {NO MAIL} "
        "other {# NOTES FROM {g, select, male {HIM} other {{who}}}}} TODAY."
    )


@pytest.mark.parametrize(
    "kept",
    [
        *(
            "{{name}}",
            "{name}",
            "${a.b}",
            "%{n}",
            "%s",
            "%1$s",
            "%(a)s",
            "%1",
            "$t(a.b)",
            "$USER$",
            "@:a.b",
            ":attribute",
        ),
        *(
            "{n, number, ::currency/EUR}",
            "'{name}'",
            "<code>ls it</code>",
            "<0/>",
            "&copy;",
            "https://a.org/x?a=b",
            "|",
            "\ud83d",
        ),
    ],
)
def test_placeholders_are_kept(kept):
    assert message(f"go {kept} now") == f"GO {kept} NOW"


def test_icu_quoting_is_kept():
    text = "{n, plural, one {it''s '{one}'} other {'#' is # {{x}} it''s}}"
    assert message(text) == "{n, plural, one {IT''S '{one}'} other {'#' IS # {{x}} IT''S}}"


def test_tags_go_around_the_matching_words():
    assert message("Press <b>Start</b> now", reversing()) == "now <b>Start</b> Press"


def test_placeholders_without_a_name_keep_their_order():
    assert message("%s of %d", reversing()) == "%s of %d"
    assert message("{a} of {b}", reversing()) == "{b} of {a}"


def test_an_apostrophe_does_not_quote_the_placeholder_after_it():
    result = message("The {item}", phrase_book({"The @": "L'@"}))
    assert Parser().parse(result) == ["L’", {"name": "item"}]


def test_a_broken_icu_message_is_kept_and_flagged(caplog):
    assert translated("json", '["a",\n"{n, plural, one {x}"]') == '["A",\n"{n, plural, one {x}"]'
    assert caplog.messages[0].startswith("in.json:2: not a valid ICU message")


def test_signs_in_the_source_stay_as_they_are():
    assert message("in <5 min, a<b, 5% or %é @: $ #1") == "IN <5 MIN, A<B, 5% OR %é @: $ #1"


def arguments(nodes):
    return sorted(
        (node["name"], [(key, arguments(branch)) for key, branch in node.get("options", {}).items()])
        for node in nodes
        if isinstance(node, dict)
    )


@given(awkward_text)
@example(HOSTILE)
def test_model_output_adds_no_key_argument_or_tag(text):
    result = json.loads(translated("json", json.dumps({"a": PLURAL, "b": "Hi {name} there"}), writing(text)))
    assert list(result) == ["a", "b"]
    parser = Parser({"allow_tags": True})
    assert arguments(parser.parse(result["a"])) == arguments(parser.parse(PLURAL))
    assert arguments(parser.parse(result["b"])) == [("name", [])]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('{\n"a": 1,\n"b" 2}', "in.json:3: not valid JSON"),
        ("[" * 300 + "]" * 300, "nested more than 200"),
        ("[" * 100_000, "nested more than 200"),
    ],
    ids=["syntax", "deep", "deeper"],
)
def test_a_malformed_file_is_refused(text, error):
    with pytest.raises(InputError, match=error):
        translated("json", text)
