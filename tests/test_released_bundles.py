"""Bundles that a released seqedge made, of toy models. Never make them again: add new ones."""

from pathlib import Path

import numpy as np
import pytest
from running import raw_texts

import seqedge
from seqedge.exporters.checks.parity import forced_logits
from seqedge.runtime.bundle.folder import open_any_bundle
from seqedge.runtime.models.seq2seq import Model

BUNDLES = Path(__file__).parent / "bundles"
TRANSLATIONS = {"red cat": "blue dog", "big house sleeps": "small tree eats"}


@pytest.mark.parametrize(
    "name",
    ["format-1-float32", "format-1-int8", "format-2-int8", "format-2-cuda-int8", "format-2-tensorrt-float16"],
)
@pytest.mark.parametrize("beam", [1, 4])
def test_a_released_bundle_still_translates(name, beam):
    assert raw_texts(BUNDLES / name, list(TRANSLATIONS), beam, device="cpu") == list(TRANSLATIONS.values())


def test_a_released_bundle_can_still_be_quantized(tmp_path):
    bundle = seqedge.quantize(BUNDLES / "format-1-float32", tmp_path / "int8")
    assert raw_texts(bundle, list(TRANSLATIONS)) == list(TRANSLATIONS.values())


def test_a_released_classifier_still_gives_transformers_logits():
    (result,) = seqedge.Runner(BUNDLES / "format-2-classifier").classify("red cat")
    assert result.logits == pytest.approx([-1.3901, -0.0150], abs=0.01)


def test_released_traced_bundles_give_what_they_gave():
    (score,) = seqedge.Translator(BUNDLES / "format-2-traced").score("ba de fi", "ko be")
    assert score.log_probability == pytest.approx(-9.9221, abs=0.001)
    assert raw_texts(BUNDLES / "format-2-non-autoregressive", ["ba de fi"]) == ["ko be ko be be be ko"]


def test_a_released_model_of_pictures_writes_what_it_wrote():
    picture = (np.arange(32 * 32 * 3) % 251).astype(np.uint8).reshape(32, 32, 3)
    runner = seqedge.Runner(BUNDLES / "format-2-image-to-text")
    assert runner.image_to_text([picture], decoding=seqedge.Decoding(max_length=2))[0].tokens == (199, 216)


def test_a_released_model_of_speech_gives_the_logits_that_it_gave():
    model = Model(open_any_bundle(BUNDLES / "format-2-speech"))
    (logits,) = forced_logits(model, [np.full((100, 160), 0.5, np.float32)], [[65, 66]], [70])
    assert logits[:, 0] == pytest.approx([-0.8826, -0.2763], abs=0.001)
    assert model.manifest.spec.frontend.kind == "speech"
