"""Excel workbooks: the text of cells, apart from what the workbook computes with."""

import re
from collections.abc import Iterable, Sequence
from copy import deepcopy
from functools import partial

from seqedge.formats.office.columns import add_columns, added_names, columns_of_names, named_columns
from seqedge.formats.office.formulas import Dependencies, Uses, find_dependencies
from seqedge.formats.office.package import Edits, OfficePackage, leave_embedded_files
from seqedge.formats.office.runs import script_change
from seqedge.formats.office.workbook import (
    Area,
    Cell,
    Workbook,
    escape,
    plain_copy,
    read_string,
    set_inline,
    text_of,
    translated_copy,
    unescape,
)
from seqedge.formats.passages.batch import Batch, Passage
from seqedge.formats.passages.pieces import Piece, has_letters
from seqedge.formats.source import Source
from seqedge.formats.tables.cells import is_plain, translate_cells
from seqedge.formats.tables.table import Columns
from seqedge.formats.xml import Element, namespace_of
from seqedge.runtime.results import Translation
from seqedge.runtime.text.check.flags import describe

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
    if source.column_suffix:
        _add_translations(source, Columns(source.columns, source.column_suffix), batch, edits, workbook)
        return edits.finish()
    dependencies = find_dependencies(workbook)
    cells: dict[Element, list[Cell]] = {}
    for cell in _chosen_cells(source, edits, workbook):
        if cell.string is None or cell in dependencies.formulas or not has_letters([cell.text]):
            continue
        if reader := dependencies.readers.get(cell.key):
            edits.leave(f"text that {reader} reads", cell.name)
        else:
            cells.setdefault(cell.string, []).append(cell)
    translations: dict[Cell, Element] = {}

    def collect(string: Element, pieces: Sequence[Piece]) -> None:
        translations.update(dict.fromkeys(cells[string], translated_copy(string, pieces)))

    special = {}
    for string, (first, *_) in cells.items():
        if string.find("{*}r") is None and not is_plain(first.text):
            special[string] = first
        else:
            edits.add(first.string_part, first.name, read_string(string), partial(collect, string))
    if not source.columns:
        _leave_the_rest(edits, workbook, dependencies)
    edits.run()
    results = _translate_texts(source, batch, special.values())
    for string, cell in special.items():
        if results[cell.text].text != cell.text:
            translations |= dict.fromkeys(cells[string], plain_copy(string, results[cell.text].text))
    if translations:
        _refresh_results(edits, workbook, dependencies.formulas, _write_cells(edits, workbook, translations))
        change = script_change(source, edits.sample())
        if change.turns and not source.columns:
            _set_direction(edits, workbook, change.right_to_left)
    return edits.finish()


def _chosen_cells(source: Source, edits: Edits, workbook: Workbook) -> list[Cell]:
    if source.columns:
        return [
            cell for column in named_columns(workbook, source.columns, source.name) for cell in column.cells
        ]
    kept = set[Cell]()
    for column in columns_of_names(workbook):
        assert column.header is not None
        kept.update(column.cells)
        what = "columns of names or codes; to translate one, name it with `column`"
        edits.leave(what, f"{column.header.name} {column.header.text[:40]!r}")
    return [cell for cell in workbook.cells if cell not in kept]


def _translate_texts(source: Source, batch: Batch, cells: Iterable[Cell]) -> dict[str, Translation]:
    """As the cells of any table, without their formatting."""

    def translate_plain(texts: Sequence[str]) -> list[Translation]:
        results = batch.translate([(text,) for text in texts]) if texts else []
        return [
            Translation(text, "".join(map(str, result.parts)), result.confidence, result.flags)
            for text, result in zip(texts, results, strict=True)
        ]

    by_text = {cell.text: cell for cell in cells}
    results = translate_cells(list(by_text), translate_plain, batch.translate, source.target)
    for result in results:
        if result.flags:
            batch.flag(
                Passage([result.source], None, by_text[result.source].name, []), describe(result.flags)
            )
    return dict(zip(by_text, results, strict=True))


def _add_translations(
    source: Source, columns: Columns, batch: Batch, edits: Edits, workbook: Workbook
) -> None:
    chosen = named_columns(workbook, columns.names, source.name)
    names = [added_names(workbook, column, columns, source.name) for column in chosen]
    results = _translate_texts(source, batch, (cell for column in chosen for cell in column.cells))
    for cell in (cell for column in chosen for cell in column.cells):
        if cell.text in results and len(results[cell.text].text) > _CELL_LENGTH:
            del results[cell.text]
            edits.leave("the translation is too long for its cell", cell.name)
    written = add_columns(workbook, chosen, results, names)
    _mark_as_text(edits, workbook, [new for new in written if _starts_formula("".join(new.itertext()))])
    for column in chosen:
        edits.touch((column.header or column.cells[0]).sheet.part)


def _write_cells(edits: Edits, workbook: Workbook, translations: dict[Cell, Element]) -> dict[Cell, str]:
    """Puts each translated string in place of its source. Returns the new text of the cells that changed."""
    by_string = {string: text_of(string) for string in set(translations.values())}
    texts = {cell: by_string[string] for cell, string in translations.items()}
    refused = {cell.text for cell, text in texts.items() if len(text) > _CELL_LENGTH}
    refused |= _unfit_headers(workbook, texts)
    for cell in [cell for cell in texts if cell.text in refused]:
        edits.leave("the translation is too long for its cell, or repeats a header of its table", cell.name)
        del texts[cell]
    still_needed = {cell.string for cell in workbook.cells if cell not in texts}
    for cell in texts:
        if cell.string in still_needed:  # by the city Bath, while the bath here is translated
            set_inline(cell.element, translations[cell])
            edits.touch(cell.sheet.part)
        elif cell.string is not None and (parent := cell.string.getparent()) is not None:
            parent.replace(cell.string, translations[cell])
            edits.touch(cell.string_part)
    _rename_columns(edits, workbook, texts)
    like_formulas = [cell for cell, text in texts.items() if _starts_formula(text)]
    _mark_as_text(edits, workbook, [cell.element for cell in like_formulas])
    for cell in like_formulas:
        edits.touch(cell.sheet.part)
    return texts


def _starts_formula(text: str) -> bool:
    return text.lstrip()[:1] in _FORMULA_STARTS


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


def _mark_as_text(edits: Edits, workbook: Workbook, cells: Iterable[Element]) -> None:
    """Gives the cells the unseen apostrophe that keeps "=A1" a text when someone edits the cell."""
    for part in workbook.package.of_type(r"spreadsheetml\.styles")[:1]:
        formats = workbook.package.tree(part).findall("{*}cellXfs/{*}xf")
        by_index = {str(index): format for index, format in enumerate(formats)}
        quoted: dict[str, str] = {}
        for cell in cells:
            index = cell.get("s", "0")
            if index not in by_index:
                continue
            if index not in quoted:
                quoted[index] = str(len(formats) + len(quoted))
                format, listing = deepcopy(by_index[index]), by_index[index].getparent()
                format.set("quotePrefix", "1")
                listing.append(format)
                listing.set("count", str(len(formats) + len(quoted)))
                edits.touch(part)
            cell.set("s", quoted[index])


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
