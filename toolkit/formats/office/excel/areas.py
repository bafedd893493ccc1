"""Rectangles of cells, and a grid that finds the cells inside one."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Generic, TypeVar

LAST_ROW, LAST_COLUMN = 1_048_576, 16_384

_CORNER = re.compile(r"(?:(\$?)([A-Za-z]{1,3}))?(?:(\$?)([0-9]{1,7}))?")
_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Area:
    """Rows and columns count from 1, and both ends are included."""

    sheet: str
    top: int = 1
    left: int = 1
    bottom: int = LAST_ROW
    right: int = LAST_COLUMN

    def whole_columns(self) -> "Area":
        return replace(self, top=1, bottom=LAST_ROW)


def parse_area(sheet: str, reference: str, copied_over: Area | None = None) -> Area | None:
    """The area of A1, $A$1:B2, A:B or 1:2, or all that it covers when it is copied over an area."""
    down = copied_over.bottom - copied_over.top if copied_over else 0
    across = copied_over.right - copied_over.left if copied_over else 0
    rows: list[int] = []
    columns: list[int] = []
    for corner in reference.split(":"):
        if not corner or not (match := _CORNER.fullmatch(corner)):
            return None
        column_is_fixed, letters, row_is_fixed, digits = match.groups()
        if letters:
            column = reduce(lambda number, letter: number * 26 + ord(letter) - 64, letters.upper(), 0)
            columns += [column, column if column_is_fixed else column + across]
        if digits:
            rows += [int(digits), int(digits) + (0 if row_is_fixed else down)]
    rows, columns = rows or [1, LAST_ROW], columns or [1, LAST_COLUMN]
    return Area(sheet, min(rows), min(columns), max(rows), max(columns))


def parse_areas(sheet: str, references: str) -> list[Area]:
    return [area for reference in references.split() if (area := parse_area(sheet, reference))]


def around(areas: Iterable[Area]) -> list[Area]:
    """For each sheet, the smallest area that holds all the areas on it."""
    boxes: dict[str, Area] = {}
    for area in areas:
        box = boxes.get(area.sheet, area)
        top, left = min(box.top, area.top), min(box.left, area.left)
        boxes[area.sheet] = Area(
            area.sheet, top, left, max(box.bottom, area.bottom), max(box.right, area.right)
        )
    return list(boxes.values())


def cell_name(row: int, column: int) -> str:
    letters = ""
    while column > 0:
        column, rest = divmod(column - 1, 26)
        letters = chr(65 + rest) + letters
    return f"{letters}{row}"


class Grid(Generic[_T]):
    """Hands out each item once, so that many formulas over one long column cost little more than one."""

    def __init__(self, items: Iterable[tuple[str, int, int, _T]]) -> None:
        """Each item comes with its sheet, row and column."""
        self._rows: dict[tuple[str, int], list[int]] = defaultdict(list)
        self._items: dict[tuple[str, int], list[_T]] = defaultdict(list)
        for sheet, row, column, item in sorted(items, key=lambda entry: entry[1]):
            self._rows[sheet, column].append(row)
            self._items[sheet, column].append(item)
        self._taken = {key: bytearray(len(rows)) for key, rows in self._rows.items()}
        self._columns: dict[str, list[int]] = defaultdict(list)
        for sheet, column in sorted(self._rows):
            self._columns[sheet].append(column)

    def take(self, area: Area) -> Iterator[_T]:
        columns = self._columns[area.sheet]
        for column in columns[bisect_left(columns, area.left) : bisect_right(columns, area.right)]:
            key = area.sheet, column
            index, end = bisect_left(self._rows[key], area.top), bisect_right(self._rows[key], area.bottom)
            while (index := self._taken[key].find(0, index, end)) >= 0:
                self._taken[key][index] = 1
                yield self._items[key][index]
