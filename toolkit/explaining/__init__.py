"""What a model looked at, and what else it considered, at each step of an output."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from seqedge.runtime.errors import InputError
from seqedge.runtime.results import TokenScore

if TYPE_CHECKING:
    from seqedge.runtime.bundle.tensors import Floats

MOST_CHARACTERS = 4000
MOST_TEXTS = 100


@dataclass(frozen=True)
class ExplainedStep:
    chosen: TokenScore
    best: tuple[TokenScore, ...]  # the model's own ranking, before any ban or penalty


@dataclass(frozen=True, eq=False)
class Explanation:
    """One sequence that went through a model."""

    model: str
    source_tokens: tuple[str, ...]  # with the task prefix and special tokens
    text: str
    steps: tuple[ExplainedStep, ...]
    attention: "Floats"  # [layers, steps, source_tokens]: cross-attention, the mean of the heads


def check_size(texts: Sequence[str]) -> None:
    if len(texts) > MOST_TEXTS or sum(map(len, texts)) > MOST_CHARACTERS:
        raise InputError(
            f"An explanation covers at most {MOST_TEXTS} lines and {MOST_CHARACTERS:,} characters. "
            "Give only the sentences that matter."
        )
