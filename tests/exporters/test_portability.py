"""What a bundle carries for ports: its tokenizer's definition, its floor, and its self-check."""

import json
from dataclasses import asdict, replace

import onnx
import pytest
import tiny_models
import transformers
from hypothesis import given
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.portability.definitions import write_definitions
from seqedge.exporters.portability.floor import oldest_onnxruntime
from seqedge.exporters.tokenizers import tokenizer_of
from seqedge.runtime.bundle.folder import open_bundle
from seqedge.runtime.bundle.manifest import GraphFiles, TokenizerSettings
from seqedge.runtime.tokenization.paired import Side, Sides
from seqedge.runtime.tokenization.splitters import TokenList

ROWS = 200_000
TEXTS = st.lists(st.sampled_from([*tiny_models.WORDS, "re", " ", " ", "  ", "\t", "ｒ", "é", "東"])).map(
    "".join
)


def paired(folder, side, data):
    sides = json.dumps(asdict(Sides(side, side)))
    (folder / "sides").write_text(sides)
    (folder / "own").write_bytes(data)
    settings = TokenizerSettings("paired", {"sides": "sides", "source": "own", "target": "own"}, 64)
    return Tokenizer.from_file(str(folder / write_definitions(folder, settings, ROWS)["source"]))


@pytest.mark.parametrize("options", [{}, {"model_type": "bpe"}, {"byte_fallback": True, "vocab_size": 330}])
def test_a_definition_reads_and_writes_as_sentencepiece_does(tmp_path, options):
    data = tiny_models.piece_model(**options)
    original = SentencePieceProcessor(model_proto=data)
    beyond = len(original) + 1
    ours = paired(tmp_path, Side("sentencepiece", (0, 1, 2, beyond), 0, (beyond,), (2,)), data)

    @given(TEXTS)
    def compare(text):
        ids = original.encode(text)
        assert ours.encode(text).ids == [beyond, *ids, 2]
        if 0 not in ids:
            assert ours.decode([beyond, *ids, 2]) == original.decode(ids)

    compare()


@pytest.mark.parametrize(
    ("split", "text", "ids", "written"),
    [("words", "AB  c zz", [3, 4, 0, 1], "ab c"), ("characters", "C?c", [4, 0, 4, 1], "cc")],
)
def test_a_list_of_tokens_gets_a_definition(tmp_path, split, text, ids, written):
    tokens = TokenList({"[?]": 0, "[end]": 1, "ab": 3, "c": 4}, split, lowercase=True, unknown=0)
    ours = paired(tmp_path, Side("list", (0, 1), 0, after=(1,)), json.dumps(asdict(tokens)).encode())
    assert (ours.encode(text).ids, ours.decode(ids)) == (ids, written)


def test_a_users_own_definition_is_framed_as_their_model_needs(tmp_path):
    own = Tokenizer(models.WordLevel({"?": 0, "red": 1, "[SEP]": 2}, "?"))
    own.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    own.post_processor = processors.TemplateProcessing("$A [SEP]", special_tokens=[("[SEP]", 2)])
    own.enable_truncation(2)
    ours = paired(tmp_path, Side("tokenizers", (0, 3, 4), 0, (3,), (4,)), own.to_str().encode())
    assert ours.encode("red cat red").ids == [3, 1, 0, 1, 4]
    assert ours.decode([3, 1, 1, 4]) == "red red"


def test_marians_definition_has_its_vocabularys_ids_and_its_marks(tmp_path):
    checkpoint = tiny_models.marian(tmp_path, marks=(">>deu<<", ">>nld<<"))
    ours, theirs = defined(checkpoint, tmp_path), transformers.AutoTokenizer.from_pretrained(checkpoint)
    for text in (">>nld<< red  cat", "big é tree</s>", ""):
        assert ours.encode(text).ids == theirs(text).input_ids


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "languages"),
    [("opus-mt-tc-big-fr-en", "fra"), ("opus-mt-zh-en", "zho-CN"), ("m2m100_418M", "eng kor ron zho-CN")],
)
def test_published_tokenizers_cut_news_as_in_transformers(shared_data, tmp_path, model, languages):
    folder = shared_data / "models" / model
    ours, theirs = defined(folder, tmp_path), transformers.AutoTokenizer.from_pretrained(folder)
    for language in languages.split():
        for line in (shared_data / f"parallel/ntrex/{language}.txt").read_text("utf-8").splitlines()[::20]:
            ids = [token if token < ROWS else theirs.unk_token_id for token in ours.encode(line).ids]
            assert ids[:-1] == theirs(line, add_special_tokens=False).input_ids
            assert ours.decode(ids).strip() == theirs.decode(
                ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
            )


def defined(checkpoint_folder, folder):
    checkpoint = Checkpoint(checkpoint_folder, "test")
    exported = tokenizer_of(checkpoint, ROWS)
    for name, data in exported.files.values():
        (folder / name).write_bytes(data)
    names = write_definitions(folder, exported.settings(checkpoint, 64), ROWS)
    return Tokenizer.from_file(str(folder / names["source"]))


def test_each_kind_of_bundle_states_its_own_floor(marian_float32, marian_int8, marian_for_gpu):
    bundles = marian_float32, marian_int8, marian_for_gpu("cuda", "float16")
    assert [open_bundle(each).manifest.oldest_onnxruntime for each in bundles] == ["1.23", "1.30", "1.32"]


def test_a_quantized_encoder_needs_the_first_release_with_its_kernels(marian_int8):
    manifest = replace(open_bundle(marian_int8).manifest, graphs={"cpu": GraphFiles(decoder="")})
    assert oldest_onnxruntime(marian_int8, manifest) == "1.24"


def test_a_newer_opset_raises_the_floor(marian_float32, tmp_path):
    manifest = open_bundle(marian_float32).manifest
    for name in manifest.graphs["cpu"].names:
        model = onnx.load(marian_float32 / name, load_external_data=False)
        model.opset_import[0].version = 24 if name == "decoder.onnx" else 23
        (tmp_path / name).write_bytes(model.SerializeToString())
    assert oldest_onnxruntime(tmp_path, manifest) == "1.24"


def test_the_self_check_holds_what_transformers_reads_and_writes(marian_checkpoint, marian_float32):
    sentences = open_bundle(marian_float32).manifest.self_check
    texts, tokenizer = (
        [each.text for each in sentences],
        transformers.AutoTokenizer.from_pretrained(marian_checkpoint),
    )
    assert [(each.source, each.target) for each in sentences] == [("en", "de")] * 3
    assert [list(each.source_ids) for each in sentences] == tokenizer(texts).input_ids
    assert [each.translation for each in sentences] == tiny_models.generate(marian_checkpoint, texts, 1)
