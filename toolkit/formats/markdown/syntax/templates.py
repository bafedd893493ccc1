"""Hugo's shortcodes and the tags of Liquid, Jinja and Markdoc, with the code between a pair of them."""

from collections import defaultdict

import regex

from seqedge.formats.html.leftovers import holds_prose, quotes_prose
from seqedge.formats.markdown.syntax.spans import Field, Span, text_of

_TAG = regex.compile(
    rb"(?s)\{\{[<%]\s*+(?P<slash>/(?!\*))?\s*+(?P<name>[\w./-]*+)(?:(?!\{\{[<%]|[>%]\}\}).)*+[>%]\}\}"
    rb"|\{%[-+]?\s*+(?P<slash>/|end)?(?P<name>[\w-]*+)(?:(?!\{%|%\}).)*+%\}"
)
_VALUE = regex.compile(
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


class Templates:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._closers: dict[int, regex.Match[bytes]] = {}  # by the start of the opening tag
        self._innermost: set[int] = set()
        opened: dict[bytes, list[int]] = defaultdict(list)
        previous = -1
        for tag in _TAG.finditer(data):
            if tag["slash"] and opened[tag["name"]]:
                start = opened[tag["name"]].pop()
                self._closers[start] = tag
                self._innermost |= {start} & {previous}
            elif not tag["slash"] and not tag[0].rstrip(b"}>% ").endswith(b"/"):
                opened[tag["name"]].append(tag.start())
            previous = tag.start()

    def at(self, start: int) -> Span | None:
        if tag := _TAG.match(self._data, start):
            closer = self._closers.get(start)
            return (closer and self._kept_pair(tag, closer)) or self._span(tag, is_paired=closer is not None)
        if value := _VALUE.match(self._data, start):
            if value["comment"]:
                return Span(start, value.end(), "wall", "statement")
            return Span(start, value.end(), "word", "call")
        return None

    def _kept_pair(self, tag: regex.Match[bytes], closer: regex.Match[bytes]) -> Span | None:
        name, start, end = tag["name"], tag.start(), closer.end()
        is_inline = end - start < _LONGEST_RAW_WORD and b"\n" not in self._data[start:end]
        if _CODE.fullmatch(name) or (
            name == b"raw" and is_inline and not _is_text(self._data[tag.end() : closer.start()])
        ):
            span = Span(start, end, "word", "call") if is_inline else Span(start, end, "wall", "statement")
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
        return Span(start, end, "wall", "statement", left=left)

    def _span(self, tag: regex.Match[bytes], is_paired: bool) -> Span:
        start, end = tag.span()
        if tag["name"] in _CONTROL:
            span = Span(start, end, "wall", "statement")
        else:
            span = Span(start, end, "close" if tag["slash"] else "open" if is_paired else "word", "call")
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
