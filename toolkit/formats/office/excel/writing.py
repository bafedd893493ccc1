"""Writes translations into cells, and keeps what repeats a cell's text in step with it."""

from collections.abc import Iterable
from copy import deepcopy

from seqedge.formats.office.edits import Edits
from seqedge.formats.office.excel.areas import Area
from seqedge.formats.office.excel.formulas import Uses
from seqedge.formats.office.excel.strings import escape, text_of, unescape
from seqedge.formats.office.excel.workbook import Cell, Workbook
from seqedge.formats.xml import Element, namespace_of

_FORMULA_STARTS = ("=", "+", "-", "@")
_CELL_LENGTH, _HEADER_LENGTH = 32_767, 255
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")


def write_cells(edits: Edits, workbook: Workbook, translations: dict[Cell, Element]) -> dict[Cell, str]:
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


def refresh_results(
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


def set_direction(edits: Edits, workbook: Workbook, right_to_left: bool) -> None:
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
