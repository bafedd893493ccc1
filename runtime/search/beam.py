"""Beam search that ranks and stops as Transformers' does, and may leave hopeless beams uncomputed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from seqedge.runtime.bundle.tensors import Bools, Ids
from seqedge.runtime.search.finished import FinishedOutputs
from seqedge.runtime.search.protocol import NO_FORKS, Feed, Forks, Hypothesis, Scores, Tokens
from seqedge.runtime.search.recombination import Recombination
from seqedge.runtime.search.rows import Doubles, Rows
from seqedge.runtime.search.rules import CommonRules


class BeamSearches:
    """The `Searches` of a batch, with `beam` rows for each sentence."""

    def __init__(self, common: CommonRules, beam: int) -> None:
        self._rows, self._beam = Rows(common, beam), beam
        self.count = beam + len(common.end_tokens)  # one row may have to fill the whole beam
        # So many of a sentence's continuations fill the beam even if each row offers every end token.
        self._ranked = beam * (1 + len(common.end_tokens))
        self._totals = np.zeros((0, beam))  # each row's log-probability, or -inf for a dropped beam
        self._forks = NO_FORKS
        self._margins = np.zeros(0)
        self._recombination, self._recombines = Recombination(beam), False
        self._finished: dict[int, FinishedOutputs] = {}  # by slot, for the few sentences that have any
        self._earlier = np.tri(beam, k=-1, dtype=bool)  # [rank, other rank]: the other is better

    def add(self, sentences: Sequence[tuple[Any, int]], after_known: bool = False) -> None:
        self._rows.add([job.rules[index] for job, index in sentences], after_known)
        first = [0.0] + [-math.inf] * (self._beam - 1)  # a sentence starts on one row
        self._totals = np.vstack([self._totals, np.tile(first, (len(sentences), 1))])
        self._margins = np.concatenate([self._margins, [job.margin for job, _ in sentences]])
        self._recombination.add(len(sentences))
        self._recombines |= bool(self._margins.min() < math.inf)

    def keep(self, kept: Bools) -> None:
        self._rows.keep(kept)
        self._totals, self._margins = self._totals[kept], self._margins[kept]
        self._recombination.keep(kept)
        slots = kept.cumsum() - 1
        self._finished = {slots.item(slot): own for slot, own in self._finished.items() if kept[slot]}
        forking, *others = np.array(self._forks)[:, kept[self._forks.slots]]
        self._forks = Forks(slots[forking], *others)

    def feed(self) -> Feed:
        live = self._live(self._totals)
        return Feed(self._rows.last_tokens(), live, self._rows.asked(live), self._forks)

    def advance(self, scores: Scores) -> dict[int, Hypothesis | Exception]:
        rows, slots = self._rows, self._rows.slots[:, None]
        candidates, values = rows.apply(scores, penalize_logits=False)
        leaders = self._recombination.leaders
        if self._recombines:
            candidates, values = candidates[slots, leaders], values[slots, leaders]
        totals = (values + self._totals[:, :, None]).reshape(len(values), -1)
        ranks = (-totals).argsort(axis=1, kind="stable")[:, : self._ranked]
        totals, parents = totals[slots, ranks], ranks // values.shape[2]
        tokens = candidates.reshape(len(values), -1)[slots, ranks]
        ends = rows.ends(tokens, self.contenders)
        # As in Transformers, an output is finished only if it ranks among the best `beam` continuations.
        for slot, rank in zip(*(ends & (totals > -np.inf))[:, : self._beam].nonzero(), strict=True):
            output = (*rows.tokens(slot, leaders[slot, parents[slot, rank]])[1:], tokens.item(slot, rank))
            if slot not in self._finished:
                self._finished[int(slot)] = FinishedOutputs(rows.rules[slot], self._beam)
            self._finished[slot].add(output, totals.item(slot, rank))
        totals[ends] = -np.inf
        going_on = ends.argsort(axis=1, kind="stable")[:, : self._beam]
        totals = self._prune(totals[slots, going_on])
        self._place(totals, parents[slots, going_on], tokens[slots, going_on])
        return {
            slot: self._finished[slot].result() for slot in np.flatnonzero(totals[:, 0] == -np.inf).tolist()
        }

    def contenders(self, slot: int) -> list[Tokens]:
        running = [self._rows.tokens(slot, row)[1:] for row in self._live(self._totals)[slot].nonzero()[0]]
        return running + ([self._finished[slot].best_tokens] if slot in self._finished else [])

    def _live(self, totals: Doubles) -> Bools:
        """The beams that need a row of a step: they are neither dropped nor followers."""
        return (totals > -np.inf) & self._recombination.leading

    def _prune(self, totals: Doubles) -> Doubles:
        """Drops all of a settled sentence's beams and, where there is a margin, the hopeless ones."""
        floors = totals[:, 0] - self._margins
        for slot, finished in self._finished.items():
            length = self._rows.lengths.item(slot)
            if finished.is_settled(totals.item(slot, 0), length):
                floors[slot] = np.inf
            elif self._margins.item(slot) < math.inf:
                floors[slot] = max(floors.item(slot), finished.hopeless_below(length))
        return np.where(totals < floors[:, None], -np.inf, totals)

    def _place(self, totals: Doubles, parents: Ids, tokens: Ids) -> None:
        """Gives a row to each continuation, or child. They come as [sentences, beam], the best first.

        A parent's best live child stays in the parent's row, which saves copying a cache.
        """
        if self._recombines:
            self._recombination.rank(totals, parents, tokens, self._margins)
        rows, slots, live = self._rows, self._rows.slots[:, None], self._live(totals)
        siblings = (parents[:, :, None] == parents[:, None, :]) & self._earlier & live[:, None, :]
        stays = live & ~siblings.any(axis=2)
        free = np.ones(stays.shape, bool)
        free[stays.nonzero()[0], parents[stays]] = False
        children = parents.copy()
        children[~stays] = free.nonzero()[1]  # a sentence has one free row for each child that moves
        forks = live & ~stays
        self._forks = rows.fork(forks.nonzero()[0], parents[forks], children[forks])
        by_row = children.argsort(axis=1)
        self._totals = totals[slots, by_row]
        rows.append(tokens[slots, by_row])
        if self._recombines:
            self._recombination.place(children, by_row)
