"""What a caller gives the engine of an encoder-decoder: sources, and a search for each."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from seqedge.runtime.bundle.tensors import Source
from seqedge.runtime.search.protocol import Search


@dataclass(frozen=True)
class Job:
    sources: Sequence[Source]
    search_for: Callable[[int], Search]  # a new one, given a source's index; it may be asked more than once
    beam: int = 1  # the rows of each search
    reserve: int | None = None  # further candidates for the rules; by default, one for each asked token
    most_sentences: int | None = None  # in one worker's batch

    def shape(self) -> Hashable:
        """What sets the number of candidates in a step, which slightly moves a quantized graph's scores."""
        search = self.search_for(0)
        asked = len(search.asked()[0]) if self.reserve is None else None
        return self.beam, search.count, self.reserve, asked, self.most_sentences
