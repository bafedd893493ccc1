"""A workbook's columns: those that a user names, those that hold names or codes, and new ones."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import regex
from lxml import etree

from seqedge.formats.office.workbook import LAST_COLUMN, Cell, Sheet, Workbook, cell_name, set_inline
from seqedge.formats.source import MalformedError
from seqedge.formats.tables.table import Columns, added_values, ambiguous, matching, not_found
from seqedge.formats.xml import Element, namespace_of
from seqedge.runtime.results import Translation

_HEADER_ROWS = 300  # a header is among a sheet's first rows
_OWNER = (
    "author|brand|buyer|city|client|company|contact|customer|employee|guest|manager|member|owner|patient|"
    "person|seller|staff|street|student|supplier|town|user|vendor|village"
)
# Headers over proper names. "Product name" and "Country" are none, as those have translations.
_NAMES_HEADER = re.compile(
    rf"(?:(?:first|middle|last|given|family|full|sur|fore|nick|{_OWNER}) ?)?names?|(?:\w+ )?(?:{_OWNER})"
    r"|assignee|assigned to|(?:created|written) by|(?:place of birth|birthplace)"
    r"|(?:vor|nach|familien)name|stadt|(?:wohn)?ort|kunde|firma|nom|prénom|ville|nombre|apellidos?|ciudad"
)
_CODES_HEADER = re.compile(r"(?:.* )?(?:id|code|sku|key|slug|ticker|symbol|login)|user ?name")
_NAME = regex.compile(r"(?:(?:[\p{Lu}\p{Lo}\d][\w'’.&-]*+|&|\p{Ll}{1,4}(?=[ '’]\w))[ ,'’]*+){1,5}")
_CODE = regex.compile(r"\S*[\d_]\S*|\p{Lu}{1,3}")
_MOST = 0.8  # of a column's texts


@dataclass(frozen=True)
class Column:
    header: Cell | None
    cells: list[Cell]  # those with text, below the header


def named_columns(workbook: Workbook, names: Sequence[str], file: str) -> list[Column]:
    """The columns with these names, in every sheet that has them. A number counts the first sheet's."""
    sheets = list(_rows_by_sheet(workbook))
    headers = [list(_possible_headers(rows)) for rows in sheets]
    found: dict[tuple[str, int], Column] = {}
    for name in names:
        # Where no likely header has the name, any early row will do.
        places = _find(name, sheets, headers, file) or _find(name, sheets, sheets, file)
        if not places and name.isdecimal() and sheets:
            cells = [cell for row in sheets[0] for cell in row if cell.column == int(name)]
            places = [Column(None, cells)] if cells else []
        if not places:
            raise not_found(file, name, (cell.text for rows in headers for cell in _header(rows)))
        for column in places:
            first = column.header or column.cells[0]
            found[first.sheet.name, first.column] = column
    return list(found.values())


def columns_of_names(workbook: Workbook) -> Iterator[Column]:
    """Those that plainly hold proper names or codes. Only its header tells a name from a word."""
    for rows in _rows_by_sheet(workbook):
        below: dict[int, list[Cell]] = defaultdict(list)
        headers = _header(list(_possible_headers(rows)))
        for cell in (cell for row in rows if row[0].row > headers[0].row for cell in row):
            below[cell.column].append(cell)
        for header in headers:
            title, cells = _words(header.text), below[header.column]
            pattern = _NAME if _NAMES_HEADER.fullmatch(title) else _CODE
            if _CODES_HEADER.fullmatch(title):
                pattern = regex.compile(r"\S+")
            # Labels down the side of a form, as Name, City and Notes, are no column of names.
            is_form = any(_NAMES_HEADER.fullmatch(_words(cell.text)) for cell in cells[:_HEADER_ROWS])
            fitting = sum(bool(pattern.fullmatch(cell.text.strip()[:200])) for cell in cells)
            if cells and fitting >= _MOST * len(cells) and not is_form:
                yield Column(header, [cell for cell in cells if cell.text.strip().count(" ") < 5])


def add_columns(
    workbook: Workbook, chosen: list[Column], results: Mapping[str, Translation], names: list[list[str]]
) -> list[Element]:
    """Writes three columns for each, to the right of all that its sheet uses. Returns the cells of text."""
    widths = {sheet.name: _width(sheet) for sheet in workbook.sheets}
    written = []
    for column, added in zip(chosen, names, strict=True):
        rows: list[tuple[Cell, tuple[str | float, ...]]] = (
            [(column.header, tuple(added))] if column.header else []
        )
        rows += [(cell, added_values(results[cell.text])) for cell in column.cells if cell.text in results]
        sheet = (column.header or column.cells[0]).sheet
        start, widths[sheet.name] = widths[sheet.name] + 1, widths[sheet.name] + 3
        if widths[sheet.name] > LAST_COLUMN:
            raise MalformedError(f"the sheet {sheet.name} has no room for more columns")
        for cell, values in rows:
            row, x = cell.element.getparent(), namespace_of(cell.element)
            row.attrib.pop("spans", None)
            for number, value in enumerate(values, start):
                if value == "":
                    continue
                new = etree.SubElement(row, x + "c", r=cell_name(cell.row, number))
                if isinstance(value, float):
                    etree.SubElement(new, x + "v").text = str(value)
                    continue
                new.set("s", cell.element.get("s", "0"))
                set_inline(new, value)
                written.append(new)
            row.extend(row.findall(x + "extLst"))  # it comes after the cells
        for dimension in sheet.root.findall(
            "{*}dimension"
        ):  # it is optional, and readers cut the sheet to it
            sheet.root.remove(dimension)
    return written


def added_names(workbook: Workbook, column: Column, columns: Columns, file: str) -> list[str]:
    if (header := column.header) is None:
        return []
    row = (cell.text for cell in workbook.cells if cell.sheet is header.sheet and cell.row == header.row)
    return columns.added_to(header.text, list(row), file)


def _width(sheet: Sheet) -> int:
    return max((column for _, column, _ in sheet.cell_elements()), default=0)


def _rows_by_sheet(workbook: Workbook) -> Iterator[list[list[Cell]]]:
    texts = (cell for cell in workbook.cells if cell.text.strip() and cell.formula is None)
    for _, cells in groupby(texts, lambda cell: cell.sheet.name):
        yield [list(row) for _, row in groupby(cells, lambda cell: cell.row)]


def _possible_headers(rows: list[list[Cell]]) -> Iterator[list[Cell]]:
    """A header has more texts than each title or note above it."""
    most = 0
    for row in rows[:_HEADER_ROWS]:
        if len(row) > most:
            most = len(row)
            yield row


def _header(possible: list[list[Cell]]) -> list[Cell]:
    """The first that spans most of the table. A later row may have a remark beside it."""
    return next(row for row in possible if 3 * len(row) >= 2 * len(possible[-1]))


def _find(
    name: str, sheets: list[list[list[Cell]]], headers: list[list[list[Cell]]], file: str
) -> list[Column]:
    found = []
    for rows, possible in zip(sheets, headers, strict=True):
        matches = [
            (row, at) for row in possible[:_HEADER_ROWS] if (at := matching(name, (c.text for c in row)))
        ]
        if matches:
            row, positions = next((match for match in matches if len(match[0]) > 1), matches[0])
            if len(positions) > 1:
                raise ambiguous(file, name)
            header = row[positions[0]]
            cells = (cell for row in rows if row[0].row > header.row for cell in row)
            found.append(Column(header, [cell for cell in cells if cell.column == header.column]))
    return found


def _words(header: str) -> str:
    """first_name and FirstName are "first name"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header[:200]).lower()))
