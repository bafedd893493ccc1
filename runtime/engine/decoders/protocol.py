"""What the generation loop needs from a decoder, whatever the form of its graphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from seqedge.runtime.bundle.tensors import Floats, Ids
from seqedge.runtime.search.protocol import Fork


@dataclass(frozen=True)
class Scores:
    candidates: Ids  # [rows, count + asked]
    logits: Floats
    log_normalizer: Floats  # [rows, 1]


class Decoder(Protocol):
    """Holds sentences in numbered slots, each with a row for each of its beams."""

    refills: bool  # whether a sentence may join a batch that has started
    pausable: bool  # whether its state is its own, so that another decoder may run between two of its steps

    def encode(self, sources: Sequence[Any]) -> Sequence[Any]:
        """For each source, of the kind that the model reads, what `add` takes. All have one length."""

    def add(self, encoded: Any) -> None:
        """Puts a sentence into the next slot."""

    def remove(self, slot: int) -> None:
        """The last sentence takes over the slot."""

    def fork(self, slot: int, fork: Fork) -> None:
        """One of the slot's rows continues another."""

    def step(self, tokens: Sequence[int], count: int, asked: Ids) -> Scores:
        """Feeds a token to each row, and scores its `count` best tokens and those in `asked`."""

    @property
    def positions_per_sentence(self) -> int:
        """The cache that each sentence takes at present."""


def beam_rows(slots: Sequence[int | None], beam: int) -> Ids:
    """The numbers of these slots' rows."""
    return (np.array(slots, np.int64)[:, None] * beam + np.arange(beam)).ravel()
