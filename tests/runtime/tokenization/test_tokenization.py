import shutil
from pathlib import Path

import pytest
import transformers
from huggingface_hub import hf_hub_download
from hypothesis import given
from hypothesis import strategies as st

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.tokenizers.plain import t5
from seqedge.runtime.tokenization import clean_up_spaces
from seqedge.runtime.tokenization.sentencepiece_vocab import PieceTokenizer
from seqedge.runtime.tokenization.tokenizer_json import PipelineTokenizer

PARTS = [
    "red",
    "cat",
    " ",
    "  ",
    "\t",
    "é",
    "e\u0301",
    "ﬁ",
    "東京",
    "🎉",
    "?",
    "'s",
    "</s>",
    "<pad>",
    "<extra_id_3>",
    "1,5",
]
texts = st.lists(st.sampled_from(PARTS), max_size=8).map("".join)


def marian_pair(folder):
    roles = {"source_model": "source.spm", "target_model": "target.spm", "vocabulary": "vocab.json"}
    ours = PieceTokenizer({role: (folder / name).read_bytes() for role, name in roles.items()}, True)
    return ours, transformers.MarianTokenizer.from_pretrained(folder)


@pytest.fixture(
    scope="module",
    params=[
        *(pytest.param(file, marks=pytest.mark.hub) for file in ("tokenizer.json", "spiece.model")),
        "marian",
    ],
)
def pair(request, tmp_path_factory):
    if request.param == "marian":
        return marian_pair(request.getfixturevalue("marian_checkpoint"))
    folder = tmp_path_factory.mktemp("tokenizer")
    shutil.copy(Path(hf_hub_download("google-t5/t5-small", request.param)), folder)
    (folder / "config.json").write_text("{}")
    ours = PipelineTokenizer(t5(Checkpoint(folder, "t5"), 32128).files["tokenizer"][1])
    return ours, transformers.AutoTokenizer.from_pretrained("google-t5/t5-small")


def assert_alike(ours, theirs, text):
    ids = theirs(text).input_ids
    assert ours.encode(text) == ids
    assert ours.decode(ids) == theirs.decode(
        ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
    )


@given(text=texts)
def test_ids_and_text_equal_the_original_tokenizers(pair, text):
    assert_alike(*pair, text)


def test_knows_what_it_cannot_spell(pair):
    assert pair[0].can_spell("red cat")
    assert not pair[0].can_spell("red 東京")
    assert pair[0].rewrite("red cat") == "red cat"


@given(text=st.lists(st.sampled_from([" ", ".", "?", "'", "n't", "'s", "a", ","])).map("".join))
def test_spaces_are_cleaned_up_as_transformers_does(text):
    assert clean_up_spaces(text) == transformers.PreTrainedTokenizerBase.clean_up_tokenization(None, text)
