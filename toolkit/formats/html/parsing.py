"""Runs the HTML parser on a masked copy of a page. The copy has the same length, so offsets hold."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import turbohtml
from turbohtml import Document, TokenType

from seqedge.formats.html.text import SERVER_CODE
from seqedge.formats.source import LineNumbers, MalformedError

# What XML allows and an HTML parser misreads: <title/> would swallow the rest of the page.
_XML_ONLY = re.compile(
    r"(?s)(?P<comment><!--.*?(?:-->|\Z))|<!\[CDATA\[.*?(?:\]\]>|\Z)|<\?.*?(?:\?>|\Z)|<!DOCTYPE[^<>\[]*+\[[^\]]*+\]\s*>"
    r"""|<(?!(?:area|br|col|hr|img|input|link|meta|track|wbr)[\s/])[\w:.-]++(?:"[^"<]*+"|'[^'<]*+'|[^<>"'/])*+/>"""
)
_NAME = re.compile(r"<([\w:.-]+)")


@dataclass(frozen=True)
class Markup:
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
        text = SERVER_CODE.sub(lambda match: _filled(match[0]), text)
    return re.sub(r"(?i)(?<=[</])n(?=oscript)", "x", text)


def _filled(text: str) -> str:
    return re.sub(r"[^\n]", "_", text)


def parse_tree(masked_text: str) -> Document:
    document = turbohtml.parse(masked_text, source_locations=True, allow_declarative_shadow_roots=False)
    for error in document.errors:
        if error.code in ("eof-in-tag", "eof-in-comment"):
            raise MalformedError("ends inside a tag or a comment. Look for a missing quote or >", error.line)
    return document


def markup(text: str, masked_text: str, lines: LineNumbers) -> Iterator[Markup]:
    """All that isn't text, in order, and then a mark for the end of the page."""
    for token in turbohtml.tokenize(masked_text, capture_source=True, capture_attributes=False):
        if token.source is None:
            continue
        start = lines.starts[token.line - 1] + token.col
        if token.type is TokenType.TEXT:
            start = text.rfind("<![CDATA[", 0, start + len("<![CDATA["))
        end = start + len(token.source)
        if token.tag:
            yield Markup("end" if token.type is TokenType.END_TAG else "start", token.tag, start, end)
        elif token.type is not TokenType.COMMENT:
            yield Markup("other", "", start, end)
        elif name := _NAME.match(text, start):
            yield Markup("empty", name[1], start, end)
        else:
            is_masked = masked_text.startswith("<!_", start)
            yield Markup(
                "cdata" if is_masked and text.startswith("<![", start) else "comment", "", start, end
            )
    yield Markup("other", "", len(text), len(text))
