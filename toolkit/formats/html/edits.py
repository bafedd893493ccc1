"""Replacements in a page that are made wherever their part of the page is copied to."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import AnyStr, Generic

from seqedge.formats.source import splice


class Edits(Generic[AnyStr]):
    """A translated attribute is one: it lies inside a tag, and the tag moves with its words."""

    def __init__(self, text: AnyStr, edits: Iterable[tuple[int, int, AnyStr]]) -> None:
        self._text: AnyStr = text
        self._edits: list[tuple[int, int, AnyStr]] = sorted(edits, key=lambda edit: edit[:2])
        self._ends = [end for _, end, _ in self._edits]

    def copy(self, start: int, end: int) -> AnyStr:
        """A part of the page, edited. An insertion between two parts belongs to the first."""
        inside = self._edits[bisect_left(self._ends, start + 1) : bisect_left(self._ends, end + 1)]
        return splice(
            self._text[start:end], [(first - start, last - start, new) for first, last, new in inside]
        )
