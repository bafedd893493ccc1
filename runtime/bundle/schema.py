"""Frozen dataclasses to JSON and back, with their types checked.

A validation library would do this, but the small install has none.
"""

import dataclasses
import types
import typing
from typing import Any, Literal, TypeVar, cast

T = TypeVar("T")

_TAGS = "kind", "name"


def from_json(kind: type[T], data: object, where: str) -> T:
    """Raises ValueError with the path of the first field that doesn't fit. Unknown fields are ignored."""
    return cast(T, _convert(kind, data, where))


def to_json(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {_key(field): to_json(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    return list(map(to_json, value)) if isinstance(value, tuple | list) else value


def _key(field: dataclasses.Field[Any]) -> str:
    """A field that was renamed keeps the key that released bundles have."""
    return str(field.metadata.get("key", field.name))


def _convert(kind: Any, value: Any, where: str) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        if value is None and types.NoneType in arguments:
            return None
        return _convert(_member(arguments, value, where), value, where)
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


def _member(union: tuple[Any, ...], value: Any, where: str) -> Any:
    """Records in one union each have a tag: a `kind` or a `name` with values of its own."""
    records = [kind for kind in union if dataclasses.is_dataclass(kind)]
    if len(records) < 2 or not isinstance(value, dict):
        return union[0]
    for record in records:
        for field in dataclasses.fields(record):
            if field.name in _TAGS and value.get(field.name) in typing.get_args(field.type):
                return record
    raise ValueError(f"{where} can't be a {value.get('kind', value.get('name'))!r:.40}")


def _record(kind: Any, data: dict[str, Any], where: str) -> Any:
    values = {}
    for field in dataclasses.fields(kind):
        if (key := _key(field)) in data:
            values[field.name] = _convert(field.type, data[key], f"{where}.{key}")
        elif field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            raise ValueError(f"{where}.{key} is missing")
    return kind(**values)
