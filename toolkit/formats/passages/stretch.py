"""A run of text and tags as the translator sees it, and the way back from its translation."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

import regex

from seqedge.formats.passages.pieces import Piece, Tag, has_letters, merged, partners
from seqedge.formats.passages.placing import Mark, place, width
from seqedge.runtime.results import Markup, Segment
from seqedge.runtime.text.scripts import SPACED_LETTER

_SPACES = regex.compile(r"[ \t\n\r\f\v\x1c-\x1e\x85\u2028\u2029]+")
_SOFT_HYPHEN = "\xad"  # would hide its word from the model
_CONTROL = regex.compile(r"[\x00-\x08\x0e-\x1b\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_UNSPACED_JOIN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}，、]{2}")
_WORD_END = regex.compile(rf"(?rV1){SPACED_LETTER}+")
_WORD_REST = regex.compile(r"\p{Ll}[\p{Ll}\p{M}]*")


class Stretch:
    """Pieces whose pairs are all matched, and that hold no wall."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces = pieces
        self.result: list[Piece | Stretch] = list(pieces)
        self._stands_for: dict[Markup, Sequence[Piece]] = {}
        self._marks: list[Mark] = []
        self.segment = _tidy(_around_whole_words(merged(self._parts())))
        # Stretches with one key have one translation. Markup compares equal whatever its text.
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
        if not self._is_sound(parts) or (placed := place(parts, self._marks)) is None:
            return None
        first, last = self.pieces[0], self.pieces[-1]
        pieces: list[Piece] = [first[: len(first) - len(first.lstrip(" "))] if isinstance(first, str) else ""]
        for part in placed:
            pieces += self._stands_for[part] if isinstance(part, Markup) else [part]
        return merged([*pieces, last[len(last.rstrip(" ")) :] if isinstance(last, str) else ""])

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
            elif piece.role == "open" and letters[partner[index]] > letters[index]:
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
                part = "" if piece.role == "anchor" or is_unspaced else " "
            if isinstance(part, Markup):
                self._stands_for[part] = pieces[index : last + 1]
            parts.append(part)
            length += width(part)
            before = (part[-1:] or before) if isinstance(part, str) else ""
            index = last + 1
        self._marks = [Mark(tag, position / length, follows) for tag, position, follows in marks]
        return parts

    def _is_sound(self, parts: Segment) -> bool:
        layout = _layout(parts)
        if layout is None or layout != _layout(self.segment):
            return False
        return self._ordered(parts) == self._ordered(self.segment)

    def _ordered(self, parts: Segment) -> list[Piece]:
        pieces = (piece for part in parts if isinstance(part, Markup) for piece in self._stands_for[part])
        return [piece for piece in pieces if isinstance(piece, Tag) and piece.ordered]


def _layout(parts: Segment) -> dict[Markup, int | None] | None:
    """The pair that each markup stands in. None if one is repeated, crossed, or around no word."""
    parents: dict[Markup, int | None] = {}
    opens: list[int] = []
    awaits_word = False
    for part in parts:
        if isinstance(part, str):
            awaits_word = awaits_word and not any(map(str.isalnum, part))
            continue
        if part in parents or (
            part.role == "close" and (awaits_word or not opens or opens.pop() != part.key)
        ):
            return None
        parents[part] = opens[-1] if opens else None
        awaits_word = part.role == "open"
        if awaits_word:
            opens.append(part.key)
    return parents


def _tidy(parts: Iterable[str | Markup]) -> Segment:
    """On one line, with single spaces, none of them at either end or just inside a pair."""
    result: list[str | Markup] = []
    opens: list[Markup] = []
    space_due = False
    for part in merged(parts):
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
    return tuple(merged([*result, *opens]))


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
