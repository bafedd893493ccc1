"""What a user may set for a model and for its search, and which settings make sense together."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any

from seqedge.runtime.errors import UsageError

DEFAULT_BEAM = 4
MAX_BEAM = 64

_RANGES = {
    "n_best": (1, 64),
    "length_penalty": (-10.0, 10.0),
    "repetition_penalty": (0.01, 100.0),
    "no_repeat_ngram_size": (0, 100),
    "min_length": (0, 100_000),
    "max_length": (1, 100_000),
    "temperature": (0.001, 100.0),
    "top_k": (1, 1000),
    "top_p": (0.0, 1.0),
    "seed": (0, 2**64 - 1),
}


def check_range(name: str, value: Any, low: float, high: float, optional: bool = False) -> None:
    """Refuses an argument outside the bounds. Whole-number bounds ask for a whole number."""
    if optional and value is None:
        return
    whole = isinstance(low, int)
    if (
        isinstance(value, bool)
        or not isinstance(value, int if whole else int | float)
        or not low <= value <= high
    ):
        kind = "a whole number" if whole else "a number"
        raise UsageError(f"`{name}` must be {kind} from {low:,} to {high:,}, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What a model may use. None leaves the choice to the engine."""

    threads: int | None = None
    batch_size: int | None = None  # the most sentences that one worker decodes together
    device: str = "cpu"

    def __post_init__(self) -> None:
        check_range("threads", self.threads, 1, 1024, optional=True)
        check_range("batch_size", self.batch_size, 1, 4096, optional=True)


@dataclass(frozen=True, kw_only=True)
class Decoding:
    """Settings with the meanings that Transformers gives them. `None` leaves one as the checkpoint has it."""

    n_best: int | None = None  # how many translations to list, with their scores
    length_penalty: float | None = None
    repetition_penalty: float | None = None
    no_repeat_ngram_size: int | None = None
    min_length: int | None = None  # output tokens before the end token
    max_length: int | None = None  # output tokens with the end token
    target_prefix: str | None = None  # what the output must start with
    sample: bool = False  # any of the next three turns it on too
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            check_range(name, getattr(self, name), low, high, optional=True)
        if not isinstance(self.target_prefix, str | None):
            raise UsageError(f"`target_prefix` must be a str, not {type(self.target_prefix).__name__}.")
        if self.min_length and self.max_length and self.min_length > self.max_length:
            raise UsageError(f"`min_length` {self.min_length} is above `max_length` {self.max_length}.")
        if self.seed is not None and not self.samples:
            raise UsageError("`seed` is for sampling, and a search needs none. Add `sample=True`.")

    @property
    def samples(self) -> bool:
        return self.sample or (self.temperature, self.top_k, self.top_p) != (None, None, None)

    @property
    def whole_output_settings(self) -> list[str]:
        """The settings in use that would mean nothing for a text that is split, retried and rejoined."""
        names = ("min_length", "max_length", "target_prefix")
        return [name for name in names if getattr(self, name) is not None]

    def refuse_stepwise_settings(self) -> None:
        """For a non-autoregressive model."""
        for setting in fields(self):
            if setting.name != "n_best" and getattr(self, setting.name) != setting.default:
                raise UsageError(
                    f"`{setting.name}` steers a search from token to token, and this model writes all its "
                    "tokens at once. Leave it out."
                )

    @property
    def penalties(self) -> "Decoding":
        """Only the settings that suit any beam search."""
        return Decoding(
            length_penalty=self.length_penalty,
            repetition_penalty=self.repetition_penalty,
            no_repeat_ngram_size=self.no_repeat_ngram_size,
        )


@dataclass(frozen=True)
class SearchOptions:
    """One call's search."""

    beam: int = DEFAULT_BEAM
    decoding: Decoding = field(default_factory=Decoding)
    # Given a text, the characters past which its output is of no use, so that the search may give up.
    longest_output: Callable[[str], float] | None = None

    @classmethod
    def of(
        cls, beam: int | None, decoding: Decoding | None, usual_beam: int | None = None
    ) -> "SearchOptions":
        """Fills in the beam and the seed, and refuses a setting that would have no effect."""
        if not isinstance(decoding, Decoding | None):
            raise UsageError(f"decoding must be a seqedge.Decoding, not {type(decoding).__name__}.")
        check_range("beam", beam, 1, MAX_BEAM, optional=True)
        decoding = decoding or Decoding()
        wanted = decoding.n_best or 1
        if decoding.samples:
            if beam not in (None, 1):
                raise UsageError("Sampling draws one token at a time, so it takes no `beam`.")
            beam = 1
            if decoding.seed is None:
                decoding = replace(decoding, seed=random.SystemRandom().getrandbits(64))
        elif beam is None:
            beam = max(usual_beam or DEFAULT_BEAM, wanted)
        elif beam < wanted:
            raise UsageError(f"`n_best` {wanted} needs a `beam` of at least {wanted}, not {beam}.")
        if decoding.length_penalty is not None and beam == wanted == 1:
            raise UsageError(
                "`length_penalty` ranks whole outputs, so it needs a `beam` or `n_best` above 1."
            )
        return cls(beam, decoding)

    @property
    def draws(self) -> int:
        """The searches for each text: a beam finds its n best in one, and a sample is one search."""
        return (self.decoding.n_best or 1) if self.decoding.samples else 1
