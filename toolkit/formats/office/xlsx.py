"""Excel workbooks: the text of cells, apart from what the workbook computes with."""

import re
from collections.abc import Iterable, Sequence
from copy import deepcopy
from functools import partial

from seqedge.formats.office.formulas import Dependencies, Uses, find_dependencies
from seqedge.formats.office.package import Edits, OfficePackage, leave_embedded_files
from seqedge.formats.office.runs import script_change
from seqedge.formats.office.workbook import (
    Area,
    Cell,
    Workbook,
    escape,
    read_string,
    text_of,
    translated_copy,
    unescape,
)
from seqedge.formats.passages.batch import Batch
from seqedge.formats.passages.pieces import Piece, has_letters
from seqedge.formats.source import Source
from seqedge.formats.xml import Element, namespace_of

_FORMULA_STARTS = ("=", "+", "-", "@")
_CELL_LENGTH, _HEADER_LENGTH = 32_767, 255
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")

_MAIN = r"(?:spreadsheetml\.(?:sheet|template)|ms-excel\.[\w.]+)\.main"
_OTHER_PARTS = {
    r"comments|threadedcomments": "comments",
    r"chart|chartex|chartshapes|diagramData": "the titles and own labels of charts and diagrams",
    r"officedocument\.drawing": "text boxes, shapes and alternative text",
}
_STOCK_SHEET_NAME = re.compile(r"Sheet ?\d*")
_HEADER_CODE = re.compile(r'&(?:"[^"]*"|K[\w+-]{6}|.)')


def translate(source: Source, batch: Batch) -> bytes:
    workbook = Workbook(OfficePackage(source.data, "an Excel workbook", _MAIN))
    edits = Edits(workbook.package, batch)
    dependencies = find_dependencies(workbook)
    cells: dict[Element, list[Cell]] = {}
    for cell in workbook.cells:
        if cell.string is None or cell in dependencies.formulas or not has_letters([cell.text]):
            continue
        if reader := dependencies.readers.get(cell.key):
            edits.leave(f"text that {reader} reads", cell.name)
        else:
            cells.setdefault(cell.string, []).append(cell)
    translations: dict[Cell, Element] = {}

    def collect(string: Element, pieces: Sequence[Piece]) -> None:
        translations.update(dict.fromkeys(cells[string], translated_copy(string, pieces)))

    for string, (first, *_) in cells.items():
        edits.add(first.string_part, first.name, read_string(string), partial(collect, string))
    _leave_the_rest(edits, workbook, dependencies)
    if edits.run():
        _refresh_results(edits, workbook, dependencies.formulas, _write_cells(edits, workbook, translations))
        change = script_change(source, edits.sample())
        if change.turns:
            _set_direction(edits, workbook, change.right_to_left)
    return edits.finish()


def _write_cells(edits: Edits, workbook: Workbook, translations: dict[Cell, Element]) -> dict[Cell, str]:
    """Puts each translated string in place of its source. Returns the new text of the cells that changed."""
    by_string = {string: text_of(string) for string in set(translations.values())}
    texts = {cell: by_string[string] for cell, string in translations.items()}
    refused = {cell.text for cell, text in texts.items() if len(text) > _CELL_LENGTH}
    refused |= _unfit_headers(workbook, texts)
    for cell in [cell for cell in texts if cell.text in refused]:
        edits.leave("the translation is too long for its cell, or repeats a header of its table", cell.name)
        del texts[cell]
    for cell in texts:
        if cell.string is not None and (parent := cell.string.getparent()) is not None:
            parent.replace(cell.string, translations[cell])
            edits.touch(cell.string_part)
    _rename_columns(edits, workbook, texts)
    _mark_as_text(
        edits, workbook, [cell for cell, text in texts.items() if text.lstrip()[:1] in _FORMULA_STARTS]
    )
    return texts


def _refresh_results(
    edits: Edits, workbook: Workbook, formulas: dict[Cell, Uses], texts: dict[Cell, str]
) -> None:
    """Updates the stored results of formulas that show a cell, and asks for a recalculation on opening."""
    translations = {cell.text: text for cell, text in texts.items()}
    showing = [
        cell
        for cell, uses in formulas.items()
        if cell.element.get("t") in (None, "n", "str") and any(isinstance(item, Area) for item in uses.shown)
    ]
    for cell in showing:
        if cell.string is not None and cell.text in translations and cell.text not in formulas[cell].shown:
            cell.string.text = escape(translations[cell.text])
            edits.touch(cell.sheet.part)
    if any(cell.text for cell in showing):
        x = namespace_of(workbook.root)
        if workbook.root.find(x + "calcPr") is None:
            *_, last = workbook.root.iterchildren(*(x + name for name in _BEFORE_CALCULATION))
            last.addnext(workbook.root.makeelement(x + "calcPr"))
        workbook.root.find(x + "calcPr").set("fullCalcOnLoad", "1")
        edits.touch(workbook.package.main)


def _set_direction(edits: Edits, workbook: Workbook, right_to_left: bool) -> None:
    """Puts column A on the side where reading starts. Alignment names a side, so it is mirrored too."""
    for part in workbook.package.of_type(r"spreadsheetml\.styles"):
        for alignment in workbook.package.tree(part).iter("{*}alignment"):
            if side := {"left": "right", "right": "left"}.get(alignment.get("horizontal")):
                alignment.set("horizontal", side)
                edits.touch(part)
    for sheet in workbook.sheets:
        x = namespace_of(sheet.root)
        if sheet.root.tag != x + "worksheet":
            continue
        if sheet.root.find(x + "sheetViews") is None:
            views = sheet.root.makeelement(x + "sheetViews")
            views.append(views.makeelement(x + "sheetView", workbookViewId="0"))
            sheet.root.insert(len(list(sheet.root.iterchildren(x + "sheetPr", x + "dimension"))), views)
        for view in sheet.root.iterfind(f"{x}sheetViews/{x}sheetView"):
            view.set("rightToLeft", str(int(right_to_left)))
        edits.touch(sheet.part)


def _unfit_headers(workbook: Workbook, texts: dict[Cell, str]) -> set[str]:
    """The headers that must stay, since Excel wants those of one table short and all different."""
    cells = {cell.position: cell for cell in workbook.cells}
    unfit = set()
    for table in workbook.tables:
        places = [(table.area.sheet, table.area.top, table.area.left + i) for i in range(len(table.columns))]
        taken = {unescape(column.get("name", "")).casefold() for column in table.columns}
        for cell in (cells[place] for place in places if table.has_header and cells.get(place) in texts):
            key = texts[cell].casefold()
            if len(texts[cell]) > _HEADER_LENGTH or (key in taken and key != cell.key):
                unfit.add(cell.text)
            taken.add(key)
    return unfit


def _rename_columns(edits: Edits, workbook: Workbook, texts: dict[Cell, str]) -> None:
    """Excel calls a file damaged if a table's definition disagrees with its header or totals row."""
    by_position = {cell.position: text for cell, text in texts.items()}
    for table in workbook.tables:
        rows = {"name": table.has_header and table.area.top, "totalsRowLabel": table.area.bottom}
        if table.root.get("totalsRowCount", "0") == "0":
            del rows["totalsRowLabel"]
        for number, column in enumerate(table.columns, table.area.left):
            for attribute, row in rows.items():
                text = by_position.get((table.area.sheet, row, number))
                if text is not None and attribute in column.attrib:
                    column.set(attribute, escape(text).replace("\n", "_x000a_").replace("\t", "_x0009_"))
                    edits.touch(table.part)


def _mark_as_text(edits: Edits, workbook: Workbook, cells: Iterable[Cell]) -> None:
    """Gives the cells the unseen apostrophe that keeps "=A1" a text when someone edits the cell."""
    for part in workbook.package.of_type(r"spreadsheetml\.styles")[:1]:
        formats = workbook.package.tree(part).findall("{*}cellXfs/{*}xf")
        by_index = {str(index): format for index, format in enumerate(formats)}
        quoted: dict[str, str] = {}
        for cell in cells:
            index = cell.element.get("s", "0")
            if index not in by_index:
                continue
            if index not in quoted:
                quoted[index] = str(len(formats) + len(quoted))
                format, listing = deepcopy(by_index[index]), by_index[index].getparent()
                format.set("quotePrefix", "1")
                listing.append(format)
                listing.set("count", str(len(formats) + len(quoted)))
                edits.touch(part)
            cell.element.set("s", quoted[index])
            edits.touch(cell.sheet.part)


def _leave_the_rest(edits: Edits, workbook: Workbook, dependencies: Dependencies) -> None:
    package = workbook.package
    for cell, uses in dependencies.formulas.items():
        if has_letters(uses.shown):
            edits.leave("text inside a formula", cell.name)
    for sheet in workbook.sheets:
        if has_letters([sheet.name]) and not _STOCK_SHEET_NAME.fullmatch(sheet.name):
            edits.leave("the names of sheets", sheet.name)
        if has_letters(_HEADER_CODE.sub("", e.text or "") for e in sheet.root.iterfind("{*}headerFooter/*")):
            edits.leave("headers and footers for printing", sheet.name)
        if has_letters(
            e.get(key) for e in sheet.root.iter("{*}dataValidation") for key in ("prompt", "error")
        ):
            edits.leave("the messages of validations", sheet.name)
    for types, what in _OTHER_PARTS.items():
        for part in package.of_type(types):
            elements = package.tree(part).iter("{*}t", "{*}text", "{*}cNvPr")
            if has_letters(element.get("descr") or element.text for element in elements):
                edits.leave(what, part)
    leave_embedded_files(edits)
