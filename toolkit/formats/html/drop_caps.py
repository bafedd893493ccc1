"""A paragraph's first letter in an element of its own. The word is translated whole, and cut again."""

from dataclasses import dataclass

import regex

from seqedge.formats.passages.pieces import Piece, merged, role_of

_INITIAL = regex.compile(r"\s*[\p{Pi}\p{Ps}\p{Pf}\"'¿¡]*\s?(?=\w)\X")
_NAMED = regex.compile(r"(?i)drop|initial|first-?letter|lettrine")


@dataclass(frozen=True)
class DropCap:
    opening: list[Piece]
    closing: list[Piece]

    def around_first_letter(self, pieces: list[Piece]) -> list[Piece]:
        for index, piece in enumerate(pieces):
            if isinstance(piece, str) and (initial := _INITIAL.match(piece)):
                start = _skip(pieces, index - 1, "open", -1) + 1
                cap = [*self.opening, initial[0], *self.closing]
                return [
                    *pieces[:start],
                    *cap,
                    *pieces[start:index],
                    piece[initial.end() :],
                    *pieces[index + 1 :],
                ]
        return [*self.opening, *self.closing, *pieces]


def without_drop_cap(pieces: list[Piece], page: str) -> tuple[list[Piece], DropCap | None]:
    index = next(i for i, piece in enumerate(pieces) if isinstance(piece, str) and piece.strip())
    end = _skip(pieces, index + 1, "close", 1)
    start, rest = index - (end - index - 1), _skip(pieces, end, "open", 1)
    initial, after = str(pieces[index]), pieces[rest] if rest < len(pieces) else None
    if not (_skip(pieces, index - 1, "open", -1) < start < index and isinstance(after, str)):
        return pieces, None
    spans = (span for tag in pieces[start:index] if not isinstance(tag, str) for span in tag.value)
    is_named = any(_NAMED.search(page, *span) for span in spans if isinstance(span, tuple))
    if not _INITIAL.fullmatch(initial) or not (is_named or regex.match(r"[\p{Ll}\p{Lu}]", after)):
        return pieces, None
    joined = merged([*pieces[:start], *pieces[end:rest], initial, *pieces[rest:]])
    return joined, DropCap(pieces[start:index], pieces[index + 1 : end])


def _skip(pieces: list[Piece], index: int, role: str, step: int) -> int:
    while 0 <= index < len(pieces) and role_of(pieces[index]) == role:
        index += step
    return index
