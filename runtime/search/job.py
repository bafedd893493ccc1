"""What a caller gives the engine of an encoder-decoder: sources, and how to search for their outputs."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from seqedge.runtime.bundle.tensors import Source
from seqedge.runtime.search.beam import BeamSearches
from seqedge.runtime.search.forced import ForcedSearch
from seqedge.runtime.search.greedy import GreedySearches
from seqedge.runtime.search.protocol import Search, Searches, Tokens
from seqedge.runtime.search.rules import Rules
from seqedge.runtime.search.separate import SeparateSearches


@dataclass(frozen=True, kw_only=True)
class _Batching:
    """The settings of any search job.

    Only jobs of one `shape` share a step. It holds all that sets the step's number of candidates, because
    that number moves a quantized graph's scores slightly.
    """

    beam: int = 1  # the rows of each search
    reserve: int | None = None  # further candidates for the rules; by default, one for each asked token
    most_sentences: int | None = None  # in one worker's batch
    on_tokens: Callable[[Tokens], object] | None = None  # gets the tokens that are certain, after each step

    def known(self, index: int) -> Tokens:
        """The tokens that a source's first steps are sure to feed, and that no search has to see."""
        return ()


@dataclass(frozen=True)
class BestOutputJob(_Batching):
    """Greedy or beam search, in which all rows of a batch advance together."""

    sources: Sequence[Source]
    rules: Sequence[Rules]  # for each source; all have the same `common`
    margin: float = math.inf  # a beam is dropped once its log-probability is this far behind the best

    def shape(self) -> Hashable:
        rules = self.rules[0]
        asked = len(rules.asked((rules.settings.start_token,))) if self.reserve is None else None
        return self.beam, rules.common, self.reserve, asked, self.most_sentences

    def known(self, index: int) -> Tokens:
        rules = self.rules[index]
        return rules.known and (rules.settings.start_token, *rules.known[:-1])

    def start_searches(self) -> Searches:
        common = self.rules[0].common
        return GreedySearches(common) if self.beam == 1 else BeamSearches(common, self.beam)


@dataclass(frozen=True)
class Job(_Batching):
    """Any other search, with an object for each sentence."""

    sources: Sequence[Source]
    search_for: Callable[[int], Search]  # a new one, given a source's index; it may be asked more than once

    def shape(self) -> Hashable:
        search = self.search_for(0)
        asked = len(search.asked()[0]) if self.reserve is None else None
        return self.beam, search.count, self.reserve, asked, self.most_sentences

    def start_searches(self) -> Searches:
        return SeparateSearches()


@dataclass(frozen=True)
class ForcedJob(Job):
    """All tokens are known, so a decoder that can takes each sentence in one pass. Results are `Followed`."""

    search_for: Callable[[int], ForcedSearch]

    def shape(self) -> Hashable:
        return ForcedJob, super().shape()


SearchJob = BestOutputJob | Job
