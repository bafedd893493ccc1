"""What a streamed format provides: its rows, a chunk at a time, and a way to write them back.

Tables are streamed, and so is plain text, whose rows are lines with one cell each.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple, Protocol, TypeVar

from seqedge.runtime.results import Translation
from seqedge.translation.texts import windows

T = TypeVar("T")

CHUNK_ROWS = 1024
CHUNK_CHARACTERS = 8_000_000


class Cell(NamedTuple):
    row: int  # as a spreadsheet or an editor numbers it
    column: str  # empty for a line of plain text
    text: str


@dataclass
class Chunk:
    """Consecutive rows."""

    rows: int
    cells: list[Cell]  # those that hold text to translate
    fill: Callable[[Sequence[Translation]], Any]  # from each cell's translation to what `Rows.write` takes
    bad_rows: list[tuple[int, str]] = field(default_factory=list)  # each number, with its fault


class Rows(Protocol):
    """An open text, or an open table whose columns have been found. It is read once."""

    def chunks(self) -> Iterator[Chunk]: ...

    def write(self, filled: Iterable[Any], file: BinaryIO) -> None: ...


def in_chunks(rows: Iterable[T], length: Callable[[T], int]) -> Iterator[list[T]]:
    return windows(rows, length, CHUNK_ROWS, CHUNK_CHARACTERS)
