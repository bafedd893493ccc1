"""Reproducible int8 against PyTorch, the default int8 and WebAssembly."""

import functools
import json
import shutil
import subprocess
from pathlib import Path

import gpu_doubles
import numpy as np
import pytest
import tiny_families
import tiny_models
import torch
import transformers
from marian_models import random_student
from running import assert_short_error, seqedge_command

import seqedge
from seqedge.exporters.bundle.weights import weights_of
from seqedge.exporters.checks.parity import forced_logits
from seqedge.exporters.graphs import write_graphs
from seqedge.runtime.bundle.folder import Bundle, open_bundle
from seqedge.runtime.errors import UsageError
from seqedge.runtime.models.seq2seq import Model

TESTS = Path(__file__).parents[3]
WEB = TESTS.parent / "examples/web"
SOURCES, TARGETS = (
    [np.random.default_rng(length).integers(4, 40, length).tolist() for length in lengths]
    for lengths in ((3, 11, 11, 24, 7), (20, 5, 13, 9, 17))
)
WATCHED = list(range(4, 40))


def t5_with_large_values(folder):
    """Its keys and values overflow float16, and the weights that follow make up for that."""
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(tiny_models.t5(folder))
    factors = {"q": 2.0**-20, "k": 2.0**20, "v": 2.0**20, "o": 2.0**-20}
    for name, weight in model.named_parameters():
        weight.data *= factors.get(name.split(".")[-2], 1)
    model.save_pretrained(folder)
    return folder


FAMILIES = {
    "marian": tiny_models.marian,
    "gated t5": gpu_doubles.FAMILIES["gated-t5"],
    "bart": tiny_families.bart,
    "large values": t5_with_large_values,
    "m2m_100": lambda folder: tiny_families.multilingual(folder, "m2m_100"),
    "odd sizes": lambda folder: tiny_models.t5(folder, d_model=50, d_kv=7, num_heads=3),
    "student": random_student,
}


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    """Given a family, its checkpoint and its bundles in float32, default int8 and reproducible int8."""

    @functools.cache
    def make(family):
        folder = tmp_path_factory.mktemp("reproducible")
        checkpoint = FAMILIES[family](folder / "checkpoint")
        original = seqedge.export(checkpoint, folder / "float32", check=False)
        lines = tiny_models.sentences(24, seed=1)
        bundle = open_bundle(
            seqedge.quantize(original, folder / "int8", calibration=lines, reproducible=True)
        )
        default = shutil.copytree(bundle.folder, folder / "default")
        write_graphs(default, bundle.manifest.spec, weights_of(bundle).tensor_index, ["cpu"])
        return checkpoint, original, Bundle(default, bundle.manifest), bundle.folder

    return make


def logits(bundle):
    return np.concatenate(forced_logits(Model(bundle), SOURCES, TARGETS, WATCHED))


@torch.no_grad()
def pytorch_logits(checkpoint):
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(checkpoint)
    rows = ([model.config.decoder_start_token_id, *target[:-1]] for target in TARGETS)
    found = (
        model(torch.tensor([source]), decoder_input_ids=torch.tensor([row])).logits[0, :, WATCHED]
        for source, row in zip(SOURCES, rows, strict=True)
    )
    return torch.cat(list(found)).numpy()


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_logits_are_as_close_to_the_originals_as_the_defaults_are(bundles, family):
    checkpoint, original, *quantized = bundles(family)
    truth = logits(original) if family == "student" else pytorch_logits(checkpoint)
    default, reproducible = (np.abs(logits(bundle) - truth).mean() for bundle in quantized)
    assert reproducible < 1.1 * default < 0.25 * truth.std()


@pytest.mark.slow
@pytest.mark.parametrize("family", ["odd sizes", "marian", "student"])
def test_a_sentence_has_the_same_logits_alone_as_in_a_batch(bundles, family):
    bundle = bundles(family)[-1]
    pairs, model = zip(SOURCES, TARGETS, strict=True), Model(bundle)
    alone = [forced_logits(model, [source], [target], WATCHED)[0] for source, target in pairs]
    np.testing.assert_array_equal(np.concatenate(alone), logits(bundle))


@pytest.mark.slow
@pytest.mark.skipif(
    not (shutil.which("node") and (WEB / "node_modules").is_dir()),
    reason="needs Node, and `npm ci` in examples/web",
)
@pytest.mark.parametrize("family", ["marian", "student"])
def test_webassembly_writes_what_python_does(bundles, family):
    bundle, lines = bundles(family)[-1], tiny_models.sentences(10, seed=7)
    expected = seqedge.Translator(bundle).translate(lines, raw=True, beam=1)
    command = "node", WEB / "cli.js", bundle, "--raw", "--beam", "1"
    done = subprocess.run(command, input="\n".join(lines), capture_output=True, encoding="utf-8", timeout=300)
    assert (done.stdout.splitlines(), done.stderr) == ([each.text.strip() for each in expected], "")


@pytest.mark.slow
def test_export_records_the_choice_and_keeps_the_weights(marian_checkpoint, marian_int8, tmp_path):
    bundle = tmp_path / "bundle"
    options = "--precision", "int8", "--reproducible", "--no-check"
    assert seqedge_command("export", marian_checkpoint, "-o", bundle, *options).returncode == 0
    assert "int8, reproducible" in seqedge_command("inspect", bundle).stdout
    assert json.loads((bundle / "manifest.json").read_text("utf-8"))["reproducible"]
    assert not seqedge.inspect(marian_int8).reproducible
    for name, is_same in ("weights.bin", True), ("encoder.onnx", False), ("decoder.onnx", False):
        assert ((bundle / name).read_bytes() == (marian_int8 / name).read_bytes()) == is_same


@pytest.mark.slow
def test_the_command_names_the_missing_flag(tmp_path):
    done = seqedge_command("export", "nowhere", "-o", tmp_path / "bundle", "--reproducible")
    assert_short_error(done, "--reproducible is for int8, not float32. Use --precision int8.", status=2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"precision": "int4"}, "for int8, not int4"), ({"precision": "int8", "device": "cuda"}, "for a GPU")],
)
def test_other_precisions_and_gpus_are_refused_before_a_download(tmp_path, options, cause):
    with pytest.raises(UsageError, match=cause):
        seqedge.quantize("nowhere", tmp_path / "bundle", reproducible=True, **options)


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("traced", "runs as traced graphs"),
        ("classifier", "is an encoder alone"),
        ("speech", "reads speech or pictures"),
        ("image-to-text", "reads speech or pictures"),
    ],
)
def test_other_models_are_refused(tmp_path, kind, cause):
    with pytest.raises(UsageError, match=cause):
        seqedge.quantize(TESTS / f"bundles/format-2-{kind}", tmp_path / "bundle", reproducible=True)
    assert list(tmp_path.iterdir()) == []
