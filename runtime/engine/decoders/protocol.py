"""What the generation loop needs from a decoder, built or traced."""

from collections.abc import Sequence
from typing import Any, Protocol

from seqedge.runtime.bundle.tensors import Ids
from seqedge.runtime.engine.decoders.cpu import Scores
from seqedge.runtime.search.protocol import Fork


class Decoder(Protocol):
    def encode(self, sources: Sequence[Any]) -> Sequence[Any]:
        """For each source, of the kind that the model reads, what `add` takes."""

    def add(self, encoded: Any) -> None: ...

    def remove(self, slot: int) -> None: ...

    def fork(self, slot: int, fork: Fork) -> None: ...

    def step(self, tokens: Sequence[int], count: int, asked: Ids) -> Scores: ...

    @property
    def positions_per_sentence(self) -> int: ...
