"""A batch's searches, where each sentence has a `Search` object of its own."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from seqedge.runtime.bundle.tensors import Bools, Ids
from seqedge.runtime.search.protocol import Feed, Hypothesis, Scores, Search, Tokens


def padded(asked: Sequence[Sequence[int]]) -> Ids:
    """[rows, asked], with token 0 where a row asks for fewer than others."""
    array = np.zeros((len(asked), max(map(len, asked))), np.int64)
    for row, own in enumerate(asked):
        array[row, : len(own)] = own
    return array


class SeparateSearches:
    """`Searches` in which every row is live, and continues itself."""

    def __init__(self) -> None:
        self.count = 0
        self._searches: list[Search] = []

    def add(self, sentences: Sequence[tuple[Any, int]], after_known: bool = False) -> None:
        self._searches += [job.search_for(index) for job, index in sentences]
        self.count = self._searches[0].count

    def keep(self, kept: Bools) -> None:
        self._searches = list(compress(self._searches, kept))

    def feed(self) -> Feed:
        asked = padded([tokens for search in self._searches for tokens in search.asked()])
        tokens = np.array([[row[-1] for row in search.rows] for search in self._searches], np.int64)
        return Feed(tokens, np.ones(tokens.shape, bool), asked.reshape(*tokens.shape, asked.shape[1]))

    def advance(self, scores: Scores) -> dict[int, Hypothesis | Exception]:
        tokens, values = scores.candidates.tolist(), (scores.logits - scores.log_normalizer).tolist()
        log_normalizers = scores.log_normalizer[:, :, 0].tolist()
        ended: dict[int, Hypothesis | Exception] = {}
        for slot, search in enumerate(self._searches):
            rows = [dict(zip(*row, strict=True)) for row in zip(tokens[slot], values[slot], strict=True)]
            try:
                search.advance(rows, log_normalizers[slot])
            except Exception as error:
                ended[slot] = error
            if search.result is not None:
                ended[slot] = search.result
        return ended

    def contenders(self, slot: int) -> list[Tokens]:
        return [self._searches[slot].rows[0][1:]]
