"""An XML file together with the place of each element in its text, so that an edit changes nothing else."""

import re
from dataclasses import dataclass
from typing import Any
from xml.sax.saxutils import quoteattr

from lxml import etree

from seqedge.formats.catalogues.tree import Cutter, Node
from seqedge.formats.source import XML_ENCODING, Source, splice
from seqedge.formats.xml import Element, parse_xml

_MARKUP = re.compile(
    r"""(?s)<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>|<!(?:[^<>"']|"[^"]*"|'[^']*')*+"""
    r"""|(?P<tag><(?:[^>"']++|"[^"]*+"|'[^']*+')*+>)"""
)
_COMMENT_AT_LINE_END = re.compile(r"[ \t]*+<!--(?:(?!-->)[^\n])*+-->(?=[ \t]*+\n)")
_ATTRIBUTE = re.compile(r"""\s++(?P<name>[^\s=/>]++)\s*+=\s*+(?P<value>"[^"]*+"|'[^']*+')""")


@dataclass(frozen=True, slots=True)
class ElementSpan:
    start: int
    inner_start: int
    inner_end: int
    end: int


class XmlText:
    def __init__(self, source: Source) -> None:
        self.text = source.text(source.xml_encoding()).lstrip()
        if (declared := XML_ENCODING.match(self.text)) and declared[1].lower() != "utf-8":
            self.text = splice(self.text, [(*declared.span(1), "UTF-8")])
        self.root = parse_xml(self.text.encode(), "utf-8")
        self.spans: dict[Element, ElementSpan] = {}
        self._cutter = Cutter(self.text)
        # The parser has found the text well-formed, so its tags come in the order of the elements.
        elements = self.root.iter(etree.Element)
        unclosed: list[tuple[Element, tuple[int, int]]] = []
        for match in _MARKUP.finditer(self.text):
            if not match["tag"]:
                continue
            if match[0].endswith("/>"):
                self.spans[next(elements)] = ElementSpan(match.start(), match.end(), match.end(), match.end())
            elif match[0].startswith("</"):
                element, opening = unclosed.pop()
                self.spans[element] = ElementSpan(*opening, *match.span())
            else:
                unclosed.append((next(elements), match.span()))

    def whole(self, element: Element) -> str:
        return self.text[self.spans[element].start : self.spans[element].end]

    def start_tag(self, element: Element) -> str:
        return self.text[self.spans[element].start : self.spans[element].inner_start]

    def end_tag(self, element: Element) -> str:
        return self.text[self.spans[element].inner_end : self.spans[element].end]

    def leaf(self, key: str, element: Element, **fields: Any) -> Node:
        """The value is the whole element."""
        span = self.spans[element].start, self.spans[element].end
        comment = _COMMENT_AT_LINE_END.match(self.text, span[1])
        return self._cutter.leaf(key, (span[0], comment.end() if comment else span[1]), span, **fields)

    def group(self, key: str, element: Element, children: list[Node], **fields: Any) -> Node:
        span = self.spans[element]
        whole = (0, len(self.text)) if element is self.root else (span.start, span.end)
        return self._cutter.group(key, whole, span.inner_start, children, **fields)


def with_attributes(head: str, attributes: dict[str, str | None]) -> str:
    """`head` ends in a start tag. None removes an attribute."""
    start = head.rindex("<")
    tag, due = head[start:], dict(attributes)

    def changed(match: re.Match[str]) -> str:
        if match["name"] not in due:
            return match[0]
        value = due.pop(match["name"])
        if value == match["value"][1:-1]:
            return match[0]
        return "" if value is None else match[0].removesuffix(match["value"]) + quoteattr(value)

    tag = _ATTRIBUTE.sub(changed, tag)
    end = len(tag.rstrip("/> \t\n"))
    added = "".join(f" {name}={quoteattr(value)}" for name, value in due.items() if value is not None)
    return head[:start] + tag[:end] + added + tag[end:]


def declare_namespaces(root: Node, source: Element) -> None:
    """An entry that is new in an existing file may use a prefix that only the source declares."""
    text = root.written()
    missing: dict[str, str | None] = {
        f"xmlns:{prefix}": name
        for prefix, name in source.nsmap.items()
        if prefix and f"xmlns:{prefix}" not in root.head and re.search(rf"[<\s]{re.escape(prefix)}:\w", text)
    }
    if missing:
        root.head = with_attributes(root.head, missing)
