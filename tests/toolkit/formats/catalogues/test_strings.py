import json
import re

import pytest
from document_doubles import HOSTILE, FakeTranslator, awkward_text, seen, translated, writing
from hypothesis import example, given

from seqedge.runtime.errors import InputError

FILE = r"""/* A "comment" = "no entry";

   in two parts */
"Close the window" = "Close the window";
// Another
greeting="Say \"hi\" to %1$@\nat the caf\U00e9"; // after
"Key alone";
/* Do not translate. */
"brand" = "Acme";
"sale" = "%d%% off";
"""


def test_only_values_change():
    assert seen("strings", FILE) == [
        "Close the window",
        'Say "hi" to @',
        "at the café",
        "Key alone",
        "@% off",
    ]
    assert translated("strings", FILE, FakeTranslator()) == FILE
    assert set(translated("strings", FILE).splitlines()) - set(FILE.splitlines()) == {
        '"Close the window" = "CLOSE THE WINDOW";',
        r'greeting="SAY \"HI\" TO %1$@\nAT THE CAFé"; // after',
        '"Key alone" = "KEY ALONE";',
        '"sale" = "%d%% OFF";',
    }


def test_utf16_gives_the_same():
    assert translated("strings", FILE.encode("utf-16")) == translated("strings", FILE)


@given(awkward_text)
@example(HOSTILE)
def test_model_output_stays_in_its_string(text):
    value = re.fullmatch(r'"a" = (".*");', translated("strings", '"a" = "Hi %d";', writing(text)))[1]
    assert "7" in json.loads(value) % 7


@pytest.mark.parametrize("text", ['"a" = "b";\n"c" = "d"\n"e" = "f";', '\n"a" = "b;', "\n/* open"])
def test_a_malformed_file_is_refused_with_its_line(text):
    with pytest.raises(InputError, match=r"in.strings:2: "):
        translated("strings", text)
