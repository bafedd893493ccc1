"""Figures and tables as the commands print them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from seqedge.runtime.bundle.manifest import QuantizationLoss


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def describe_loss(loss: "QuantizationLoss", tasks: Sequence[str]) -> str:
    if loss.lowest_cosine is not None:
        kept = f"a cosine of at least {loss.lowest_cosine:.4f}"
    elif "translate" in tasks:
        kept = (
            f"{loss.identical_sentences:.0%} of sentences and {loss.identical_tokens:.1%} of tokens identical"
        )
    else:
        kept = f"{loss.identical_tokens:.1%} of predictions identical"
    return f"{kept}, on {loss.sentences} probes ({loss.text})"


def print_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
