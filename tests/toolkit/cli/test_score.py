import json
from functools import partial

import pytest

from seqedge import Translator

SOURCES, TRANSLATIONS = ["red cat", "", "big tree"], ["blue dog", "", "cat café"]


@pytest.fixture
def score(command, marian_float32, tmp_path):
    (tmp_path / "a").write_text("\n".join(SOURCES), "utf-8")
    (tmp_path / "b").write_text("\n".join(TRANSLATIONS) + "\n", "utf-8")
    return partial(command, "score", "-m", marian_float32, "--source", "a", "--translation", "b")


def test_each_pair_gives_a_line_and_a_wrong_translation_scores_low(score, marian_float32):
    expected = Translator(marian_float32).score(SOURCES, TRANSLATIONS)
    rows = [list(map(float, row.split("\t"))) for row in score()[1].splitlines()]
    for row, wanted in zip(rows, expected, strict=True):
        figures = [wanted.log_probability, wanted.mean_log_probability, len(wanted.tokens)]
        assert row == pytest.approx(figures, abs=1e-4)
    assert rows[0][1] > -0.5 > -2 > rows[2][1]
    record = json.loads(score("--json")[1].splitlines()[0])
    assert "".join(token["text"] for token in record["tokens"]) == " blue dog</s>"
    assert sum(token["log_probability"] for token in record["tokens"]) == pytest.approx(rows[0][0], abs=1e-4)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_scores_the_same(score, tmp_path, encoding):
    clean = score("--json")
    (tmp_path / "b").write_bytes(" \r\n".join([*TRANSLATIONS, "", ""]).encode(encoding))
    assert score("--json") == clean


@pytest.mark.parametrize(
    ("translations", "output", "cause"),
    [
        ("dog\ncat\n", "out", "a has 3 lines and b has 2"),
        ("dog\ndog\n" + "cat " * 70, "out", "Line 3 of a or b"),
        ("dog\ndog\ndog", "b", "also an input"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(score, tmp_path, translations, output, cause):
    (tmp_path / "b").write_text(translations)
    status, printed, errors = score("-o", output)
    assert status and not printed and cause in errors
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]
    assert (tmp_path / "b").read_text() == translations
