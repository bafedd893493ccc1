import shutil
from pathlib import Path

import pytest
import transformers
from huggingface_hub import hf_hub_download
from hypothesis import given
from hypothesis import strategies as st

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.families.tokenizers import t5_tokenizer
from seqedge.runtime.tokenization import clean_up_spaces
from seqedge.runtime.tokenization.marian import MarianTokenizer
from seqedge.runtime.tokenization.pipeline import PipelineTokenizer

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
    ours = MarianTokenizer({role: (folder / name).read_bytes() for role, name in roles.items()})
    return ours, transformers.MarianTokenizer.from_pretrained(folder)


@pytest.fixture(scope="module", params=["tokenizer.json", "spiece.model", "marian"])
def pair(request, tmp_path_factory):
    if request.param == "marian":
        return marian_pair(request.getfixturevalue("marian_checkpoint"))
    folder = tmp_path_factory.mktemp("tokenizer")
    shutil.copy(Path(hf_hub_download("google-t5/t5-small", request.param)), folder)
    ours = PipelineTokenizer(t5_tokenizer(Checkpoint(folder, "t5")))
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


@pytest.mark.parametrize("model", ["opus-mt-zh-en", "opus-mt-tc-big-fr-en"])
def test_real_marian_tokenizers_on_eight_languages(shared_data, model):
    ours, theirs = marian_pair(shared_data / "models" / model)
    for file in (shared_data / "parallel" / "ntrex").glob("*.txt"):
        for line in file.read_text("utf-8").splitlines()[::20]:
            assert_alike(ours, theirs, line)


def test_knows_what_it_cannot_spell(pair):
    assert pair[0].can_spell("red cat")
    assert not pair[0].can_spell("red 東京")
    assert pair[0].rewrite("red cat") == "red cat"


@given(text=st.lists(st.sampled_from([" ", ".", "?", "'", "n't", "'s", "a", ","])).map("".join))
def test_spaces_are_cleaned_up_as_transformers_does(text):
    assert clean_up_spaces(text) == transformers.PreTrainedTokenizerBase.clean_up_tokenization(None, text)
