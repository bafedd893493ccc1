"""Decoded text as numbered lines, in the groups in which they arrived."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from seqedge.runtime.errors import InputError
from seqedge.runtime.text.split import wrapping
from seqedge.runtime.text.split.layout import LINE_END

MAX_LINE_CHARACTERS = 10_000_000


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
            _check_length(len(line), name, number + offset)
        rest += undecided
        lines = [Line(number + at // 2, pieces[at], pieces[at + 1]) for at in range(0, len(pieces), 2)]
        number += len(lines)
        if lines:
            yield lines
    if rest:
        yield [Line(number, rest.removesuffix("\r"), "\r" if rest.endswith("\r") else "")]


def join_wrapped(groups: Iterable[list[Line]], name: str) -> Iterator[list[Line]]:
    """Each hard-wrapped paragraph as one line, numbered by its first."""
    paragraph: list[Line] = []
    length = 0
    for group in groups:
        done = []
        for line in group:
            if paragraph and not wrapping.continues(paragraph[-1].text, line.text):
                done.append(_joined(paragraph))
                paragraph, length = [], 0
            if line.text.strip():
                paragraph.append(line)
                length += len(line.text)
                _check_length(length, name, paragraph[0].number)
            else:
                done.append(line)
        if done:
            yield done
    if paragraph:
        yield [_joined(paragraph)]


def _joined(lines: list[Line]) -> Line:
    return Line(lines[0].number, wrapping.join([line.text for line in lines]), lines[-1].ending)


def _check_length(length: int, name: str, number: int) -> None:
    if length > MAX_LINE_CHARACTERS:
        raise InputError(
            f"{name}:{number}: longer than {MAX_LINE_CHARACTERS:,} characters. Break it into lines."
        )
