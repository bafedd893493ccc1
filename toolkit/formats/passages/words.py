"""Words that markup cuts in two, made whole for the translator: styled initials, and raised endings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from seqedge.formats.passages.pieces import Piece, Tag, partners, role_of
from seqedge.runtime.text.segments import merge_text

STYLED_WORD = "styled word"  # the name of the pair around a word with a styled initial

_INITIAL = regex.compile(r"(?r)(?<![\w'’])\p{Lu}\p{M}*")
_ONLY_AN_INITIAL = regex.compile(r"[\s\p{P}]*+\p{Lu}\p{M}*+")
_REST = regex.compile(r"(?:[\p{Ll}\p{M}]++|[\p{Lu}\p{M}]++)(?!\w)")
_FIRST_LETTER = regex.compile(r"\p{L}\p{M}*+")
# English and French, with # for a placeholder. After a year, a raised e marks an estimate.
_ORDINAL = regex.compile(r"(?i)(?:[\d#]\^(?:st|nd|rd|th)|1\^(?:er|[eè]?re)|(?<!\d)\d\d?\^(?:e|[eè]me))\Z")
_RAISED = regex.compile(r"(?i)<sup\b[^<>]*+>(\p{L}++)</sup>")
_INDEXES = ("sub", "sup")


@dataclass(frozen=True)
class _Initial:
    """The tags on the two sides of a first letter."""

    before: Sequence[Piece]
    after: Sequence[Piece]


def with_whole_words(pieces: Sequence[Piece]) -> list[Piece]:
    """With no tag after an initial or before an ordinal's ending. `with_initials` is the way back."""
    if not any(isinstance(piece, Tag) for piece in pieces):
        return list(pieces)
    return _with_initials_joined(merge_text(_with_endings_lowered(pieces)))


def with_initials(pieces: Sequence[Piece]) -> list[Piece]:
    """A translation, with the tags of each styled initial around the letter that has taken its place."""
    result: list[Piece] = []
    waiting: list[Piece] = []  # for the next letter
    for piece in pieces:
        if isinstance(piece, str) and waiting and (letter := _FIRST_LETTER.search(piece)):
            result += [piece[: letter.end()], *waiting, piece[letter.end() :]]
            waiting = []
        elif isinstance(piece, str) or piece.role not in ("open", "close"):
            result.append(piece)
        elif piece.name == STYLED_WORD and piece.role == "open":
            result += [*waiting, *piece.value.before]
            waiting = list(piece.value.after)
        else:
            result += [*waiting, *(piece.value if piece.name == STYLED_WORD else [piece])]
            waiting = []
    return merge_text(result)


def _with_endings_lowered(pieces: Sequence[Piece]) -> Iterator[Piece]:
    """Each language writes an ordinal in its own way, so the tags around "rd" are left out."""
    index = 0
    while index < len(pieces):
        piece, before = pieces[index], pieces[index - 1] if index else ""
        ending, length = _raised(pieces[index : index + 3]) if isinstance(piece, Tag) else ("", 1)
        number = before[-4:] if isinstance(before, str) else "#" * (before.role == "word")
        is_ordinal = bool(ending and _ORDINAL.search(f"{number}^{ending}"))
        yield ending if is_ordinal else piece
        index += length if is_ordinal else 1


def _raised(pieces: Sequence[Piece]) -> tuple[str, int]:
    """The letters of a superscript that the pieces begin with, and how many pieces it takes."""
    match pieces:
        case Tag(role="word", text=text), *_ if raised := _RAISED.fullmatch(text):
            return raised[1], 1
        case Tag(role="open", name=name), str(text), Tag(role="close") if name.lstrip("<") == "sup":
            return text, 3
    return "", 1


def _with_initials_joined(pieces: list[Piece]) -> list[Piece]:
    """Makes one pair of the tags in <big>L</big><small>AST</small>, L<small>AST</small> or <b>L</b>ast."""
    partner = partners(pieces)
    written: list[list[Piece]] = [[piece] for piece in pieces]
    taken = -1  # the last piece of the latest styled word
    for index, piece in enumerate(pieces):
        if index <= taken or not isinstance(piece, str) or not (initial := _INITIAL.match(piece[-8:])):
            continue
        closed = _run_end(pieces, partner, index + 1, "close")
        opened = min(_run_end(pieces, partner, closed, "open"), closed + 1)
        letters = _run_end(pieces, partner, opened, "open")
        text = pieces[letters] if letters < len(pieces) else None
        if not (isinstance(text, str) and (rest := _REST.match(text))):
            continue
        closes = closed - index - 1
        first, last = index - closes, partner[closed] if opened > closed else opened
        if closes and not (
            first > taken and partner[closed - 1] == first and _ONLY_AN_INITIAL.fullmatch(piece)
        ):
            continue
        tags = _Initial(pieces[first:index], pieces[index + 1 : opened])
        written[first:opened] = [[] for _ in range(first, opened)]
        head = "" if closes else piece[: -len(initial[0])]
        start: list[Piece] = [head, Tag("open", tags, STYLED_WORD), piece[len(head) :]]
        if opened > closed:
            written[index], written[last] = start, [Tag("close", [pieces[last]], STYLED_WORD)]
        else:
            written[index] = start
            written[opened] = [rest[0], Tag("close", [], STYLED_WORD), text[rest.end() :]]
        taken = last
    return merge_text(piece for items in written for piece in items)


def _run_end(pieces: Sequence[Piece], partner: dict[int, int], index: int, role: str) -> int:
    """The end of the paired tags of one role from `index` on. The <sub> of V<sub>in</sub> is no style."""
    while index in partner and role_of(piece := pieces[index]) == role:
        if isinstance(piece, Tag) and piece.name.lstrip("<") in _INDEXES:
            break
        index += 1
    return index
