"""Bundles that a released seqedge made, of toy models. Never make them again: add new ones."""

from pathlib import Path

import pytest
from running import raw_texts

import seqedge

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
