import json
import subprocess
import sys

import pytest
from document_doubles import FakeTranslator, shouting, translated
from fake_models import FakeModel

from seqedge import FileOptions
from seqedge.documents import translate_file, translate_folder
from seqedge.formats import limits
from seqedge.formats.registry import format_of
from seqedge.runtime.errors import InputError, LanguageError, UsageError
from seqedge.translator import translator_for

PROSE = "Señor Muñoz’s café is “open”."
SAMPLES = {
    "srt": f"1\n00:00:01,000 --> 00:00:02,000\n{PROSE}\n\n2\n00:00:03,000 --> 00:00:04,000\nBye.\n",
    "vtt": f"WEBVTT\n\n00:01.000 --> 00:02.000\n{PROSE}\n",
    "markdown": f"---\na: b\n---\n# Title\n\n{PROSE}\nMore.\n",
    "html": f"<h1>Title</h1>\n<p>{PROSE}</p>\n",
    "po": f'#, c-format\nmsgid "{PROSE}"\nmsgstr ""\n',
    "xliff": f"<xliff>\n<file><trans-unit><source>{PROSE}</source></trans-unit></file>\n</xliff>\n",
    "json": json.dumps({"a": PROSE}, ensure_ascii=False, indent=1),
}


@pytest.mark.parametrize("format", SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_as_people_save_it_gives_the_same_result(format, encoding, newline):
    clean = translated(format, SAMPLES[format])
    assert "SEñOR MUñOZ’S CAFé" in clean
    result = translated(format, SAMPLES[format].replace("\n", newline).encode(encoding))
    assert result == (clean.replace("\n", "\r\n") if newline == "\r\n" else clean)


def test_the_users_encoding_outranks_the_files():
    assert "Привет" in translated("html", "<meta charset=utf-8>Привет".encode("koi8-r"), encoding="koi8-r")


@pytest.mark.parametrize(
    ("path", "format", "expected"),
    [
        ("a.SRT", None, "srt"),
        ("a.Pot", None, "po"),
        ("a.txt", None, None),
        ("a", "MD", "markdown"),
        ("a.md", "text", None),
        (None, None, None),
    ],
)
def test_the_format_comes_from_the_option_or_the_extension(path, format, expected):
    assert format_of(path, format) == expected


def test_an_unknown_format_is_refused():
    with pytest.raises(UsageError, match="srt, vtt"):
        format_of("a.md", "pdf")


def test_asking_for_a_format_loads_no_library():
    code = "import sys, seqedge.formats.registry as d; d.format_of('a.docx'); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"lxml", "regex", "polib", "babel", "turbohtml", "pyromark", "numpy"} & set(loaded)


def test_a_bad_file_leaves_no_output(tmp_path):
    (tmp_path / "a.json").write_text("{\nbad")
    with pytest.raises(InputError, match=r"a\.json:2: "):
        translate_file(shouting(), tmp_path / "a.json", tmp_path / "b.json")
    with pytest.raises(InputError, match=r"none\.json"):
        translate_file(shouting(), tmp_path / "none.json", tmp_path / "b.json")
    assert [path.name for path in tmp_path.iterdir()] == ["a.json"]


def test_the_input_is_never_overwritten(tmp_path):
    (tmp_path / "a.md").write_text("hi")
    with pytest.raises(UsageError):
        translate_file(shouting(), tmp_path / "a.md", tmp_path / "a.md")
    with pytest.raises(UsageError):
        translate_folder(shouting(), tmp_path, tmp_path)
    assert (tmp_path / "a.md").read_text() == "hi"


def test_a_file_past_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", limits.MEGABYTE)
    (tmp_path / "a.md").write_bytes(b"a" * (limits.MEGABYTE + 1))
    with pytest.raises(InputError, match="larger than 1 MB"):
        translate_file(shouting(), tmp_path / "a.md", tmp_path / "b.md")


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def held(root):
    files = (path for path in root.rglob("*") if path.is_file() and path.name != ".seqedge-record")
    return {path.relative_to(root).as_posix(): path.read_text() for path in files}


def test_one_bad_file_does_not_stop_a_tree(tmp_path, caplog):
    make(
        tmp_path / "in",
        {"a.en.json": "{", "b/c.MD": "hi", "b/logo.png": "png", ".git/d.md": "no", "~$e.docx": ""},
    )
    reports = translate_folder(shouting(), tmp_path / "in", tmp_path / "out")
    assert held(tmp_path / "out") == {"b/c.MD": "HI", "b/logo.png": "png"}
    assert [(report.input.name, report.error is None) for report in reports] == [
        ("a.en.json", False),
        ("c.MD", True),
    ]
    assert "a.en.json:1" in caplog.text and "logo.png" in caplog.text


def test_a_format_selects_the_files_of_a_tree(tmp_path):
    make(tmp_path / "in", {"a.json": '"no"', "b.md": "hi", "c.png": ""})
    translate_folder(shouting(), tmp_path / "in", tmp_path / "out", format="markdown")
    assert held(tmp_path / "out") == {"b.md": "HI"}


def test_an_output_folder_inside_the_input_is_not_translated_again(tmp_path):
    make(tmp_path, {"a.md": "hi"})
    for _ in range(2):
        translate_folder(shouting(), tmp_path, tmp_path / "de")
    assert held(tmp_path) == {"a.md": "hi", "de/a.md": "HI"}


def test_an_input_folder_inside_the_output_is_not_overwritten(tmp_path):
    make(tmp_path, {"en/a.md": "one", "en/en/a.md": "two"})
    reports = translate_folder(shouting(), tmp_path / "en", tmp_path)
    assert held(tmp_path) == {"en/a.md": "one", "en/en/a.md": "two", "a.md": "ONE"}
    assert "also an input" in reports[1].error


def test_a_wrong_language_stops_a_tree_at_once(tmp_path):
    make(tmp_path / "in", {"a.md": "hi"})
    with pytest.raises(LanguageError):
        translate_folder(FakeTranslator(), tmp_path / "in", tmp_path / "out", target="no such tongue")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.md", {"include_keys": "menu.*"}, "are for catalogues"),
        ("a.txt", {"exclude_keys": "menu.*"}, "are for catalogues"),
        ("a.md", {"include": "*.md"}, "among a folder's files"),
        ("a.md", {"join_lines": True}, "is for plain text"),
        ("a.txt", {"join_lines": True, "raw": True}, "bare model"),
    ],
)
def test_python_refuses_the_options_that_the_command_refuses(tmp_path, name, options, cause):
    (tmp_path / name).write_text("Go home.")
    with pytest.raises(UsageError, match=cause):
        translate_file(shouting(), tmp_path / name, tmp_path / f"out-{name}", **options)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_keywords_outrank_the_options_object_and_lang_is_filled_in_every_path(tmp_path):
    make(tmp_path, {"de/a.txt": "My dog.", "de.csv": "dog,Hund"})
    options = FileOptions(target="fr", glossary=tmp_path / "{lang}.csv")
    paths = tmp_path / "{lang}/a.txt", tmp_path / "out/{lang}.txt"
    report = translate_file(translator_for(FakeModel()), *paths, options, target="de")
    assert (report.output.name, report.output.read_text()) == ("de.txt", "Zl Hund.")
