import json

import pytest
import sacrebleu
import tiny_models
from running import raw_texts, seqedge_command

import seqedge
from seqedge.runtime.errors import InputError, UsageError

SOURCES = tiny_models.sentences(60, seed=6)
REFERENCES = [tiny_models.respelled(text).replace("dog", "hound") for text in SOURCES]


@pytest.fixture
def files(tmp_path):
    (tmp_path / "source").write_text("\n".join(SOURCES) + "\n")
    (tmp_path / "reference").write_text("\n".join(REFERENCES) + "\n")
    return tmp_path / "source", tmp_path / "reference"


def test_scores_equal_sacrebleus(marian_float32, files):
    scores, outputs = (
        seqedge.evaluate(marian_float32, *files, raw=True).model,
        raw_texts(marian_float32, SOURCES, 4),
    )
    assert scores.bleu == sacrebleu.corpus_bleu(outputs, [REFERENCES]).score < 100
    assert scores.chrf == sacrebleu.corpus_chrf(outputs, [REFERENCES]).score


def test_files_as_people_save_them_score_alike(marian_float32, files):
    clean = seqedge.evaluate(marian_float32, *files, raw=True).model.chrf
    files[0].write_text("\n\n".join(SOURCES), "utf-16", newline="\r\n")
    files[1].write_text("\n".join(REFERENCES) + "\n\n\n", "utf-8-sig")
    assert seqedge.evaluate(marian_float32, *files, raw=True).model.chrf == clean


def test_files_that_do_not_match_are_refused(marian_float32, files):
    files[1].write_text("\n".join(REFERENCES[1:]))
    with pytest.raises(InputError, match=r"60 sentences and .* 59"):
        seqedge.evaluate(marian_float32, *files)


def test_a_worse_model_differs_significantly_and_the_same_one_does_not(marian_float32, files, tmp_path):
    worse = seqedge.export(tiny_models.marian(tmp_path / "worse", steps=10), tmp_path / "bundle", check=False)
    comparison = seqedge.evaluate(marian_float32, *files, against=worse, raw=True).comparison
    assert comparison.identical < 0.5
    assert max(comparison.bleu_p_value, comparison.chrf_p_value) < 0.01
    same = seqedge.evaluate(marian_float32, *files, against=marian_float32, raw=True).comparison
    assert (same.identical, same.bleu_p_value) == (1, 1)


@pytest.mark.slow
def test_the_command_prints_both_models_as_a_table_or_as_json(marian_float32, marian_int8, files):
    command = (
        "evaluate",
        "-m",
        marian_int8,
        "--against",
        marian_float32,
        "--source",
        files[0],
        "--reference",
        files[1],
    )
    report, table = json.loads(seqedge_command(*command, "--json").stdout), seqedge_command(*command).stdout
    row = next(line for line in table.splitlines() if line.startswith("BLEU"))
    assert row.split()[1:] == [f"{report[side]['bleu']:.2f}" for side in ("model", "against")]
    assert f"Identical sentences: {report['comparison']['identical']:.1%}" in table


def test_a_checkpoint_is_compared_in_float32_under_the_bundles_prefix(marian_checkpoint, files, tmp_path):
    bundle = seqedge.export(
        marian_checkpoint, tmp_path / "bundle", prefix="the dog ", beam=2, raw=True, check=False
    )
    result = seqedge.evaluate(bundle, *files, against=marian_checkpoint)
    assert (result.against.precision, result.comparison.identical) == ("float32", 1)


def test_outputs_are_saved_and_differences_and_flags_counted(marian_float32, files, tmp_path):
    worse = seqedge.export(tiny_models.marian(tmp_path / "worse", steps=10), tmp_path / "bundle", check=False)
    result = seqedge.evaluate(marian_float32, *files, against=worse, beam=1, output=tmp_path / "out.jsonl")
    rows = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert [(row["source"], row["reference"]) for row in rows] == list(zip(SOURCES, REFERENCES, strict=True))
    differing = [
        (row["source"], row["text"], row["against"]) for row in rows if row["text"] != row["against"]
    ]
    assert (
        [(each.source, each.model, each.against) for each in result.comparison.differences] == differing != []
    )
    assert result.against.flagged == sum(bool(row["against_flags"]) for row in rows) > 0
    assert result.against.kept == sum("source_kept" in row["against_flags"] for row in rows) > 0
    with pytest.raises(UsageError, match="also an input"):
        seqedge.evaluate(marian_float32, *files, output=files[1], force=True)
