"""Small pages and subtitles through a real model. `expected.jsonl` has the patterns for each output."""

import json
import re
from pathlib import Path

import pytest

from seqedge import Translator, translate_file

FOLDER = Path(__file__).parent / "cases"
CASES = [json.loads(line) for line in (FOLDER / "expected.jsonl").read_text("utf-8").splitlines()]


@pytest.fixture(scope="module")
def translator(t5_int8):
    return Translator(t5_int8, threads=1)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_case(case, translator, tmp_path):
    report = translate_file(translator, FOLDER / case["file"], tmp_path / case["file"], target=case["to"])
    output = report.output.read_text("utf-8")
    assert [pattern for pattern in case["has"] if not re.search(pattern, output)] == []
    unwanted = [pattern for pattern in case["lacks"] if re.search(pattern, output)]
    assert not unwanted or (case.get("or_flagged") and report.flagged)
