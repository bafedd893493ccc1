"""Quantizing encoders and the models that read pictures."""

import numpy as np
import pytest
import tiny_encoders
import tiny_models
from PIL import Image

import seqedge
from seqedge import Decoding, Runner
from seqedge.exporters.quantization.samples.drawings import scene
from seqedge.runtime.errors import InputError

TEXTS = tiny_models.sentences(60, seed=9)
PICTURES = [scene(np.random.default_rng(seed)) for seed in (7, 8, 9)]


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    folder = tiny_encoders.text_encoder(tmp_path_factory.mktemp("bert"), "Bert", "ForSequenceClassification")
    return seqedge.export(folder, folder / "float32", check=False)


def logits(results):
    return np.array([result.logits for result in results])


@pytest.mark.parametrize(
    ("precision", "device", "tolerance"),
    [("int8", "cpu", 0.05), ("int4", "cpu", 0.4), ("float16", "cuda", 0.01), ("int8", "tensorrt", 0.05)],
)
def test_each_precision_stays_close_to_float32(classifier, tmp_path, precision, device, tolerance):
    bundle = seqedge.quantize(classifier, tmp_path / "small", precision=precision, device=device)
    ours, theirs = (logits(Runner(each, device="cpu").classify(TEXTS)) for each in (bundle, classifier))
    assert 0 < np.abs(ours - theirs).mean() < tolerance * np.abs(theirs).mean()
    assert seqedge.inspect(bundle).size < 0.7 * seqedge.inspect(classifier).size


def test_a_result_does_not_depend_on_the_batch_or_the_cores(classifier, tmp_path):
    for bundle in (classifier, seqedge.quantize(classifier, tmp_path / "int8")):
        alone = Runner(bundle, threads=1)
        assert [alone.classify(text)[0] for text in TEXTS] == Runner(bundle).classify(TEXTS)


def test_alberts_shared_layer_is_still_stored_once(tmp_path):
    folder = tiny_encoders.text_encoder(tmp_path / "model", "Albert", "ForMaskedLM", num_hidden_layers=6)
    original = seqedge.export(folder, tmp_path / "float32", check=False)
    bundle = seqedge.quantize(original, tmp_path / "int8")
    assert (bundle / "weights.bin").stat().st_size < (original / "weights.bin").stat().st_size / 2
    assert seqedge.inspect(bundle).loss.identical_tokens > 0.9


def test_embeddings_report_their_cosine(tmp_path):
    folder = tiny_encoders.sentence_model(tmp_path / "model", "mean_tokens", normalize=True)
    original = seqedge.export(folder, tmp_path / "float32", check=False)
    bundle = seqedge.quantize(original, tmp_path / "int8")
    assert 0.99 < seqedge.inspect(bundle).loss.lowest_cosine < 1.0001
    assert (Runner(bundle).embed(TEXTS) * Runner(original).embed(TEXTS)).sum(axis=1).min() > 0.99


def test_a_folder_of_the_users_pictures_takes_part_in_calibration(tmp_path):
    original = seqedge.export(
        tiny_encoders.image_classifier(tmp_path / "model"), tmp_path / "float32", check=False
    )
    (tmp_path / "own").mkdir()
    Image.new("RGB", (40, 40), "red").save(tmp_path / "own" / "red.png")
    plain = seqedge.quantize(original, tmp_path / "plain")
    tuned = seqedge.quantize(original, tmp_path / "tuned", calibration=tmp_path / "own")
    assert (plain / "weights.bin").read_bytes() != (tuned / "weights.bin").read_bytes()
    ours, theirs = (logits(Runner(each).classify_images(PICTURES)) for each in (tuned, original))
    np.testing.assert_allclose(ours, theirs, atol=0.15)
    (tmp_path / "own" / "notes.txt").write_text("red")
    with pytest.raises(InputError, match=r"notes\.txt is damaged or is not a picture"):
        seqedge.quantize(original, tmp_path / "failed", calibration=tmp_path / "own")


@pytest.mark.parametrize(("decoder", "device"), [("trocr", "cpu"), ("gpt2", "cpu"), ("gpt2", "cuda")])
def test_a_picture_gets_the_same_first_words(tmp_path, decoder, device):
    folder = tiny_encoders.image_to_text(tmp_path / "model", decoder)
    original = seqedge.export(folder, tmp_path / "float32", check=False)
    bundle = seqedge.quantize(original, tmp_path / "small", device=device)
    ours, theirs = (
        Runner(each, device="cpu").image_to_text(PICTURES, decoding=Decoding(max_length=2))
        for each in (bundle, original)
    )
    assert ours == theirs
    assert seqedge.inspect(bundle).loss.identical_tokens > 0.85
