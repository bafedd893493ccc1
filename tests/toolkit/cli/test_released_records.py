"""Outputs and records that a released seqedge wrote. Never make them again: add new ones."""

import shutil
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[2]
BUNDLE = TESTS / "bundles" / "format-3-int8"
RECORDS = TESTS / "records" / "0.4.0"
each_command = pytest.mark.parametrize("arguments", (RECORDS / "commands.txt").read_text().splitlines())


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@each_command
def test_a_released_output_is_still_up_to_date(command, tmp_path, arguments):
    shutil.copytree(RECORDS, tmp_path, dirs_exist_ok=True)
    status, _, errors = command(
        "translate", "-m", BUNDLE, *arguments.split(), load=lambda *_: pytest.fail("a model was loaded")
    )
    assert status == 0
    assert "is up to date" in errors or ("0 translated" in errors and "0 kept" in errors)
    assert contents(tmp_path) == contents(RECORDS)


@each_command
def test_a_released_output_is_still_known_as_unedited(command, tmp_path, arguments):
    shutil.copytree(RECORDS, tmp_path, dirs_exist_ok=True)
    status, _, errors = command("translate", "-m", BUNDLE, *arguments.split(), "--beam", "3")
    assert status == 0
    assert "Kept" not in errors and "kept: 1" not in errors
    assert contents(tmp_path) != contents(RECORDS)  # the record now names the other beam
