"""Resolves the names of sheets, ranges, tables and columns that formulas use."""

import re
from collections import defaultdict
from dataclasses import replace

from seqedge.formats import limits
from seqedge.formats.office.excel.areas import Area
from seqedge.formats.office.excel.formulas import Operand, Uses, uses_of
from seqedge.formats.office.excel.strings import unescape
from seqedge.formats.office.excel.workbook import Workbook
from seqedge.formats.source import MalformedError

_COLUMN = re.compile(r"\[@?((?:'.|[^\[\]'])*)\]")


class WorkbookNames:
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
                found = uses_of(formula, "", self, Area(""))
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
        if self._named is None:
            self._named = set()
            for name in [*self._tables, *self._definitions]:
                if not name.startswith("_xlnm."):  # print areas and the like
                    self._named |= self.defined(name).shown
        sheets = self._sheets if on_any_sheet else [sheet] if by_address else []
        return self._named | {Area(name) for name in sheets}
