"""Cuts a page into blocks of text, inline tags, template code and shortcodes, and escapes new text.

The HTML parser reads a masked copy of the page. The copy has the same length, so its offsets hold.
"""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from html.entities import html5
from typing import Literal

import regex
import turbohtml
from turbohtml import Document, TokenType

from seqedge.formats.html.tree import RUBY_READINGS, TagRoles
from seqedge.formats.leftovers import quotes_prose
from seqedge.formats.passages.pieces import (
    SHORTCODE,
    SHORTCODE_NAME,
    Piece,
    Role,
    Tag,
    has_letters,
    role_of_element,
    scan,
)
from seqedge.formats.source import LineNumbers, MalformedError

BRACKETED_WORD = "a word in brackets, which may be a shortcode or placeholder"

# Template code that may hold < and >, which the HTML parser must not see.
_SERVER_CODE = regex.compile(
    r"(?s)<\?(?:php|=)(?:(?!<\?|\?>).)*+\?>|<%(?:(?!<%|%>).)*+%>"
    r"|\{%-? *(?P<block>highlight|comment)\b(?:(?!\{%-? *(?:end)?(?P=block)\b).)*+\{%-? *end(?P=block) *-?%\}"
    r"|\{\{[<%] *highlight\b(?:(?!\{\{[<%] */? *highlight\b).)*+\{\{[<%] */ *highlight *[>%]\}\}"
    r"|\[(?P<block>code|sourcecode)\b(?:(?!\[/?(?P=block)\b).)*+\[/(?P=block)\]"
    r"|\{\{[<%](?:(?!\{\{|\}\}).)*+\}\}|\{%(?:(?!\{%|%\}|</).)*+%\}"
)
_BARE_SHORTCODE = regex.compile(r"gallery|playlist|audio|video|[a-z0-9]++-[a-z0-9-]++|[^_]*+_.*")
# [newsletter] and [NAME] may be read by a program, and look no different from [sic].
_BRACKETED_WORD = regex.compile(r"\[(?:[a-z][a-z0-9]++|[A-Z][A-Z0-9]++)\]")
_CLOSER = regex.compile(rf"\[/({SHORTCODE_NAME})\]")
_SYNTAX = regex.compile(
    rf"(?s)(?P<template>{_SERVER_CODE.pattern}|\{{\{{\{{?[^{{}}]*+\}}\}}\}}?|\{{#[^{{}}]*\}}|\$\{{[^{{}}]*\}})"
    rf"|{SHORTCODE}|(?P<entity>&[A-Za-z][\w.-]*+;)|(?<![ \t])[ \t]*+\n\s*"
)
_PRINTS_A_VALUE = regex.compile(
    r"<[?%]=|<\?php\s+echo|\$\{|\{\{(?![-~ ]*(?:[#/^!<>%]|(?:else|end|if|range|with)\b))"
)
# Pages are often templates, in which these would run code.
_ACTIVE = regex.compile(rf"\{{(?=[{{%#]|$)|(?<=\$)\{{|(?={SHORTCODE})\[(?=/|[^\]]*[=_/])")

# What XML allows and an HTML parser misreads: <title/> would swallow the rest of the page.
_XML_ONLY = re.compile(
    r"(?s)(?P<comment><!--.*?(?:-->|\Z))|<!\[CDATA\[.*?(?:\]\]>|\Z)|<\?.*?(?:\?>|\Z)|<!DOCTYPE[^<>\[]*+\[[^\]]*+\]\s*>"
    r"""|<(?!(?:area|br|col|hr|img|input|link|meta|track|wbr)[\s/])[\w:.-]++(?:"[^"<]*+"|'[^'<]*+'|[^<>"'/])*+/>"""
)
_NAME = re.compile(r"<([\w:.-]+)")


class TextSyntax:
    """How one page spells text. In `xml`, only XML's own entities are written."""

    def __init__(self, page: str, xml: bool) -> None:
        self._xml = xml
        self._paired = set(_CLOSER.findall(page))

    def read(self, written: str, newline: Role = "wrap") -> list[Piece]:
        pieces = scan(written, _SYNTAX, lambda match: self._piece(match, newline))
        return [html.unescape(piece) if isinstance(piece, str) else piece for piece in pieces]

    def escape(self, text: str, quote: str = "") -> str:
        text = html.escape(text, quote=False).replace("\xa0", "&#160;" if self._xml else "&nbsp;")
        text = _ACTIVE.sub(lambda match: f"&#{ord(match[0])};", text)
        if self._paired:
            text = regex.sub(r"\[(?=([\w-]++)\])", lambda m: "&#91;" if m[1] in self._paired else "[", text)
        return text.replace(quote, html.escape(quote)) if quote else text

    def _piece(self, match: regex.Match[str], newline: Role) -> Piece:
        written = match[0]
        if match["template"]:
            return (
                Tag("word", written, text=written)
                if _PRINTS_A_VALUE.match(written)
                else Tag("boundary", written)
            )
        if match["entity"]:
            return Tag("word", written, text=written) if self._xml and written[1:] not in html5 else written
        if match["name"] in self._paired:
            return Tag("close" if match["slash"] else "open", written, f"[{match['name']}]")
        if match["name"]:
            is_shortcode = match["arguments"] or _BARE_SHORTCODE.fullmatch(match["name"])
            if not (is_shortcode or self._xml) and _BRACKETED_WORD.fullmatch(written):
                return Tag("word", written, BRACKETED_WORD, text=written)
            return Tag("word", written, text=written) if is_shortcode else written
        return Tag(newline, written)


def prose_in_shortcodes(page: str) -> Iterator[int]:
    """The offsets of the shortcodes whose arguments hold prose, which is kept with them."""
    return (match.start() for match in regex.finditer(SHORTCODE, page) if quotes_prose(match[0]))


@dataclass(frozen=True)
class PageTag:
    """A tag or a comment. "empty" is XML's <name/>, and "cdata" its section of unescaped text."""

    kind: Literal["start", "end", "empty", "comment", "cdata", "other"]
    name: str
    start: int
    end: int


def masked(text: str, xml: bool) -> str:
    """A copy in which server code holds no tags, and <noscript> holds ordinary ones."""
    if xml:
        text = _XML_ONLY.sub(lambda match: match["comment"] or f"<!{_filled(match[0][2:-1])}>", text)
    else:
        text = _SERVER_CODE.sub(lambda match: _filled(match[0]), text)
    return re.sub(r"(?i)(?<=[</])n(?=oscript)", "x", text)


def _filled(text: str) -> str:
    return re.sub(r"[^\n]", "_", text)


def parse_tree(masked_text: str) -> Document:
    document = turbohtml.parse(masked_text, source_locations=True, allow_declarative_shadow_roots=False)
    for error in document.errors:
        if error.code in ("eof-in-tag", "eof-in-comment"):
            raise MalformedError("ends inside a tag or a comment. Look for a missing quote or >", error.line)
    return document


def markup(text: str, masked_text: str, lines: LineNumbers) -> Iterator[PageTag]:
    """All that isn't text, in order, and then a mark for the end of the page."""
    for token in turbohtml.tokenize(masked_text, capture_source=True, capture_attributes=False):
        if token.source is None:
            continue
        start = lines.starts[token.line - 1] + token.col
        if token.type is TokenType.TEXT:
            start = text.rfind("<![CDATA[", 0, start + len("<![CDATA["))
        end = start + len(token.source)
        if token.tag:
            yield PageTag("end" if token.type is TokenType.END_TAG else "start", token.tag, start, end)
        elif token.type is not TokenType.COMMENT:
            yield PageTag("other", "", start, end)
        elif name := _NAME.match(text, start):
            yield PageTag("empty", name[1], start, end)
        else:
            is_masked = masked_text.startswith("<!_", start)
            yield PageTag(
                "cdata" if is_masked and text.startswith("<![", start) else "comment", "", start, end
            )
    yield PageTag("other", "", len(text), len(text))


def blocks(
    text: str, markup: Iterable[PageTag], tag_roles: TagRoles, syntax: TextSyntax
) -> Iterator[tuple[int, int, list[Piece]]]:
    """Each run with its start and end. An HTML tag's value is the list of its spans in the page."""
    pieces: list[Piece] = []
    start = position = 0
    translated = True
    for tag in markup:
        if tag.start < position:
            continue
        between = text[position : tag.start]
        pieces += syntax.read(between) if translated else [Tag("boundary", between)] if between else []
        position = tag_roles.kept_until.get(tag.start, tag.end)
        if tag.kind == "cdata" and translated:
            pieces.append(text[tag.start + len("<![CDATA[") : tag.end - len("]]>")])
            continue
        if tag.start not in tag_roles.kept_until:
            translated = tag_roles.translated_after.get(tag.start, translated)
        role = tag_roles.roles.get(tag.start) or _role_of_tag(tag)
        if role != "boundary":
            spelling = text[tag.start : position] if role == "word" else ""
            pieces.append(Tag(role, [(tag.start, position)], tag.name, text=spelling))
            continue
        if has_letters(pieces):
            yield start, tag.start, _with_ruby_as_pairs(pieces)
        pieces, start = [], position


def _role_of_tag(tag: PageTag) -> Role:
    if tag.kind == "comment":
        return "position"
    role = role_of_element(tag.name, closes=tag.kind == "end", in_page=True)
    return "position" if tag.kind == "empty" and role == "open" else role


def _with_ruby_as_pairs(pieces: list[Piece]) -> list[Piece]:
    """Moves the readings in a <ruby> into its end tag, which leaves its base text whole in the sentence."""
    result: list[Piece] = []
    readings: list[Tag] | None = None
    for piece in pieces:
        if isinstance(piece, str):
            result.append(piece)
        elif piece.name == "ruby":
            spans = [span for tag in readings or () for span in tag.value]
            result.append(replace(piece, value=spans + piece.value))
            readings = [] if piece.role == "open" else None
        elif readings is None or not (piece.name in ("rb", *RUBY_READINGS) or _is_unclosed(readings)):
            result.append(piece)
        elif piece.name == "rb" and isinstance(last := result[-1], Tag) and last.name == "ruby":
            result[-1] = replace(last, value=last.value + piece.value)
        else:
            readings.append(piece if isinstance(piece.value, list) else replace(piece, value=[piece.value]))
    return pieces if readings else result


def _is_unclosed(readings: list[Tag]) -> bool:
    """Whether the text that follows belongs to an <rt> whose end tag was left out."""
    return bool(readings) and readings[-1].name in RUBY_READINGS and readings[-1].role == "open"
