"""What the scanner finds. All offsets are into the page's UTF-8 bytes, as the parser's are."""

from dataclasses import dataclass
from typing import Literal

from seqedge.formats.passages.pieces import Role

Kind = Literal[
    "inline",  # always part of its paragraph: a wiki link, ==
    "element",  # a tag of HTML
    "component",  # a tag of JSX, or a JavaScript expression
    "call",  # a template tag that prints something
    "statement",  # shows nothing or a block of its own: a comment, {% if %}, a script
    "attributes",  # {#id .class}
    "marker",  # begins or ends a line, and has its own `mask`: a fence, the head of an admonition
]


@dataclass(frozen=True)
class Field:
    """Text inside a piece of syntax that a reader sees, such as the value of `alt`, with its quotes."""

    start: int
    end: int
    style: Literal["attribute", "parameter", "title", "heading", "fragment"]
    note: str = ""  # for a link's heading or fragment, the note that it points into; empty for this one


@dataclass
class Span:
    start: int
    end: int
    role: Role
    kind: Kind
    name: str = ""  # pairs an "open" with its "close"
    mask: bytes = b""  # what the parser sees at its start. The rest is filled with `fill`.
    fill: bytes = b","  # punctuation, like the brackets that it hides, but with no meaning in Markdown
    fields: tuple[Field, ...] = ()
    left: str = ""  # describes prose in the span that isn't translated
    in_raw_html: bool = False
    defines: bytes = b""  # the label of a link


def text_of(data: bytes, start: int, end: int) -> str:
    return data[start:end].decode()
