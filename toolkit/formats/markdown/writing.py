"""Writes a translation as Markdown in which the text stays text.

A field is a short text inside syntax: an attribute, a shortcode's parameter, a link's or a page's title.
"""

import html
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import regex

from seqedge.formats.markdown.reading import InlineRun, TagSource
from seqedge.formats.markdown.spans import Field
from seqedge.formats.passages.pieces import Piece, Tag, disarmed, joined, role_of, scan
from seqedge.runtime.text.segments import merge_text

MOST_CAUTION = 2

_ELEMENTS = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del", "==": "mark", "^^": "ins"}
_SPECIAL = regex.compile(
    r"[\\`*\[\]<|~${}]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|&(?=[#\w]+;)|([=^+%])(?=\1)|(?<!\S)\^"
    r"|(?P<elsewhere>[#:@=^+%/])"  # syntax to some generator, as its author knew who escaped it
)
# A template engine reads the page before Markdown does, and knows no backslash.
_TEMPLATE_START = regex.compile(r"\{(?=[{%#:.!*]|\Z)|<(?=[%?])")
_BLOCK_START = regex.compile(
    r"\A(?:[#>+=:-]|[!?/@](?=[!?/@\[])|\d{1,9}\K[.)](?= |\Z)|(?=(?:import|export)\b)\w)"
)
_HEADING_END = regex.compile(r"(?<= )#(?=#*\Z)")
# Python-Markdown, the most sparing of the parsers, takes a backslash before these alone.
_BACKSLASHED = "\\`*_[]()>#+-.!"
_NAMED = {"<": "&lt;", "&": "&amp;", "\xa0": "&nbsp;"}

# Themes render some of these texts as Markdown or HTML, and others as they are.
_FIELD_SYNTAX = regex.compile(
    r"(?s)(?P<open>\[(?=[^\[\]]*+\]\([^()]*+\)))|(?P<close>\]\([^()]*+\))|(?P<wrap>(?<![ \t])[ \t]*+\n\s*+)"
    r"|`[^`]++`|\{\{(?:(?!\{\{|\}\}).)*+\}\}|\{%(?:(?!\{%|%\}).)*+%\}|</?[A-Za-z][^<>]*+>|&#?\w++;"
)
_ACTIVE_IN_FIELD = regex.compile(r"<(?=[A-Za-z/!?%]|\Z)|\{(?=[{%#]|\Z)|(?<=[}%>])\}|(?<=\])\(")
_QUOTES = {'"': "”", "'": "’"}


def draft(
    pieces: list[Piece], run: InlineRun, source: str, caution: int, jsx: bool
) -> tuple[str, list[Piece]]:
    """The run as Markdown, and the pieces that it should read back as.

    At caution 0, what the author left unescaped stays so. At 1, everything is escaped, and the lines are
    joined. At 2, emphasis is written as HTML, which doesn't depend on the characters beside it.
    """
    if caution == MOST_CAUTION or _has_doubtful_tildes(pieces):
        pieces = [_as_html(piece) for piece in pieces]
    if caution:
        pieces = _unwrapped(pieces)
    references = set(regex.findall(r"\]\[[^\[\]]+\]", source))
    own = {character for piece in run.pieces if isinstance(piece, str) for character in piece}
    plain = set() if caution else own - run.escaped
    if jsx:
        plain -= set("{}<")  # Each would begin code, and a page with broken code can't be read again.
    # A backslash is no escape in HTML, and before a bracket it may begin math.
    in_html = caution == MOST_CAUTION or any(span.in_raw_html for span in run.spans)
    written: list[str] = []
    starts_line = True
    for index, piece in enumerate(pieces):
        if isinstance(piece, Tag):
            value = piece.value.written
            if caution and value.startswith("[") and written and regex.fullmatch(r"\[\^.*\]", written[-1]):
                written.append(" ")  # or the footnote and the link would read as one reference
            is_own_label = value.startswith("][") and written[-2:] == ["[", value[2:-1]]
            written.append("]" if is_own_label and caution == 0 and value not in references else value)
            starts_line = "\n" in value and piece.role in ("wrap", "boundary")
            continue
        text = _escape(piece, plain, in_html, run.escaped)
        if starts_line and not (
            caution == 0 and index == 0 and source[:2] == text[:2] and not text[0].isalpha()
        ):
            text = _BLOCK_START.sub(lambda match: _escaped(match[0], in_html), text)
        if caution and text.startswith(("(", ":")) and written and written[-1].endswith("]"):
            text = _escaped(text[0], in_html) + text[1:]
        following = pieces[index + 1] if index + 1 < len(pieces) else None
        # A bare address is a link only where no letter touches it.
        if index and _is_bare_address(pieces[index - 1]) and piece[0] not in " .,:;!?)'\"":
            text = " " + text
        if following and _is_bare_address(following) and piece[-1].isalnum():
            text += " "
        if following is None:
            text = _HEADING_END.sub(r"\\#", text)
        elif text.endswith("!") and isinstance(following, Tag) and following.value.written.startswith("["):
            text = text[:-1] + "\\!"
        written.append(text)
    return "".join(written), pieces


def reads_as(found: Sequence[Piece], meant: Sequence[Piece]) -> bool:
    """Whether both have the same text, and the same tags of those that a parser recognises."""

    def spelling(piece: Piece) -> str:
        if isinstance(piece, str):
            return piece
        # Escaped template code is kept as a word, but it is text all the same.
        is_text = not piece.value.is_parsed and piece.value.shown.startswith("{")
        return str(piece.value.shown if is_text else piece.value.written)

    def reading(pieces: Sequence[Piece]) -> tuple[str, list[str]]:
        whole = "".join(map(spelling, pieces))
        parsed = [p.value.written.strip() for p in pieces if isinstance(p, Tag) and p.value.is_parsed]
        return "".join(whole.split()), parsed

    return reading(found) == reading(meant)


def _escape(text: str, plain: set[str], in_html: bool, escaped_in_source: set[str]) -> str:
    def escaped(match: regex.Match[str]) -> str:
        if match["elsewhere"]:
            return _escaped(match[0], in_html) if match[0] in escaped_in_source else match[0]
        is_bare = match[0] in plain and not _TEMPLATE_START.match(text, match.start())
        return match[0] if is_bare else _escaped(match[0], in_html)

    return _SPECIAL.sub(escaped, text).replace("\xa0", _NAMED["\xa0"]).replace("\n", "&#10;")


def _escaped(character: str, in_html: bool) -> str:
    if character in _BACKSLASHED and not in_html:
        return "\\" + character
    return _NAMED.get(character, f"&#{ord(character)};")


def _is_bare_address(piece: Piece) -> bool:
    return isinstance(piece, Tag) and not piece.value.is_parsed and piece.text.startswith(("http", "www."))


def _unwrapped(pieces: list[Piece]) -> list[Piece]:
    """With a space for each line break between words. Those beside a boundary lay out the source."""
    roles = [None, *map(role_of, pieces), None]
    return merge_text(
        " " if roles[index + 1] == "wrap" and "boundary" not in (roles[index], roles[index + 2]) else piece
        for index, piece in enumerate(pieces)
    )


def _has_doubtful_tildes(pieces: Sequence[Piece]) -> bool:
    """Parsers disagree about a ~~ that touches a word on its outer side."""
    return any(
        isinstance(piece, Tag) and piece.name == "Strikethrough" and isinstance(outer, str) and edge.isalnum()
        for left, right in pairwise(pieces)
        for piece, outer, role, edge in (
            (right, left, "open", str(left)[-1]),
            (left, right, "close", str(right)[0]),
        )
        if role_of(piece) == role
    )


def _as_html(piece: Piece) -> Piece:
    if isinstance(piece, Tag) and piece.name in _ELEMENTS:
        attributes = piece.value.written.strip().lstrip("*_~=^")
        return replace(
            piece, value=TagSource(f"<{'/' * (piece.role == 'close')}{_ELEMENTS[piece.name]}>{attributes}")
        )
    return piece


def read_plain(text: str) -> list[Piece]:
    def tag(match: regex.Match[str]) -> Tag:
        if match["wrap"]:
            return Tag("break", match[0])
        return Tag(
            "open" if match["open"] else "close" if match["close"] else "word", match[0], text=match[0]
        )

    return list(scan(text, _FIELD_SYNTAX, tag))


def write_plain(pieces: list[Piece]) -> str:
    """For a place with no escape that every theme knows, so syntax is written with look-alikes."""
    return joined(pieces, lambda text: disarmed(text, _ACTIVE_IN_FIELD))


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

    def escape(text: str) -> str:
        return _escape(text, set(), in_html=True, escaped_in_source=set()).replace(quote, html.escape(quote))

    return quote + joined(pieces, escape) + quote
