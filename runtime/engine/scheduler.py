"""Which sentences a worker takes next, and how many it decodes at once. Touches no tensor."""

import math
import threading
from collections.abc import Container, Sequence
from dataclasses import dataclass

# A multiple of the kernels' vector width, so that padding adds exact zeros in the same order of summation
# and a sentence's result doesn't depend on its neighbours' lengths.
_CAPACITY_STEP = 8

_ENCODER_TOKENS = 192  # the integer kernels are at full speed well below this
_ROWS = 64  # a step reads all the weights, and with this many rows that is a small part of its time
_CACHE_POSITIONS = {1: 6144, 4: 3072}  # by the bytes of one cached number


def capacity_for(length: int) -> int:
    return math.ceil(length / _CAPACITY_STEP) * _CAPACITY_STEP


class SourceQueue:
    """Hands workers the longest sentences first, so that the last steps of a job are the short ones."""

    def __init__(self, lengths: Sequence[int], done: Container[int] = ()) -> None:
        self._lengths = lengths
        self._waiting = sorted((i for i in range(len(lengths)) if i not in done), key=lengths.__getitem__)
        self._lock = threading.Lock()

    def take(self, most: int, tokens: int = _ENCODER_TOKENS) -> list[int]:
        """The indices of up to `most` sentences of one length, to be encoded together."""
        with self._lock:
            if not self._waiting:
                return []
            group = [self._waiting.pop()]
            length = self._lengths[group[0]]
            most = min(most, tokens // length)
            while len(group) < most and self._waiting and self._lengths[self._waiting[-1]] == length:
                group.append(self._waiting.pop())
            return group


@dataclass(frozen=True)
class Limits:
    """One worker's batch. It is bounded in cache positions too, so long sentences get fewer neighbours."""

    sentences: int
    beam: int
    positions: int

    def admits(self, live: int, positions_per_sentence: int, length: int) -> bool:
        """Whether a sentence of `length` tokens may join `live` others that now take so much cache each."""
        expected = self.beam * capacity_for(2 * length)
        needed = (live + 1) * max(positions_per_sentence, expected)
        return live == 0 or (live < self.sentences and needed <= self.positions)

    def half_of(self, other: "Limits") -> "Limits":
        """These limits, cut to half of the other's rows and positions."""
        sentences = max(1, other.sentences * other.beam // (2 * self.beam))
        return Limits(min(self.sentences, sentences), self.beam, min(self.positions, other.positions // 2))


def limits_for(sentences: int, workers: int, beam: int, batch_size: int | None, cache_bytes: int) -> Limits:
    share = math.ceil(sentences / workers)
    most = batch_size or max(1, _ROWS // beam)
    positions = _CACHE_POSITIONS[cache_bytes] * max(_ROWS, most * beam) // _ROWS
    return Limits(min(most, share), beam, positions)
