"""Whisper's features: the log of the power in mel bands."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from seqedge.runtime.bundle.spec import SpeechFrontend
from seqedge.runtime.bundle.tensors import Floats

# Slaney's scale is linear up to 15 mels, which is 1 kHz, and logarithmic above.
_KNEE_MELS, _KNEE_HERTZ, _MELS_PER_LOG = 15.0, 1000.0, 27 / np.log(6.4)


def speech_source(samples: Floats, frontend: SpeechFrontend) -> Floats:
    """At most one window of samples."""
    padded = np.pad(samples, (0, frontend.frames * frontend.hop - len(samples)))
    levels = np.log10(np.maximum(mel_power(padded, frontend), 1e-10))
    scaled = (np.maximum(levels, levels.max() - 8) + 4) / 4
    return np.asarray(scaled, np.float32).reshape(frontend.source_shape)


def mel_power(samples: Floats, frontend: SpeechFrontend) -> Floats:
    """-> [frames, bands], with a frame centred on the start of each whole hop."""
    frames = sliding_window_view(np.pad(samples, frontend.frame // 2, "reflect"), frontend.frame)[
        :: frontend.hop
    ]
    spectrum = np.fft.rfft(frames[: len(samples) // frontend.hop] * np.hanning(frontend.frame + 1)[:-1])
    return np.asarray((spectrum.real**2 + spectrum.imag**2).astype(np.float32) @ _filters(frontend))


@cache
def _filters(frontend: SpeechFrontend) -> Floats:
    """Triangles of equal area: [frequencies, bands]"""
    highest = _KNEE_MELS + np.log(frontend.sampling_rate / 2 / _KNEE_HERTZ) * _MELS_PER_LOG
    mels = np.linspace(0, highest, frontend.bands + 2)
    corners = _KNEE_HERTZ * np.where(
        mels < _KNEE_MELS, mels / _KNEE_MELS, np.exp((mels - _KNEE_MELS) / _MELS_PER_LOG)
    )
    low, middle, high = corners[:-2], corners[1:-1], corners[2:]
    hertz = np.fft.rfftfreq(frontend.frame, 1 / frontend.sampling_rate)[:, None]
    triangles = np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle))
    return np.asarray(np.maximum(triangles, 0) * 2 / (high - low), np.float32)
