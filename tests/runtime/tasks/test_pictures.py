"""From a picture to a label or a text, against Transformers."""

import numpy as np
import pytest
import tiny_encoders
import transformers
from PIL import Image

import seqedge
from seqedge import Decoding, Runner
from seqedge.runtime.errors import CheckpointError

PICTURES = [
    Image.fromarray(np.random.default_rng(seed).integers(256, size=(*shape, 3), dtype=np.uint8))
    for seed, shape in enumerate([(32, 32), (20, 70), (90, 41)])
]


def pixels(folder):
    return transformers.ViTImageProcessorPil.from_pretrained(folder)(
        PICTURES, return_tensors="pt"
    ).pixel_values


@pytest.mark.parametrize(
    "processor",
    [
        {},
        {"resample": 3, "image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.25]},
        {"do_normalize": False},
    ],
)
def test_pictures_are_classified_as_in_transformers(tmp_path, processor):
    folder = tiny_encoders.image_classifier(tmp_path / "model", **processor)
    results = Runner(seqedge.export(folder, tmp_path / "bundle")).classify_images(PICTURES)
    expected = transformers.ViTForImageClassification.from_pretrained(folder)(pixels(folder)).logits.detach()
    np.testing.assert_allclose([result.logits for result in results], expected, atol=1e-4)


@pytest.mark.parametrize(("decoder", "width"), [("gpt2", 64), ("gpt2", 48), ("trocr", 96)])
def test_the_text_for_a_picture_is_what_transformers_writes(tmp_path, decoder, width):
    folder = tiny_encoders.image_to_text(tmp_path / "model", decoder, width)
    runner = Runner(seqedge.export(folder, tmp_path / "bundle"))
    original = transformers.VisionEncoderDecoderModel.from_pretrained(folder)
    for beam in (1, 3):
        expected = original.generate(
            pixels(folder), num_beams=beam, max_new_tokens=10, decoder_start_token_id=0
        )
        results = runner.image_to_text(PICTURES, beam=beam, decoding=Decoding(max_length=10))
        assert [list(result.tokens) for result in results] == expected[:, 1:].tolist()
        assert len({result.tokens for result in results}) > 1


@pytest.mark.parametrize(
    ("processor", "cause"), [({"do_center_crop": True}, "do_center_crop"), ({"size": 64}, "another size")]
)
def test_preprocessing_that_we_would_get_wrong_is_refused(tmp_path, processor, cause):
    with pytest.raises(CheckpointError, match=cause):
        seqedge.export(tiny_encoders.image_classifier(tmp_path / "model", **processor), tmp_path / "bundle")
