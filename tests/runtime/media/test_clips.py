import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings import RATE, silence, tone

from seqedge.exporters.quantization.samples.babble import babble
from seqedge.runtime.bundle.spec import SpeechFrontend
from seqedge.runtime.media.clips import spoken_parts, windows_of

FRONT = SpeechFrontend(RATE, 80, 400, 160, 3000)
SPEECH = babble(6, RATE, np.random.default_rng(0))
NOISE = np.random.default_rng(0).normal(size=29 * RATE)


def parts_of(*sounds):
    windows = windows_of([np.concatenate(sounds, dtype=np.float32)], FRONT)
    return [
        (part.start / 100, (part.start + len(part)) / 100)
        for window in windows
        for part in spoken_parts(window)
    ]


@settings(max_examples=30)
@given(st.lists(st.integers(0, 40_000), max_size=6))
def test_windows_hold_every_sample_once_and_in_its_place(sizes):
    frontend = SpeechFrontend(RATE, 80, 400, 160, 100)
    samples = np.resize(SPEECH, sum(sizes))
    windows = list(windows_of(np.split(samples, np.cumsum(sizes, dtype=int)), frontend))
    np.testing.assert_array_equal(np.concatenate([window.samples for window in windows]), samples)
    for window in windows:
        assert len(window.samples) <= RATE
        np.testing.assert_array_equal(window.samples, samples[window.start * 160 :][: len(window.samples)])


def test_a_window_ends_in_a_pause():
    first, _ = windows_of([np.concatenate([*[SPEECH] * 4, silence(0.6), SPEECH, SPEECH])], FRONT)
    assert 24 < len(first) / 100 < 24.6


@pytest.mark.parametrize(
    "sound",
    [
        silence(29),
        NOISE / 32768,
        NOISE * 0.2,
        np.cumsum(NOISE) / 3000,
        tone(29, hertz=50) + tone(29, hertz=1000) / 5,
        np.arange(29 * RATE) % (3 * RATE) == RATE,
    ],
    ids=["zeros", "dither", "hiss", "rumble", "hum", "clicks"],
)
def test_a_steady_background_is_silence_at_any_level(sound):
    assert parts_of(sound) == []


@pytest.mark.parametrize("level", [1, 0.003])
def test_speech_is_found_between_long_pauses_however_quiet(level):
    speech = SPEECH / np.abs(SPEECH).max() * level
    parts = parts_of(silence(5), speech, silence(8), speech, silence(70), speech)
    np.testing.assert_allclose(parts, [(5, 11), (19, 25), (95, 101)], atol=0.5)


def test_speech_is_found_in_noise_as_loud_as_itself():
    assert parts_of(SPEECH + NOISE[: len(SPEECH)] * SPEECH.std()) == [(0, 6)]
