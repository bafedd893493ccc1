"""Finds the texts that a workbook's formulas, rules, filters and pivot tables read.

Such a text is kept wherever it stands in the workbook, so that whatever matched it before still does.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from seqedge.formats.office.excel.areas import Area, Grid, around, parse_area, parse_areas
from seqedge.formats.office.excel.formulas import Operand, Uses, uses_of
from seqedge.formats.office.excel.names import WorkbookNames
from seqedge.formats.office.excel.strings import unescape
from seqedge.formats.office.excel.workbook import Cell, Sheet, Workbook
from seqedge.formats.xml import Element, local_name

_BLIND_RULES = ("containsBlanks", "notContainsBlanks", "containsErrors", "notContainsErrors")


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
        found[cell] = uses_of(cell.formula.text or "", sheet, names, area if kind == "shared" else None)
        if kind == "shared" and cell.formula.text:
            shared[sheet, cell.formula.get("si")] = found[cell]
        elif kind == "shared":
            found[cell] = shared.get((sheet, cell.formula.get("si")), found[cell])
        elif area:
            found.update(dict.fromkeys(grid.take(area), found[cell]))
    return found


def _all_read(formula: str, sheet: str, names: WorkbookNames, over: Area | None = None) -> set[Operand]:
    uses = uses_of(formula, sheet, names, over)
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
            yield "a formula", uses_of(formula.text or "", table.area.sheet, names).read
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
