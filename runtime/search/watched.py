"""A search that tells, after each step, which tokens are certain to start its result."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from seqedge.runtime.search.beam import BeamSearch
from seqedge.runtime.search.protocol import Candidates, Fork, Hypothesis, Search, Tokens


class WatchedSearch:
    def __init__(self, search: Search, on_tokens: Callable[[Tokens], object]) -> None:
        self._search, self._on_tokens = search, on_tokens
        self.rows, self.count = search.rows, search.count
        self.result: Hypothesis | None = None

    def asked(self) -> Sequence[Sequence[int]]:
        return self._search.asked()

    def advance(self, candidates: Sequence[Candidates], log_normalizers: Sequence[float]) -> Sequence[Fork]:
        search = self._search
        forks = search.advance(candidates, log_normalizers)
        self.rows, self.result = search.rows, search.result
        if self.result is None:
            rivals = search.contenders() if isinstance(search, BeamSearch) else [self.rows[0][1:]]
            agreed = takewhile(lambda tokens: len(set(tokens)) == 1, zip(*rivals, strict=False))
            self._on_tokens(tuple(tokens[0] for tokens in agreed))
        return forks
