"""Tags in Markdown: HTML, JSX, Hugo, Liquid, Jinja, Markdoc, and shortcodes in square brackets.

The text between a pair of tags is read as Markdown, as MDX reads it, unless it is code.
"""

import html
from collections import defaultdict
from collections.abc import Callable, Iterator

import regex
from turbohtml import Element

from seqedge.formats import limits
from seqedge.formats.html.tree import Scope, is_marked_for_translation, is_shown, prose_left_in
from seqedge.formats.leftovers import holds_prose, quotes_prose
from seqedge.formats.markdown.spans import Field, SyntaxKind, SyntaxSpan, text_of
from seqedge.formats.passages.pieces import KEPT, SHORTCODE, SHORTCODE_NAME, role_of_element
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

_TEMPLATE_TAG = regex.compile(
    rb"(?s)\{\{[<%]\s*+(?P<slash>/(?!\*))?\s*+(?P<name>[\w./-]*+)(?:(?!\{\{[<%]|[>%]\}\}).)*+[>%]\}\}"
    rb"|\{%[-+]?\s*+(?P<slash>/|end)?(?P<name>[\w-]*+)(?:(?!\{%|%\}).)*+%\}"
)
_TEMPLATE_VALUE = regex.compile(
    rb"""(?s)\{\{ ?["']\{[{%]?["'] ?\}\}(?:[^{}\n]*+\}\}?)?"""  # Liquid's way to print its own braces
    rb"|\$?\{\{(?:(?!\{\{|\}\}|\n\n).)*+\}\}\}?|(?P<comment>\{#\s(?:(?!\{#|#\}).)*+#\})"
)
_CONTROL = frozenset(
    b"""if elif elsif else unless case when for break continue assign set capture raw verbatim block macro
    with""".split()
)
_CODE = regex.compile(
    rb"(?i)highlight|comment|chroma|mermaid|katex|math|latex|plantuml|graphviz|goat|chart|schema|javascript"
    rb"|style(?:sheet)?|raw-?html|code(?:[-_]?(?:block|toggle|sample|snippet))?|terminal|console"
)
_HAS_LANGUAGE = regex.compile(rb"\s(?:code)?lang(?:uage)?=")
_CODE_LINE = regex.compile(
    rb"""[;{}(\[\\]$|\):$|\w\(.*\)$|\w ?= ?[\w"'\[{]|^[$#]!? ?[a-z/]|^(?:- )?[a-z][\w.-]*+:(?: \S++)?$"""
)
_MARKDOWN = regex.compile(rb"```|~~~|\]\(|</")
_PARAMETER = regex.compile(
    rb"""\s(?:title|subtitle|caption|alt|label|summary|header|heading|description|text|content)\s*+=\s*+"""
    rb"""("[^"{}\\\n]*+"|'[^'{}\\\n]*+')"""
)
_LONGEST_RAW_WORD = 300

_SHORTCODE = regex.compile(rf"{SHORTCODE}(?![(:])".encode())
_CLOSER = regex.compile(rf"\[/({SHORTCODE_NAME})\](?![(:])".encode())


class Elements:
    def __init__(self, data: bytes, mdx: bool, end_of_expression: Callable[[int], int | None]) -> None:
        self._data, self._mdx, self._end_of_expression = data, mdx, end_of_expression
        self._next_end_tag: dict[bytes, tuple[int, int]] = {}
        self.untranslated: set[int] = set()  # the starts of tags with translate="no" or the like

    def at(self, start: int, paragraph_end: int, starts_line: bool) -> SyntaxSpan | None:
        if comment := _COMMENT.match(self._data, start):
            return SyntaxSpan(
                start, comment.end(), "position" if comment[0][1:2] == b"!" else "word", "statement"
            )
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
        kind: SyntaxKind = "component" if is_component else "element"
        role = role_of_element(name, closes=bool(opening["slash"]), empty=is_empty)
        span = SyntaxSpan(start, end, role, kind, f"<{name}")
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

    def _kept(self, name: str, start: int, first: int, last: int, end: int) -> SyntaxSpan:
        content = text_of(self._data, first, last)
        span = (
            SyntaxSpan(start, end, "word", "inline")
            if name in _WORDS
            else SyntaxSpan(start, end, "boundary", "statement")
        )
        if name in ("rt", "rp"):
            span.kind = "attributes"  # which stay with the tag beside them
            span.name = "<rt"
        is_shown_text = name in ("svg", "textarea", "Mermaid", "Head") and holds_prose(content)
        if is_shown_text or name in ("option", "rt") or (name == "script" and quotes_prose(content)):
            span.left = f"the text inside <{name}>"
        return span

    def _read_attributes(
        self, span: SyntaxSpan, name: str, values: dict[str, str], attributes: list[regex.Match[bytes]]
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


def paired(spans: list[SyntaxSpan], data: bytes) -> dict[int, int]:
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


class Templates:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._closers: dict[int, regex.Match[bytes]] = {}  # by the start of the opening tag
        self._innermost: set[int] = set()
        opened: dict[bytes, list[int]] = defaultdict(list)
        previous = -1
        for tag in _TEMPLATE_TAG.finditer(data):
            if tag["slash"] and opened[tag["name"]]:
                start = opened[tag["name"]].pop()
                self._closers[start] = tag
                self._innermost |= {start} & {previous}
            elif not tag["slash"] and not tag[0].rstrip(b"}>% ").endswith(b"/"):
                opened[tag["name"]].append(tag.start())
            previous = tag.start()

    def at(self, start: int) -> SyntaxSpan | None:
        if tag := _TEMPLATE_TAG.match(self._data, start):
            closer = self._closers.get(start)
            return (closer and self._kept_pair(tag, closer)) or self._span(tag, is_paired=closer is not None)
        if value := _TEMPLATE_VALUE.match(self._data, start):
            if value["comment"]:
                return SyntaxSpan(start, value.end(), "boundary", "statement")
            return SyntaxSpan(start, value.end(), "word", "call")
        return None

    def _kept_pair(self, tag: regex.Match[bytes], closer: regex.Match[bytes]) -> SyntaxSpan | None:
        name, start, end = tag["name"], tag.start(), closer.end()
        is_inline = end - start < _LONGEST_RAW_WORD and b"\n" not in self._data[start:end]
        if _CODE.fullmatch(name) or (
            name == b"raw" and is_inline and not _is_text(self._data[tag.end() : closer.start()])
        ):
            span = (
                SyntaxSpan(start, end, "word", "call")
                if is_inline
                else SyntaxSpan(start, end, "boundary", "statement")
            )
            if name in (b"mermaid", b"rawhtml") and holds_prose(
                text_of(self._data, tag.end(), closer.start())
            ):
                span.left = f"text between the template tags {name.decode()}"
            return span
        if (
            start not in self._innermost
            or is_inline
            or (name in _CONTROL and name not in (b"raw", b"capture"))
        ):
            return None
        # What a site's own tag does with its content is unknown, so the content has to tell.
        content = self._data[tag.end() : closer.start()]
        if not (_looks_like_code(content) or (_HAS_LANGUAGE.search(tag[0]) and b"```" not in content)):
            return None
        left = f"text between the template tags {name.decode()}" if holds_prose(content.decode()) else ""
        return SyntaxSpan(start, end, "boundary", "statement", left=left)

    def _span(self, tag: regex.Match[bytes], is_paired: bool) -> SyntaxSpan:
        start, end = tag.span()
        if tag["name"] in _CONTROL:
            span = SyntaxSpan(start, end, "boundary", "statement")
        else:
            span = SyntaxSpan(
                start, end, "close" if tag["slash"] else "open" if is_paired else "word", "call"
            )
            span.name = "{" + tag["name"].decode()
            if tag["name"]:
                parameters = _PARAMETER.finditer(self._data, start, end)
                span.fields = tuple(Field(*match.span(1), "parameter") for match in parameters)
        if quotes_prose(_PARAMETER.sub(b"", tag[0]).decode()):
            span.left = "text in a template tag"
        return span


def _is_text(content: bytes) -> bool:
    return holds_prose(regex.sub(r"`[^`]*+`|\{[{%][^{}]*+\}", "", content.decode()))


def _looks_like_code(content: bytes) -> bool:
    lines = [line.strip() for line in content.splitlines() if line.strip()]
    code_lines = sum(
        bool(_CODE_LINE.search(line[:200])) and not line.endswith((b".", b"}}", b"%}")) for line in lines
    )
    are_commands = all(line[:1].islower() and not line.endswith((b".", b"!", b"?")) for line in lines)
    return bool(lines) and not _MARKDOWN.search(content) and (are_commands or 2 * code_lines >= len(lines))


class Shortcodes:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._paired = set(_CLOSER.findall(data))

    def at(self, start: int) -> SyntaxSpan | None:
        tag = self._match(start)
        # Before other brackets, this is the text of a link: [text][label].
        if tag is None or (self._data.startswith(b"[", tag.end()) and not self._match(tag.end())):
            return None
        span = SyntaxSpan(start, tag.end(), "word", "call", "[" + tag["name"].decode())
        if tag["name"] in self._paired:
            span.role = "close" if tag["slash"] else "open"
        if quotes_prose(tag[0].decode()):
            span.left = "text in a shortcode"
        return span

    def _match(self, start: int) -> regex.Match[bytes] | None:
        """Without a closing tag, anything in brackets but a name and its arguments is a link or prose."""
        tag = _SHORTCODE.match(self._data, start)
        if tag is None or b"\n" in tag[0]:
            return None
        has_only_arguments = b"=" in tag[0] and not tag["loose_words"]
        return tag if has_only_arguments or tag["name"] in self._paired else None
