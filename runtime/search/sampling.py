"""Sampling: temperature, then top-k, then top-p, in Transformers' order."""

import math
import random
from bisect import bisect_left
from itertools import accumulate

import numpy as np

from seqedge.runtime.bundle.tensors import Source
from seqedge.runtime.options import Decoding
from seqedge.runtime.search.greedy import GreedySearch
from seqedge.runtime.search.protocol import Candidates
from seqedge.runtime.search.rules import Rules

DEFAULT_TOP_K = 50


class SampledSearch(GreedySearch):
    def __init__(self, rules: Rules, decoding: Decoding, source: Source, draw: int) -> None:
        """`draw` tells apart several samples for one source."""
        super().__init__(rules)
        self._decoding = decoding
        self.count = decoding.top_k or DEFAULT_TOP_K
        # A stream of its own for each sentence, so that neither the batch nor the order of work matters.
        self._random = random.Random(repr((decoding.seed, draw, np.asarray(source).tolist())))

    def _pick(self, scores: Candidates) -> int:
        tokens, bounds = shortlist(scores, self._decoding)
        return tokens[bisect_left(bounds, self._random.random() * bounds[-1])]


def shortlist(scores: Candidates, decoding: Decoding) -> tuple[list[int], list[float]]:
    """The tokens that may be drawn, the best first, and the running total of their weights."""
    tokens = sorted(scores, key=lambda token: (-scores[token], token))[: decoding.top_k or DEFAULT_TOP_K]
    best, temperature = scores[tokens[0]], decoding.temperature or 1.0
    bounds = list(accumulate(math.exp((scores[token] - best) / temperature) for token in tokens))
    kept = len(tokens) if decoding.top_p is None else bisect_left(bounds, decoding.top_p * bounds[-1]) + 1
    return tokens[:kept], bounds[:kept]
