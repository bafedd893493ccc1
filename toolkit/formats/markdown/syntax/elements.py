"""The tags of HTML and JSX. The text between them is read as Markdown, as MDX reads it."""

import html
from collections import defaultdict
from collections.abc import Callable, Iterator

import regex
from turbohtml import Element

from seqedge.formats import limits
from seqedge.formats.html.attributes import is_shown, prose_left_in
from seqedge.formats.html.leftovers import holds_prose, quotes_prose
from seqedge.formats.html.tree import Scope, is_marked_for_translation
from seqedge.formats.markdown.syntax.spans import Field, Kind, Span, text_of
from seqedge.formats.passages.html_roles import KEPT, role_of_element
from seqedge.formats.source import MalformedError

_NAME = regex.compile(rb"<(?P<slash>/?)(?P<name>[A-Za-z][\w.-]*+|(?=>))")
_TEMPLATE = rb"\{\{[^{}\n]*+\}\}|\{%[^{}\n]*+%\}"
_ATTRIBUTE = regex.compile(
    rb"\s*+(?P<end>/?>)|\s*+(?=\{)|(?:\s++|(?<=[\"'}]))(?P<name>[A-Za-z_:@#][\w:.@#-]*+)(?:\s*+=\s*+"
    rb"""(?:(?P<quoted>"(?:%s|[^"])*+"|'(?:%s|[^'])*+')|(?=\{)|(?P<bare>[^\s"'<>`]++)))?"""
    % (_TEMPLATE, _TEMPLATE)
)
_COMMENT = regex.compile(rb"(?s)<!--(?:(?!<!--|-->).)*+-->|<\?(?:(?!<\?|\?>).)*+\?>|<%(?:(?!<%|%>).)*+%>")
_CODE_COMPONENTS = ("Code", "CodeBlock", "Pre", "Kbd", "Mermaid", "Math", "SyntaxHighlighter", "Head")
_WORDS = ("code", "kbd", "samp", "var", "tt", "math", "svg", "rt", "rp", "Code", "Kbd", "Math")
_SHOWN_PROPERTIES = ("description", "caption", "summary", "heading", "subtitle", "text", "tooltip")
_LABEL_IN_CODE = regex.compile(r"""\b(?:label|title|items)\s*+(?::|=\{\[)\s*+["']""")


class Elements:
    def __init__(self, data: bytes, mdx: bool, end_of_expression: Callable[[int], int | None]) -> None:
        self._data, self._mdx, self._end_of_expression = data, mdx, end_of_expression
        self._next_end_tag: dict[bytes, tuple[int, int]] = {}
        self.untranslated: set[int] = set()  # the starts of tags with translate="no" or the like

    def at(self, start: int, paragraph_end: int, starts_line: bool) -> Span | None:
        if comment := _COMMENT.match(self._data, start):
            return Span(start, comment.end(), "anchor" if comment[0][1:2] == b"!" else "word", "statement")
        opening = _NAME.match(self._data, start)
        if opening is None or not (opening["name"] or self._mdx):
            return None
        name = opening["name"].decode()
        is_component = not name or (name[0].isupper() and (self._mdx or not name.isupper())) or "." in name
        name = name if is_component else name.lower()
        attributes = list(self._attributes(opening.end()))
        if not attributes or not attributes[-1]["end"]:
            return None
        end, is_empty = attributes[-1].end(), attributes[-1]["end"] == b"/>"
        if end > paragraph_end and not (starts_line or self._mdx):
            return None
        kind: Kind = "component" if is_component else "element"
        role = role_of_element(name, closes=bool(opening["slash"]), empty=is_empty)
        span = Span(start, end, role, kind, f"<{name}")
        if opening["slash"]:
            return span
        values = {m["name"].decode().lower(): _value(m) for m in attributes if m["name"]}
        is_kept = name in (*KEPT, *_CODE_COMPONENTS, *_WORDS) or (name == "option" and "value" not in values)
        if is_kept and not is_empty:
            first, last = self._end_tag(opening["name"], end)
            if first <= paragraph_end or (first < len(self._data) and (starts_line or name not in _WORDS)):
                return self._kept(name, start, end, first, last) if last > first else span
        if values:
            self._read_attributes(span, name, values, attributes)
        return span

    def _attributes(self, position: int) -> Iterator[regex.Match[bytes]]:
        while match := _ATTRIBUTE.match(self._data, position):
            yield match
            position = match.end()
            if match["end"]:
                return
            if self._data.startswith(b"{", position):
                end = self._end_of_expression(position)
                if end is None:
                    return
                position = end

    def _end_tag(self, name: bytes, position: int) -> tuple[int, int]:
        """The span of the next end tag of that name. It is remembered, so no search is made twice."""
        if self._next_end_tag.get(name, (-1, -1))[0] < position:
            match = regex.search(rb"(?i)</%s\s*+>" % regex.escape(name), self._data, pos=position)
            self._next_end_tag[name] = match.span() if match else (len(self._data), len(self._data))
        return self._next_end_tag[name]

    def _kept(self, name: str, start: int, first: int, last: int, end: int) -> Span:
        content = text_of(self._data, first, last)
        span = Span(start, end, "word", "inline") if name in _WORDS else Span(start, end, "wall", "statement")
        if name in ("rt", "rp"):
            span.kind = "attributes"  # which stay with the tag beside them
            span.name = "<rt"
        is_shown_text = name in ("svg", "textarea", "Mermaid", "Head") and holds_prose(content)
        if is_shown_text or name in ("option", "rt") or (name == "script" and quotes_prose(content)):
            span.left = f"the text inside <{name}>"
        return span

    def _read_attributes(
        self, span: Span, name: str, values: dict[str, str], attributes: list[regex.Match[bytes]]
    ) -> None:
        is_component = span.kind == "component"
        element = Element("div" if is_component else name, values)
        if not is_marked_for_translation(element, inherited=True):
            self.untranslated.add(span.start)
            return
        shown = [
            match
            for match in attributes
            if match["quoted"]
            for key in [match["name"].decode().lower()]
            if is_shown(element, key) or (is_component and key in _SHOWN_PROPERTIES)
        ]
        span.fields = tuple(Field(*match.span("quoted"), "attribute") for match in shown)
        span.left = next(prose_left_in(Scope(element, True, True, True, False, False)), "")
        if is_component:
            edges = [span.start, *(edge for match in shown for edge in match.span()), span.end]
            rest = "".join(text_of(self._data, *part) for part in zip(edges[::2], edges[1::2], strict=True))
            if quotes_prose(rest) or _LABEL_IN_CODE.search(rest):
                span.left = f"text in a property of <{name}>"


def _value(attribute: regex.Match[bytes]) -> str:
    return html.unescape((attribute["bare"] or (attribute["quoted"] or b"")[1:-1]).decode())


def paired(spans: list[Span], data: bytes) -> dict[int, int]:
    """The index of each start tag's end tag. An unknown tag without one, as in <name>, becomes a word."""
    closers: dict[int, int] = {}
    opened: dict[str, list[int]] = defaultdict(list)
    for index, span in enumerate(spans):
        if span.kind not in ("element", "component") or not span.name or data.endswith(b"/>", 0, span.end):
            continue
        if not data.startswith(b"</", span.start):
            opened[span.name].append(index)
        elif opened[span.name]:
            closers[opened[span.name].pop()] = index
    for index in (index for indexes in opened.values() for index in indexes):
        if spans[index].role == "open":
            spans[index].role = "word"
    depth, ends = 0, set(closers.values())
    for index, span in enumerate(spans):
        depth += (index in closers) - (index in ends)
        if depth > limits.NESTING:
            raise MalformedError(limits.TOO_DEEP, data.count(b"\n", 0, span.start) + 1)
    return closers
