"""JSON Lines. A translation is spliced into its line, so numbers, spacing and escapes elsewhere stay."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

from seqedge.formats.source import splice
from seqedge.formats.streamed import Cell, Chunk, in_chunks
from seqedge.formats.tables.table import Columns, TextInput, added_values, next_steps, not_found
from seqedge.io.encodings import is_unicode
from seqedge.io.lines import Line
from seqedge.io.writing import json_text
from seqedge.runtime.errors import InputError
from seqedge.runtime.results import Translation

_SAMPLE_CHUNKS = 8  # a column must occur in these
_DEEPEST_LISTED = 5
_DOCUMENT = r"\s*(?:\[\s*\{|\{[ \t]*[\r\n])"  # a list of objects, or an object on several lines
_BETWEEN = re.compile(r"[\s,:]*")
# Numbers are only skipped, and Python refuses to convert very long ones.
_DECODER = json.JSONDecoder(strict=False, parse_int=len)


class _Value(NamedTuple):
    start: int
    end: int
    value: Any


class _Field(NamedTuple):
    """A member of an object that a column's path has led to."""

    key: str
    siblings: list[str]
    object_end: int  # of the object's last member
    is_spaced: bool
    strings: list[_Value]  # each a string or null
    is_list: bool


class _BadRowError(Exception):
    pass


class JsonLinesTable:
    def __init__(self, text: TextInput, columns: Columns) -> None:
        self._text, self._columns = text, columns
        if text.starts_with(_DOCUMENT):
            raise self._not_json_lines()
        chunks = in_chunks(text.lines(), lambda line: len(line.text))
        self._chunks = chain(self._checked_sample(chunks), chunks)

    def chunks(self) -> Iterator[Chunk]:
        return map(self._chunk, self._chunks)

    def write(self, filled: Iterable[str], file: BinaryIO) -> None:
        self._text.write(filled, file)

    def _checked_sample(self, chunks: Iterator[list[Line]]) -> list[list[Line]]:
        sample, missing, paths, rows, lines = [], list(self._columns.names), dict[str, None](), 0, 0
        for chunk in chunks:
            sample.append(chunk)
            for line in filter(lambda line: line.text.strip(), chunk):
                lines += 1
                try:
                    paths |= dict.fromkeys(_paths_of_text(_row(line.text).value))
                    rows += 1
                    missing = [name for name in missing if not self._check_fields(line.text, name)]
                except _BadRowError:
                    continue
                if self._columns.names and not missing:
                    return sample
            if len(sample) >= _SAMPLE_CHUNKS or not missing:
                break
        if lines and not rows:
            raise self._not_json_lines()
        if lines or not missing:
            raise not_found(self._text.name, next(iter(missing), None), paths)
        return sample  # an empty shard

    def _not_json_lines(self) -> InputError:
        return InputError(f"{self._text.name} isn't JSON Lines, in which each line is a whole JSON object.")

    def _check_fields(self, line: str, path: str) -> bool:
        fields = _fields_in(line, [path])
        for field in fields if self._columns.suffix else ():
            self._columns.added_to(field.key, field.siblings, self._text.name)
        return bool(fields)

    def _chunk(self, lines: list[Line]) -> Chunk:
        cells, found, bad = [], [], []
        for line in lines:
            try:
                fields = _fields_in(line.text, self._columns.names) if line.text.strip() else []
                for field in fields if self._columns.suffix else ():
                    self._columns.added_to(field.key, field.siblings, "it")
            except (_BadRowError, InputError) as error:
                bad.append((line.number, str(error).partition(". ")[0]))
                fields = []
            found.append(fields)
            cells += [
                Cell(line.number, field.key, string.value)
                for field in fields
                for string in field.strings
                if string.value
            ]
        return Chunk(len(lines), cells, partial(self._fill, lines, found), bad)

    def _fill(self, lines: list[Line], found: list[list[_Field]], results: Sequence[Translation]) -> str:
        remaining, written = iter(results), list[str]()
        for line, fields in zip(lines, found, strict=True):
            edits = [edit for field in fields for edit in self._edits(field, remaining)]
            written += splice(line.text, sorted(edits, key=lambda edit: edit[0])), line.ending
        return "".join(written)

    def _edits(self, field: _Field, results: Iterator[Translation]) -> Iterator[tuple[int, int, str]]:
        pairs = [(string, next(results) if string.value else None) for string in field.strings]
        if self._columns.suffix is None:
            for string, result in pairs:
                if result and result.text != string.value:
                    yield string.start, string.end, json_text(result.text)
            return
        rows = [added_values(result) if result else (string.value, None, None) for string, result in pairs]
        space = " " * field.is_spaced
        for index, name in enumerate(self._columns.added_to(field.key, (), "")):
            value = [row[index] for row in rows] if field.is_list else rows[0][index]
            yield field.object_end, field.object_end, f",{space}{json_text(name)}:{space}{json_text(value)}"


def _row(line: str) -> _Value:
    start = len(line) - len(line.lstrip(" \t\ufeff"))  # files that were joined have a mark in the middle
    try:
        value, end = _DECODER.raw_decode(line, start)
    except (ValueError, RecursionError):
        raise _BadRowError("it isn't valid JSON") from None
    if line[end:].strip() or not isinstance(value, dict):
        raise _BadRowError("it isn't one JSON object")
    return _Value(start, end, value)


def _fields_in(line: str, paths: Sequence[str]) -> list[_Field]:
    row = _row(line)
    try:
        found = [field for path in paths for field in _follow(line, row, path)]
    except RecursionError:
        raise _BadRowError("it is nested too deeply") from None
    if len(paths) == 1:
        return found
    # Two paths may lead to one string.
    fields, seen = [], set[int]()
    for field in sorted(found, key=lambda field: -len(field.strings)):
        if seen.isdisjoint(starts := [string.start for string in field.strings]):
            fields.append(field)
            seen.update(starts)
    return fields


def _follow(line: str, node: _Value, path: str) -> Iterator[_Field]:
    """A path passes through every item of a list, unless it gives an item's index."""
    if isinstance(node.value, list):
        step, _, rest = path.partition(".")
        for index, item in enumerate(_children(line, node)):
            if not (step.isdecimal() and rest):
                yield from _follow(line, item, path)
            elif step == str(index):
                yield from _follow(line, item, rest)
    elif isinstance(node.value, dict):
        children = _children(line, node)
        keys = [key.value for key in children[::2]]
        positions, further = next_steps(path, keys)
        for position in positions:
            key, member = children[2 * position : 2 * position + 2]
            if further is not None:
                yield from _follow(line, member, further)
            elif not isinstance(member.value, int | float):
                is_list = isinstance(member.value, list)
                strings = _checked(key.value, _children(line, member) if is_list else [member])
                yield _Field(key.value, keys, children[-1].end, member.start > key.end + 1, strings, is_list)


def _checked(key: str, strings: list[_Value]) -> list[_Value]:
    for string in strings:
        if not isinstance(string.value, str | None):
            raise _BadRowError(f"its {key} isn't text")
        if string.value and not is_unicode(string.value):
            raise _BadRowError(f"its {key} isn't valid Unicode")
    return strings


def _children(line: str, node: _Value) -> list[_Value]:
    """The items of a list, or an object's keys and values by turns. The line is known to be valid."""
    children, end = [], node.start + 1
    while (between := _BETWEEN.match(line, end)) and (start := between.end()) < node.end - 1:
        value, end = _DECODER.raw_decode(line, start)
        children.append(_Value(start, end, value))
    return children


def _paths_of_text(value: object, path: str = "", depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        yield path
    elif isinstance(value, list) and depth < _DEEPEST_LISTED:
        for item in value:
            yield from _paths_of_text(item, path, depth + 1)
    elif isinstance(value, dict) and depth < _DEEPEST_LISTED:
        for key, member in value.items():
            yield from _paths_of_text(member, f"{path}.{key}" if path else key, depth + 1)
