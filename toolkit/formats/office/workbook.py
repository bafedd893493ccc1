"""Reads an Excel workbook: its sheets, its tables, areas of cells, and the plain or rich text of a cell."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import reduce
from typing import Generic, TypeVar

from lxml import etree

from seqedge.formats.office.package import OfficePackage, relationship_id
from seqedge.formats.office.runs import Run, look_of, paragraph_pieces, write_paragraph
from seqedge.formats.passages.pieces import Piece
from seqedge.formats.source import MalformedError
from seqedge.formats.xml import XML_SPACE, Element, local_name, namespace_of

LAST_ROW, LAST_COLUMN = 1_048_576, 16_384

_CORNER = re.compile(r"(?:(\$?)([A-Za-z]{1,3}))?(?:(\$?)([0-9]{1,7}))?")
_T = TypeVar("_T")

# Excel spells characters that XML can't hold as _x000D_, and so an underscore that begins such a spelling.
_ESCAPED = re.compile(r"_x([0-9A-Fa-f]{4})_")
_TO_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)|[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")

_String = tuple[Element | None, str, str, str]  # the last four fields of a `Cell`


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


def unescape(text: str) -> str:
    units = _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if units != text else text


def escape(text: str) -> str:
    return _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def text_of(string: Element) -> str:
    """Of a shared string (si), an inline one (is), or a value (v)."""
    return "".join(str(run.content) for run in _runs(string))


def read_string(string: Element) -> list[Piece]:
    return paragraph_pieces(_runs(string))


def translated_copy(string: Element, pieces: Sequence[Piece]) -> Element:
    """The source's phonetic guides are left out, since they count its characters."""
    copy = string.makeelement(string.tag, nsmap=string.nsmap)
    write_paragraph(copy, _Writer(), pieces)
    if string.find("{*}r") is None:
        return plain_copy(string, "".join(unescape(part) for part in copy.itertext()))
    return copy


def plain_copy(string: Element, text: str) -> Element:
    copy = string.makeelement(string.tag, nsmap=string.nsmap)
    if local_name(string) == "v":
        copy.text = escape(text)
    else:
        _append_text(copy, text)
    return copy


def set_inline(cell: Element, string: Element | str) -> None:
    """Gives a cell a text of its own, which no other cell shares."""
    cell[:] = [child for child in cell if local_name(child) not in ("v", "is")]
    cell.set("t", "inlineStr")
    cell.insert(0, inline := cell.makeelement(namespace_of(cell) + "is"))
    if isinstance(string, str):
        _append_text(inline, string)
    else:
        inline.extend(map(deepcopy, string))


def _runs(string: Element) -> list[Run]:
    if local_name(string) == "v":
        return [Run(unescape(string.text or ""))]
    runs = []
    for child in string.iterchildren("{*}t", "{*}r"):
        if local_name(child) == "t":
            runs.append(Run(unescape(child.text or "")))
            continue
        properties, text = child.find("{*}rPr"), child.findtext("{*}t", "")
        is_raised = child.find("{*}rPr/{*}vertAlign") is not None
        font = "".join(name.get("val", "") for name in child.iterfind("{*}rPr/{*}rFont"))
        look = look_of(properties, ("charset", "family", "scheme"))
        runs.append(Run(unescape(text), child, look, is_raised, font=font))
    return runs


def _append_text(parent: Element, text: str) -> None:
    etree.SubElement(parent, namespace_of(parent) + "t", {XML_SPACE: "preserve"}).text = escape(text)


class _Writer:
    def empty(self, container: Element) -> Element:
        return container

    def write(self, parent: Element, run: Run, *, is_translated: bool) -> None:
        element = etree.SubElement(parent, namespace_of(parent) + "r")
        if run.model is not None and (properties := run.model.find("{*}rPr")) is not None:
            element.append(deepcopy(properties))
        _append_text(element, str(run.content))


@dataclass(frozen=True)
class Sheet:
    name: str
    part: str
    root: Element

    def cell_elements(self) -> Iterator[tuple[int, int, Element]]:
        """Each with its row and column. A row or cell without an address follows the one before it."""
        x, row = namespace_of(self.root), 0
        for row_element in self.root.iterfind(f"{x}sheetData/{x}row"):
            address = parse_area("", row_element.get("r", ""))
            row, column = address.top if address else row + 1, 0
            for element in row_element.iterchildren(x + "c"):
                address = parse_area("", element.get("r", ""))
                row, column = (address.top, address.left) if address else (row, column + 1)
                yield row, column, element


@dataclass(frozen=True, eq=False, slots=True)
class Cell:
    sheet: Sheet
    row: int
    column: int
    element: Element
    formula: Element | None
    string: Element | None  # holds the text, which for a formula is its last result
    string_part: str
    text: str
    key: str  # the text in case-folded form, since Excel compares texts whatever their case

    @property
    def position(self) -> tuple[str, int, int]:
        return self.sheet.name, self.row, self.column

    @property
    def name(self) -> str:
        return f"{self.sheet.name}!{cell_name(self.row, self.column)}"


@dataclass(frozen=True)
class Table:
    part: str
    root: Element
    area: Area

    @property
    def columns(self) -> list[Element]:
        return list(self.root.iter("{*}tableColumn"))

    @property
    def has_header(self) -> bool:
        return bool(self.root.get("headerRowCount") != "0")


class Workbook:
    def __init__(self, package: OfficePackage) -> None:
        self.package = package
        self.root = package.tree(package.main)
        related = package.related(package.main)
        entries = [(e.get("name", ""), relationship_id(e)) for e in self.root.iterfind("{*}sheets/{*}sheet")]
        for name, identifier in entries:
            if identifier and identifier not in related:
                raise MalformedError(f"damaged: the archive lacks the sheet {name}")
        self.sheet_names = [name for name, _ in entries]
        # Of sheets that claim one part, which no program writes, one is enough.
        names = {related[identifier]: name for name, identifier in entries if identifier}
        self.sheets = [Sheet(name, part, package.tree(part)) for part, name in names.items()]
        self._shared = {
            str(index): _described(string, part)
            for part in package.of_type("sharedStrings")[:1]
            for index, string in enumerate(package.tree(part).iterchildren("{*}si"))
        }
        self.cells = [cell for sheet in self.sheets for cell in self._cells(sheet)]
        table_parts = set(package.of_type(r"spreadsheetml\.table"))
        self.tables = [
            Table(part, package.tree(part), area)
            for sheet in self.sheets
            for part in package.related(sheet.part).values()
            if part in table_parts and (area := parse_area(sheet.name, package.tree(part).get("ref", "")))
        ]

    def _cells(self, sheet: Sheet) -> Iterator[Cell]:
        x = namespace_of(sheet.root)
        for row, column, element in sheet.cell_elements():
            formula = element.find(x + "f")
            string, part, text, key = self._string(sheet, element)
            if formula is not None or text:
                yield Cell(sheet, row, column, element, formula, string, part, text, key)

    def _string(self, sheet: Sheet, cell: Element) -> _String:
        kind = cell.get("t")
        if kind == "s" and (index := cell.findtext("{*}v", "").strip()):
            if index not in self._shared:
                raise MalformedError(f"damaged: a cell of {sheet.name} refers to a text that the file lacks")
            return self._shared[index]
        string = next(cell.iterchildren("{*}is"), cell.find("{*}v")) if kind in ("inlineStr", "str") else None
        return _described(string, sheet.part)


def _described(string: Element | None, part: str) -> _String:
    text = "" if string is None else text_of(string)
    return string, part, text, text.casefold()
