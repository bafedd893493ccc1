"""Cuts a page into the runs of text and inline tags that lie between the tags of blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from seqedge.formats.html.parsing import Markup
from seqedge.formats.html.text import TextSyntax
from seqedge.formats.html.tree import RUBY_READINGS, Layout
from seqedge.formats.passages.html_roles import role_of_element
from seqedge.formats.passages.pieces import Piece, Role, Tag, has_letters


def blocks(
    text: str, markup: Iterable[Markup], layout: Layout, syntax: TextSyntax
) -> Iterator[tuple[int, int, list[Piece]]]:
    """Each run with its start and end. An HTML tag's value is the list of its spans in the page."""
    pieces: list[Piece] = []
    start = position = 0
    translated = True
    for tag in markup:
        if tag.start < position:
            continue
        between = text[position : tag.start]
        pieces += syntax.read(between) if translated else [Tag("wall", between)] if between else []
        position = layout.kept_until.get(tag.start, tag.end)
        if tag.kind == "cdata" and translated:
            pieces.append(text[tag.start + len("<![CDATA[") : tag.end - len("]]>")])
            continue
        if tag.start not in layout.kept_until:
            translated = layout.translated_after.get(tag.start, translated)
        role = layout.roles.get(tag.start) or _role(tag)
        if role != "wall":
            spelling = text[tag.start : position] if role == "word" else ""
            pieces.append(Tag(role, [(tag.start, position)], tag.name, text=spelling))
            continue
        if has_letters(pieces):
            yield start, tag.start, _with_ruby_as_pairs(pieces)
        pieces, start = [], position


def _role(tag: Markup) -> Role:
    if tag.kind == "comment":
        return "anchor"
    role = role_of_element(tag.name, closes=tag.kind == "end", in_page=True)
    return "anchor" if tag.kind == "empty" and role == "open" else role


def _with_ruby_as_pairs(pieces: list[Piece]) -> list[Piece]:
    """Moves the readings in a <ruby> into its end tag, which leaves its base text whole in the sentence."""
    result: list[Piece] = []
    held: list[Tag] | None = None
    for piece in pieces:
        if isinstance(piece, str):
            result.append(piece)
        elif piece.name == "ruby":
            spans = [span for tag in held or () for span in tag.value]
            result.append(replace(piece, value=spans + piece.value))
            held = [] if piece.role == "open" else None
        elif held is None or not (piece.name in ("rb", *RUBY_READINGS) or _is_unclosed(held)):
            result.append(piece)
        elif piece.name == "rb" and isinstance(last := result[-1], Tag) and last.name == "ruby":
            result[-1] = replace(last, value=last.value + piece.value)
        else:
            held.append(piece if isinstance(piece.value, list) else replace(piece, value=[piece.value]))
    return pieces if held else result


def _is_unclosed(held: list[Tag]) -> bool:
    """Whether the text that follows belongs to an <rt> whose end tag was left out."""
    return bool(held) and held[-1].name in RUBY_READINGS and held[-1].role == "open"
