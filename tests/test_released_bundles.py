"""Bundles that a released seqedge made, of a toy Marian model. Never make them again: add new ones."""

from pathlib import Path

import pytest
from running import raw_texts

import seqedge

BUNDLES = Path(__file__).parent / "bundles"
TRANSLATIONS = {"red cat": "blue dog", "big house sleeps": "small tree eats"}


@pytest.mark.parametrize("name", ["format-1-float32", "format-1-int8"])
@pytest.mark.parametrize("beam", [1, 4])
def test_a_released_bundle_still_translates(name, beam):
    assert raw_texts(BUNDLES / name, list(TRANSLATIONS), beam) == list(TRANSLATIONS.values())


def test_a_released_bundle_can_still_be_quantized(tmp_path):
    bundle = seqedge.quantize(BUNDLES / "format-1-float32", tmp_path / "int8")
    assert raw_texts(bundle, list(TRANSLATIONS)) == list(TRANSLATIONS.values())
