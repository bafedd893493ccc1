"""What a translation call returns."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Translation:
    source: str
    text: str
    confidence: float = 1.0  # geometric mean of the tokens' probabilities; 1 where the model didn't run
    flags: tuple[str, ...] = ()  # what went wrong, such as "length_limit"; empty when all is well


@dataclass(frozen=True)
class Markup:
    """A document's inline markup inside a segment. An "open" and its "close" share a key."""

    key: int
    role: Literal["open", "close", "alone"]


Segment = tuple[str | Markup, ...]


@dataclass(frozen=True)
class MarkedTranslation:
    """A translated segment. It holds each of the source's `Markup` once, pairs nested as they were."""

    parts: Segment
    confidence: float = 1.0
    flags: tuple[str, ...] = ()
