"""Bookmarks, comments and tracked insertions, which mark a range of text with an element at each end."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from seqedge.formats.passages.pieces import Piece, Tag, role_of

_START, _END = "start of ", "end of "


def range_end(value: Any, key: str, *, is_start: bool) -> Tag:
    return Tag("anchor", value, (_START if is_start else _END) + key)


def paired(pieces: Sequence[Piece]) -> list[Piece]:
    """Makes each range a pair of tags, so that it stays around its words and a reference to it still holds.

    A range that is empty, crosses another pair or leaves the paragraph stays two anchors.
    """
    result = list(pieces)
    starts: list[dict[str, int]] = [{}]  # the ranges that have begun, for each pair that is open
    last_content = -1
    for index, piece in enumerate(pieces):
        role = role_of(piece)
        if role == "open":
            starts.append({})
        elif role == "close" and len(starts) > 1:
            starts.pop()
        elif role in ("close", "wall"):
            starts = [{}]
        elif isinstance(piece, str) or role != "anchor":
            last_content = index
        elif piece.name.startswith(_START):
            starts[-1].setdefault(piece.name.removeprefix(_START), index)
        elif (start := starts[-1].pop(piece.name.removeprefix(_END), index)) < last_content:
            while starts[-1] and next(reversed(starts[-1].values())) > start:
                starts[-1].popitem()
            opening = pieces[start]
            assert isinstance(opening, Tag)
            result[start] = replace(opening, role="open", name=piece.name)
            result[index] = replace(piece, role="close")
    return result
