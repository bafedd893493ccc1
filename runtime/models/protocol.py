"""The bare model as the text stages see it: one text in, one text out, in a fixed direction."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from seqedge.runtime.errors import UsageError
from seqedge.runtime.options import Decoding

DEFAULT_BEAM = 4
MAX_BEAM = 64


@dataclass(frozen=True)
class SearchOptions:
    """One call's search."""

    beam: int = DEFAULT_BEAM
    decoding: Decoding = field(default_factory=Decoding)

    @classmethod
    def of(cls, beam: int | None, decoding: Decoding | None) -> "SearchOptions":
        """Fills in the beam and the seed, and refuses a setting that would have no effect."""
        if not isinstance(decoding, Decoding | None):
            raise UsageError(f"decoding must be a seqedge.Decoding, not {type(decoding).__name__}.")
        if beam is not None and not (isinstance(beam, int) and 1 <= beam <= MAX_BEAM):
            raise UsageError(f"The beam must be between 1 and {MAX_BEAM}, not {beam!r}.")
        decoding = decoding or Decoding()
        wanted = decoding.n_best or 1
        if decoding.samples:
            if beam not in (None, 1):
                raise UsageError("Sampling draws one token at a time, so it takes no --beam.")
            beam = 1
            if decoding.seed is None:
                decoding = replace(decoding, seed=random.SystemRandom().getrandbits(64))
        elif beam is None:
            beam = max(DEFAULT_BEAM, wanted)
        elif beam < wanted:
            raise UsageError(f"--n-best {wanted} needs a --beam of at least {wanted}, not {beam}.")
        if decoding.length_penalty is not None and beam == wanted == 1:
            raise UsageError(
                "--length-penalty ranks whole outputs, so it needs a --beam or --n-best above 1."
            )
        return cls(beam, decoding)

    @property
    def draws(self) -> int:
        """The searches for each text: a beam finds its n best in one, and a sample is one search."""
        return (self.decoding.n_best or 1) if self.decoding.samples else 1


@dataclass(frozen=True)
class Generation:
    text: str
    source_tokens: int  # without the task prefix and special tokens
    target_tokens: int  # with the end token, without a forced prefix
    log_probability: float  # of the whole output
    reached_limit: bool  # the length limit ended the output, not the model
    text_with_gaps: str | None = None  # with U+FFFD for each unknown token, if the model wrote any
    score: float = 0.0  # the log-probability after the length penalty
    tokens: tuple[int, ...] = ()
    runners_up: tuple["Generation", ...] = ()  # the rest of an n-best list

    def ranked(self, rank: int) -> "Generation":
        """The entry of the n-best list, counted from 0, or its last."""
        return (self, *self.runners_up)[min(rank, len(self.runners_up))]


class BareModel(Protocol):
    @property
    def source(self) -> str | None:
        """The source language's shortest ISO 639 code, if it is known."""

    @property
    def target(self) -> str | None:
        """The target language's shortest ISO 639 code, if it is known."""

    @property
    def max_source_tokens(self) -> int:
        """The longest text, by `count_tokens`, that the model was trained to read."""

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """Each text's length without the task prefix and special tokens."""

    def can_spell(self, text: str) -> bool:
        """Whether the model can read `text` with no unknown token."""

    def can_write(self, text: str) -> bool:
        """Whether the model can write `text` unchanged: no unknown token, nothing normalized away."""

    @property
    def special_tokens(self) -> Sequence[str]:
        """Strings that the tokenizer reads as control tokens, such as `</s>`."""

    def generate(self, texts: Sequence[str], options: SearchOptions) -> list[Generation]:
        """Translate each text as one sequence, in order. Many texts in one call are much faster."""
