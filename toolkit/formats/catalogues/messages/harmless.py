"""Keeps what a model writes into a message from being read as syntax."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from seqedge.formats.catalogues.messages.markup import BOUNDED
from seqedge.formats.passages.pieces import Piece, Tag, disarmed

# Light markup, by the character that a source must have as plain text for a translation to have it too.
_LIGHT_MARKUP = {
    "*": regex.compile(r"\*"),
    "\\": regex.compile(r"\\"),
    "`": regex.compile(r"`"),
    "[": regex.compile(r"[\[\]]"),
    "_": regex.compile(r"(?<![^\W_])_|_(?![^\W_])"),
    "~": regex.compile(r"~(?=~)|(?<=~)~"),
    "#": regex.compile(r"\A#(?=#*\s)"),
    ">": regex.compile(r"\A>"),
}
_LEADING_DASH = regex.compile(r"\A(\s*)(?:[-‐–—•]++(?:\s++|(?=\p{L})|\Z))++")
# What reStructuredText allows just outside inline markup. Markdown allows more.
_MAY_PRECEDE = regex.compile(r"""(?V1)[\s\-:/'"<(\[{[\p{P}--\p{ASCII}]]""")
_MAY_FOLLOW = regex.compile(r"""(?V1)[\s\-.,:;!?\\/'")\]}>[\p{P}--\p{ASCII}]]""")


def without_new_markup(result: Sequence[Piece], source: Sequence[Piece]) -> list[Piece]:
    """The translation without a dash or markup that its source lacks, and with its own markup readable."""
    own = "".join(piece for piece in source if isinstance(piece, str))
    has_dash = any(
        _begins(source, i) and _LEADING_DASH.match(p) for i, p in enumerate(source) if isinstance(p, str)
    )
    pieces = list(result)
    for index, piece in enumerate(pieces):
        if not isinstance(piece, str):
            continue
        if not has_dash and _begins(pieces, index):
            piece = _LEADING_DASH.sub(r"\1", piece)
        for sign, pattern in _LIGHT_MARKUP.items():
            if sign not in own:
                piece = disarmed(piece, pattern)
        pieces[index] = piece
    in_source = set(_run_together(source))
    spaced = {pair for pair in _run_together(pieces) if pair not in in_source}
    return [
        part
        for piece in pieces
        for part in (" " * ((piece, "open") in spaced), piece, " " * ((piece, "close") in spaced))
        if part != ""
    ]


def _run_together(pieces: Sequence[Piece]) -> Iterator[tuple[Piece, str]]:
    """The ends of markup that touch something that keeps them from being read."""
    for before, after in pairwise(piece for piece in pieces if piece != ""):
        if _is_bounded(after, "open") and (
            not _MAY_PRECEDE.match(before[-1]) if isinstance(before, str) else _is_bounded(before, "close")
        ):
            yield after, "open"
        elif _is_bounded(before, "close") and isinstance(after, str) and not _MAY_FOLLOW.match(after[0]):
            yield before, "close"


def _begins(pieces: Sequence[Piece], index: int) -> bool:
    """Whether the piece begins the message, one of its lines, or the inside of a pair of tags."""
    previous = pieces[index - 1] if index else None
    return previous is None or (isinstance(previous, Tag) and previous.role in ("open", "wall", "break"))


def _is_bounded(piece: Piece, end: str) -> bool:
    return isinstance(piece, Tag) and piece.name.startswith(BOUNDED) and piece.role in (end, "word")
