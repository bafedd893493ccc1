import json
import os
import shutil
import signal
import subprocess
from importlib.metadata import version

import pytest
from running import SEQEDGE, assert_short_error, seqedge_command

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals or terminals")


def test_version():
    assert seqedge_command("--version").stdout == f"seqedge {version('seqedge')}\n"


@pytest.mark.parametrize(
    "command", ["export", "quantize", "translate", "score", "evaluate", "inspect", "models"]
)
def test_each_help_has_an_example(command):
    assert f" seqedge {command} " in seqedge_command(command, "--help").stdout.partition("Example")[2]


def test_the_shell_completes_commands():
    env = {"_SEQEDGE_COMPLETE": "complete_bash", "COMP_WORDS": "seqedge tr", "COMP_CWORD": "1"}
    assert seqedge_command(env=env).stdout == "translate\n"


@pytest.mark.slow
def test_export_quantize_inspect_translate(marian_checkpoint, tmp_path):
    assert (
        seqedge_command("export", marian_checkpoint, "-o", "float", "--no-check", cwd=tmp_path).returncode
        == 0
    )
    assert "of sentences and" in seqedge_command("quantize", "float", "-o", "small", cwd=tmp_path).stdout
    shown = " ".join(seqedge_command("inspect", "small", cwd=tmp_path).stdout.split())
    for fact in (
        "Source checkpoint",
        "en -> de",
        "Precision int8",
        "in past.<layer>.key int8 [past_rows, 4,",
        "out logits",
    ):
        assert fact in shown
    report = json.loads(seqedge_command("inspect", "small", "--json", cwd=tmp_path).stdout)
    assert report["size"] == sum(
        f.stat().st_size for f in (tmp_path / "small").iterdir() if f.name != "manifest.json"
    )
    assert (
        seqedge_command("translate", "-m", "small", "--raw", "red cat", cwd=tmp_path).stdout == "blue dog\n"
    )


@pytest.mark.slow
def test_errors_are_short_and_set_the_exit_code(marian_float32, tmp_path):
    broken = shutil.copytree(marian_float32, tmp_path / "broken")
    (broken / "weights.bin").write_bytes(b"short")
    assert_short_error(seqedge_command("translate", "-m", broken, "cat"), "weights.bin is truncated")
    assert_short_error(
        seqedge_command("translate", "-m", marian_float32, "--to", "fr", "cat"), "It has de (German)"
    )
    assert_short_error(seqedge_command("translate", "-m", "./absent", "cat"), "there is no folder ./absent")
    assert_short_error(seqedge_command("quantize", marian_float32, "-o", broken), "is not empty")
    assert_short_error(
        seqedge_command("quantize", marian_float32, "-o", "x", "--precision", "2"), "int8 or int4", 2
    )
    assert "Traceback" in seqedge_command("inspect", broken, "--verbose").stderr


def answering(bundle):
    pipe = subprocess.PIPE
    process = subprocess.Popen(
        [*SEQEDGE, "translate", "-m", bundle, "--raw"], stdin=pipe, stdout=pipe, stderr=pipe
    )
    process.stdin.write(b"red cat\n")
    process.stdin.flush()
    assert process.stdout.readline() == b"blue dog\n"
    return process


@posix_only
def test_ctrl_c_ends_quietly(marian_int8):
    with answering(marian_int8) as process:
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, b"")


@posix_only
def test_a_closed_pipe_ends_quietly(marian_int8):
    with answering(marian_int8) as process:
        process.stdout.close()
        process.stdin.write(b"big tree\n")
        process.stdin.close()
        assert process.stderr.read() == b""
