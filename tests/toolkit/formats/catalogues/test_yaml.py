import json
import shutil
import subprocess

import pytest
import yaml
from document_doubles import HOSTILE, FakeTranslator, awkward_text, translated, writing
from hypothesis import example, given

from seqedge.runtime.errors import InputError

FILE = """\
# Café ☕ 𝄞
---
en:
  plain: Hello %{name}  # stays
  double: "Say \\"hi\\""
  single: 'It''s here'
  literal: |
    First line.
    Second line.

  folded: >-
    One long
    sentence.

    Another.
  shared: &shared
    save: &word Save
  form:
    <<: *shared
    again: *word
  days: [~, Monday, "Tuesday"]
  list:
  - Apples
  - name: Pears
    ripe: true
  date:
    order: [day, month]
  symbol: :short
  # Do not translate
  brand: Acme
  nothing:
"""
RESULT = """\
# Café ☕ 𝄞
---
de:
  plain: HELLO %{name}  # stays
  double: "SAY \\"HI\\""
  single: 'IT''S HERE'
  literal: |
    FIRST LINE.
    SECOND LINE.

  folded: >-
    ONE LONG SENTENCE.

    ANOTHER.
  shared: &shared
    save: &word SAVE
  form:
    <<: *shared
    again: *word
  days: [~, MONDAY, "TUESDAY"]
  list:
  - APPLES
  - name: PEARS
""" + FILE[FILE.index("    ripe") :]


def shape(value):
    if isinstance(value, dict):
        return {key: shape(inner) for key, inner in value.items()}
    return list(map(shape, value)) if isinstance(value, list) else type(value).__name__


def test_only_strings_and_the_locale_change():
    assert translated("yaml", FILE) == RESULT
    assert translated("yaml", FILE, FakeTranslator()) == FILE.replace("\nen:", "\nde:")


@given(awkward_text)
@example(HOSTILE)
@example("no")
@example("a, b: c")
def test_model_output_stays_a_string(text):
    assert shape(yaml.safe_load(translated("yaml", FILE, writing(text)))["de"]) == shape(
        yaml.safe_load(FILE)["en"]
    )


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("ruby"), reason="needs Ruby")
@pytest.mark.parametrize("text", [HOSTILE, "n", "1,000", ":a", "On"])
def test_ruby_finds_the_same_structure(text):
    program = "puts YAML.safe_load(STDIN.read, aliases: true, permitted_classes: [Symbol]).to_json"
    result = translated("yaml", FILE, writing(text)).encode()
    done = subprocess.run(
        ["ruby", "-ryaml", "-rjson", "-e", program], input=result, capture_output=True, check=True
    )
    assert shape(json.loads(done.stdout)["de"]) == shape(yaml.safe_load(FILE)["en"])


@pytest.mark.parametrize(
    ("text", "target", "result"),
    [
        ("en-US:\n  a: b\n", "pt_br", "pt-BR:\n  a: B\n"),
        ("en:\n  a: b\n", "no", '"no":\n  a: B\n'),
        ("nav:\n  a: b\n", "de", "nav:\n  a: B\n"),
        ("en:\n  a: b\nfr:\n  a: c\n", "de", "de:\n  a: B\nfr:\n  a: c\n"),
        ("# nothing\n", "de", "# nothing\n"),
    ],
)
def test_the_root_is_renamed_only_if_it_is_a_locale(text, target, result):
    assert translated("yaml", text, target=target) == result


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("a: b\nc: [d\ne: f", "in.yaml:3: not valid YAML"),
        ("a: b\n---\nc: d", "in.yaml:2: holds several YAML documents"),
        ("a: *b", "has no anchor"),
        ("a: \x07", "control character"),
        ("[" * 100_000, "nested more than 200"),
    ],
    ids=["syntax", "documents", "alias", "control", "deep"],
)
def test_a_malformed_file_is_refused(text, error):
    with pytest.raises(InputError, match=error):
        translated("yaml", text)
