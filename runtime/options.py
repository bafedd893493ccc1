"""How a user may steer the search, and which settings make sense together."""

from dataclasses import dataclass, fields

from seqedge.runtime.errors import UsageError

# Whole-number bounds mean that the setting is a whole number.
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
            value, whole = getattr(self, name), isinstance(low, int)
            is_number = isinstance(value, int if whole else int | float) and not isinstance(value, bool)
            if value is not None and not (is_number and low <= value <= high):
                kind = "a whole number" if whole else "a number"
                raise UsageError(f"{flag(name)} must be {kind} from {low:,} to {high:,}, not {value!r}.")
        if not isinstance(self.target_prefix, str | None):
            raise UsageError(f"--target-prefix must be a str, not {type(self.target_prefix).__name__}.")
        if self.min_length and self.max_length and self.min_length > self.max_length:
            raise UsageError(f"--min-length {self.min_length} is above --max-length {self.max_length}.")
        if self.seed is not None and not self.samples:
            raise UsageError("--seed is for sampling, and a search needs none. Add --sample.")

    @property
    def samples(self) -> bool:
        return self.sample or (self.temperature, self.top_k, self.top_p) != (None, None, None)

    @property
    def whole_output_settings(self) -> list[str]:
        """The settings in use that would mean nothing for a text that is split, retried and rejoined."""
        names = ("min_length", "max_length", "target_prefix")
        return [flag(name) for name in names if getattr(self, name) is not None]

    def refuse_stepwise_settings(self) -> None:
        """For a non-autoregressive model."""
        for field in fields(self):
            if field.name != "n_best" and getattr(self, field.name) != field.default:
                raise UsageError(
                    f"{flag(field.name)} steers a search from token to token, and this model writes all its "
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


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
