"""Excel workbooks: the text of cells, apart from what the workbook computes with."""

import re
from collections.abc import Sequence
from functools import partial

from seqedge.formats.office.edits import Edits
from seqedge.formats.office.excel.dependencies import Dependencies, find_dependencies
from seqedge.formats.office.excel.strings import read_string, translated_copy
from seqedge.formats.office.excel.workbook import Cell, Workbook
from seqedge.formats.office.excel.writing import refresh_results, set_direction, write_cells
from seqedge.formats.office.ooxml import OfficePackage, leave_embedded_files
from seqedge.formats.office.scripts import script_change
from seqedge.formats.passages.batch import Batch
from seqedge.formats.passages.pieces import Piece, has_letters
from seqedge.formats.source import Source
from seqedge.formats.xml import Element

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
        refresh_results(edits, workbook, dependencies.formulas, write_cells(edits, workbook, translations))
        change = script_change(source, edits.sample())
        if change.turns:
            set_direction(edits, workbook, change.right_to_left)
    return edits.finish()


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
