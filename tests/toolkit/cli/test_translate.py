import json
import subprocess
import sys
from functools import partial

import pytest
from fake_models import FakeModel, rot13

from seqedge.translator import translator_for


@pytest.fixture
def model():
    return FakeModel(lambda text: "" if "Bad" in text else "ja " * 99 if "Loop" in text else rot13(text))


@pytest.fixture
def translate(model, command):
    return partial(command, "translate", load=lambda name, options: translator_for(model))


def test_each_argument_gives_a_line(translate):
    assert translate("Go home.", "", "Sit.") == (0, "Tb ubzr.\n\nFvg.\n", "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_stdin_keeps_its_lines_and_comes_out_as_utf8(translate, encoding):
    assert translate(stdin="- One café\r\n\r\n12\nend".encode(encoding))[1] == "- Bar pnsé\r\n\r\n12\nraq"


def test_a_long_input_reaches_the_model_in_large_windows(translate, model):
    translate("--raw", stdin=b"dog\n" * 5000)
    assert list(map(len, model.calls)) == [4000, 1000]


def test_a_flagged_line_is_named_and_fails_only_a_strict_run(translate):
    status, output, errors = translate(stdin=b"Go.\nBad one.\n")
    assert (status, output) == (0, "Tb.\nBad one.\n")
    assert "line 2" in errors and "source text was kept" in errors and "Bad" not in errors
    assert translate("--strict", stdin=b"Go.\nBad one.\n")[:2] == (1, output)
    assert translate("--strict", "Go.")[0] == 0


def test_json_gives_an_object_for_each_line(translate):
    output = translate("--json", stdin="Bad one.\n\u2028".encode())[1]
    assert [json.loads(line) for line in output.splitlines()] == [
        {
            "line": 1,
            "source": "Bad one.",
            "text": "Bad one.",
            "confidence": 0.6065,
            "flags": ["empty", "source_kept"],
        },
        {"line": 2, "source": "\u2028", "text": "\u2028", "confidence": 1.0, "flags": []},
    ]


def test_raw_mode_reports_the_length_limit_and_a_line_that_is_too_long(translate):
    assert "line 2: the output reached the length limit" in translate("--raw", stdin=b"Go\nLoop\n")[2]
    status, _, errors = translate("--raw", stdin=b"Go\n" + b"word " * 600)
    assert status == 1 and "<stdin>:2:" in errors


def test_join_lines_makes_one_line_of_a_paragraph(translate):
    assert translate("--join-lines", stdin=b"Go\nhome.\n\nSit\ndown.\n")[1] == "Tb ubzr.\n\nFvg qbja.\n"


def test_a_file_is_translated_into_a_file_with_a_glossary(translate, tmp_path):
    (tmp_path / "in.txt").write_bytes(b"My dog.\n")
    (tmp_path / "terms.csv").write_bytes(b"dog;Hund\n")
    assert translate("-i", "in.txt", "-o", "out.txt", "--glossary", "terms.csv") == (0, "", "")
    assert (tmp_path / "out.txt").read_bytes() == b"Zl Hund.\n"


def test_a_document_is_known_by_its_extension_or_by_format(translate, tmp_path):
    (tmp_path / "in.JSON").write_bytes(b'{"key": "Go home."}')
    for result in (translate("-i", "in.JSON"), translate("--format", "json", stdin=b'{"key": "Go home."}')):
        assert json.loads(result[1]) == {"key": "Tb ubzr."}


def test_a_bad_file_in_a_folder_fails_the_run_but_not_the_other_files(translate, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "en.json").write_bytes(b"{")
    (tmp_path / "in" / "b.txt").write_bytes(b"Go.\n")
    status, _, errors = translate("-i", "in", "-o", "out")
    assert status == 1 and "en.json" in errors
    assert (tmp_path / "out" / "b.txt").read_bytes() == b"Tb.\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("-i in.txt -o in.txt", 2, "also an input"),
        ("-i in.txt -o .", 2, "is a folder"),
        ("-i in.txt -o absent/out.txt", 1, "doesn't exist"),
        ("-i absent.txt", 1, "absent.txt"),
        ("-i in.txt text", 2, "not both"),
        ("-i in.txt --encoding klingon", 2, "klingon"),
        ("-i in.txt --raw --join-lines", 2, "--raw"),
        ("-i in.txt --format html --json", 2, "plain text"),
        ("-i .", 2, "-o"),
    ],
)
def test_wrong_use_is_refused_before_anything_is_translated(
    translate, model, tmp_path, arguments, status, message
):
    (tmp_path / "in.txt").write_bytes(b"Go.\n")
    result = translate(*arguments.split())
    assert result[:2] == (status, "") and message in result[2]
    assert ((tmp_path / "in.txt").read_bytes(), model.calls) == (b"Go.\n", [])


def command(bundle, *arguments):
    return [sys.executable, "-m", "seqedge", "translate", "-m", str(bundle), "--to", "German", *arguments]


def test_a_pipe_is_answered_line_by_line(t5_int8):
    with subprocess.Popen(
        command(t5_int8), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        for line, answer in ((b"We have 5 dogs.\n", b"Wir haben 5 Hunde.\n"), (b"\n", b"\n")):
            process.stdin.write(line)
            assert process.stdout.readline() == answer
    assert process.returncode == 0


def test_redirected_input_is_never_overwritten(tmp_path):
    (path := tmp_path / "in.txt").write_bytes(b"Go.\n")
    with path.open("rb") as stdin:
        assert (
            subprocess.run(command("unused", "-o", str(path)), stdin=stdin, capture_output=True).returncode
            == 2
        )


def test_raw_mode_imports_no_text_library(t5_int8):
    arguments = [sys.executable, "-X", "importtime", *command(t5_int8, "--raw")[1:]]
    imports = subprocess.run(arguments, input="Hello\n", capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "onnxruntime" in loaded and not loaded & {"regex", "sentencex", "chardet", "filelock"}


def test_an_output_that_is_also_stdout_is_written_to_and_not_replaced(translate, monkeypatch, tmp_path):
    (tmp_path / "log").write_bytes(b"earlier\n")
    with (tmp_path / "log").open("a") as stdout, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        assert translate("-i", "log")[0] == 2
        assert translate("Go.", "-o", "log")[0] == 0
    assert (tmp_path / "log").read_bytes() == b"earlier\nTb.\n"
