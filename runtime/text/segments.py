"""The form of a segment: its strings are merged, and its pairs of markup are nested."""

from collections.abc import Iterable
from itertools import groupby
from typing import TypeVar

from seqedge.runtime.results import Markup

MAX_NESTING = 200

T = TypeVar("T")


def merge_text(parts: Iterable[str | T]) -> list[str | T]:
    """The same parts, with no empty string and no two strings side by side."""
    merged: list[str | T] = []
    for is_text, run in groupby((part for part in parts if part != ""), lambda part: isinstance(part, str)):
        members = list(run)
        merged += ["".join(map(str, members))] if is_text else members
    return merged


def nesting_fault(segment: Iterable[str | Markup]) -> str | None:
    """What is wrong, unless each pair opens before it closes, none crosses another, and none is too deep."""
    keys = []
    for part in segment:
        if isinstance(part, Markup) and part.role == "open":
            keys.append(part.key)
            if len(keys) > MAX_NESTING:
                return f"Markup is nested more than {MAX_NESTING} deep."
        elif isinstance(part, Markup) and part.role == "close" and (not keys or keys.pop() != part.key):
            return f"Markup {part.key} closes a pair that isn't the innermost open one."
    return f"Markup {keys[-1]} is never closed." if keys else None
