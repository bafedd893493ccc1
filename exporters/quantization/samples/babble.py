"""Sound with the pitch, formants and rhythm of speech, as no recordings are shipped to calibrate on."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from seqedge.runtime.bundle.tensors import Floats

_HOP, _HOPS_A_FRAME = 128, 4
# Three formants in hertz, the strengths of voice and of hiss, and the frequency at which the hiss is loudest.
_VOWELS = [
    (first, second, third, 1.0, 0.01, 3000)
    for first, second, third in (
        (280, 2250, 2950),
        (400, 1950, 2550),
        (550, 1800, 2500),
        (690, 1650, 2450),
        (720, 1100, 2500),
        (570, 860, 2450),
        (440, 1030, 2300),
        (310, 880, 2250),
        (500, 1400, 2450),
        (480, 1350, 1700),
    )
]
_CONSONANTS = [
    (250, 1000, 2200, 0.25, 0.0, 3000),  # m
    (250, 1600, 2600, 0.25, 0.0, 3000),  # n
    (350, 1100, 2800, 0.5, 0.0, 3000),  # l
    (300, 1600, 2600, 0.0, 0.25, 6500),  # s
    (300, 1900, 2700, 0.0, 0.25, 3200),  # sh
    (300, 1100, 2200, 0.0, 0.04, 5000),  # f
    (250, 1500, 2600, 0.15, 0.12, 6000),  # z
    (200, 900, 2100, 0.04, 0.0, 1000),  # b
    (300, 1700, 2700, 0.0, 0.1, 4200),  # t
    (300, 2000, 2500, 0.0, 0.1, 1900),  # k
]
_PAUSE = (500, 1500, 2500, 0.0, 0.0, 3000)


def babble(seconds: float, rate: int, random: np.random.Generator) -> Floats:
    """One voice in one room, with a level and a background of its own."""
    hops, frame = max(1, int(seconds * rate) // _HOP), _HOP * _HOPS_A_FRAME
    *formants, voice, hiss, hiss_centre = _phones(hops, rate / _HOP, random).T[:, :, None]
    hertz, size = np.fft.rfftfreq(frame, 1 / rate), random.uniform(0.95, 1.2)
    tract = 1 / (1 + hertz / 300)
    for centre in (*formants, 3500, 4500):
        ratio = hertz / (centre * size)
        tract = tract / np.hypot(1 - ratio**2, ratio * 0.1)

    def spectra(signal: NDArray[np.float64]) -> NDArray[np.complex128]:
        return np.fft.rfft(sliding_window_view(signal, frame)[::_HOP][:hops] * np.hanning(frame))

    length = hops * _HOP + frame
    melody = np.interp(
        np.arange(length), np.arange(0, length, rate // 4), random.normal(0, 0.13, -(-length // (rate // 4)))
    )
    cycles = np.cumsum(random.uniform(90, 230) * np.exp(melody) / rate)
    spectrum = spectra(np.diff(np.floor(cycles), prepend=0) * 5) * voice * tract
    spectrum += spectra(random.normal(size=length)) * hiss / (1 + ((hertz - hiss_centre) / 1200) ** 2)
    parts, sound = (
        np.fft.irfft(spectrum).reshape(hops, _HOPS_A_FRAME, _HOP),
        np.zeros((hops + _HOPS_A_FRAME, _HOP)),
    )
    for index in range(_HOPS_A_FRAME):
        sound[index : index + hops] += parts[:, index]
    return _in_a_room(sound[:hops].ravel(), rate, random)


def _phones(hops: int, hops_a_second: float, random: np.random.Generator) -> NDArray[np.float64]:
    """Syllables that glide into one another: a row for each hop."""
    times, targets = [0.0], [_PAUSE]
    while times[-1] < hops:
        syllable = [(_CONSONANTS, 0.06), (_VOWELS, 0.1), *[(_CONSONANTS, 0.05)] * random.integers(2)]
        for choices, seconds in syllable + [([_PAUSE], 0.4)] * (random.random() < 0.12):
            glide = times[-1] + 0.03 * hops_a_second
            times += [glide, glide + seconds * random.uniform(0.4, 1.4) * hops_a_second]
            targets += [choices[random.integers(len(choices))]] * 2
    return np.stack([np.interp(np.arange(hops), times, column) for column in np.transpose(targets)], axis=1)


def _in_a_room(dry: NDArray[np.float64], rate: int, random: np.random.Generator) -> Floats:
    echo = random.normal(0, 0.03, len(dry)) * np.exp(
        -np.arange(len(dry)) / (rate * random.uniform(0.005, 0.06))
    )
    wet = dry + np.fft.irfft(np.fft.rfft(dry) * np.fft.rfft(echo), len(dry))
    slope = (1 + np.fft.rfftfreq(len(dry), 1 / rate) / 200) ** -random.uniform(0, 1)
    noise = np.fft.irfft(np.fft.rfft(random.normal(size=len(dry))) * slope, len(dry))
    mixed = wet + noise / noise.std() * (wet.std() + 1e-6) * 10 ** -random.uniform(0.7, 2.5)
    return np.asarray(mixed / np.abs(mixed).max() * 10 ** -random.uniform(0, 1.2), np.float32)
