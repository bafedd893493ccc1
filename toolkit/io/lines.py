"""Decoded text as numbered lines, in the groups in which they arrived."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from seqedge.io.encodings import decode
from seqedge.io.streams import read_whole
from seqedge.runtime.errors import InputError
from seqedge.runtime.text.split.layout import LINE_END

MAX_LINE_CHARACTERS = 10_000_000
_LARGEST_FILE = 500_000_000


class Wrap(NamedTuple):
    """A line break inside a sentence."""

    offset: int  # in the joined text
    separator: str  # the line end, and the next line's margin


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    ending: str
    wraps: tuple[Wrap, ...] = ()  # where it stands for several hard-wrapped lines


def split_lines(chunks: Iterable[str], name: str) -> Iterator[list[Line]]:
    number, rest = 1, ""
    for chunk in chunks:
        text = rest + chunk
        # A carriage return at the end may be the first half of a line end.
        undecided = "\r" if text.endswith("\r") else ""
        *pieces, rest = LINE_END.split(text.removesuffix(undecided))
        for offset, line in enumerate([*pieces[::2], rest]):
            check_length(len(line), name, number + offset)
        rest += undecided
        lines = [Line(number + at // 2, pieces[at], pieces[at + 1]) for at in range(0, len(pieces), 2)]
        number += len(lines)
        if lines:
            yield lines
    if rest:
        yield [Line(number, rest.removesuffix("\r"), "\r" if rest.endswith("\r") else "")]


def check_length(length: int, name: str, number: int) -> None:
    if length > MAX_LINE_CHARACTERS:
        raise InputError(
            f"{name}:{number}: longer than {MAX_LINE_CHARACTERS:,} characters. Break it into lines."
        )


def read_lines(file: Path, language: str | None, encoding: str | None = None) -> list[str]:
    """A whole file with a sentence on each line, for calibration, scoring and evaluation."""
    data = read_whole(file, _LARGEST_FILE)
    text = decode(data, name=str(file), language=language, encoding=encoding).rstrip()
    # str.splitlines would also break at separators that sentences do hold, such as U+2028.
    return re.split(r"\r\n|\r|\n", text) if text else []
