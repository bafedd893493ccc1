"""Each published tokenizer at hand, in each form that checkpoints hold it, against Transformers."""

import json
import shutil

import pytest
import transformers
from huggingface_hub import hf_hub_download

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.tokenizers import tokenizer_of
from seqedge.runtime.bundle.folder import Bundle
from seqedge.runtime.bundle.manifest import GenerationSettings, Manifest, Origin
from seqedge.runtime.languages.routes import choose_route
from seqedge.runtime.models.prompts import prompt_for
from seqedge.runtime.tokenization import clean_up_spaces, open_tokenizer

T5, BART = "google-t5/t5-small", "facebook/bart-large-cnn"
XLM = "FacebookAI/xlm-roberta-base"  # mBART uses its SentencePiece model
PIECES = "sentencepiece.bpe.model"
LINES = [
    "We have 5 dogs .",
    "Qu'est-ce que c'est ?",
    "Größe:  ﬁve ½",
    "東京へ行く。",
    "안녕하세요 🎉",
    "a</s>b",
    "",
]

# model_type, the tokenizer's settings, a repository or a folder of the shared data, and the files to take
CASES = {
    "t5": ("t5", {}, T5, ["tokenizer.json"]),
    "t5-pieces": ("t5", {}, T5, ["spiece.model"]),
    "flan-t5": ("t5", None, "google/flan-t5-small", ["tokenizer.json", "tokenizer_config.json"]),
    "bart": ("bart", {}, BART, ["tokenizer.json"]),
    "bart-merges": ("bart", {}, BART, ["vocab.json", "merges.txt"]),
    "mbart": ("mbart", {"src_lang": "de_DE"}, XLM, [PIECES]),
    "mbart50": ("mbart", {"tokenizer_class": "MBart50Tokenizer", "src_lang": "de_DE"}, XLM, [PIECES]),
    "m2m100": ("m2m_100", None, "m2m100_418M", None),
    "opus-zh-en": ("marian", None, "opus-mt-zh-en", None),
    "opus-fr-en": ("marian", None, "opus-mt-tc-big-fr-en", None),
}


def open_ours(folder, rows):
    checkpoint = Checkpoint(folder, "test")
    vocabulary = tokenizer_of(checkpoint, rows)
    (folder / "bundle").mkdir()
    for name, data in vocabulary.files.values():
        (folder / "bundle" / name).write_bytes(data)
    manifest = Manifest(
        origin=Origin("test", "test"),
        spec=None,
        routes=vocabulary.routes,
        generation=GenerationSettings(0, (1,)),
        tokenizer=vocabulary.settings(checkpoint, 512),
        language_tokens=vocabulary.language_tokens,
    )
    return manifest, open_tokenizer(Bundle(folder / "bundle", manifest))


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=[pytest.mark.hub] if case[3] else []) for name, case in CASES.items()],
)
def compare(request, tmp_path_factory):
    family, settings, origin, files = CASES[request.param]
    folder = tmp_path_factory.mktemp("tokenizer")
    if files is None:
        paths = (request.getfixturevalue("shared_data") / "models" / origin).iterdir()
    else:
        paths = [hf_hub_download(origin, name) for name in files]
    for path in paths:
        shutil.copy(path, folder)
    if files:
        (folder / "config.json").write_text(json.dumps({"model_type": family}))
    if settings:
        (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    manifest, ours = open_ours(folder, 10**6)
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    route = choose_route(manifest, getattr(theirs, "src_lang", None), "en")

    def compare(lines):
        for line in lines:
            ids = theirs(line).input_ids
            assert prompt_for(manifest, ours, route, line).source == ids, line
            text = (
                clean_up_spaces(ours.decode(ids)) if manifest.tokenizer.clean_up_spaces else ours.decode(ids)
            )
            assert text == theirs.decode(ids, skip_special_tokens=True), line

    return compare


def test_odd_lines(compare):
    compare(LINES)


@pytest.mark.parametrize("stride", [20, pytest.param(1, marks=pytest.mark.large)])
def test_news_in_eight_languages(shared_data, compare, stride):
    for file in (shared_data / "parallel" / "ntrex").glob("*.txt"):
        compare(file.read_text("utf-8").splitlines()[::stride])


@pytest.mark.hub
def test_a_control_token_without_a_row_in_the_model_is_read_as_text(tmp_path):
    shutil.copy(hf_hub_download(BART, "tokenizer.json"), tmp_path)
    shutil.copy(hf_hub_download(BART, "config.json"), tmp_path)
    rows = json.loads((tmp_path / "config.json").read_text("utf-8"))["vocab_size"]
    _, tokenizer = open_ours(tmp_path, rows)
    assert max(tokenizer.encode("a <mask>")) < rows
    assert tokenizer.rewrite("a <mask>") == "a <mask>"
