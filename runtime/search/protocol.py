"""What the generation loop needs from a search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

Tokens = tuple[int, ...]
Candidates = dict[int, float]  # token -> log-probability


@dataclass(frozen=True)
class Hypothesis:
    tokens: Tokens  # without the start token, with the end token
    log_probability: float
    reached_limit: bool = False
    runners_up: tuple["Hypothesis", ...] = ()  # a beam's other finished outputs, the best first


class Fork(NamedTuple):
    """Row `child` continues row `parent`. Their caches already agree on the first `shared` positions."""

    parent: int
    child: int
    shared: int


class Search(Protocol):
    rows: list[Tokens]  # each row's tokens so far, from the start token on
    count: int  # how many of the best tokens each row needs
    result: Hypothesis | None  # set when the search is over

    def asked(self) -> Sequence[Sequence[int]]:
        """For each row, tokens whose probability the next step needs whatever their rank."""

    def advance(self, candidates: Sequence[Candidates], log_normalizers: Sequence[float]) -> Sequence[Fork]:
        """Extends the rows by one token, given each row's best and asked tokens."""
