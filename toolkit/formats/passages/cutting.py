"""Cuts a passage into stretches that the model should see whole."""

from collections.abc import Iterator, Sequence
from itertools import islice

import regex

from seqedge.formats.passages.pieces import Piece, Tag, has_letters, partners, role_of
from seqedge.formats.passages.stretch import Stretch

_SENTENCE_END = regex.compile(r"(?r)[\p{Sentence_Terminal}…:：][\p{Pe}\p{Pf}\p{Pi}\"']*\s*\Z")
_ABBREVIATION = regex.compile(
    r"(?r)(?<![\w'’])(?:\p{Lu}|Mrs?|Ms|Dr|Prof|St|Sra?|Mme|Fig|vs|e\.g|i\.e)\.\s*\Z"
)
_UNFINISHED = regex.compile(r"(?r)[\w,]\s*\Z")
_LOWER_CASE_START = regex.compile(r"\s*\p{Ll}")
_ENDS = ("object", "anchor", "wrap", "gap", "break")
_LOOK_AROUND = 8


def ends_sentence(before: str, after: str = "") -> bool:
    tail = before[-40:]
    return bool(_SENTENCE_END.match(tail)) and not _ABBREVIATION.match(tail) and not runs_on(after)


def runs_on(text: str) -> bool:
    return bool(_LOWER_CASE_START.match(text))


def cut(pieces: Sequence[Piece]) -> Iterator[Piece | Stretch]:
    """The same pieces in the same order, with those that need translating gathered into stretches."""
    partner = partners(pieces)
    walls = [
        index
        for index, piece in enumerate(pieces)
        if role_of(piece) in ("wall", "open", "close") and index not in partner
    ]
    # A stack instead of recursion, since tags may nest as deep as the limit.
    pending: list[Piece | Stretch | range] = _split(pieces, range(len(pieces)), walls)[::-1]
    while pending:
        item = pending.pop()
        if isinstance(item, range):
            pending += _refine(pieces, partner, item)[::-1]
        else:
            yield item


def cut_apart(stretch: Stretch) -> Iterator[Piece | Stretch]:
    """The stretch in parts that hold no tag that a translation could misplace."""
    pieces = stretch.pieces
    walls = [index for index, piece in enumerate(pieces) if role_of(piece) not in (None, "anchor", "wrap")]
    for item in _split(pieces, range(len(pieces)), walls):
        yield from cut(pieces[item.start : item.stop]) if isinstance(item, range) else [item]


def _split(pieces: Sequence[Piece], span: range, walls: Sequence[int]) -> list[Piece | Stretch | range]:
    items: list[Piece | Stretch | range] = []
    start = span.start
    for wall in walls:
        items += [range(start, wall), pieces[wall]]
        start = wall + 1
    return [*items, range(start, span.stop)]


def _refine(pieces: Sequence[Piece], partner: dict[int, int], span: range) -> list[Piece | Stretch | range]:
    if not has_letters(pieces[index] for index in span):
        return list(pieces[span.start : span.stop])
    body = _trimmed(pieces, partner, span)
    walls = _label_walls(pieces, partner, body) or _line_walls(pieces, partner, body)
    inner = _split(pieces, body, walls) if walls else [Stretch(pieces[body.start : body.stop])]
    return [*pieces[span.start : body.start], *inner, *pieces[body.stop : span.stop]]


def _trimmed(pieces: Sequence[Piece], partner: dict[int, int], span: range) -> range:
    def skip(index: int, step: int) -> int:
        while True:
            piece = pieces[index]
            if index in partner:
                first, last = sorted((index, partner[index]))
                if any(role_of(pieces[i]) == "word" or has_letters([pieces[i]]) for i in range(first, last)):
                    return index
                index = partner[index]
            elif not (piece.isspace() if isinstance(piece, str) else piece.role in _ENDS):
                return index
            index += step

    return range(skip(span.start, 1), skip(span.stop - 1, -1) + 1)


def _top_level(partner: dict[int, int], span: range) -> Iterator[int]:
    index = span.start
    while index < span.stop:
        yield index
        index = partner.get(index, index) + 1


def _label_walls(pieces: Sequence[Piece], partner: dict[int, int], span: range) -> list[int]:
    """The ends of pairs that aren't parts of one sentence: a wrapper around it all, or a row of links."""
    top = list(_top_level(partner, span))
    if any(role_of(pieces[index]) == "word" for index in top) or has_letters(pieces[index] for index in top):
        return []
    opens = [index for index in top if index in partner]
    if any(runs_on(_nearest_text(pieces, range(index, partner[index]))) for index in opens[1:]):
        return []
    return [end for index in opens for end in (index, partner[index])]


def _line_walls(pieces: Sequence[Piece], partner: dict[int, int], span: range) -> list[int]:
    """The line ends that a sentence doesn't run across, and the pairs around them."""
    walls: list[int] = []
    opens: list[int] = []
    for index in span:
        piece = pieces[index]
        if not isinstance(piece, Tag):
            continue
        if piece.role == "open":
            opens.append(index)
        elif piece.role == "close":
            del opens[-1:]
        elif piece.role in ("wrap", "gap", "break"):
            before = _nearest_text(pieces, range(index - 1, span.start - 1, -1))
            after = _nearest_text(pieces, range(index + 1, span.stop))
            if piece.role == "break":
                is_wall = bool(opens) or not (_UNFINISHED.match(before[-40:]) and runs_on(after))
            else:
                is_wall = not opens and ends_sentence(before, after)
            if is_wall:
                walls += [index, *opens, *(partner[start] for start in opens)]
                opens = []
    return sorted(walls)


def _nearest_text(pieces: Sequence[Piece], indexes: range) -> str:
    for index in islice(indexes, _LOOK_AROUND):
        piece = pieces[index]
        if isinstance(piece, str) and not piece.isspace():
            return piece
        if role_of(piece) in ("word", "object", "break"):
            break
    return ""
