import subprocess
import sys

import iso639
import pytest

from seqedge.runtime.errors import LanguageError
from seqedge.runtime.languages.codes import TWO_LETTER_CODES, language_code, language_name


@pytest.mark.parametrize(
    "name", ["de", "DE", "de-DE", "de_DE", "de_DE.UTF-8", "deu", "ger", "deu_Latn", "German", " german "]
)
def test_every_spelling_of_a_language_gives_one_code(name):
    assert language_code(name) == "de"


@pytest.mark.parametrize(
    ("name", "code"),
    [("zh-Hans-CN", "zh"), ("Greek", "el"), ("iw", "he"), ("Swahili", "sw"), ("yue", "yue"), ("Lao", "lo")],
)
def test_the_code_is_the_shortest_there_is(name, code):
    assert language_code(name) == code


@pytest.mark.parametrize("name", ["", "xx", "Germish", "de de", "12"])
def test_an_unknown_language_is_refused_by_name(name):
    with pytest.raises(LanguageError, match=repr(name)):
        language_code(name)


def test_the_short_list_matches_the_registry():
    assert {language.pt1 for language in iso639.iter_langs() if language.pt1} == TWO_LETTER_CODES


def test_a_name_leads_back_to_its_code():
    assert [language_name(code) for code in ("de", "ms", "el")] == ["German", "Malay", "Greek"]
    assert all(language_code(language_name(code)) == code for code in TWO_LETTER_CODES)


def test_a_two_letter_code_does_not_load_the_registry():
    script = (
        "import sys; from seqedge.runtime.languages.codes import language_code; language_code('de-DE');"
        "assert 'iso639' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
