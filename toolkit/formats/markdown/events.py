"""The CommonMark parser's events, with GitHub's extensions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyromark
from pyromark import Options

from seqedge.formats import limits
from seqedge.formats.passages.pieces import Role
from seqedge.formats.source import LineNumbers, MalformedError

_OPTIONS = (
    Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_MATH
)


@dataclass(frozen=True)
class Event:
    kind: str
    role: Role | None  # "open" at an element's start and "close" at its end
    detail: Any
    start: int
    end: int

    @property
    def link_type(self) -> str:
        return str(self.detail["link_type"]) if self.kind in ("Link", "Image") and self.role == "open" else ""


def events(masked: bytes, source: bytes) -> Iterator[Event]:
    depth = 0
    for event, span in pyromark.events_with_range(masked.decode(), options=_OPTIONS):
        kind, detail = _unpack(event)
        role: Role | None = "open" if kind == "Start" else "close" if kind == "End" else None
        if role:
            kind, detail = _unpack(detail)
            depth += 1 if role == "open" else -1
        if depth > limits.NESTING:
            raise MalformedError(limits.TOO_DEEP, LineNumbers(source).at(span["start"]))
        yield Event(kind, role, detail, span["start"], span["end"])


def _unpack(value: Any) -> tuple[str, Any]:
    return (value, None) if isinstance(value, str) else next(iter(value.items()))
