"""What a translation call returns."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Alternative:
    """An entry of an n-best list."""

    text: str
    score: float  # the log-probability divided by length ** length_penalty, summed over the sentences
    flags: tuple[str, ...] = ()  # its own faults, which are among the first entry's


@dataclass(frozen=True)
class Translation:
    """One text's translation, with the model's confidence and any doubts about it."""

    source: str
    text: str
    confidence: float = 1.0  # geometric mean of the tokens' probabilities; 1 where the model didn't run
    flags: tuple[str, ...] = ()  # what went wrong, such as "length_limit"; empty when all is well
    alternatives: tuple[Alternative, ...] = ()  # the n-best list, if one was asked for; `text` is its first
    from_memory: bool = False  # all or some of its sentences are approved translations, not the model's


@dataclass(frozen=True)
class TokenTranslation:
    """What the model wrote after its start token, with any language token and the end token."""

    tokens: tuple[str, ...]  # as the vocabulary spells them
    ids: tuple[int, ...]  # of the same tokens
    score: float  # as in an `Alternative`
    runners_up: tuple["TokenTranslation", ...] = ()  # the rest of an n-best list


@dataclass(frozen=True)
class TokenScore:
    text: str  # a word's first token starts with a space
    id: int
    log_probability: float


@dataclass(frozen=True)
class Score:
    """How likely the model finds a given translation. Logarithms are natural."""

    source: str
    translation: str
    tokens: tuple[TokenScore, ...]  # with the end token

    @property
    def log_probability(self) -> float:
        return sum(token.log_probability for token in self.tokens)

    @property
    def mean_log_probability(self) -> float:
        return self.log_probability / len(self.tokens)


@dataclass(frozen=True)
class Markup:
    """A document's inline markup inside a segment. An "open" and its "close" share a key."""

    key: int
    role: Literal["open", "close", "alone"]
    text: str = field(default="", compare=False)  # how a message spells it, as {count} or <b>, if it does
    number: int | None = None  # of a placeholder that is a count: a value that suits the words around it


Segment = tuple[str | Markup, ...]


@dataclass(frozen=True)
class MarkedTranslation:
    """A translated segment. It holds each of the source's `Markup` once, pairs nested as they were."""

    parts: Segment
    confidence: float = 1.0
    flags: tuple[str, ...] = ()
    score: float = field(default=0.0, compare=False)  # as in an `Alternative`
