"""Puts line breaks, cue changes and anchors into a translation, about where they were in the source."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from seqedge.formats.passages.pieces import Piece, Tag
from seqedge.runtime.results import Markup, Segment
from seqedge.runtime.text.scripts import UNSPACED

# French sets a space before some punctuation, and no line may begin with that.
_BOUNDARY = regex.compile(
    rf"(?V1)(?<!«) (?![?!:;»%])|(?<=[{UNSPACED}，。、！？])(?<![เ-ไເ-ໄ្္])(?=[[{UNSPACED}]&&\p{{Lo}}])"
)
_PAUSES = tuple(",;:.!?…，。、；：！？،")
# In characters: how much further a break moves to follow punctuation, if it did so in the source and if not.
_STRONG_PULL, _WEAK_PULL = 15, 4
_WORD_WIDTH = 6


@dataclass(frozen=True)
class Mark:
    tag: Tag
    share: float  # of the source's length that came before it
    follows: str  # the character before it


@dataclass(frozen=True)
class _Spot:
    position: int
    part: int
    start: int
    end: int
    after_pause: bool


def width(part: str | Markup) -> int:
    return len(part) if isinstance(part, str) else _WORD_WIDTH * (part.role == "alone")


def place(parts: Segment, marks: Sequence[Mark]) -> list[Piece | Markup] | None:
    """The parts with the marks between words, outside all pairs. None if there are too few words."""
    if not marks:
        return list(parts)
    spots = list(_spots(parts))
    chosen = _choose(spots, marks, sum(map(width, parts)))
    if chosen is None:
        return None
    at_end = chosen.pop(len(spots), [])
    by_part = defaultdict(list)
    for index, here in chosen.items():
        by_part[spots[index].part].append((spots[index], here))
    result: list[Piece | Markup] = []
    for index, part in enumerate(parts):
        if isinstance(part, Markup):
            result.append(part)
            continue
        position = 0
        for spot, here in by_part[index]:
            result += [part[position : spot.start], *_with_space(here, part[spot.start : spot.end])]
            position = spot.end
        result.append(part[position:])
    return [*result, *(mark.tag for mark in at_end)]


def _spots(parts: Segment) -> Iterator[_Spot]:
    position = depth = 0
    for index, part in enumerate(parts):
        if isinstance(part, Markup):
            depth += {"open": 1, "close": -1, "alone": 0}[part.role]
        elif depth == 0:
            for match in _BOUNDARY.finditer(part):
                start, end = match.span()
                yield _Spot(position + start, index, start, end, part.endswith(_PAUSES, 0, start))
        position += width(part)


def _choose(spots: Sequence[_Spot], marks: Sequence[Mark], length: int) -> dict[int, list[Mark]] | None:
    """Marks by the index of their spot, in their old order. One past the last spot is the end."""
    positions = [spot.position for spot in spots]
    needed = sum(mark.tag.role in ("gap", "break") for mark in marks)
    if needed > len(spots):
        return None
    chosen: dict[int, list[Mark]] = defaultdict(list)
    first = 0
    for mark in marks:
        wanted = mark.share * length
        nearest = bisect_left(positions, wanted)
        if mark.tag.role == "anchor":
            if nearest and (
                nearest == len(spots) or wanted - positions[nearest - 1] < positions[nearest] - wanted
            ):
                nearest -= 1
            first = min(max(nearest, first), len(spots) - needed)
            chosen[first].append(mark)
            continue
        needed -= mark.tag.role != "wrap"
        last = len(spots) - needed - 1
        if first <= last:
            nearest = min(max(nearest, first), last)
            pull = _STRONG_PULL if mark.follows in _PAUSES else _WEAK_PULL
            nearby = range(max(first, nearest - 4), min(last, nearest + 4) + 1)
            _, best = min((abs(positions[i] - wanted) - pull * spots[i].after_pause, i) for i in nearby)
            chosen[best].append(mark)
            first = best + 1
    return chosen


def _with_space(marks: Sequence[Mark], space: str) -> list[Piece]:
    pieces: list[Piece] = [mark.tag for mark in marks]
    if all(mark.tag.role == "anchor" for mark in marks):
        pieces.insert(next((i for i, mark in enumerate(marks) if mark.follows == " "), len(marks)), space)
    return pieces
