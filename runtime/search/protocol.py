"""What the generation loop needs from a search, and what passes between a search and a decoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from seqedge.runtime.bundle.tensors import Bools, Floats, Ids

Tokens = tuple[int, ...]
Candidates = dict[int, float]  # token -> log-probability


@dataclass(frozen=True)
class Hypothesis:
    tokens: Tokens  # without the start token, with the end token
    log_probability: float
    reached_limit: bool = False
    runners_up: tuple["Hypothesis", ...] = ()  # a beam's other finished outputs, the best first


class Forks(NamedTuple):
    """In each of these slots, row `child` continues row `parent`, which itself goes on too."""

    slots: Ids
    parents: Ids
    children: Ids
    shared: Ids  # the first positions in which the two rows agreed already


NO_FORKS = Forks(*np.zeros((4, 0), np.int64))


class Feed(NamedTuple):
    """What a decoder's step is given."""

    tokens: Ids  # [sentences, beam]
    live: Bools  # [sentences, beam]: a decoder may leave the other rows out
    asked: Ids  # [sentences, beam, asked]: tokens to score, whatever their rank; padded with 0
    forks: Forks = NO_FORKS  # all other rows continue themselves


class Scores(NamedTuple):
    """What a decoder's step returns. The numbers of a row that isn't live are finite, but mean nothing."""

    candidates: Ids  # [sentences, beam, candidates]: the best tokens in no fixed order, then the asked ones
    logits: Floats
    log_normalizer: Floats  # [sentences, beam, 1]: a logit minus this is a log-probability


class Searches(Protocol):
    """The searches of all sentences in a batch. A sentence's slot is its place among them."""

    count: int  # how many of the best tokens each row needs

    def add(self, sentences: Sequence[tuple[Any, int]], after_known: bool = False) -> None:
        """Each is a job, and the index of one of its sources.

        With `after_known`, the decoder has read the job's `known` tokens, and the search starts after them.
        """

    def keep(self, kept: Bools) -> None:
        """The other sentences leave, and the slots close up."""

    def feed(self) -> Feed: ...

    def advance(self, scores: Scores) -> dict[int, Hypothesis | Exception]:
        """Extends the rows by one token. Returns how searches ended, by slot."""

    def contenders(self, slot: int) -> list[Tokens]:
        """The result will be, or start with, one of these."""


class Search(Protocol):
    """The search of one sentence, for kinds that are too rare or too irregular to be done on arrays."""

    rows: list[Tokens]  # each row's tokens so far, from the start token on
    count: int  # how many of the best tokens each row needs
    result: Hypothesis | None  # set when the search is over

    def asked(self) -> Sequence[Sequence[int]]:
        """For each row, tokens whose probability the next step needs whatever their rank."""

    def advance(self, candidates: Sequence[Candidates], log_normalizers: Sequence[float]) -> None:
        """Extends the rows by one token, given each row's best and asked tokens."""
