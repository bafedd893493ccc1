"""The spans of syntax that site generators add to CommonMark, and those of them that are lines or math.

All offsets are into the page's UTF-8 bytes, as the parser's are. The head of an admonition, tab or
definition is masked as a heading, so that the parser reads its title and nothing else. Where its body is
indented, the heading is put in a list item, so that the parser doesn't take the body for code.
"""

from dataclasses import dataclass
from typing import Literal

import regex

from seqedge.formats.leftovers import holds_prose
from seqedge.formats.passages.pieces import Role

SyntaxKind = Literal[
    "inline",  # always part of its paragraph: a wiki link, ==
    "element",  # a tag of HTML
    "component",  # a tag of JSX, or a JavaScript expression
    "call",  # a template tag that prints something
    "statement",  # shows nothing or a block of its own: a comment, {% if %}, a script
    "attributes",  # {#id .class}
    "marker",  # begins or ends a line, and has its own `mask`: a fence, the head of an admonition
]

LINE_PREFIX = regex.compile(rb"(?:[ \t>]++|(?:[-*+]|\d{1,9}+[.)])[ \t])*+")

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

LATEX = regex.compile(
    rb"(?s)\\\((?:(?!\\[()]).)++\\\)|\\\[(?=[^\]]{0,200}?[\\^_=][^\]])(?:(?!\\[\[\]]).)++\\\]"
    rb"|\\begin\{([a-z]++\*?)\}(?:(?!\\(?:begin|end)\{\1).)++\\end\{\1\}"
)
_MATH = regex.compile(rb"(?s)\$\$(?:[^$\\]|\\.)++\$\$|\$(?![\s{])(?:[^$\\\n]|\\.)++(?<!\s)\$")
_PROSE = regex.compile(rb"[^\\]*?(?: [A-Za-z]{3,}+){3}")
_AMOUNT_OR_VARIABLE = regex.compile(rb"\$(?:\d++(?:[.,]\d++)*+|[A-Z_]{2}\w*+)")


@dataclass(frozen=True)
class Field:
    """Text inside a piece of syntax that a reader sees, such as the value of `alt`, with its quotes."""

    start: int
    end: int
    style: Literal["attribute", "parameter", "title", "heading", "fragment"]
    note: str = ""  # for a link's heading or fragment, the note that it points into; empty for this one


@dataclass
class SyntaxSpan:
    start: int
    end: int
    role: Role
    kind: SyntaxKind
    name: str = ""  # pairs an "open" with its "close"
    mask: bytes = b""  # what the parser sees at its start. The rest is filled with `fill`.
    fill: bytes = b","  # punctuation, like the brackets that it hides, but with no meaning in Markdown
    fields: tuple[Field, ...] = ()
    left: str = ""  # describes prose in the span that isn't translated
    in_raw_html: bool = False
    defines: bytes = b""  # the label of a link


def text_of(data: bytes, start: int, end: int) -> str:
    return data[start:end].decode()


def block_head(data: bytes, start: int) -> list[SyntaxSpan]:
    """The marker at the start of a line's content, and the one after its title if it has both."""
    if snippets := _SNIPPETS.match(data, start):
        return [SyntaxSpan(start, snippets.end(), "boundary", "marker", mask=_HEADING)]
    for pattern, mask in _HEADS:
        if match := pattern.match(data, start):
            length = (match.start("title") if match.groupdict().get("title") else match.end()) - start
            mask = mask if length >= len(mask) else mask.replace(b"  ", b" ", 1)
            if not (match.groupdict().get("title") or b"").strip():
                left = "an admonition's title without double quotes" if _BARE_TITLE.match(match[0]) else ""
                return [SyntaxSpan(start, match.end(), "boundary", "marker", mask=mask, left=left)]
            first, last = match.span("title")
            before = SyntaxSpan(start, first, "boundary", "marker", mask=mask, fill=b" ")
            return [before, SyntaxSpan(last, match.end(), "boundary", "marker", fill=b" ")][
                : 1 + (last < match.end())
            ]
    return []


def definition_marker(data: bytes, start: int) -> SyntaxSpan | None:
    """The colon in a definition list, masked as a bullet."""
    match = _DEFINITION_MARKER.match(data, start)
    return SyntaxSpan(*match.span(), "boundary", "marker", mask=b"-", fill=b" ") if match else None


def link_definition(data: bytes, start: int) -> SyntaxSpan | None:
    """A link's definition, which Python-Markdown also reads in the middle of a paragraph."""
    match = _DEFINITION.match(data, start)
    if match is None:
        return None
    fields = (Field(*match.span("title"), "title"),) if match["title"] else ()
    return SyntaxSpan(
        start, match.end(), "boundary", "marker", mask=_HEADING, fields=fields, defines=match["label"]
    )


def fenced_code(data: bytes, line_start: int, start: int, mdx: bool) -> SyntaxSpan | None:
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
    span = SyntaxSpan(start, end, "boundary", "marker", mask=_HEADING)
    if _SHOWN_FENCE.match(opening["info"]) and holds_prose(text_of(data, start, end)):
        span.left = "text in a fenced diagram or directive"
    elif (title := _FENCE_TITLE.search(opening["info"])) and b" " in title[1]:
        span.left = "the title of a block of code"
    return span


def dollars(data: bytes, start: int, limit: int) -> SyntaxSpan | None:
    math = _MATH.match(data, start, limit)
    if math is None:
        return None
    # The parser would find math in "$5 for adults/$3", so the first amount is hidden from it.
    if not math[0].startswith(b"$$") and (
        _AMOUNT_OR_VARIABLE.match(data, math.end() - 1) or _PROSE.match(math[0])
    ):
        word = _AMOUNT_OR_VARIABLE.match(data, start)
        return SyntaxSpan(start, word.end() if word else start + 1, "word", "inline", "$")
    return SyntaxSpan(start, math.end(), "word", "inline", "math")
