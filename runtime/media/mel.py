"""Whisper's features: the log of the power in mel bands."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from seqedge.runtime.bundle.spec import SpeechFront
from seqedge.runtime.bundle.tensors import Floats

# Slaney's scale is linear up to 15 mels, which is 1 kHz, and logarithmic above.
_KNEE_MELS, _KNEE_HERTZ, _MELS_PER_LOG = 15.0, 1000.0, 27 / np.log(6.4)


def speech_source(samples: Floats, front: SpeechFront) -> Floats:
    """At most one window of samples."""
    padded = np.pad(samples, (0, front.frames * front.hop - len(samples)))
    levels = np.log10(np.maximum(mel_power(padded, front), 1e-10))
    scaled = (np.maximum(levels, levels.max() - 8) + 4) / 4
    return np.asarray(scaled, np.float32).reshape(front.source_shape)


def mel_power(samples: Floats, front: SpeechFront) -> Floats:
    """-> [frames, bands], with a frame centred on the start of each whole hop."""
    frames = sliding_window_view(np.pad(samples, front.frame // 2, "reflect"), front.frame)[:: front.hop]
    spectrum = np.fft.rfft(frames[: len(samples) // front.hop] * np.hanning(front.frame + 1)[:-1])
    return np.asarray((spectrum.real**2 + spectrum.imag**2).astype(np.float32) @ _filters(front))


@cache
def _filters(front: SpeechFront) -> Floats:
    """Triangles of equal area: [frequencies, bands]"""
    highest = _KNEE_MELS + np.log(front.sampling_rate / 2 / _KNEE_HERTZ) * _MELS_PER_LOG
    mels = np.linspace(0, highest, front.bands + 2)
    corners = _KNEE_HERTZ * np.where(
        mels < _KNEE_MELS, mels / _KNEE_MELS, np.exp((mels - _KNEE_MELS) / _MELS_PER_LOG)
    )
    low, middle, high = corners[:-2], corners[1:-1], corners[2:]
    hertz = np.fft.rfftfreq(front.frame, 1 / front.sampling_rate)[:, None]
    triangles = np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle))
    return np.asarray(np.maximum(triangles, 0) * 2 / (high - low), np.float32)
