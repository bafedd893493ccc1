"""Bans, penalties and forced tokens, applied to a few candidates as if to the whole vocabulary.

A rule asks for the score of each token that it changes, and the loop fetches as many further candidates
as tokens were asked for. So the best tokens after the rules are always among those at hand.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from seqedge.runtime.bundle.manifest import GenerationSettings
from seqedge.runtime.search.protocol import Candidates, Tokens


class CommonRules(NamedTuple):
    """What all sentences of a batch have in common."""

    end_tokens: Tokens
    banned: Tokens  # at every step
    renormalize: bool


class Cutoff(NamedTuple):
    """Ends a greedy or beam search before the limit, once its output is certain to be too long."""

    after: int  # tokens; shorter outputs aren't looked at
    is_too_long: Callable[[Tokens], bool]


class Rules:
    cutoff: Cutoff | None = None
    given = 0  # tokens that the user wrote, which count neither in a score nor in its length
    known: Tokens = ()  # the output's first tokens, if a search may start after them
    has_reserve = False  # the steps return a set number of further candidates, whatever is asked

    def __init__(self, settings: GenerationSettings, limit: int, context: Tokens = ()) -> None:
        """`limit` is the most tokens that an output may have, with its end token.

        `context` is a decoder-only model's prompt before the start token. As in Transformers, penalties and
        bans count it among the tokens so far.
        """
        self.settings, self.limit, self._context = settings, limit, context

    @property
    def common(self) -> CommonRules:
        settings = self.settings
        banned = tuple(sequence[0] for sequence in settings.banned_sequences if len(sequence) == 1)
        return CommonRules(settings.end_tokens, banned, settings.renormalize)

    @property
    def particular_steps(self) -> int:
        """How many of the first steps have more to them than the common rules and the least length."""
        settings = self.settings
        if (
            settings.repetition_penalty != 1
            or settings.no_repeat_ngram_size
            or any(len(sequence) > 1 for sequence in settings.banned_sequences)
        ):
            return self.limit
        return max(self.given, (settings.forced_first_token is not None) + bool(settings.banned_first_tokens))

    def asked(self, row: Tokens) -> Sequence[int]:
        banned, penalty = self._banned(row), self.settings.repetition_penalty
        # A token that isn't among the candidates stays behind them when a penalty lowers it.
        if penalty == 1 or (penalty > 1 and self.has_reserve and not self.settings.renormalize):
            return banned
        return list({*banned, *self._context, *row})

    def apply(self, row: Tokens, candidates: Candidates, log_normalizer: float = 0.0) -> Candidates:
        """The candidates that may follow `row`, with their scores.

        A penalty scales a score plus `log_normalizer`: Transformers penalizes logits in greedy search,
        and log-probabilities in beam search.
        """
        settings = self.settings
        if len(row) == self.limit and settings.forced_last_token is not None:
            return {settings.forced_last_token: 0.0}
        if len(row) == 1 and settings.forced_first_token is not None:
            return {settings.forced_first_token: 0.0}
        banned, penalty = self._banned(row), settings.repetition_penalty
        if not banned and penalty == 1:
            return candidates
        scores = dict(candidates)
        if penalty != 1:
            for token in scores.keys() & {*self._context, *row}:
                score = scores[token] + log_normalizer
                scores[token] = (score * penalty if score < 0 else score / penalty) - log_normalizer
        for token in banned:
            scores.pop(token, None)
        if settings.renormalize:
            unseen = max(0.0, 1 - sum(map(math.exp, candidates.values())))
            shift = math.log(max(unseen + sum(map(math.exp, scores.values())), 1e-300))
            scores = {token: score - shift for token, score in scores.items()}
        return scores or {settings.end_tokens[0]: 0.0}

    def score(self, log_probability: float, length: int) -> float:
        """What ranks outputs of different lengths."""
        return float(log_probability / (length - self.given) ** self.settings.length_penalty)

    def reached_limit(self, tokens: Tokens) -> bool:
        """Whether the limit or the cutoff ended this output, which is given without its start token."""
        is_forced = len(tokens) >= self.limit and self.settings.forced_last_token is not None
        return is_forced or tokens[-1] not in self.settings.end_tokens

    def _banned(self, row: Tokens) -> list[int]:
        settings, seen, banned = self.settings, self._context + row, []
        for sequence in settings.banned_sequences:
            if len(sequence) == 1 or seen[1 - len(sequence) :] == sequence[:-1]:
                banned.append(sequence[-1])
        if len(row) <= settings.min_new_tokens:
            banned += settings.end_tokens
        if len(row) == (1 if settings.forced_first_token is None else 2):
            banned += settings.banned_first_tokens
        if size := settings.no_repeat_ngram_size:
            starts = len(seen) - size + 1
            banned += {seen[i + size - 1] for i in range(starts) if seen[i : i + size - 1] == seen[starts:]}
        return banned


class PrefixedRules(Rules):
    """The output starts with given tokens, after the model's own forced one."""

    def __init__(
        self, settings: GenerationSettings, limit: int, prefix: Tokens, context: Tokens = ()
    ) -> None:
        super().__init__(settings, limit, context)
        first = settings.forced_first_token
        self._start = prefix if first is None else (first, *prefix)
        self.given = len(self._start)
        if 1 < self.given < limit and not {*self._start} & {*settings.end_tokens}:
            self.known = self._start

    def apply(self, row: Tokens, candidates: Candidates, log_normalizer: float = 0.0) -> Candidates:
        if len(row) <= self.given:
            return {self._start[len(row) - 1]: 0.0}
        return super().apply(row, candidates, log_normalizer)
