"""Syntax that takes up a line: fences, and the heads of admonitions, tabs and definitions.

A head is masked as a heading, so that the parser reads its title and nothing else. Where the body is
indented, the heading is put in a list item, so that the parser doesn't take the body for code.
"""

import regex

from seqedge.formats.html.leftovers import holds_prose
from seqedge.formats.markdown.syntax.spans import Field, Span, text_of

LINE_PREFIX = rb"(?:[ \t>]++|(?:[-*+]|\d{1,9}+[.)])[ \t])*+"

_HEADING, _ITEM = b"# ", b"-   # "
_HEADS = [
    (regex.compile(rb"(?m)" + pattern + rb"$"), mask)
    for pattern, mask in (
        # MkDocs: !!! note "Title", ??? note, === "Tab"
        (rb'(?:!!!|\?\?\?\+?|===[+!]{0,2})[\w \t-]*+"(?P<title>.*)"[ \t]*+', _ITEM),
        (rb"(?:!!!|\?\?\?\+?) ?\w\w.*", _ITEM),
        # PyMdown's blocks: /// note | Title
        (rb"/{3,}+ *+(?!html\b|[\w-]*caption\b)[\w-]++ *+\| *+(?P<title>.*)", _HEADING),
        (rb"/{3,}+(?: *+[\w-]++ *+(?:\|.*)?)?[ \t]*+", _HEADING),
        # Docusaurus and VitePress: :::tip[Title], :::tip Title. Pandoc and mkdocstrings have no title.
        (rb":{2,}+ ?[\w-]++\[(?P<title>.*)\](?:\{[^{}\n]*+\})?[ \t]*+", _HEADING),
        (rb":{3,}+ ?[\w-]++[ \t]++(?P<title>[^\s{:].*?)(?: \{[^{}\n]*+\}| :{3,}+)?", _HEADING),
        (rb"(?::{3,}+.*|::[\w-]++(?:\{.*)?)", _HEADING),
        # GitHub and Obsidian: > [!NOTE], > [!tip]- Title
        (rb"\[![^\[\]\n]++\](?![(\[])[+-]?[ \t]*+(?P<title>.*)", _HEADING),
        # An abbreviation's meaning
        (rb"\*\[[^\[\]\n]++\]:[ \t]*+(?P<title>.*)", _HEADING),
        # Included files and tables of contents
        (
            rb"(?:;?-++8<-++.*|\[\[?_?(?i:toc)_?\]\]?|\{[!*] ?.*[!*]\}|<<< .*|@\[[a-z]++.*|@@\w.*)[ \t]*+",
            _HEADING,
        ),
    )
]
_DEFINITION = regex.compile(
    rb"""(?m)\[(?P<label>[^\[\]^\n\\]++)\]: ++(?!#\s)\S++(?: ++(?P<title>"[^"\n]++"))? *+$(?!\n *+["'(])"""
)
_DEFINITION_MARKER = regex.compile(rb":[ \t]{1,4}+(?=\S)")
_BARE_TITLE = regex.compile(rb"[!?]{3}\+? ?[\w-]++ ++['A-Z\x80-\xff]")
_SNIPPETS = regex.compile(rb"-++8<-++\n(?:[^\s]++\n)++-++8<-++(?![^\n])")
_FENCE = regex.compile(rb"(?P<fence>`{3,}+(?=[^`\n]*+(?![^\n]))|~{3,}+)[ \t]*+(?P<info>[^\n]*+)")
_NEXT_LINE = regex.compile(rb"\n(?P<prefix>[ \t>]*+)(?P<rest>[^\n]*+)")
_SHOWN_FENCE = regex.compile(
    rb"mermaid|plantuml|mdx-code-block|admonish|ad-|\{(?!code|literal|math|eval|[.rp=])\w"
)
_FENCE_TITLE = regex.compile(rb'title="([^"]*+)"')


def head(data: bytes, start: int) -> list[Span]:
    """The marker at the start of a line's content, and the one after its title if it has both."""
    if snippets := _SNIPPETS.match(data, start):
        return [Span(start, snippets.end(), "wall", "marker", mask=_HEADING)]
    for pattern, mask in _HEADS:
        if match := pattern.match(data, start):
            length = (match.start("title") if match.groupdict().get("title") else match.end()) - start
            mask = mask if length >= len(mask) else mask.replace(b"  ", b" ", 1)
            if not (match.groupdict().get("title") or b"").strip():
                left = "an admonition's title without double quotes" if _BARE_TITLE.match(match[0]) else ""
                return [Span(start, match.end(), "wall", "marker", mask=mask, left=left)]
            first, last = match.span("title")
            before = Span(start, first, "wall", "marker", mask=mask, fill=b" ")
            return [before, Span(last, match.end(), "wall", "marker", fill=b" ")][: 1 + (last < match.end())]
    return []


def definition_marker(data: bytes, start: int) -> Span | None:
    """The colon in a definition list, masked as a bullet."""
    match = _DEFINITION_MARKER.match(data, start)
    return Span(*match.span(), "wall", "marker", mask=b"-", fill=b" ") if match else None


def link_definition(data: bytes, start: int) -> Span | None:
    """A link's definition, which Python-Markdown also reads in the middle of a paragraph."""
    match = _DEFINITION.match(data, start)
    if match is None:
        return None
    fields = (Field(*match.span("title"), "title"),) if match["title"] else ()
    return Span(start, match.end(), "wall", "marker", mask=_HEADING, fields=fields, defines=match["label"])


def fence(data: bytes, line_start: int, start: int, mdx: bool) -> Span | None:
    """A fenced block of code. It ends at its closing fence, or with the quote or list that it is in."""
    opening = _FENCE.match(data, start)
    if opening is None:
        return None
    prefix, marks, end = data[line_start:start], opening["fence"], opening.end()
    column = len(prefix.expandtabs(4))
    is_contained = bool(prefix.strip()) or (column >= 4 and not mdx)
    for line in _NEXT_LINE.finditer(data, end):
        rest = line["rest"].rstrip()
        closes = (
            rest.startswith(marks)
            and not rest.strip(marks[:1])
            and line["prefix"].count(b">") <= prefix.count(b">")
        )
        if closes and (mdx or len(line["prefix"].expandtabs(4)) < column + 4):
            end = line.end()
            break
        if line["prefix"].count(b">") < prefix.count(b">") or (is_contained and rest and not line["prefix"]):
            break
        end = line.end() if rest else end
    span = Span(start, end, "wall", "marker", mask=_HEADING)
    if _SHOWN_FENCE.match(opening["info"]) and holds_prose(text_of(data, start, end)):
        span.left = "text in a fenced diagram or directive"
    elif (title := _FENCE_TITLE.search(opening["info"])) and b" " in title[1]:
        span.left = "the title of a block of code"
    return span
