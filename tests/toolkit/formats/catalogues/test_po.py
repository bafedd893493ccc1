import gettext
import io
import shutil
import subprocess

import polib
import pytest
from babel.messages.pofile import read_po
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

from seqedge.runtime.errors import InputError

HEADER = """#, fuzzy
msgid ""
msgstr ""
"Project-Id-Version: demo 1\\n"
"Language: \\n"
"Content-Type: text/plain; charset=CHARSET\\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\\n"

"""
ENTRIES = r"""#no space, and a comment too long for the seventy-eight columns at which polib would wrap it
#. extracted
#: a.c:1
#: b.c:2
#, c-format
msgctxt "menu"
msgid "Copied %s to %d places, 5%% done\n"
msgstr ""

#| msgid "Old"
msgid ""
"Say \"hi\" \033[1m and go\n"
"on.\n"
msgstr ""

msgid "Done"
msgstr "Fertig"

#, python-format
msgid "One file"
msgid_plural "%(n)d files"
msgstr[0] ""
msgstr[1] ""

#, python-brace-format
msgid "Hello {name} and {0!r}"
msgstr ""

#, fuzzy
#~| msgid "Older"
#~ msgid "Gone"
#~ msgstr ""
"""
TEMPLATE = HEADER + ENTRIES


def entries(text):
    return [entry for entry in polib.pofile(text.replace("#no", "# no")) if not entry.obsolete]


def msgstr(msgid, translator=None, flags=""):
    return entries(translated("po", f'{flags}\nmsgid "{polib.escape(msgid)}"\nmsgstr ""\n', translator))[
        0
    ].msgstr


def test_only_empty_entries_are_filled_and_they_become_fuzzy():
    result = translated("po", TEMPLATE)
    assert [(entry.msgstr or entry.msgstr_plural, entry.flags) for entry in entries(result)] == [
        ("COPIED %s TO %d PLACES, 5%% DONE\n", ["fuzzy", "c-format"]),
        ('SAY "HI" \\033[1m AND GO\nON.\n', ["fuzzy"]),
        ("Fertig", []),
        ({0: "ONE FILE", 1: "%(n)d FILES"}, ["fuzzy", "python-format"]),
        ("HELLO {name} AND {0!r}", ["fuzzy", "python-brace-format"]),
    ]
    assert {line for line in ENTRIES.splitlines() if not line.startswith(("#,", "msgstr"))} <= set(
        result.splitlines()
    )
    assert result.endswith(ENTRIES[ENTRIES.index("#, fuzzy") :])
    assert "\\\\033" not in result


def test_a_wrapped_message_is_one_sentence():
    assert seen("po", 'msgid "It was\\nlate.\\nGo home.\\n"\nmsgstr ""') == ["It was late.", "Go home."]


@pytest.mark.parametrize(
    ("target", "count", "texts"),
    [
        ("de", 2, {1: "ONE FILE", 2: "%(n)d FILES"}),
        ("fr", 2, {0: "%(n)d FILES"}),
        ("ro", 3, {1: "ONE FILE", 20: "%(n)d FILES"}),
        ("ru", 3, {21: "%(n)d FILES"}),
        ("ja", 1, {1: "%(n)d FILES"}),
        ("ar", 6, {0: "%(n)d FILES", 1: "ONE FILE"}),
        ("pt-BR", 2, {0: "%(n)d FILES"}),
    ],
)
def test_plural_forms_are_the_target_languages(target, count, texts):
    catalogue = read_po(io.StringIO(translated("po", TEMPLATE, target=target)))
    forms = catalogue["One file"].string
    assert (str(catalogue.locale), catalogue.num_plurals, len(forms)) == (
        target.replace("-", "_"),
        count,
        count,
    )
    assert {n: forms[gettext.c2py(catalogue.plural_expr)(n)] for n in texts} == texts


def test_a_half_translated_plural_keeps_its_half():
    text = 'msgid "cat"\nmsgid_plural "cats"\nmsgstr[0] "Katze"\nmsgstr[1] ""\n'
    assert entries(translated("po", text))[0].msgstr_plural == {0: "Katze", 1: "CATS"}


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")
@pytest.mark.parametrize("target", ["de", "fr", "ru", "ja", "ar"])
@pytest.mark.parametrize("translator", [writing(HOSTILE), writing("50 % {"), writing("x"), reversing()])
def test_msgfmt_accepts_the_result(target, translator, tmp_path):
    result = translated("po", TEMPLATE, translator, target=target)
    command = ["msgfmt", "--check", "--use-fuzzy", "-o", tmp_path / "out.mo", "-"]
    checked = subprocess.run(command, input=result.encode(), capture_output=True, check=False)
    assert checked.returncode == 0, checked.stderr.decode()


@given(awkward_text)
@example(HOSTILE)
def test_model_output_adds_no_entry_or_placeholder(text):
    result = entries(translated("po", TEMPLATE, writing(text)))
    assert [entry.msgid for entry in result] == [entry.msgid for entry in entries(TEMPLATE)]
    assert "7" in result[0].msgstr % ("a", 7)
    assert "Ann" in result[4].msgstr.format(0, name="Ann")


def test_a_percent_sign_is_doubled_only_in_a_format_string():
    assert msgstr("50% off") == "50% OFF"
    assert msgstr("%% is a literal %") == "%% IS A LITERAL %"
    assert msgstr("half of %s", phrase_book({"half of @": "50 % de @"}), "#, c-format") == "50 %% de %s"


def test_an_access_key_is_marked_again():
    book = phrase_book({"Save As": "Speichern unter", "Open": "Öffnen", "Q&A": "F&A"})
    assert [msgstr(text, book) for text in ("&Save As", "_Open", "Q&A")] == [
        "&Speichern unter",
        "_Öffnen",
        "F&A",
    ]


def test_a_declared_encoding_is_honoured_and_updated():
    text = HEADER.replace("CHARSET", "ISO-8859-15") + 'msgid "cost"\nmsgstr "5 € cœur"\n'
    assert translated("po", text.encode("iso-8859-15")) == text.replace("ISO-8859-15", "UTF-8")


def test_a_line_separator_in_a_message_is_text():
    assert '"A\u2028B"' in translated("po", 'msgid "a\u2028b"\nmsgstr ""\n')


def test_two_languages_are_never_mixed():
    text = TEMPLATE.replace("Language: ", "Language: de_AT")
    assert "Language: de_AT" in translated("po", text, target="de")
    with pytest.raises(InputError, match="already holds translations into de_AT"):
        translated("po", text, target="fr")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('msgid "a"\nmsgstr "b', 2),
        ('msgid "a"\nmsgstr ""\n\nmsgid "b"\n', 4),
        ('# c\nmsgstr "b"\n', 2),
        ("prose", 1),
        ('msgid "a"\nmsgid "b"\nmsgstr ""', 2),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(text, line):
    with pytest.raises(InputError, match=f"in.po:{line}: "):
        translated("po", text, FakeTranslator())


def test_what_a_program_reads_is_left_empty():
    text = 'msgid "translator-credits"\nmsgstr ""\n\n#. Do not translate.\nmsgid "on"\nmsgstr ""\n'
    assert translated("po", text) == text


def test_a_catalogue_in_the_source_language_is_translated_from_its_msgstr():
    text = 'msgid ""\nmsgstr "Language: en\\n"\n\nmsgid "menu.open"\nmsgstr "Open it"\n'
    assert entries(translated("po", text))[0].msgstr == "OPEN IT"


def test_the_word_after_a_macro_of_inttypes_is_no_part_of_the_placeholder():
    assert seen("po", '#, c-format\nmsgid "got %<PRIu64> bytes"\nmsgstr ""\n') == ["got @ bytes"]
