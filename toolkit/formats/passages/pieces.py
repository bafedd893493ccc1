"""What formats reduce a paragraph, cue or message to: text and tags."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import regex

from seqedge.formats import limits
from seqedge.formats.source import MalformedError
from seqedge.runtime.text.segments import merge_text

Role = Literal[
    "open",  # with the "close" of the same name, stays around the matching words
    "close",
    "word",  # is part of the sentence and moves with it: code, a placeholder
    "object",  # a word inside a sentence, but no part of it at either end: an image
    "anchor",  # belongs to no word, and keeps its relative position: a bookmark, a timestamp
    "wrap",  # stands for a space, near the same position; may be left out: a soft line break
    "gap",  # a wrap that can't be left out: the change from one cue to the next
    "break",  # a gap where the sentence plainly runs on, and else a wall: <br>
    "wall",  # nothing moves across it
]

_LETTER = regex.compile(r"\p{L}")
_T = TypeVar("_T")


@dataclass(frozen=True, eq=False, slots=True)
class Tag:
    role: Role
    value: Any  # what the format needs to write it back
    name: str = ""
    ordered: bool = False  # keeps its order among the other ordered tags, as %s must
    text: str = ""  # becomes the `text` of its `Markup`
    number: int | None = None  # likewise: the count that it stands for in this form of a plural


Piece = str | Tag


def merged(pieces: Iterable[str | _T]) -> list[str | _T]:
    """`merge_text` as a list, which formats go on to edit."""
    return list(merge_text(pieces))


def has_letters(pieces: Iterable[object]) -> bool:
    return any(isinstance(piece, str) and _LETTER.search(piece) for piece in pieces)


def role_of(piece: Piece) -> Role | None:
    return None if isinstance(piece, str) else piece.role


def scan(text: str, pattern: regex.Pattern[str], tag: Callable[[regex.Match[str]], Piece]) -> Iterator[Piece]:
    """The text, with each match of the pattern turned into a piece."""
    position = 0
    for match in pattern.finditer(text):
        if match.start() > position:
            yield text[position : match.start()]
        yield tag(match)
        position = match.end()
    if position < len(text):
        yield text[position:]


def disarmed(text: str, syntax: regex.Pattern[str]) -> str:
    """With a full-width look-alike for each matched ASCII character, for formats that have no escape."""
    return str(syntax.sub(lambda match: chr(ord(match[0]) + 0xFEE0), text))


def partners(pieces: Sequence[Piece]) -> dict[int, int]:
    """The other end of each open and close, by index. Stray, crossed and walled-off ones have none."""
    found: dict[int, int] = {}
    stack: list[tuple[int, str]] = []
    depths: list[int] = []
    for index, piece in enumerate(pieces):
        if isinstance(piece, str):
            continue
        if piece.role == "open":
            stack.append((index, piece.name))
            depths.append(1)
        elif piece.role == "close" and stack and stack[-1][1] == piece.name:
            start, _ = stack.pop()
            found[start], found[index] = index, start
            depth = depths.pop()
            if depth > limits.NESTING:
                raise MalformedError(limits.TOO_DEEP)
            if depths:
                depths[-1] = max(depths[-1], depth + 1)
        elif piece.role in ("close", "wall"):
            stack, depths = [], []
    return found
