"""Small catalogues through a real model. `expected.jsonl` has the patterns that each result has and lacks."""

import json
import re
from pathlib import Path

import pytest

from seqedge import Translator
from seqedge.documents import translate_document
from seqedge.formats.registry import format_of

FOLDER = Path(__file__).parent / "cases"
CASES = list(map(json.loads, (FOLDER / "expected.jsonl").read_text("utf-8").splitlines()))


@pytest.fixture(scope="module")
def translator(t5_int8):
    return Translator(t5_int8, threads=1)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_the_result_has_what_it_must(case, translator):
    path = FOLDER / case["file"]
    result = translate_document(translator, path.read_bytes(), format=format_of(path), target=case["to"])
    text = result.data.decode()
    assert [pattern for pattern in case["has"] if not re.search(pattern, text)] == []
    unwanted = [pattern for pattern in case["lacks"] if re.search(pattern, text)]
    assert not unwanted or (case.get("or_flagged") and result.flagged)
