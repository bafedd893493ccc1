"""Finds the texts that a workbook's formulas, rules, filters and pivot tables depend on.

A formula may *read* text, by comparing, searching or cutting it, so that a translation would change the
outcome. Such a text is kept wherever it stands in the workbook. A formula may also *show* text, by passing it
on to its result, or be blind to text, as SUM is. A function that isn't listed here reads all its arguments.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import regex

from seqedge.formats import limits
from seqedge.formats.office.workbook import (
    Area,
    Cell,
    Grid,
    Sheet,
    Workbook,
    around,
    parse_area,
    parse_areas,
    unescape,
)
from seqedge.formats.source import MalformedError
from seqedge.formats.xml import Element, local_name

Operand = Area | str  # cells, or a text that the formula spells out

_CELL = r"\$?[A-Za-z]{1,3}\$?[0-9]+"
_COLUMNS, _ROWS = r"\$?[A-Za-z]{1,3}:\$?[A-Za-z]{1,3}", r"\$?[0-9]+:\$?[0-9]+"
_TOKEN = regex.compile(
    rf"""(?xs)
    "(?P<text>(?:[^"]++|"")*+)"
    | (?P<function>[\w.]*+)\(
    | (?:(?P<sheets>'(?:[^']++|'')++'|(?:\[\d+\])?[\w.]*+(?::[\w.]++)?)!)?
      (?: (?P<cells>{_CELL}(?::{_CELL})?|{_COLUMNS}|{_ROWS})(?![\w.(\[!])
        | (?P<table>[\w.\\]*+)(?P<columns>\[(?:'.|[^\[\]']|\[(?:'.|[^\[\]'])*+\])*+\])
        | (?P<name>[\w.\\?]++) )
      (?P<is_blank>\s*+(?:=|<>)\s*+""(?!"))?
    | (?P<sign>[-+*/^=<>:,)])
    | (?P<broken>'(?:[^']++|'')*+'?|\[.*)  # skipped whole, or each character would start a new search
    """
)
_FIXED_INDIRECT = re.compile(r'INDIRECT\("([^"]+)"\)', re.IGNORECASE)
_BLIND = re.compile(
    r"SUM|SUMSQ|SUMPRODUCT|PRODUCT|AVERAGEA?|MEDIAN|M(?:IN|AX)A?|COUNT(?:A|BLANK)?|SUBTOTAL|AGGREGATE"
    r"|LARGE|SMALL|(?:STDEV|VAR|RANK|MODE|PERCENTILE|QUARTILE).*|ROWS?|COLUMNS?"
    r"|IS(?:BLANK|TEXT|NUMBER|ERR|ERROR|NA)"
)
_BLIND_ARGUMENT = {"SUMIF": 2, "AVERAGEIF": 2, "SUMIFS": 0, "AVERAGEIFS": 0, "MAXIFS": 0, "MINIFS": 0}
_ALL, _AFTER_FIRST = range(256), range(1, 256)
_SHOWN_ARGUMENTS = {
    **dict.fromkeys(("", "IFERROR", "IFNA", "CONCATENATE", "CONCAT", "TEXTJOIN", "TRANSPOSE"), _ALL),
    **dict.fromkeys(("UPPER", "LOWER", "PROPER", "TRIM", "T", "SINGLE", "ANCHORARRAY"), _ALL),
    **dict.fromkeys(("IF", "CHOOSE", "HYPERLINK"), _AFTER_FIRST),
    **dict.fromkeys(("INDEX", "FILTER", "OFFSET"), range(1)),
    **dict.fromkeys(("VLOOKUP", "HLOOKUP"), range(1, 2)),
    "IFS": range(1, 256, 2),
    "LOOKUP": range(2, 3),
    "XLOOKUP": range(2, 4),
}

_COLUMN = re.compile(r"\[@?((?:'.|[^\[\]'])*)\]")

_BLIND_RULES = ("containsBlanks", "notContainsBlanks", "containsErrors", "notContainsErrors")


@dataclass(frozen=True)
class Uses:
    read: set[Operand] = field(default_factory=set)
    shown: set[Operand] = field(default_factory=set)


@dataclass
class _Call:
    """A function whose closing bracket is still to come."""

    name: str
    start: int  # of the current argument
    arguments: list[str] = field(default_factory=list)
    operands: set[Operand] = field(default_factory=set)  # of the current argument
    signs: set[str] = field(default_factory=set)  # the operators between them
    shown: set[Operand] = field(default_factory=set)


def _uses_of(formula: str, sheet: str, names: "WorkbookNames", copied_over: Area | None = None) -> Uses:
    """`copied_over` is the area of a shared formula or a rule, whose references move from cell to cell."""
    formula = _FIXED_INDIRECT.sub(r"(\1)", formula)
    read: set[Operand] = set()
    calls = [_Call("", 0)]
    for token in _TOKEN.finditer(formula):
        call, sign = calls[-1], token["sign"]
        if token["function"] is not None:
            name = token["function"].upper().removeprefix("_XLFN.").removeprefix("_XLWS.")
            calls.append(_Call(name, token.end()))
            if len(calls) > limits.NESTING:
                raise MalformedError(f"a formula is {limits.TOO_DEEP}")
        elif sign in (",", ")"):
            read |= _end_argument(call, formula[call.start : token.start()])
            call.start = token.end()
            if sign == ")" and len(calls) > 1:
                calls.pop()
                calls[-1].operands |= _result(call, sheet, names)
        elif sign:
            call.signs.add(sign)
        elif not token["broken"]:
            uses = _operand(token, sheet, names, copied_over)
            read |= uses.read
            if not token["is_blank"]:
                call.operands |= uses.shown
    for call in calls:
        read |= _end_argument(call, "")
    return Uses(read, {operand for call in calls for operand in call.shown})


def _operand(token: regex.Match[str], sheet: str, names: "WorkbookNames", copied_over: Area | None) -> Uses:
    if token["text"] is not None:
        return Uses(shown={token["text"].replace('""', '"')})
    if token["columns"]:
        return names.columns(token["table"], token["columns"])
    if token["name"]:
        return names.defined(token["name"])
    sheets = names.sheets(token["sheets"]) if token["sheets"] else [sheet]
    return Uses(shown={area for name in sheets if (area := parse_area(name, token["cells"], copied_over))})


def _end_argument(call: _Call, written: str) -> set[Operand]:
    """Passes the argument's operands on to the result or drops them, and returns those that are read."""
    index, operands, signs = len(call.arguments), call.operands, call.signs
    call.arguments.append(written.strip())
    call.operands, call.signs = set(), set()
    if ":" in signs:
        operands.update(around(_areas(operands)))
    if signs - {":"}:
        return operands
    if _BLIND.fullmatch(call.name) or _BLIND_ARGUMENT.get(call.name) == index:
        return set()
    if index not in _SHOWN_ARGUMENTS.get(call.name, ()):
        return operands
    call.shown |= operands
    if call.name in ("VLOOKUP", "HLOOKUP"):
        keys = (
            replace(area, right=area.left) if call.name == "VLOOKUP" else replace(area, bottom=area.top)
            for area in _areas(operands)
        )
        return {*keys, *(operand for operand in operands if isinstance(operand, str))}
    return set()


def _result(call: _Call, sheet: str, names: "WorkbookNames") -> set[Operand]:
    if call.name == "INDIRECT":
        written = "".join(call.arguments).upper()
        is_composed = "ADDRESS(" in written
        return names.anything(
            sheet, by_address=is_composed or "&" in written, on_any_sheet=is_composed or "!" in written
        )
    if call.name == "OFFSET":
        stays = call.arguments[2:3] in ([""], ["0"]) and call.arguments[4:] in ([], [""], ["1"])
        return {area.whole_columns() if stays else Area(area.sheet) for area in _areas(call.shown)}
    return call.shown


def _areas(operands: Iterable[Operand]) -> list[Area]:
    return [operand for operand in operands if isinstance(operand, Area)]


class WorkbookNames:
    """Resolves the names of sheets, ranges, tables and columns that formulas use."""

    def __init__(self, workbook: Workbook) -> None:
        self._sheets = workbook.sheet_names
        self._sheet_numbers = {name.casefold(): number for number, name in enumerate(self._sheets)}
        self._tables = {table.root.get("displayName", "").casefold(): table for table in workbook.tables}
        self._columns = {
            name: {unescape(column.get("name", "")).casefold(): i for i, column in enumerate(table.columns)}
            for name, table in self._tables.items()
        }
        # A name may be defined once for each sheet. All its definitions count.
        self._definitions: dict[str, list[str]] = defaultdict(list)
        for entry in workbook.root.iter("{*}definedName"):
            self._definitions[entry.get("name", "").casefold()].append(entry.text or "")
        self._resolved: dict[str, Uses] = {}
        self._named: set[Operand] | None = None
        self._depth = 0

    def sheets(self, written: str) -> list[str]:
        """The sheets of Jan or Jan:Dec. None for a sheet of another workbook."""
        ends = (written[1:-1].replace("''", "'") if written.startswith("'") else written).split(":")
        numbers = [
            self._sheet_numbers[end.casefold()] for end in ends if end.casefold() in self._sheet_numbers
        ]
        return self._sheets[min(numbers) : max(numbers) + 1] if numbers else []

    def defined(self, name: str) -> Uses:
        name = name.casefold()
        if name in self._tables:
            return self.columns(name, "[]")
        if name in self._definitions and name not in self._resolved:
            self._resolved[name] = uses = Uses()  # first, since a definition may refer to itself
            self._depth += 1
            if self._depth > limits.NESTING:
                raise MalformedError(f"names are {limits.TOO_DEEP}")
            for formula in self._definitions[name]:
                # A relative reference in a name moves with the cell that uses it.
                found = _uses_of(formula, "", self, Area(""))
                uses.read.update(found.read)
                uses.shown.update(found.shown)
            self._depth -= 1
        return self._resolved.get(name, Uses())

    def columns(self, table: str, written: str) -> Uses:
        """For Sales[Price] and Sales[[#All],[Item]:[Price]]. The columns' names count as read."""
        items = [item for item in _COLUMN.findall(written) if item]
        headers = {re.sub(r"'(.)", r"\1", item) for item in items if not item.startswith("#")}
        with_header = any(item.lower() in ("#all", "#headers") for item in items)
        uses = Uses(read={unescape(header) for header in headers})
        for name in self._tables.keys() & {table.casefold()} if table else self._tables:
            area, numbers = self._tables[name].area, self._columns[name]
            area = replace(area, top=area.top + (self._tables[name].has_header and not with_header))
            found = [numbers[key] for header in headers if (key := unescape(header).casefold()) in numbers]
            if found:
                uses.shown.add(replace(area, left=area.left + min(found), right=area.left + max(found)))
            elif table:
                uses.shown.add(area)
        return uses

    def anything(self, sheet: str, *, by_address: bool, on_any_sheet: bool) -> set[Operand]:
        """What INDIRECT could reach from a sheet."""
        if self._named is None:
            self._named = set()
            for name in [*self._tables, *self._definitions]:
                if not name.startswith("_xlnm."):  # print areas and the like
                    self._named |= self.defined(name).shown
        sheets = self._sheets if on_any_sheet else [sheet] if by_address else []
        return self._named | {Area(name) for name in sheets}


@dataclass(frozen=True)
class Dependencies:
    readers: dict[str, str]  # what reads each text, by the text in case-folded form
    formulas: dict[Cell, Uses]  # also for the further cells that an array formula fills


def find_dependencies(workbook: Workbook) -> Dependencies:
    names = WorkbookNames(workbook)
    formulas = _formulas(workbook, names)
    pending = [("a formula", uses.read) for uses in {id(uses): uses for uses in formulas.values()}.values()]
    pending += _tables(workbook, names)
    pending += _pivot_tables(workbook, names)
    for sheet in workbook.sheets:
        pending += _rules(sheet, names)
        pending += _filters(sheet.name, sheet.root)
        pending += _controls(sheet, names)
    readers: dict[str, str] = {}
    grid, followed = _grid(workbook), set()
    while pending:
        reader, operands = pending.pop()
        for operand in operands:
            if isinstance(operand, str):
                readers.setdefault(operand.casefold(), reader)
                continue
            for cell in grid.take(operand):
                readers.setdefault(cell.key, reader)
                # Whoever reads a formula's result reads the text that the formula shows.
                if (uses := formulas.get(cell)) and id(uses) not in followed:
                    followed.add(id(uses))
                    pending.append((reader, uses.shown))
    return Dependencies(readers, formulas)


def _grid(workbook: Workbook) -> Grid[Cell]:
    return Grid((*cell.position, cell) for cell in workbook.cells)


def _formulas(workbook: Workbook, names: WorkbookNames) -> dict[Cell, Uses]:
    found: dict[Cell, Uses] = {}
    shared: dict[tuple[str, str | None], Uses] = {}
    grid = _grid(workbook)
    for cell in workbook.cells:
        if cell.formula is None:
            continue
        sheet, kind = cell.sheet.name, cell.formula.get("t")
        area = parse_area(sheet, cell.formula.get("ref", ""))
        found[cell] = _uses_of(cell.formula.text or "", sheet, names, area if kind == "shared" else None)
        if kind == "shared" and cell.formula.text:
            shared[sheet, cell.formula.get("si")] = found[cell]
        elif kind == "shared":
            found[cell] = shared.get((sheet, cell.formula.get("si")), found[cell])
        elif area:
            found.update(dict.fromkeys(grid.take(area), found[cell]))
    return found


def _all_read(formula: str, sheet: str, names: WorkbookNames, over: Area | None = None) -> set[Operand]:
    uses = _uses_of(formula, sheet, names, over)
    return uses.read | uses.shown


def _rules(sheet: Sheet, names: WorkbookNames) -> Iterator[tuple[str, set[Operand]]]:
    for rule in sheet.root.iter("{*}dataValidation", "{*}cfRule"):
        is_validation, kind = local_name(rule) == "dataValidation", rule.get("type")
        holder = rule if is_validation else rule.getparent()
        areas = parse_areas(sheet.name, holder.get("sqref") or holder.findtext("{*}sqref", ""))
        if not areas or kind in _BLIND_RULES:
            continue
        read: set[Operand] = set()
        for formula in rule.iter("{*}formula", "{*}formula1", "{*}formula2", "{*}f"):
            read |= _all_read(formula.text or "", sheet.name, names, around(areas)[0])
        if kind == "list":
            read |= {item.strip() for text in read if isinstance(text, str) for item in text.split(",")}
        if kind == "list" or (kind == "cellIs" and read):
            read.update(areas)
        yield "a validation" if is_validation else "a conditional format", read


def _filters(sheet: str, root: Element) -> Iterator[tuple[str, set[Operand]]]:
    for column in root.iterfind(".//{*}autoFilter/{*}filterColumn"):
        area, offset = parse_area(sheet, column.getparent().get("ref", "")), column.get("colId", "")
        has_values = next(column.iter("{*}filter", "{*}customFilter"), None) is not None
        if area and has_values and offset.isdecimal() and len(offset) < 6:
            left = area.left + int(offset)
            yield "a filter", {replace(area, top=area.top + 1, left=left, right=left)}


def _tables(workbook: Workbook, names: WorkbookNames) -> Iterator[tuple[str, set[Operand]]]:
    has_queries = bool(workbook.package.of_type(r"spreadsheetml\.connections"))
    for table in workbook.tables:
        yield from _filters(table.area.sheet, table.root)
        for formula in table.root.iter("{*}calculatedColumnFormula", "{*}totalsRowFormula"):
            yield "a formula", _uses_of(formula.text or "", table.area.sheet, names).read
        if has_queries or table.root.get("tableType", "worksheet") != "worksheet":
            yield "a data connection", {unescape(column.get("name", "")) for column in table.columns}
    for part in workbook.package.of_type("slicerCache"):
        yield "a slicer", {unescape(workbook.package.tree(part).get("sourceName", ""))}


def _pivot_tables(workbook: Workbook, names: WorkbookNames) -> Iterator[tuple[str, set[Operand]]]:
    package = workbook.package
    read: set[Operand] = set()
    for part in package.of_type("pivotCacheDefinition"):
        root = package.tree(part)
        read |= {unescape(field.get("name", "")) for field in root.iter("{*}cacheField")}
        read |= {unescape(item.get("v", "")) for item in root.iter("{*}s")}
        for source in root.iter("{*}worksheetSource", "{*}rangeSet"):
            read |= _all_read(source.get("name", ""), "", names)
            for sheet in names.sheets(source.get("sheet", "")):
                read.update(parse_areas(sheet, source.get("ref", "")))
    pivot_tables = set(package.of_type("pivotTable"))
    for owner in workbook.sheets:
        # Excel writes a pivot table's own cells anew, from its source.
        for part in pivot_tables.intersection(package.related(owner.part).values()):
            for location in package.tree(part).iter("{*}location"):
                read.update(parse_areas(owner.name, location.get("ref", "")))
    yield "a pivot table", read


def _controls(sheet: Sheet, names: WorkbookNames) -> Iterator[tuple[str, set[Operand]]]:
    """An ActiveX list stores the chosen text in a cell. A form's list stores a number, and is safe."""
    for control in sheet.root.iter("{*}controlPr"):
        for attribute in ("listFillRange", "linkedCell"):
            yield "a control", _all_read(control.get(attribute, ""), sheet.name, names)
