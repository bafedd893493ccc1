"""Splits CSV into rows and cells, and finds the separator and the header in its first lines.

Unlike the `csv` module, it keeps each cell as it was written, and survives a bad row.
"""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from seqedge.formats.tables.table import ambiguous, matching, not_found
from seqedge.io.lines import MAX_LINE_CHARACTERS, Line

_OPENING = re.compile(r' *"')
_TO_CLOSING = re.compile(r'(?:[^"]++|"")*+" *')
_QUOTED = re.compile(r'( *)"((?:[^"]++|"")*+)"( *)')
_MOST_SURPLUS_CELLS = 64  # with more, a row of several lines is taken for a stray quote
_MOST_LINES = 100_000  # of one row; each is held in memory, however short
SAMPLE_LINES = 300
FEWEST_SHORT_ROWS = 3  # fewer are mistakes, and not the way that the file was written
_SEPARATORS = ",;\t|"
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)  # Excel's
_MOST_FULL_ROWS_ABOVE = 3  # with more, a name was found among the data
_NO_HEADER = " In a file without a header, give the column's number."


class Row(NamedTuple):
    cells: list[str]  # with their quotes. Joined by the separator, they are the row as it was written
    ending: str
    is_malformed: bool = False  # its quotes don't pair up

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip(' \t"')) for cell in self.cells)


def split_rows(lines: Iterable[Line], separator: str, width: int = 0) -> Iterator[Row]:
    """`width` is the header's number of cells, where that is known."""
    ahead = _Lookahead(iter(lines))
    while line := ahead.take():
        literal = line.text.split(separator)
        if '"' not in line.text:
            yield Row(literal, line.ending)
            continue
        cells, more = _quoted_cells(line, ahead, separator, width or len(literal))
        if separator == "\t" and _has_literal_quotes(literal, cells, more, width):
            yield Row(literal, line.ending)
        elif cells is None:
            yield Row(literal, line.ending, is_malformed=True)
        else:
            yield Row(cells, (more[-1] if more else line).ending)
            continue
        ahead.put_back(more)


def value_of(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell) if '"' in cell else None
    return quoted[2].replace('""', '"') if quoted else cell


def written_like(cell: str, value: str, separator: str) -> str:
    """The `value` as a cell. It has quotes if `cell` has, or if it needs them."""
    quoted = _QUOTED.fullmatch(cell) if '"' in cell else None
    if not quoted and separator not in value and "\n" not in value and "\r" not in value:
        # Corpora with tabs have no quoting, and readers that know quoting mind only a cell's first character.
        is_literal = separator == "\t" and (
            not _OPENING.match(value) or (_OPENING.match(cell) and not _QUOTED.fullmatch(value))
        )
        if is_literal or '"' not in value:
            return value
    escaped = value.replace('"', '""')
    return f'{quoted[1]}"{escaped}"{quoted[3]}' if quoted else f'"{escaped}"'


class _Lookahead:
    def __init__(self, lines: Iterator[Line]) -> None:
        self._lines, self._returned = lines, deque[Line]()

    def take(self) -> Line | None:
        return self._returned.popleft() if self._returned else next(self._lines, None)

    def put_back(self, lines: list[Line]) -> None:
        self._returned.extendleft(reversed(lines))


def _quoted_cells(
    line: Line, ahead: _Lookahead, separator: str, width: int
) -> tuple[list[str] | None, list[Line]]:
    """The cells by the rules of RFC 4180, or None. Also the further lines that were taken to find out."""
    cells: list[str] = []
    more: list[Line] = []
    start = length = 0
    while not more or len(cells) <= width + _MOST_SURPLUS_CELLS:
        if opening := _OPENING.match(line.text, start):
            pieces, inside = [], opening.end()
            while not (closing := _TO_CLOSING.match(line.text, inside)):
                pieces.append(line.text[start:] + line.ending)
                length += len(pieces[-1])
                is_endless = length > MAX_LINE_CHARACTERS or len(more) >= _MOST_LINES
                if is_endless or (following := ahead.take()) is None:
                    return None, more
                line, start, inside = following, 0, 0
                more.append(line)
            end = closing.end()
            if line.text[end : end + 1] not in ("", separator):
                return None, more
            cells.append("".join(pieces) + line.text[start:end])
        else:
            end = found if (found := line.text.find(separator, start)) >= 0 else len(line.text)
            cells.append(line.text[start:end])
        if end == len(line.text):
            return cells, more
        start = end + 1
    return None, more


def _has_literal_quotes(literal: list[str], cells: list[str] | None, more: list[Line], width: int) -> bool:
    """In a file with tabs, a quotation that opens in one row and closes in another doesn't join them."""
    if cells is None or (width and len(cells) != width and len(literal) == width):
        return True
    return (
        bool(more)
        and len(literal) > 1
        and all(line.text.count("\t") == len(literal) - 1 == len(cells) - 1 for line in more)
    )


@dataclass(frozen=True)
class CsvLayout:
    separator: str
    first_row: int  # the index of the first row of data
    has_header: bool
    names: list[str]  # of all columns
    chosen: list[int]
    widths: range  # the numbers of cells that a sound row has, not counting empty ones at its end
    longest: int  # counting those too
    doubtful_rows: int = 0  # above the header, yet as full as it is


def find_layout(lines: Sequence[Line], names: Sequence[str], usual: str, table: str) -> CsvLayout:
    """`usual` is the separator that the file's name suggests."""
    declared = _DECLARATION.fullmatch(lines[0].text)
    separators = [declared[1]] if declared else list(dict.fromkeys(usual + _SEPARATORS))
    readings = {separator: list(split_rows(lines, separator)) for separator in separators}
    ranked = sorted(separators, key=lambda separator: -_regularity(readings[separator]))
    likeliest = ranked[0] if _regularity(readings[ranked[0]]) else _for_one_column(readings)[0]
    rows = readings[likeliest][bool(declared) :]
    width = _usual_width(rows)
    numbers = [str(number) for number in range(1, width + 1)]
    # Numbers come before names, as a file without a header is likely to hold them among its data.
    # The exception is the header 0,1,2 that pandas gives to columns without names.
    is_numbered = width > 1 and list(map(value_of, rows[0].cells)) == ["0", *numbers[:-1]]
    if names and set(names) <= set(numbers) and not is_numbered:
        return CsvLayout(
            likeliest,
            int(bool(declared)),
            False,
            numbers,
            sorted(map(numbers.index, names)),
            range(width, width + 1),
            width,
        )
    # One column is the last resort, as a title above the header may be a column's name.
    for is_single in (False, True) if names else ():
        for separator in _for_one_column(readings) if is_single else ranked:
            if layout := _under_header(readings[separator], separator, names, is_single, table):
                return layout
    header = _likely_header(rows, width)
    missing = next((name for name in names if not matching(name, header)), names[0] if names else None)
    raise not_found(table, missing, header, _NO_HEADER if names else "")


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows if row.filled and not row.is_malformed)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _regularity(rows: list[Row]) -> float:
    """The share of rows that have the usual number of cells, which must be several."""
    width, filled = _usual_width(rows), [row for row in rows if row.filled]
    return sum(len(row.cells) == width for row in filled) / len(filled) if width > 1 else 0


def _for_one_column(readings: dict[str, list[Row]]) -> list[str]:
    """The separator that splits the fewest rows."""
    return [min(readings, key=lambda separator: sum(len(row.cells) > 1 for row in readings[separator]))]


def _likely_header(rows: list[Row], width: int) -> list[str]:
    most = max((row.filled for row in rows if len(row.cells) == width), default=0)
    fitting = (row for row in rows if 2 * row.filled > most and not row.cells[0].startswith("# "))
    return next((list(map(value_of, row.cells)) for row in fitting), [])


def _under_header(
    rows: list[Row], separator: str, names: Sequence[str], is_single: bool, table: str
) -> CsvLayout | None:
    candidates = (
        (index, list(map(value_of, row.cells)))
        for index, row in enumerate(rows)
        if (len(row.cells) == 1) == is_single and not row.is_malformed
    )
    headers = {index: cells for index, cells in candidates if all(matching(name, cells) for name in names)}
    if not headers:
        return None
    index = _below_title(rows, headers)
    header, filled = headers[index], rows[index].filled
    above = [row for row in rows[:index] if row.filled >= filled and not _is_remark(row.cells[0])]
    is_set_apart = [bool(row.filled) for row in rows[max(index - 1, 0) : index + 2]] == [False, True, True]
    if len(above) > _MOST_FULL_ROWS_ABOVE and not is_set_apart:
        return None
    chosen = set()
    for name in names:
        position, *others = matching(name, header)
        if others:
            raise ambiguous(table, name)
        chosen.add(position)
    widths, longest = _sound_widths(header, [row for row in rows[index + 1 :] if row.filled])
    return CsvLayout(separator, index + 1, True, header, sorted(chosen), widths, longest, len(above))


def _below_title(rows: list[Row], candidates: Collection[int]) -> int:
    """The first row that holds the names, unless that is a title, which has fewer cells than the header."""
    first = min(candidates)
    filled = rows[first].filled
    fuller = next((at for at in range(first + 1, len(rows)) if rows[at].filled > filled), first)
    is_title = 2 * filled <= rows[fuller].filled or not rows[fuller - 1].filled
    return fuller if fuller in candidates and is_title else first


def _is_remark(cell: str) -> bool:
    return cell.startswith(("#", "sep="))


def _sound_widths(header: list[str], rows: list[Row]) -> tuple[range, int]:
    """Some programs end every row with a separator, and some leave out the empty cells at a row's end."""
    named = max(index for index, name in enumerate(header, 1) if name.strip())
    short = sum(len(row.cells) < named and not row.is_malformed for row in rows)
    writes_empty_cells = any(len(row.cells) >= named and not row.cells[named - 1] for row in rows)
    fewest = 1 if short >= FEWEST_SHORT_ROWS and not writes_empty_cells else named
    return range(fewest, len(header) + 1), max(len(header), _usual_width(rows) if len(rows) > 1 else 0)
