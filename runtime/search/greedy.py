"""Greedy search: the best token at each step."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seqedge.runtime.bundle.tensors import Bools
from seqedge.runtime.search.protocol import Feed, Hypothesis, Scores, Tokens
from seqedge.runtime.search.rows import Rows
from seqedge.runtime.search.rules import CommonRules


class GreedySearches:
    """The `Searches` of a batch, with one row for each sentence."""

    count = 1

    def __init__(self, common: CommonRules) -> None:
        self._rows = Rows(common, beam=1)
        self._log_probabilities = np.zeros(0)

    def add(self, sentences: Sequence[tuple[Any, int]], after_known: bool = False) -> None:
        self._rows.add([job.rules[index] for job, index in sentences], after_known)
        self._log_probabilities = np.concatenate([self._log_probabilities, np.zeros(len(sentences))])

    def keep(self, kept: Bools) -> None:
        self._rows.keep(kept)
        self._log_probabilities = self._log_probabilities[kept]

    def feed(self) -> Feed:
        tokens = self._rows.last_tokens()
        live = np.ones(tokens.shape, bool)
        return Feed(tokens, live, self._rows.asked(live))

    def advance(self, scores: Scores) -> dict[int, Hypothesis | Exception]:
        rows = self._rows
        candidates, values = rows.apply(scores, penalize_logits=True)
        best = values[:, 0].argmax(axis=1)
        tokens = candidates[rows.slots, :, best]
        self._log_probabilities += np.minimum(values[rows.slots, 0, best], 0)
        ended = rows.ends(tokens, self.contenders).nonzero()[0].tolist()
        rows.append(tokens)
        return {slot: self._result(slot) for slot in ended}

    def contenders(self, slot: int) -> list[Tokens]:
        return [self._rows.tokens(slot, 0)[1:]]

    def _result(self, slot: int) -> Hypothesis:
        tokens = self._rows.tokens(slot, 0)[1:]
        return Hypothesis(
            tokens, self._log_probabilities.item(slot), self._rows.rules[slot].reached_limit(tokens)
        )
