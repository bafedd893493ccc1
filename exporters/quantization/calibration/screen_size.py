"""The cheapest screen that misses next to nothing on held-out probes, if there is one."""

import math
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from seqedge.exporters.bundle.weights import WeightFile, write_weights
from seqedge.exporters.graphs.cpu.candidates import GROUP, TAIL_CANDIDATES, add_candidates
from seqedge.exporters.graphs.graph import Graph
from seqedge.exporters.graphs.loading import open_graph
from seqedge.exporters.graphs.tables import screen_scores
from seqedge.exporters.quantization.recipes.cpu import Parts
from seqedge.exporters.quantization.recipes.screen import OutputLayer, Split, likeliest_first
from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.manifest import ScreenRecord
from seqedge.runtime.bundle.spec import ModelSpec
from seqedge.runtime.bundle.tensors import Floats, Ids
from seqedge.runtime.devices.cores import usable_cores

SMALLEST_VOCABULARY = 128 * GROUP  # below it, scoring the tail's candidates costs what the screen saves
# Of the probability at a step, on average. With t5-small, that changes under 1% of news sentences.
MOST_MISSED = 1.5e-4

_HEAD_SHARES = 1 / 8, 1 / 4  # of the vocabulary
_RANK_STEP = 16
_MOST_ARITHMETIC = 0.6  # of the whole table's
_WATCHED = 4  # the best tokens of each step, which are all that a beam of four can take
_STATES_AT_ONCE = 64
_STATES_FOR_NORMALIZER = 256
_MOST_THREADS = 4

_Scorer = Callable[[Floats], NDArray[np.int32]]  # [states, width] -> [states, tail]


@dataclass(frozen=True)
class ScreenSize:
    head: int  # tokens
    rank: int

    def arithmetic(self, vocabulary: int, width: int) -> float:
        """As a share of the whole table's."""
        return (self.head * width + (vocabulary - self.head + width) * self.rank) / (vocabulary * width)


@dataclass(frozen=True)
class Screen:
    record: ScreenRecord
    parts: Parts


def choose_screen(
    layer: OutputLayer,
    states: Floats,
    held_out: Floats,
    forced: ScreenSize | None = None,
    largest: bool = False,
) -> Screen | None:
    """Fits screens to the output layer's inputs `states`, and tries them on `held_out`.

    With `largest`, only that size is tried: it is for probes that are easier than the model's real work.
    """
    if max(layer.table.max(), -layer.table.min()) > np.finfo(np.float16).max:
        return None
    with threadpool_limits(1, "blas"):  # more threads sum in another order
        order, (tokens, logits, normalizers) = likeliest_first(layer, states), layer.best(held_out, _WATCHED)
        shares = np.exp(logits - normalizers) / len(held_out)
        split_at = cache(lambda head: Split(layer, states, order, head))
        for size in [forced] if forced else _sizes(*layer.table.shape)[-1 if largest else 0 :]:
            split = split_at(size.head)
            parts = split.tensors(size.rank)
            with _tail_scorer(parts) as scorer:
                missed = _missed(
                    scorer, split.tail, held_out, tokens, shares, math.inf if forced else MOST_MISSED
                )
                if not forced and missed > MOST_MISSED:
                    continue
                some = np.s_[:: max(1, len(held_out) // _STATES_FOR_NORMALIZER)]
                parts["tail.shift"] += _understatement(
                    layer, parts, scorer, held_out[some], normalizers[some]
                )
            parts["weight"] = layer.table.astype(np.float16)
            return Screen(ScreenRecord(len(split.head), size.rank, round(missed, 6)), parts)
    return None


def best_tokens(
    spec: ModelSpec, weights: WeightFile, states: Floats, count: int
) -> tuple[Ids, Floats, Floats]:
    """An `OutputLayer`'s `best`, from the exact output layer of the quantized `weights`."""
    graph = Graph("output", weights.tensor_index)
    add_candidates(graph, spec, graph.input("states", np.float32, ["rows", "width"]))
    session = open_graph(graph, weights.folder, threads=1)

    def run(block: slice) -> list[NDArray[np.generic]]:
        nothing = np.zeros((len(states[block]), 0), np.int64)
        feeds = {"states": states[block], tensors.COUNT: np.array([count]), tensors.ASKED: nothing}
        return list(session.run([tensors.CANDIDATES, tensors.LOGITS, tensors.LOG_NORMALIZER], feeds))

    with ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS)) as pool:
        tokens, logits, normalizers = map(np.concatenate, zip(*pool.map(run, _blocks(states)), strict=True))
    return tokens, logits, normalizers


def _sizes(vocabulary: int, width: int) -> list[ScreenSize]:
    """The cheapest first."""
    ranks = sorted(
        {max(1, width * sixteenths // 16 // _RANK_STEP) * _RANK_STEP for sixteenths in range(4, 9)}
    )
    heads = [round(vocabulary * share / GROUP) * GROUP for share in _HEAD_SHARES]
    costs = {
        size: size.arithmetic(vocabulary, width)
        for size in (ScreenSize(head, rank) for head in heads for rank in ranks)
    }
    return sorted((size for size in costs if costs[size] <= _MOST_ARITHMETIC), key=costs.__getitem__)


def _missed(scorer: _Scorer, tail: Ids, states: Floats, tokens: Ids, shares: Floats, most: float) -> float:
    """The sum of the `shares` of those `tokens` that score too low in the tail to be named.

    Both are [states, _WATCHED]. The count stops once it is past `most`.
    """
    places = np.searchsorted(tail, tokens).clip(max=len(tail) - 1)
    shares = np.where(tail[places] == tokens, shares, 0)
    at_risk, missed = np.flatnonzero(shares.any(axis=1)), 0.0
    for block in _blocks(at_risk):
        for row, scores in zip(at_risk[block], scorer(states[at_risk[block]]), strict=True):
            for place, share in zip(places[row], shares[row].tolist(), strict=True):
                if share and np.count_nonzero(scores > scores[place]) >= TAIL_CANDIDATES:
                    missed += share
        if missed > most:
            break
    return missed


def _understatement(
    layer: OutputLayer, parts: Parts, scorer: _Scorer, states: Floats, normalizers: Floats
) -> float:
    """The decoder estimates the probability of the tail's unnamed tokens from each group's best score.

    This is the log of the factor that makes the estimate right on average.
    """
    tail, true, estimated = parts["tail.tokens"], 1e-30, 1e-30
    for block in _blocks(states):
        scores = scorer(states[block])
        lowest = np.partition(scores, -TAIL_CANDIDATES)[:, -TAIL_CANDIDATES, None]
        logs = layer.times(tail, states[block].T).T + layer.bias[tail] - normalizers[block]
        true += float(np.exp(np.maximum(logs, -60)).sum(where=scores < lowest))  # subnormal numbers are slow
        bounds = np.minimum(scores.reshape(len(scores), -1, GROUP).max(axis=2), lowest)
        estimated += float(
            np.exp(bounds * parts["tail.step"] + parts["tail.shift"] - normalizers[block]).sum()
        )
    return math.log(true / estimated)


@contextmanager
def _tail_scorer(parts: Parts) -> Iterator[_Scorer]:
    """From the decoder's own operators."""
    with tempfile.TemporaryDirectory() as scratch:
        stored = write_weights(Path(scratch), ((f"table.{name}", part) for name, part in parts.items()))
        graph = Graph("screen", stored.tensor_index)
        result = screen_scores(graph, "table", graph.input("states", np.float32, ["rows", "width"]))
        graph.output("scores", result, np.int32, ["rows", "tail"])
        sessions = [open_graph(graph, stored.folder, min(usable_cores(), _MOST_THREADS))]
        try:
            yield lambda states: sessions[0].run(None, {"states": states})[0]
        finally:
            sessions.clear()  # it maps the file, which Windows could not delete


def _blocks(rows: Floats | Ids) -> list[slice]:
    return [slice(start, start + _STATES_AT_ONCE) for start in range(0, len(rows), _STATES_AT_ONCE)]
