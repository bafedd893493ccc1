"""Beam search that ranks and stops as Transformers' does."""

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

from seqedge.runtime.search.protocol import Candidates, Fork, Hypothesis, Tokens
from seqedge.runtime.search.rules import Rules


class _Continuation(NamedTuple):
    score: float
    parent: int
    token: int


class BeamSearch:
    def __init__(self, rules: Rules, beam: int) -> None:
        self._rules, self._beam = rules, beam
        self._scores = [0.0] + [-math.inf] * (beam - 1)  # the rows start alike, so only one counts
        self._finished: list[tuple[float, Hypothesis]] = []  # the best first
        self.rows: list[Tokens] = [(rules.settings.start_token,)] * beam
        self.count = beam + len(rules.settings.end_tokens)  # one row may have to fill the whole beam
        self.result: Hypothesis | None = None

    def asked(self) -> Sequence[Sequence[int]]:
        return [self._rules.asked(row) for row in self.rows]

    def advance(self, candidates: Sequence[Candidates], log_normalizers: Sequence[float]) -> Sequence[Fork]:
        rules, length = self._rules, len(self.rows[0])
        ranked = [
            (so_far + score, parent, token)
            for parent, so_far in enumerate(self._scores)
            if so_far > -math.inf
            for token, score in rules.apply(self.rows[parent], candidates[parent]).items()
        ]
        ranked.sort(key=itemgetter(0), reverse=True)
        going_on: list[_Continuation] = []
        for rank, (score, parent, token) in enumerate(ranked):
            if token not in rules.settings.end_tokens and length < rules.limit:
                going_on.append(_Continuation(score, parent, token))
                if len(going_on) == self._beam:
                    break
            elif rank < self._beam:
                self._finish((*self.rows[parent][1:], token), score)
        if not going_on or self._is_settled(going_on[0].score, length):
            best, *others = (hypothesis for _, hypothesis in self._finished)
            self.result = replace(best, runners_up=tuple(others))
            return ()
        return self._place(going_on)

    def contenders(self) -> list[Tokens]:
        """The result will be, or start with, one of these."""
        running = [row[1:] for row, score in zip(self.rows, self._scores, strict=True) if score > -math.inf]
        return running + [hypothesis.tokens for _, hypothesis in self._finished[:1]]

    def _finish(self, tokens: Tokens, score: float) -> None:
        hypothesis = Hypothesis(tokens, score, self._rules.reached_limit(tokens))
        self._finished.append((self._rules.score(score, len(tokens)), hypothesis))
        self._finished.sort(key=itemgetter(0), reverse=True)
        del self._finished[self._beam :]

    def _is_settled(self, best_running: float, length: int) -> bool:
        settings = self._rules.settings
        if len(self._finished) < self._beam:
            return False
        if settings.stopping == "never" and settings.length_penalty > 0:
            length = self._rules.limit
        hope = self._rules.score(best_running, length)
        return settings.stopping == "early" or hope <= self._finished[-1][0]

    def _place(self, going_on: list[_Continuation]) -> list[Fork]:
        """A parent's best child stays in its row. Only the others need a cache copied."""
        old, forks = list(self.rows), []
        parents = {continuation.parent for continuation in going_on}
        free = [row for row in range(self._beam) if row not in parents]
        self._scores = [-math.inf] * self._beam
        for score, parent, token in going_on:
            row = parent
            if self._scores[parent] > -math.inf:
                row = free.pop()
                forks.append(Fork(parent, row, _shared_length(old[parent], old[row])))
            self.rows[row], self._scores[row] = (*old[parent], token), score
        for row in free:  # too few candidates, as after a forced token; the row idles on its own past
            self.rows[row] = (*old[row], going_on[0].token)
        return forks


def _shared_length(first: Tokens, second: Tokens) -> int:
    for position, token in enumerate(first):
        if token != second[position]:
            return position
    return len(first)
