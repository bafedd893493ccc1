"""Folders in Optimum's form, without Optimum: a model that writes its source again, cached as theirs are."""

import shutil

import numpy as np
import onnx
import pytest
import tiny_models
from mock_hub import serving
from onnx import numpy_helper
from running import raw_texts, seqedge_command

import seqedge
from seqedge.exporters import families
from seqedge.runtime.errors import BundleError, CheckpointError

TEXTS = tiny_models.sentences(30, seed=2)
HEAD = '<ir_version: 8, opset_import: ["": 14]>'
ENCODER = """
encoder (int64[b, s] input_ids, int64[b, s] attention_mask) => (float[b, s, 64] last_hidden_state) {
    last_hidden_state = Gather(table, input_ids)
}"""
FIRST_STEP = """
first (int64[b, t] input_ids, float[b, s, 64] encoder_hidden_states) => (float[b, t, 64] logits,
        int64[b, t] "present.0.decoder.key", float[b, s, 64] "present.0.encoder.key") <int64[1] at = {0}> {
    "present.0.decoder.key" = Identity(input_ids)
    "present.0.encoder.key" = Identity(encoder_hidden_states)
    read = Gather<axis = 1>(encoder_hidden_states, at)
    logits = MatMul(read, head)
}"""
LATER_STEPS = """
later (int64[b, 1] input_ids, int64[b, p] "past_key_values.0.decoder.key",
        float[b, s, 64] "past_key_values.0.encoder.key")
        => (float[b, 1, 64] logits, int64[b, q] "present.0.decoder.key") <int64[1] one = {1}> {
    "present.0.decoder.key" = Concat<axis = 1>("past_key_values.0.decoder.key", input_ids)
    past = Shape("past_key_values.0.decoder.key")
    whole = Shape("past_key_values.0.encoder.key")
    steps = Gather(past, one)
    length = Gather(whole, one)
    at = Mod(steps, length)
    read = Gather<axis = 1>("past_key_values.0.encoder.key", at)
    logits = MatMul(read, head)
}"""


def save(text, file, dtype=np.float32):
    model = onnx.parser.parse_model(HEAD + text)
    table = np.linalg.qr(np.random.default_rng(0).normal(size=(64, 64)))[0]
    for name, weights in (("table", table), ("head", 20 * table.T)):
        model.graph.initializer.append(numpy_helper.from_array(weights.astype(dtype), name))
    onnx.save(model, file)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tiny_models.marian(tmp_path_factory.mktemp("onnx"), vocab_size=64)
    (folder / "model.safetensors").unlink()
    tiny_models.edit_json(folder / "config.json", model_type="unheard-of", tokenizer_class="MarianTokenizer")
    save(ENCODER, folder / "encoder_model.onnx")
    save(FIRST_STEP, folder / "decoder_model.onnx")
    save(LATER_STEPS, folder / "decoder_with_past_model.onnx")
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "onnx")


def test_any_architecture_runs_and_is_quantized(folder, tmp_path):
    bundle = seqedge.export(folder, tmp_path / "bundle")
    for model in (bundle, seqedge.quantize(bundle, tmp_path / "int8")):
        for beam, batch_size in ((1, None), (4, None), (4, 3)):
            assert raw_texts(model, TEXTS, beam, batch_size=batch_size) == TEXTS
    with pytest.raises(BundleError, match="int8 only"):
        seqedge.quantize(bundle, tmp_path / "int4", precision="int4")


def test_decoding_options_work_and_an_explanation_is_refused(folder, tmp_path):
    translator = seqedge.Translator(seqedge.export(folder, tmp_path / "bundle"))
    for decoding in (seqedge.Decoding(n_best=2), seqedge.Decoding(top_k=1)):
        assert translator.translate(TEXTS[0], raw=True, decoding=decoding)[0].text == TEXTS[0]
    right, wrong = translator.score(["red cat"] * 2, ["red cat", "big dog"])
    assert right.log_probability > wrong.log_probability
    with pytest.raises(BundleError, match="no attention maps"):
        translator.explain(TEXTS[0])


def point_outside(file):
    onnx.save(onnx.load(file), file, save_as_external_data=True, location="weights")
    model = onnx.load(file, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../weights"
    file.write_bytes(model.SerializeToString())


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:300]), "can't be read"),
        (lambda file: save(ENCODER, file, np.float16), "is in float16"),
        (lambda file: save(ENCODER.replace("input_ids", "pixels"), file), "not a part of a text-to-text"),
        (
            lambda file: save(ENCODER.replace("attention_mask", "x").replace(", input_ids)", ", x)"), file),
            "'x'",
        ),
        (point_outside, "points outside its folder"),
    ],
)
def test_a_graph_that_cannot_be_used_is_refused(folder, tmp_path, damage, cause):
    damage(folder / "encoder_model.onnx")
    with pytest.raises(CheckpointError, match=cause):
        seqedge.export(folder, tmp_path / "bundle")
    assert list(tmp_path.iterdir()) == [folder]


def test_without_graphs_or_pytorch_the_extra_is_named(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(families, "can_run_pytorch", lambda: False)
    (folder / "encoder_model.onnx").unlink()
    with pytest.raises(CheckpointError, match=r"'unheard-of', which has no builder.*\[torch\]"):
        seqedge.export(folder, tmp_path / "bundle")


def test_a_traced_model_of_speech_is_refused(folder, tmp_path):
    tiny_models.edit_json(folder / "config.json", model_type="speech_to_text", num_mel_bins=80)
    with pytest.raises(CheckpointError, match="'speech_to_text', which doesn't read text"):
        seqedge.export(folder, tmp_path / "bundle")


def test_only_the_graphs_that_are_needed_are_downloaded(folder, tmp_path):
    with serving(tmp_path) as hub:
        files = {f"{'onnx/' * (file.suffix == '.onnx')}{file.name}": file for file in folder.iterdir()}
        hub.models["maker/model"] = {name: file.read_bytes() for name, file in files.items()}
        hub.models["maker/model"]["onnx/encoder_model_int8.onnx"] = b"unwanted"
        done = seqedge_command("export", "maker/model", "-o", tmp_path / "bundle", env=hub.env)
    assert done.returncode == 0, done.stderr
    assert not any("int8" in path for path in hub.requests)
    assert raw_texts(tmp_path / "bundle", TEXTS) == TEXTS
