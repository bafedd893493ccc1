"""What came of translating one sentence."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from seqedge.runtime.models.protocol import Generation
from seqedge.runtime.text.check import flags


@dataclass(frozen=True)
class Exchange:
    """What the model was given in one try, and what it wrote."""

    asked: str
    blank: str  # the same input without the sentence
    generation: Generation
    is_plain: bool  # no penalty or sampling has moved the generation's log-probability


@dataclass(frozen=True)
class Outcome:
    text: str
    log_probability: float = 0.0
    tokens: int = 0
    flags: tuple[str, ...] = ()
    score: float = 0.0
    exchange: Exchange | None = None  # where the text comes from a single try

    def given_up(self, source: str, *causes: str) -> "Outcome":
        """The source in place of this outcome's text, flagged with the causes."""
        return replace(self, text=source, flags=(*causes, flags.SOURCE_KEPT))


def total(text: str, outcomes: Iterable[Outcome]) -> Outcome:
    """`text`, with the scores and flags of the outcomes that it was made from."""
    outcomes = list(outcomes)
    found = dict.fromkeys(flag for outcome in outcomes for flag in outcome.flags)
    return Outcome(
        text,
        sum(outcome.log_probability for outcome in outcomes),
        sum(outcome.tokens for outcome in outcomes),
        tuple(sorted(found, key=lambda flag: flag == flags.SOURCE_KEPT)),
        sum(outcome.score for outcome in outcomes),
    )
