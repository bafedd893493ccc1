"""Finds a workbook's sheets, its tables, and the cells that hold text or a formula."""

from collections.abc import Iterator
from dataclasses import dataclass

from seqedge.formats.office.excel.areas import Area, cell_name, parse_area
from seqedge.formats.office.excel.strings import text_of
from seqedge.formats.office.ooxml import OfficePackage, relationship_id
from seqedge.formats.source import MalformedError
from seqedge.formats.xml import Element, namespace_of

_String = tuple[Element | None, str, str, str]  # the last four fields of a `Cell`


@dataclass(frozen=True)
class Sheet:
    name: str
    part: str
    root: Element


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
        row = 0
        for row_element in sheet.root.iterfind(f"{x}sheetData/{x}row"):
            # A row or cell without an address follows the one before it.
            address = parse_area("", row_element.get("r", ""))
            row, column = address.top if address else row + 1, 0
            for element in row_element.iterchildren(x + "c"):
                address = parse_area("", element.get("r", ""))
                row, column = (address.top, address.left) if address else (row, column + 1)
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
