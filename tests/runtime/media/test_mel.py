import numpy as np
import pytest
import transformers
from recordings import RATE

from seqedge.exporters.quantization.samples.babble import babble
from seqedge.runtime.bundle.spec import SpeechFrontend
from seqedge.runtime.media.mel import speech_source


@pytest.mark.parametrize(("bands", "seconds"), [(80, 0.01), (80, 30), (128, 7.3)])
def test_the_features_are_those_of_whispers_processor(bands, seconds):
    samples = babble(seconds, RATE, np.random.default_rng(1))
    expected = transformers.WhisperFeatureExtractor(bands)(samples, sampling_rate=RATE).input_features[0]
    actual = speech_source(samples, SpeechFrontend(RATE, bands, 400, 160, 3000))
    np.testing.assert_allclose(actual.reshape(3000, bands).T, expected, atol=2e-4)
