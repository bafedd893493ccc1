"""The rows of a batch as arrays, for greedy and beam search: their tokens so far, and their rules.

Most steps of most sentences have only bans that are the same for all, and those are applied to all rows
at once. A step that needs more goes through that sentence's `Rules`.
"""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from seqedge.runtime.bundle.tensors import Bools, Ids
from seqedge.runtime.errors import BundleError
from seqedge.runtime.search.protocol import Forks, Scores, Tokens
from seqedge.runtime.search.rules import CommonRules, Rules

Doubles = NDArray[np.float64]

_FIRST_CAPACITY = 64  # tokens of each row's history


class Rows:
    """Each sentence has `beam` rows of one length. A step calls `asked`, then `apply`, then `append`."""

    def __init__(self, common: CommonRules, beam: int) -> None:
        self._common = common
        self.rules: list[Rules] = []
        self.history = np.zeros((0, beam, _FIRST_CAPACITY), np.int32)  # [sentences, beam, tokens]
        self._common_steps = 0  # so many steps from now have only the common bans, and ask for the same
        self._common_asked: Ids = np.zeros((0, beam, 0), np.int64)
        self._set_counts(np.zeros((5, 0), np.int64))
        # What `asked` found, for `apply`:
        self._bans: list[int] = []  # the tokens that the common rules ask for
        self._ruled: list[tuple[int, int, Tokens]] = []  # slot, row and tokens of each row that needs `Rules`
        self._asked_count = 0

    def add(self, rules: Sequence[Rules], after_known: bool) -> None:
        self.rules += rules
        starts = [(own.settings.start_token, *(own.known if after_known else ())) for own in rules]
        while max(map(len, starts)) > self.history.shape[2]:
            self._grow()
        started = np.zeros((len(rules), *self.history.shape[1:]), np.int32)
        for own_rows, start in zip(started, starts, strict=True):
            own_rows[:, : len(start)] = start
        self.history = np.concatenate([self.history, started])
        counts = [
            (
                len(start),
                own.limit,
                own.settings.min_new_tokens,
                own.particular_steps,
                own.cutoff.after if own.cutoff else own.limit,
            )
            for own, start in zip(rules, starts, strict=True)
        ]
        self._set_counts(np.hstack([self._counts, np.array(counts).T]))

    def keep(self, kept: Bools) -> None:
        self.rules, self.history = list(compress(self.rules, kept.tolist())), self.history[kept]
        self._set_counts(self._counts[:, kept])

    def tokens(self, slot: int, row: int) -> Tokens:
        """With the start token."""
        return tuple(self.history[slot, row, : self.lengths[slot]].tolist())

    def last_tokens(self) -> Ids:
        return self.history[self.slots, :, self.lengths - 1].astype(np.int64)

    def fork(self, slots: Ids, parents: Ids, children: Ids) -> Forks:
        """Each child's tokens become its parent's."""
        inherited = self.history[slots, parents]
        shared = (inherited != self.history[slots, children]).argmax(axis=1)
        self.history[slots, children] = inherited
        return Forks(slots, parents, children, shared)

    def append(self, tokens: Ids) -> None:
        if self._longest == self.history.shape[2]:
            self._grow()
        self.history[self.slots, :, self.lengths] = tokens
        self.lengths += 1
        self._longest += 1
        self._common_steps -= 1

    def ends(self, tokens: Ids, contenders: Callable[[int], list[Tokens]]) -> Bools:
        """[sentences, any]: whether an output would be over with each of these as its next token.

        `contenders` is that of `Searches`.
        """
        ends: Bools = (self.lengths >= self._limits)[:, None]
        for slot in (self.lengths > self._cutoffs).nonzero()[0].tolist():
            if cutoff := self.rules[slot].cutoff:
                ends[slot] |= all(map(cutoff.is_too_long, contenders(slot)))
        for token in self._common.end_tokens:
            ends = ends | (tokens == token)
        return ends

    def asked(self, live: Bools) -> Ids:
        """The tokens whose scores the rules need at the coming step."""
        common, lengths = self._common, self.lengths
        if self._common_steps > 0:
            return self._common_asked
        self._bans = [*common.banned, *(common.end_tokens if (lengths <= self._shortest).any() else ())]
        particular = (lengths <= self._particular_steps) | (lengths == self._limits)
        places = np.argwhere(live & particular[:, None]).tolist() if particular.any() else []
        self._ruled = [(slot, row, self.tokens(slot, row)) for slot, row in places]
        wanted = [self.rules[slot].asked(tokens) for slot, _, tokens in self._ruled]
        self._asked_count = max(map(len, [self._bans, *wanted]))
        asked = np.zeros((*live.shape, self._asked_count), np.int64)
        asked[:, :, : len(self._bans)] = self._bans
        for (slot, row), own in zip(places, wanted, strict=True):
            asked[slot, row] = [*own, *[0] * (self._asked_count - len(own))]
        if not self._ruled and len(self._bans) == len(common.banned):
            self._common_asked, self._common_steps = asked, int((self._limits - lengths).min())
        return asked

    def apply(self, scores: Scores, penalize_logits: bool) -> tuple[Ids, Doubles]:
        """The candidates, and their log-probabilities after the rules: -inf for one that may not follow."""
        if not np.isfinite(scores.log_normalizer).all():
            # The whole step fails, as a NaN in a cache would spread to the next sentence in that row.
            raise BundleError("The model's scores are not numbers. Check its weights, and export it again.")
        candidates, values = scores.candidates, (scores.logits - scores.log_normalizer).astype(np.float64)
        allowed = [
            self.rules[slot].apply(
                tokens,
                dict(zip(candidates[slot, row].tolist(), values[slot, row].tolist(), strict=True)),
                scores.log_normalizer.item(slot, row, 0) if penalize_logits else 0.0,
            )
            for slot, row, tokens in self._ruled
        ]
        if self._asked_count:
            self._ban(candidates, values)
        for (slot, row, _), own in zip(self._ruled, allowed, strict=True):
            candidates[slot, row, : len(own)] = list(own)
            values[slot, row] = [*own.values(), *[-np.inf] * (values.shape[2] - len(own))]
        return candidates, values

    def _ban(self, candidates: Ids, values: Doubles) -> None:
        """Applies the common rules to `values`, in place.

        An asked token may be among the best too, and the padding repeats token 0. Each counts only in its
        first asked column.
        """
        common, best = self._common, values.shape[2] - self._asked_count
        asked = [*self._bans, 0][: self._asked_count]
        columns = {token: best + asked.index(token) for token in asked}
        is_asked = (candidates[:, :, :best, None] == asked).any(axis=3)  # np.isin takes several times as long
        values[:, :, :best][is_asked] = -np.inf
        if len(columns) < self._asked_count:
            values[:, :, sorted(set(range(best, values.shape[2])).difference(columns.values()))] = -np.inf
        unseen = np.maximum(1 - np.exp(values).sum(axis=2), 0) if common.renormalize else 0
        values[:, :, [columns[token] for token in common.banned]] = -np.inf
        for token in columns.keys() & common.end_tokens:
            values[self.lengths <= self._shortest, :, columns[token]] = -np.inf
        if common.renormalize:
            values -= np.log(np.maximum(unseen + np.exp(values).sum(axis=2), 1e-300))[:, :, None]

    def _grow(self) -> None:
        self.history = np.concatenate([self.history, np.zeros_like(self.history)], axis=2)

    def _set_counts(self, counts: Ids) -> None:
        """[5, sentences]: the present, most and least length, `Rules.particular_steps` and `Cutoff.after`."""
        self._counts, self.slots = counts, np.arange(counts.shape[1])
        self.lengths, self._limits, self._shortest, self._particular_steps, self._cutoffs = counts
        self._longest = int(self.lengths.max(initial=0))
        self._common_steps = 0
