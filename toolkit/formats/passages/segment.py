"""A run of text and tags as the translator sees it, and the way back from its translation.

Line breaks, cue changes and bookmarks are hidden from the model. They go back into the translation about
where they were in the source.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import regex

from seqedge.formats.passages.pieces import Piece, Tag, has_letters, is_read, partners
from seqedge.runtime.results import Markup, Segment
from seqedge.runtime.text.scripts import SPACED_LETTER, UNSPACED
from seqedge.runtime.text.segments import merge_text

# French sets a space before some punctuation, and no line may begin with that.
_BOUNDARY = regex.compile(
    rf"(?V1)(?<!«) (?![?!:;»%])|(?<=[{UNSPACED}，。、！？])(?<![เ-ไເ-ໄ្္])(?=[[{UNSPACED}]&&\p{{Lo}}])"
)
_PAUSES = tuple(",;:.!?…，。、；：！？،")
# In characters: how much further a break moves to follow punctuation, if it did so in the source and if not.
_STRONG_PULL, _WEAK_PULL = 15, 4
_WORD_WIDTH = 6

_SPACES = regex.compile(r"[ \t\n\r\f\v\x1c-\x1e\x85\u2028\u2029]+")
_SOFT_HYPHEN = "\xad"  # would hide its word from the model
_CONTROL = regex.compile(r"[\x00-\x08\x0e-\x1b\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_UNSPACED_JOIN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}，、]{2}")
_WORD_END = regex.compile(rf"(?rV1){SPACED_LETTER}+")
_WORD_REST = regex.compile(r"\p{Ll}[\p{Ll}\p{M}]*")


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


def _width(part: str | Markup) -> int:
    return len(part) if isinstance(part, str) else _WORD_WIDTH * (part.role == "alone")


def _place(parts: Segment, marks: Sequence[Mark]) -> list[Piece | Markup] | None:
    """The parts with the marks between words, outside all pairs. None if there are too few words."""
    if not marks:
        return list(parts)
    spots = list(_spots(parts))
    chosen = _choose(spots, marks, sum(map(_width, parts)))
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
        position += _width(part)


def _choose(spots: Sequence[_Spot], marks: Sequence[Mark], length: int) -> dict[int, list[Mark]] | None:
    """Marks by the index of their spot, in their old order. One past the last spot is the end."""
    positions = [spot.position for spot in spots]
    needed = sum(mark.tag.role in ("firm_wrap", "break") for mark in marks)
    if needed > len(spots):
        return None
    chosen: dict[int, list[Mark]] = defaultdict(list)
    first = 0
    for mark in marks:
        wanted = mark.share * length
        nearest = bisect_left(positions, wanted)
        if mark.tag.role == "position":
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
    if all(mark.tag.role == "position" for mark in marks):
        pieces.insert(next((i for i, mark in enumerate(marks) if mark.follows == " "), len(marks)), space)
    return pieces


class TaggedSegment:
    """Pieces whose pairs are all matched, and that hold no boundary."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces = pieces
        self.result: list[Piece | TaggedSegment] = list(pieces)
        self._stands_for: dict[Markup, Sequence[Piece]] = {}
        self._marks: list[Mark] = []
        self.segment = _tidy(_around_whole_words(merge_text(self._parts())))
        # Segments with one key have one translation. Markup compares equal whatever its text.
        self.key = self.segment, tuple(markup.text for markup in self._stands_for)

    def cleaned(self, translation: Segment) -> Segment:
        """Without control characters, which few formats can hold, unless the source had them."""
        own = {found for part in self.segment if isinstance(part, str) for found in _CONTROL.findall(part)}
        return _tidy(
            _CONTROL.sub(lambda match: match[0] * (match[0] in own), part) if isinstance(part, str) else part
            for part in translation
        )

    def restore(self, parts: Segment) -> list[Piece] | None:
        """A cleaned translation as pieces, or None where its markup can't stand where it was put."""
        if parts == self.segment:
            return list(self.pieces)
        if not self._is_sound(parts) or (placed := _place(parts, self._marks)) is None:
            return None
        first, last = self.pieces[0], self.pieces[-1]
        pieces: list[Piece] = [first[: len(first) - len(first.lstrip(" "))] if isinstance(first, str) else ""]
        for part in placed:
            pieces += self._stands_for[part] if isinstance(part, Markup) else [part]
        return merge_text([*pieces, last[len(last.rstrip(" ")) :] if isinstance(last, str) else ""])

    def _parts(self) -> list[str | Markup]:
        pieces, partner = self.pieces, partners(self.pieces)
        letters = [0, *accumulate(has_letters([piece]) for piece in pieces)]
        parts: list[str | Markup] = []
        keys: list[int] = []
        marks: list[tuple[Tag, int, str]] = []
        before = ""
        index = length = 0
        while index < len(pieces):
            piece, last = pieces[index], index
            part: str | Markup
            if isinstance(piece, str):
                part = piece
            elif piece.role == "close":
                part = Markup(keys.pop(), "close", piece.text)
            elif piece.role == "open" and (
                letters[partner[index]] > letters[index] or is_read(pieces[index : partner[index]])
            ):
                part = Markup(len(self._stands_for), "open", piece.text)
                keys.append(part.key)
            elif piece.role in ("open", "word", "object"):
                part, last = (
                    Markup(len(self._stands_for), "alone", piece.text, piece.number),
                    partner.get(index, index),
                )
            else:
                marks.append((piece, length, before))
                after = pieces[index + 1]
                is_unspaced = isinstance(after, str) and _UNSPACED_JOIN.match(before + after[:1])
                part = "" if piece.role == "position" or is_unspaced else " "
            if isinstance(part, Markup):
                self._stands_for[part] = pieces[index : last + 1]
            parts.append(part)
            length += _width(part)
            before = (part[-1:] or before) if isinstance(part, str) else ""
            index = last + 1
        self._marks = [Mark(tag, position / length, follows) for tag, position, follows in marks]
        return parts

    def _is_sound(self, parts: Segment) -> bool:
        layout = _layout(parts)
        if layout is None or layout != _layout(self.segment):
            return False
        if not _wordless(parts) <= _wordless(self.segment):
            return False
        return self._ordered(parts) == self._ordered(self.segment)

    def _ordered(self, parts: Segment) -> list[Piece]:
        pieces = (piece for part in parts if isinstance(part, Markup) for piece in self._stands_for[part])
        return [piece for piece in pieces if isinstance(piece, Tag) and piece.ordered]


def _layout(parts: Segment) -> dict[Markup, int | None] | None:
    """The pair that each markup stands in. None if one is repeated or crossed."""
    parents: dict[Markup, int | None] = {}
    opens: list[int] = []
    for part in parts:
        if isinstance(part, str):
            continue
        if part in parents or (part.role == "close" and (not opens or opens.pop() != part.key)):
            return None
        parents[part] = opens[-1] if opens else None
        if part.role == "open":
            opens.append(part.key)
    return parents


def _wordless(parts: Segment) -> set[int]:
    """The innermost pairs that are around no word."""
    keys = set()
    awaits_word = False
    for part in parts:
        if isinstance(part, str):
            awaits_word = awaits_word and not any(map(str.isalnum, part))
            continue
        if awaits_word and part.role == "close":
            keys.add(part.key)
        awaits_word = part.role == "open"
    return keys


def _tidy(parts: Iterable[str | Markup]) -> Segment:
    """On one line, with single spaces, none of them at either end or just inside a pair."""
    result: list[str | Markup] = []
    opens: list[Markup] = []
    space_due = False
    for part in merge_text(parts):
        space_after = False
        if isinstance(part, str):
            text = _SPACES.sub(" ", part.replace(_SOFT_HYPHEN, ""))
            space_due |= text.startswith(" ")
            part, space_after = text.strip(" "), text.endswith(" ")
            if not part:
                continue
        elif part.role == "open":
            opens.append(part)
            continue
        elif part.role == "close":
            result += [*opens, part]
            opens = []
            continue
        result += [" " if space_due and result else "", *opens, part]
        opens, space_due = [], space_after
    return tuple(merge_text([*result, *opens]))


def _around_whole_words(parts: list[str | Markup]) -> list[str | Markup]:
    """Widens a pair that begins or ends inside a word, since half a word has no translation."""
    for index in range(1, len(parts) - 1):
        before, markup, after = parts[index - 1 : index + 2]
        if not (isinstance(before, str) and isinstance(markup, Markup) and isinstance(after, str)):
            continue
        head, tail = _WORD_END.match(before[-40:]), _WORD_REST.match(after)
        if head and tail and markup.role == "open":
            parts[index - 1], parts[index + 1] = before[: -len(head[0])], head[0] + after
        elif head and tail and markup.role == "close":
            parts[index - 1], parts[index + 1] = before + tail[0], after[tail.end() :]
    return parts
