"""Reads and replaces the strings of Arrow columns, also inside structs and lists."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from seqedge.formats.streamed import Cell
from seqedge.formats.tables.table import Columns, added_values, ambiguous, next_steps, not_found
from seqedge.runtime.results import Translation

Array: TypeAlias = Any
_Member = tuple[Any, Array]  # a field and its values
_Path = tuple[int, ...]  # of a column: its position in the table, then in each struct


@dataclass(frozen=True)
class _Chosen:
    name: str
    path: _Path
    added: list[str]  # the names of its new columns, if it isn't replaced


class ArrowColumns:
    """The chosen columns of the record batches that have one schema."""

    def __init__(self, schema: Any, columns: Columns, table: str) -> None:
        if not columns.names:
            raise not_found(table, None, _paths_of_text(schema))
        found = (_find(schema, name, columns, table) for name in columns.names)
        self._chosen = list({chosen.path: chosen for chosen in found}.values())

    def cells(self, batch: Any, first_row: int = 1) -> list[Cell]:
        cells: list[Cell] = []
        for chosen in self._chosen:
            strings, rows = batch.column(chosen.path[0]), np.arange(len(batch)) + first_row
            for step in (*chosen.path[1:], None):
                while _is_list(strings.type):
                    strings, rows = strings.flatten(), rows.repeat(_lengths(strings))
                strings = strings if step is None else strings.field(step)
            pairs = zip(rows.tolist(), strings.to_pylist(), strict=True)
            cells += [Cell(row, chosen.name, text) for row, text in pairs if text]
        return cells

    def fill(self, batch: Any, results: Sequence[Translation]) -> Any:
        """`results` has one for each of the batch's `cells`."""
        members, remaining = list(zip(batch.schema, batch.columns, strict=True)), iter(results)
        for chosen in self._chosen:
            members = _filled(members, chosen.path, chosen.added, remaining)
        schema = pa.schema([field for field, _ in members], batch.schema.metadata)
        return pa.RecordBatch.from_arrays([array for _, array in members], schema=schema)


def empty_batch(schema: Any) -> Any:
    """`from_pylist` can't make every extension type."""
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def _find(schema: Any, name: str, columns: Columns, table: str) -> _Chosen:
    fields, path, rest = list(schema), list[int](), name
    while True:
        names = [field.name for field in fields]
        positions, further = next_steps(rest, names)
        if len(positions) > 1:
            raise ambiguous(table, name)
        kind = _item_type(fields[positions[0]].type) if positions else None
        path += positions
        if kind is not None and further is None and _is_text(kind):
            added = columns.added_to(names[path[-1]], names, table) if columns.suffix else []
            return _Chosen(name, tuple(path), added)
        if kind is None or further is None or not pa.types.is_struct(kind):
            raise not_found(table, name, _paths_of_text(schema))
        fields, rest = list(kind), further


def _filled(
    members: list[_Member], path: _Path, added: list[str], results: Iterator[Translation]
) -> list[_Member]:
    field, array = members[path[0]]

    def in_struct(struct: Array) -> list[Array]:
        inner = [(each, struct.field(index)) for index, each in enumerate(struct.type)]
        fields, values = zip(*_filled(inner, path[1:], added, results), strict=True)
        return [pa.StructArray.from_arrays(values, fields=fields, mask=struct.is_null())]

    def in_strings(strings: Array) -> list[Array]:
        texts = strings.to_pylist()
        if not added:
            return [_array_like(strings, [next(results).text if text else text for text in texts])]
        rows = [added_values(next(results)) if text else (text, None, None) for text in texts]
        kinds = pa.string(), pa.string(), pa.float64()
        return [pa.array([row[index] for row in rows], kind) for index, kind in enumerate(kinds)]

    is_new = bool(added) and not path[1:]
    arrays = _through_lists(array, in_struct if path[1:] else in_strings, is_new)
    if is_new:
        return [*members, *((pa.field(name, new.type), new) for name, new in zip(added, arrays, strict=True))]
    return [*members[: path[0]], (field.with_type(arrays[0].type), arrays[0]), *members[path[0] + 1 :]]


def _through_lists(array: Array, rewrite: Callable[[Array], list[Array]], is_new: bool) -> list[Array]:
    """Rewrites the innermost items, and gives each result the lists that they were in."""
    if not _is_list(array.type):
        return rewrite(array)
    offsets = np.concatenate([[0], np.cumsum(_lengths(array))])
    is_large = pa.types.is_large_list(array.type)
    lists, list_of = (pa.LargeListArray, pa.large_list) if is_large else (pa.ListArray, pa.list_)
    return [
        lists.from_arrays(
            offsets,
            items,
            list_of(items.type if is_new else array.type.value_field.with_type(items.type)),
            mask=array.is_null(),
        )
        for items in _through_lists(array.flatten(), rewrite, is_new)
    ]


def _lengths(lists: Array) -> Any:
    return lists.value_lengths().fill_null(0).to_numpy()


def _array_like(strings: Array, texts: list[str | None]) -> Array:
    if pa.types.is_dictionary(strings.type):
        return pa.array(texts, strings.type.value_type).dictionary_encode().cast(strings.type)
    return pa.array(texts, strings.type)


def _is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _item_type(kind: Any) -> Any:
    return _item_type(kind.value_type) if _is_list(kind) else kind


def _is_text(kind: Any) -> bool:
    """A column in which every value is missing has the type null."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def _paths_of_text(fields: Any) -> Iterator[str]:
    for field in fields:
        if _is_text(kind := _item_type(field.type)):
            yield field.name
        elif pa.types.is_struct(kind):
            yield from (f"{field.name}.{path}" for path in _paths_of_text(kind))
