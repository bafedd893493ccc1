"""Tells which text a formula depends on.

A formula may *read* text, by comparing, searching or cutting it, so that a translation would change the
outcome. It may *show* text, by passing it on to its result. Or it may be blind to text, as SUM is.
A function that isn't listed here is taken to read all its arguments.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol

import regex

from seqedge.formats import limits
from seqedge.formats.office.excel.areas import Area, around, parse_area
from seqedge.formats.source import MalformedError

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


@dataclass(frozen=True)
class Uses:
    read: set[Operand] = field(default_factory=set)
    shown: set[Operand] = field(default_factory=set)


class Names(Protocol):
    """What the names in a workbook's formulas stand for."""

    def sheets(self, written: str) -> list[str]:
        """The sheets of Jan or Jan:Dec. None for a sheet of another workbook."""

    def defined(self, name: str) -> Uses: ...

    def columns(self, table: str, written: str) -> Uses: ...

    def anything(self, sheet: str, *, by_address: bool, on_any_sheet: bool) -> set[Operand]:
        """What INDIRECT could reach from a sheet."""


@dataclass
class _Call:
    """A function whose closing bracket is still to come."""

    name: str
    start: int  # of the current argument
    arguments: list[str] = field(default_factory=list)
    operands: set[Operand] = field(default_factory=set)  # of the current argument
    signs: set[str] = field(default_factory=set)  # the operators between them
    shown: set[Operand] = field(default_factory=set)


def uses_of(formula: str, sheet: str, names: Names, copied_over: Area | None = None) -> Uses:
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


def _operand(token: regex.Match[str], sheet: str, names: Names, copied_over: Area | None) -> Uses:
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


def _result(call: _Call, sheet: str, names: Names) -> set[Operand]:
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
