"""Cutting a recording at its pauses into clips that fit the encoder, and leaving out what is silent."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from seqedge.runtime.bundle.spec import SpeechFrontend
from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.media.mel import mel_power

# Lengths are in frames, which are hundredths of a second.
_SMOOTHING = 11
_SHORTEST_SOUND = 16  # a click, once smoothed, is shorter
_LONG_PAUSE = 400  # the model may take one for the end, or fill it with words
_MARGIN = 30
_CUT_WIDTH = 41  # a gap between sentences is wider than this, and one inside a word is not

_HUM_BANDS = 3
_BANDS_TOGETHER = 7
_RISE = 5.0  # times the power of a band's background; steady noise stays below 3
_FAINTEST = 1e-8  # the power in a band of noise that is one step of a 16-bit sample


@dataclass(frozen=True)
class Clip:
    frontend: SpeechFrontend
    start: int  # in frames, from the recording's start
    samples: Floats
    sound: NDArray[np.bool_]  # for each frame: whether something rises above the steady background

    def __len__(self) -> int:
        return len(self.sound)

    def part(self, start: int, stop: int) -> "Clip":
        hop = self.frontend.hop
        samples = self.samples[start * hop : stop * hop if stop < len(self) else None]
        return Clip(self.frontend, self.start + start, samples, self.sound[start:stop])

    def sounding(self, start: int, stop: int, margin: int = _MARGIN) -> tuple[int, int]:
        """A stretch of frames without the silence at its ends, unless it is all silence."""
        heard = start + np.flatnonzero(self.sound[start:stop])
        if not len(heard):
            return start, stop
        return max(start, int(heard[0]) - margin), min(stop, int(heard[-1]) + 1 + margin)

    def trimmed(self) -> "Clip":
        return self.part(*self.sounding(0, len(self)))

    def halves(self) -> tuple["Clip", "Clip"]:
        cut = _quietest(self.samples, self.frontend.hop, len(self) // 3, len(self) * 2 // 3)
        return self.part(0, cut), self.part(cut, len(self))


def windows_of(blocks: Iterable[Floats], frontend: SpeechFrontend) -> Iterator[Clip]:
    """The whole recording, holding little more than one window of it at a time."""
    size, start = frontend.frames * frontend.hop, 0
    held = np.zeros(0, np.float32)
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) > size:
            cut = _quietest(held[:size], frontend.hop, frontend.frames * 3 // 4, frontend.frames)
            yield _clip(frontend, start, held[: cut * frontend.hop])
            held, start = held[cut * frontend.hop :], start + cut
    yield _clip(frontend, start, held)


def spoken_parts(clip: Clip) -> list[Clip]:
    """What lies between the long pauses. A clip without any stays as it is."""
    edges = [0]
    for start, stop in _runs(~clip.sound):
        if stop - start >= _LONG_PAUSE:
            edges += [start + _MARGIN, stop - _MARGIN]
    edges.append(len(clip))
    parts = (clip.part(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True))
    return [part for part in parts if part.sound.any()]


def _clip(frontend: SpeechFrontend, start: int, samples: Floats) -> Clip:
    """Speech comes and goes within a band, where hiss, hum and silence keep their level, whatever it is."""
    sound = np.zeros(len(samples) // frontend.hop, np.bool_)
    if len(sound) >= _SHORTEST_SOUND:
        power = mel_power(samples, frontend)[:, _HUM_BANDS:]
        bands = _smoothed(
            np.add.reduceat(power, range(0, power.shape[1], _BANDS_TOGETHER), axis=1), _SMOOTHING
        )
        background = np.maximum(np.quantile(bands, 0.1, axis=0), _FAINTEST)
        for first, stop in _runs((bands / background).max(axis=1) > _RISE):
            sound[first:stop] = stop - first >= _SHORTEST_SOUND
    return Clip(frontend, start, samples, sound)


def _quietest(samples: Floats, hop: int, start: int, stop: int) -> int:
    """The last of the quietest frames in a stretch."""
    energy = samples[: len(samples) // hop * hop].reshape(-1, hop).var(axis=1)
    return stop - 1 - int(_smoothed(energy, _CUT_WIDTH)[start:stop][::-1].argmin())


def _smoothed(values: Floats, width: int) -> Floats:
    padded = np.pad(values, [(width // 2, width // 2)] + [(0, 0)] * (values.ndim - 1), "reflect")
    return np.asarray(sliding_window_view(padded, width, axis=0).mean(axis=-1))


def _runs(flags: NDArray[np.bool_]) -> list[list[int]]:
    """The start and the stop of each stretch that is true."""
    runs: list[list[int]] = (
        np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
    )
    return runs
