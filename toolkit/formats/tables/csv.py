"""CSV and TSV."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from typing import BinaryIO

from seqedge.formats.streamed import CHUNK_CHARACTERS, Cell, Chunk, in_chunks
from seqedge.formats.tables.csv_layout import (
    FEWEST_SHORT_ROWS,
    SAMPLE_LINES,
    CsvLayout,
    Row,
    find_layout,
    split_rows,
    value_of,
    written_like,
)
from seqedge.formats.tables.table import Columns, TextInput, added_values, not_found
from seqedge.io.encodings import is_unicode
from seqedge.io.lines import Line
from seqedge.runtime.results import Translation

# How databases, R, pandas and Excel write a missing value.
_NULLS = frozenset(["", "NULL", "null", "\\N", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan"])
_ADDED = 3  # columns for each one that is translated

_Numbered = tuple[int, Row]
_Place = tuple[Row, int]
_SIGNS = ("=", "+", "-", "@")
# It starts as a formula does, or is names with operators between them. In prose, a word follows a word.
_FORMULA = re.compile(
    r"""\s*=[\s(+-]*(?:[\w.]+\(|\$?[A-Z]{1,3}\$?\d|["'\d]|[\w.]+[!|[*^&]|\[@|\{\d"""
    r"""|[\w.]++(?:[\s)%]*+[-+*/^&<>=:]++[\s(+-]*+(?:[\w.$]++|"[^"]*+"))*+(?:[\s)%]*+$|[(\[!]))"""
)
# A call, as in HYPERLINK(...), or a link to another program, as in cmd|'...'!A0.
_ACTIVE = re.compile(r"\w\(|\|")


class CsvTable:
    def __init__(self, text: TextInput, columns: Columns, usual_separator: str) -> None:
        self._text, lines = text, text.lines()
        sample = _sample(lines)
        self._lines = chain(sample, lines)
        self._adds, self._added_names = columns.suffix is not None, list[str]()
        if not any(line.text.strip() for line in sample):  # an empty shard
            if not columns.names or len(sample) >= SAMPLE_LINES:
                raise not_found(text.name, next(iter(columns.names), None), [])
            self._layout, self._adds = CsvLayout(usual_separator, 0, False, [], [], range(0), 0), False
            return
        self._layout = layout = find_layout(sample, columns.names, usual_separator, text.name)
        for index in layout.chosen if self._adds and layout.has_header else ():
            self._added_names += columns.added_to(layout.names[index], layout.names, text.name)

    def chunks(self) -> Iterator[Chunk]:
        layout = self._layout
        rows = enumerate(split_rows(self._lines, layout.separator, len(layout.names)), 1)
        return map(self._chunk, in_chunks(rows, lambda row: sum(map(len, row[1].cells))))

    def write(self, filled: Iterable[str], file: BinaryIO) -> None:
        if self._layout.doubtful_rows:
            logging.getLogger("seqedge").warning(
                "%s: row %d is taken for the header. The rows above it are kept as they are.",
                self._text.name,
                self._layout.first_row,
            )
        self._text.write(filled, file, mark_converted=True)

    def _chunk(self, rows: list[_Numbered]) -> Chunk:
        layout, cells, places, bad = self._layout, [], [], {}
        shortened = self._shortened(rows)
        for number, row in rows:
            if number <= layout.first_row:
                continue
            is_sound = not row.is_malformed and (len(row.cells) == len(layout.names) or number in shortened)
            if not is_sound and (fault := self._fault(row)):
                bad[number] = fault
                continue
            found = [
                (index, text)
                for index in layout.chosen
                if index < len(row.cells)
                and (text := value_of(row.cells[index])).strip() not in _NULLS
                and not is_formula(text)
            ]
            if not all(is_unicode(text) for _, text in found):
                bad[number] = "it holds bytes that aren't UTF-8"
                continue
            for index, text in found:
                cells.append(Cell(number, layout.names[index], text))
                places.append((row, index))
        return Chunk(len(rows), cells, partial(self._fill, rows, cells, places, bad), list(bad.items()))

    def _shortened(self, rows: list[_Numbered]) -> set[int]:
        """Excel leaves out the last columns in each block of 16 rows in which they are empty."""
        layout, numbers = self._layout, set[int]()
        for count, group in groupby(rows, lambda row: len(row[1].cells)):
            if max([1, *layout.chosen]) < count < len(layout.names):
                run = [number for number, _ in group]
                numbers.update(run if len(run) >= FEWEST_SHORT_ROWS else ())
        return numbers

    def _fault(self, row: Row) -> str | None:
        layout, count = self._layout, len(row.cells)
        if row.is_malformed:
            return "its quotes don't pair up"
        is_padded = len(layout.names) < count <= layout.longest and not any(row.cells[len(layout.names) :])
        if count in layout.widths or is_padded or not row.filled:
            return None
        return f"it has {count} {'cell' if count == 1 else 'cells'}, not {len(layout.names)}"

    def _fill(
        self,
        rows: list[_Numbered],
        cells: list[Cell],
        places: list[_Place],
        bad: dict[int, str],
        results: Sequence[Translation],
    ) -> str:
        layout, separator = self._layout, self._layout.separator
        for number, row in rows if self._adds else ():
            if number > layout.first_row - layout.has_header and number not in bad:
                self._widen(row, is_header=number == layout.first_row)
        for cell, (row, index), result in zip(cells, places, results, strict=True):
            source = row.cells[index]
            text = written_like(source, as_text(result.text, cell.text), separator)
            if self._adds:
                _, flags, confidence = added_values(result)
                start = len(layout.names) + _ADDED * layout.chosen.index(index)
                row.cells[start : start + _ADDED] = text, flags, str(confidence)
            elif result.text != cell.text:
                row.cells[index] = text
        return "".join([separator.join(row.cells) + row.ending for _, row in rows])

    def _widen(self, row: Row, is_header: bool) -> None:
        """Makes room for the added columns. A blank line stays blank."""
        layout, width = self._layout, len(self._layout.names)
        if is_header:
            like = row.cells[layout.chosen[0]]
            row.cells.extend(
                written_like(like, as_text(name, ""), layout.separator) for name in self._added_names
            )
        elif len(row.cells) > 1 or row.cells[0].strip():
            row.cells[width:width] = [""] * (max(width - len(row.cells), 0) + _ADDED * len(layout.chosen))


def _sample(lines: Iterator[Line]) -> list[Line]:
    sample, characters = [], 0
    for line in lines:
        sample.append(line)
        characters += len(line.text)
        if len(sample) >= SAMPLE_LINES or characters >= CHUNK_CHARACTERS // 8:
            break
    return sample


def is_formula(text: str) -> bool:
    return "=" in text and bool(_FORMULA.match(text))


def as_text(translation: str, source: str) -> str:
    """An apostrophe in front marks a cell as text.

    A source that itself starts with a dash, a plus or a user's @name needs none for starting so again.
    """
    start = translation.lstrip()[:1]
    if start not in _SIGNS:
        return translation
    is_as_before = source.startswith(translation[: translation.index(start) + 1]) and (
        translation == source or (start != "=" and not _ACTIVE.search(translation))
    )
    return translation if is_as_before else f"'{translation}"
