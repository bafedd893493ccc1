"""Frozen dataclasses rebuilt from JSON, with their types checked.

A validation library would do this, but the small install has none.
"""

import dataclasses
import types
import typing
from typing import Any, Literal, TypeVar, cast

T = TypeVar("T")


def from_json(kind: type[T], data: object, where: str) -> T:
    """Raises ValueError with the path of the first field that doesn't fit. Unknown fields are ignored."""
    return cast(T, _convert(kind, data, where))


def _convert(kind: Any, value: Any, where: str) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        if value is None and types.NoneType in arguments:
            return None
        return _convert(_closest(arguments, value), value, where)
    if dataclasses.is_dataclass(kind) and isinstance(value, dict):
        return _record(kind, value, where)
    if origin is tuple and isinstance(value, list | tuple):
        return tuple(_convert(arguments[0], item, where) for item in value)
    if origin is dict and isinstance(value, dict):
        return {key: _convert(arguments[1], item, f"{where}.{key}") for key, item in value.items()}
    if (origin is Literal and value in arguments) or type(value) is kind:
        return value
    if kind is float and type(value) is int:
        return float(value)
    raise ValueError(f"{where} can't be {value!r:.40}")


def _closest(kinds: tuple[Any, ...], value: Any) -> Any:
    """Of several records, the one that allows the value's `name`, else the one with most of its fields."""
    records = [kind for kind in kinds if dataclasses.is_dataclass(kind)]
    if not records or not isinstance(value, dict):
        return kinds[0]

    def fit(kind: Any) -> tuple[bool, int]:
        fields = {field.name: field.type for field in dataclasses.fields(kind)}
        return value.get("name") in typing.get_args(fields.get("name")), len(fields.keys() & value.keys())

    return max(records, key=fit)


def _record(kind: Any, data: dict[str, Any], where: str) -> Any:
    values = {}
    for field in dataclasses.fields(kind):
        if field.name in data:
            values[field.name] = _convert(field.type, data[field.name], f"{where}.{field.name}")
        elif field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            raise ValueError(f"{where}.{field.name} is missing")
    return kind(**values)
