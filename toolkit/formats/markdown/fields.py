"""Short texts inside syntax: an attribute, a shortcode's parameter, a link's title, a page's title."""

import html

import regex

from seqedge.formats.markdown.syntax.spans import Field
from seqedge.formats.markdown.writing import entities
from seqedge.formats.passages.pieces import Piece, Tag, disarmed, scan

# Themes render some of these texts as Markdown or HTML, and others as they are.
_SYNTAX = regex.compile(
    r"(?s)(?P<open>\[(?=[^\[\]]*+\]\([^()]*+\)))|(?P<close>\]\([^()]*+\))|(?P<wrap>(?<![ \t])[ \t]*+\n\s*+)"
    r"|`[^`]++`|\{\{(?:(?!\{\{|\}\}).)*+\}\}|\{%(?:(?!\{%|%\}).)*+%\}|</?[A-Za-z][^<>]*+>|&#?\w++;"
)
_ACTIVE = regex.compile(r"<(?=[A-Za-z/!?%]|\Z)|\{(?=[{%#]|\Z)|(?<=[}%>])\}|(?<=\])\(")
_QUOTES = {'"': "”", "'": "’"}


def read_plain(text: str) -> list[Piece]:
    def tag(match: regex.Match[str]) -> Tag:
        if match["wrap"]:
            return Tag("break", match[0])
        return Tag(
            "open" if match["open"] else "close" if match["close"] else "word", match[0], text=match[0]
        )

    return list(scan(text, _SYNTAX, tag))


def write_plain(pieces: list[Piece]) -> str:
    """For a place with no escape that every theme knows, so syntax is written with look-alikes."""
    return "".join(disarmed(piece, _ACTIVE) if isinstance(piece, str) else piece.value for piece in pieces)


def read_field(field: Field, quoted: str) -> list[Piece]:
    text = quoted[1:-1]
    if field.style == "parameter":
        return read_plain(text)
    if field.style == "title":
        text = regex.sub(r"\\([[:punct:]])", lambda match: f"&#{ord(match[1])};", text)
    pieces = read_plain(text)
    return [
        html.unescape(p) if isinstance(p, str) else html.unescape(p.value) if p.value[0] == "&" else p
        for p in pieces
    ]


def write_field(field: Field, pieces: list[Piece], quote: str) -> str:
    if field.style == "parameter":
        unquoted = [
            p.replace(quote, _QUOTES[quote]).replace("\\", "＼") if isinstance(p, str) else p for p in pieces
        ]
        return quote + write_plain(unquoted) + quote
    parts = (
        entities(p).replace(quote, html.escape(quote)) if isinstance(p, str) else p.value for p in pieces
    )
    return quote + "".join(parts) + quote
