"""The bare model as the text stages see it: one text in, one text out, in a fixed direction."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias

from seqedge.runtime.options import SearchOptions


@dataclass(frozen=True)
class Generation:
    text: str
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

    def beginning(self, count: int) -> "Generation":
        """Only the first `count` target tokens, to be scored."""
        given = len(self.tokens) - self.target_tokens
        return replace(self, tokens=self.tokens[: given + count], target_tokens=count)


# A text to translate with a search, or to score an earlier generation against. The answer to the second kind
# is that generation with its log-probability given the text, with no ban or penalty.
Request: TypeAlias = tuple[str, SearchOptions | Generation]
FollowUp: TypeAlias = Callable[[dict[Request, Generation]], Sequence[Request]]
TermFinder: TypeAlias = Callable[[str], Mapping[str, str]]  # a text's terms, with their translations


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

    @property
    def is_self_trained(self) -> bool:
        """Whether it is a user's own module, and no published model or a descendant of one."""

    @property
    def is_prompted(self) -> bool:
        """Whether it is a language model that is asked for each translation, and so may chat."""

    @property
    def has_chat(self) -> bool:
        """Whether a chat template goes around its prompt. Without one, it continues a text."""

    def use_terms(self, terms_in: TermFinder) -> bool:
        """From now on, each text's terms are listed in its prompt. False for a model that can't."""

    def reads(self, language: str) -> bool:
        """Whether the model translates from the language, in this direction or another, or doesn't say."""

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """Each text's length without the task prefix and special tokens."""

    def can_spell(self, text: str) -> bool:
        """Whether the model can read `text` with no unknown token."""

    def can_write(self, text: str) -> bool:
        """Whether the model can write `text` unchanged: no unknown token, nothing normalized away."""

    @property
    def special_tokens(self) -> Sequence[str]:
        """Strings that the tokenizer reads as control tokens, such as `</s>`."""

    @property
    def can_score(self) -> bool:
        """A model that writes all its tokens at once can't follow given ones."""

    def answer(self, requests: Sequence[Request], follow_up: FollowUp) -> None:
        """Hands answers to `follow_up` as they come, and also answers the requests that it returns."""
