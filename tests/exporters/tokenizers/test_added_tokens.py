"""Tokens that fine-tuning added, against the tokenizers of Transformers."""

from functools import partial

import pytest
import tiny_families
import tiny_models
import transformers

import seqedge
from seqedge.runtime.bundle.folder import open_bundle
from seqedge.runtime.errors import CheckpointError
from seqedge.runtime.tokenization import open_tokenizer

ADDED = ["ő", "zebra"]
FAMILIES = {
    "marian": tiny_models.marian,
    "t5": tiny_models.t5,
    "bart": tiny_families.bart,
    "pegasus": tiny_families.pegasus,
    **{kind: partial(tiny_families.multilingual, kind=kind) for kind in ("m2m_100", "nllb", "mbart50")},
}


def with_added_tokens(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(ADDED)
    tokenizer.add_tokens(["<sep>"], special_tokens=True)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    model.resize_token_embeddings(max(tokenizer.get_vocab().values()) + 1, mean_resizing=False)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return transformers.AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize("family", FAMILIES)
def test_added_tokens_are_read_and_written(family, tmp_path, caplog):
    caplog.set_level("INFO", "seqedge")
    theirs = with_added_tokens(FAMILIES[family](tmp_path / "checkpoint"))
    ours = open_tokenizer(open_bundle(seqedge.export(tmp_path / "checkpoint", tmp_path / "bundle")))
    assert "The tokenizer matches" in caplog.text
    for text in ("big treeő", "red zebra runs", "cat<sep>dog"):
        ids = theirs(text, add_special_tokens=False).input_ids
        assert ours.encode_target(text) == ids
        assert [token for token in ours.encode(text) if token in ids] == ids
        assert ours.decode(ids) == theirs.decode(ids, skip_special_tokens=True)


def test_the_check_finds_a_lost_token(tmp_path, monkeypatch):
    with_added_tokens(tiny_models.marian(tmp_path / "checkpoint"))
    monkeypatch.setattr("seqedge.exporters.tokenizers.definitions.added_tokens", lambda checkpoint: {})
    with pytest.raises(CheckpointError, match=r"added token 'ő'.*`check=False`"):
        seqedge.export(tmp_path / "checkpoint", tmp_path / "bundle")
    assert not (tmp_path / "bundle").exists()
