"""Finds a page's syntax beyond CommonMark in one pass, and hides it in the copy that the parser reads.

That masked copy has the page's length, so the parser's offsets hold for the page.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import regex

from seqedge.formats.leftovers import quotes_prose
from seqedge.formats.markdown.site import Flavor
from seqedge.formats.markdown.spans import (
    LATEX,
    LINE_PREFIX,
    Field,
    SyntaxSpan,
    block_head,
    definition_marker,
    dollars,
    fenced_code,
    link_definition,
    text_of,
)
from seqedge.formats.markdown.tags import Elements, Shortcodes, Templates, paired
from seqedge.formats.source import MalformedError

# The sentence "import duties rose" begins like an import, so outside of MDX it takes more to be one.
MODULE = regex.compile(
    rb"""(?m)^(?:import\s++(?:(?:type\s++)?(?:[\w$]++|\{[^{}]*+\}|"""
    rb"""\*\s++as\s++[\w$]++|,|\s++){1,8}?"""
    rb"""\s*from\s*+)?["'][^"'\s]++["']"""
    rb"|export\s++(?:(?:const|let|var)\s++[\w$]++\s*+=|(?:async\s++)?function[ *]|class\s++[A-Z]"
    rb"""|default\s++(?:function\b|class\b|[({]|[A-Z]\w*+[;(\n])|\{|\*\s++from))"""
)
_NEXT = regex.compile(rb"[\n\\`$<{]|\[\[|!\[\[|==++|\^\^++|\+\+|%%|(?<=\s)\^|\[#?")
_BLANK_LINE = regex.compile(rb"\n[ \t>]*+(?![^\n])")
_BACKTICKS = regex.compile(rb"`++")
_ATTRIBUTES = regex.compile(
    rb"""\\\{#[^\s{}\\]++\\?\}|\{:[^{}\n]*+\}|\{/\* *+#[^\s{}]++ *+\*/\}|\[#[^\s\[\]]++\](?= *+\n)(?<=^#.*)"""
    rb"""|\{ *+(?:(?:[#.][\w\x80-\xff][^\s{}]*+|[\w-]++=(?:"[^"\n]*+"|'[^'\n]*+'|[^\s{}]++))[ ,]*+)++"""
    rb"[\w -]*+\}"
    rb"|(?<=[)\]`])\{ *+[a-z][\w-]*+ *+\}|\{ *+data-[\w-]++ *+\}",
    regex.MULTILINE,
)
_SHOWN_ATTRIBUTE = regex.compile(rb"""[ {](?:title|alt|data-toc-label)=("[^"]*+"|'[^']*+')""")
_WIKI_LINK = regex.compile(
    rb"!?\[\[(?P<note>[^\[\]|#\n]*?)(?:#(?P<heading>[^\[\]|\n]+?))?(?:\\?\|(?P<text>[^\[\]\n]++))?\]\](?![(\[])"
)
_WORD = regex.compile(rb"\+\+[\w\"][\w\"-]*+(?:\+[\w\"-]++)*+\+\+")  # keys: ++ctrl+c++
_HIDDEN = regex.compile(
    rb"(?s)%%(?<!\S..)(?:(?!%%).)*+%%(?!\w)|\^[A-Za-z0-9-]++(?= *+(?![^\n]))"
)  # by Obsidian
_JSX_COMMENT = regex.compile(rb"(?s)\{/\*(?:(?!\*/|\{/\*).)*+\*/\}")
_ESCAPE = regex.compile(rb"\\[!-/:-@\[-`{-~]")

# To find where JavaScript ends, only its brackets, strings and comments are read.
_JAVASCRIPT_TOKEN = regex.compile(
    rb"""(?s)(?<!\w)"(?:[^"\\\n]|\\.){0,2000}+"|(?<!\w)'(?:[^'\\\n]|\\.){0,2000}+'|/\*(?:(?!\*/|/\*).)*+\*/"""
    rb"|(?<![:\w])//[^\n]*+|\\.|[`{}()\[\]]|\n(?=[ \t]*+\n)"
)
_IN_TEMPLATE = regex.compile(rb"(?s)\\.|`|\$\{")

_LINE_END = regex.compile(rb"[ \t]*+(?![^\n])")
_UNFINISHED = regex.compile(rb"(?r)[\w,\x80-\xff] ?\n[ \t>]*")
_INDENTED = regex.compile(rb"(?:(?<!\\)\\)?\n[ \t]++")
_NUMBERED = regex.compile(rb"(?<=\n)\d\d?[.)](?= \S)")
_INDENTS_TAGS = regex.compile(rb"(?is)<(?![^<>]*+(?<=markdown[^<>]*))(?:[^\n]++\n)+?[ \t]++<(?!summary)")
_REFERENCE = regex.compile(rb"(?<![\w\]\\])\[[^\[\]\\]++\]\[(\w[^\[\]\\\n|]{0,200}+)\](?![(\[])")
_TABLE_HEAD = regex.compile(rb"(?m)^(?P<header>.++)\n[ \t>]*+\|?(?:(?P<cell> *+:?-++:? *+)(?:\| *+|$))++$")
_LONGEST_PREFIX = 1000


class _Scanner:
    def __init__(self, data: bytes, flavor: Flavor) -> None:
        self._data, self._flavor = data, flavor
        self._templates, self._shortcodes = Templates(data), Shortcodes(data)
        self.elements = Elements(data, flavor.mdx, self._end_of_attribute)
        self._spans: list[SyntaxSpan] = []
        self._content_start = self._paragraph_end = self._raw_html_end = -1
        self._unclosed_backticks: set[int] = set()  # their lengths, in this paragraph
        self._has_unclosed_code = False  # no more of it is looked for then, which keeps the time linear
        self._open_marks: dict[bytes, int] = {}
        self._due: SyntaxSpan | None = None  # ends a title or a wiki link that is being scanned

    def scan(self, position: int) -> list[SyntaxSpan]:
        position = self._line(position)
        while True:
            found = _NEXT.search(self._data, position)
            if self._due and (found is None or found.start() >= self._due.start):
                due, self._due = self._due, None
                position = self._add(due) if position <= due.start else position
            elif found is None:
                return sorted(self._spans, key=lambda span: span.start)
            elif found[0] == b"\n":
                position = self._line(found.end())
            else:
                position = self._inline(found.start(), found[0]) or found.end()

    def _add(self, span: SyntaxSpan) -> int:
        span.in_raw_html = span.start < self._raw_html_end
        self._spans.append(span)
        return span.end

    def _line(self, line_start: int) -> int:
        data, prefix = self._data, LINE_PREFIX.match(self._data, line_start)
        start = self._content_start = prefix.end() if prefix else line_start
        if start == line_start and (module := self._module(start)):
            return self._add(module)
        if data[start : start + 1].isalnum():
            return start
        if term := definition_marker(data, start):
            start = self._content_start = self._add(term)
        if fence := fenced_code(data, line_start, start, self._flavor.mdx):
            return self._add(fence)
        is_lenient = self._flavor.generator == "mkdocs" or start < self._raw_html_end
        if is_lenient and (definition := link_definition(data, start)):
            return self._add(definition)
        if markers := block_head(data, start):
            self._due = markers[1] if len(markers) > 1 else None
            return self._add(markers[0])
        return start

    def _module(self, start: int) -> SyntaxSpan | None:
        if not MODULE.match(self._data, start) and not self._begins_mdx_module(start):
            return None
        end = None if self._has_unclosed_code else _end_of_module(self._data, start)
        if end is None:
            self._unclosed(start, "an import or export has an unclosed bracket")
            end = self._end_of_paragraph(start)
        left = "text in an export" if quotes_prose(text_of(self._data, start, end)) else ""
        return SyntaxSpan(start, end, "boundary", "marker", mask=b"# ", left=left)

    def _begins_mdx_module(self, start: int) -> bool:
        """MDX takes any block that begins with the word for one, but no line inside a paragraph."""
        is_first_line = start < 2 or self._data.endswith(b"\n\n", 0, start)
        return self._flavor.mdx and is_first_line and self._data.startswith((b"import ", b"export "), start)

    def _end_of_paragraph(self, position: int) -> int:
        if position > self._paragraph_end:
            blank = _BLANK_LINE.search(self._data, position)
            self._paragraph_end = blank.start() if blank else len(self._data)
            self._unclosed_backticks, self._open_marks = set(), {}
        return self._paragraph_end

    def _inline(self, start: int, sign: bytes) -> int | None:
        """Reads what begins at `start`, and returns where to go on. None if it is only text."""
        data, limit = self._data, self._end_of_paragraph(start)
        if sign == b"[":
            shortcode = self._shortcodes.at(start)
            return self._add(shortcode) if shortcode else None
        if sign == b"`":
            return self._end_of_code(start, limit)
        if sign in (b"==", b"^^"):
            self._mark(start, sign)
            return None
        if sign == b"<":
            return self._element(start, limit)
        if sign == b"$" and (span := dollars(data, start, limit)):
            return self._add(span)
        if attributes := _ATTRIBUTES.match(data, start):
            shown = _SHOWN_ATTRIBUTE.finditer(data, start, attributes.end())
            fields = tuple(Field(*match.span(1), "parameter") for match in shown)
            return self._add(SyntaxSpan(start, attributes.end(), "boundary", "attributes", fields=fields))
        if sign in (b"{", b"$") and (span := self._braces(start, limit)):
            return self._add(span)
        if sign.endswith(b"[[") and (link := _WIKI_LINK.match(data, start, min(limit, start + 1000))):
            return self._wiki_link(link)
        if word := LATEX.match(data, start, limit) or _WORD.match(data, start):
            return self._add(SyntaxSpan(start, word.end(), "word", "inline"))
        if hidden := _HIDDEN.match(data, start, len(data) if start == self._content_start else limit):
            return self._add(SyntaxSpan(start, hidden.end(), "boundary", "statement"))
        escape = _ESCAPE.match(data, start)
        return escape.end() if escape else None

    def _end_of_code(self, start: int, limit: int) -> int:
        runs = _BACKTICKS.finditer(self._data, start, limit)
        opening = next(runs)
        if len(opening[0]) not in self._unclosed_backticks:
            if closing := next((run for run in runs if run[0] == opening[0]), None):
                return closing.end()
            self._unclosed_backticks.add(len(opening[0]))
        return opening.end()

    def _mark(self, start: int, sign: bytes) -> None:
        """==marked== and ^^inserted^^, which don't begin or end inside a word."""
        before, after = self._data[max(start - 1, 0) : start], self._data[start + 2 : start + 3]
        if sign in self._open_marks and before.strip() and not after.isalnum():
            first = self._open_marks.pop(sign)
            self._add(SyntaxSpan(first, first + 2, "open", "inline", sign.decode(), fill=b";"))
            self._add(SyntaxSpan(start, start + 2, "close", "inline", sign.decode(), fill=b";"))
        elif after.strip() and not before.isalnum():
            self._open_marks[sign] = start

    def _element(self, start: int, limit: int) -> int | None:
        if self._data.endswith((b"](", b"]: "), 0, start) and not self._flavor.mdx:
            return None  # a link's address, in angle brackets
        starts_line = start == self._content_start
        span = self.elements.at(start, limit, starts_line)
        if span is None:
            return None
        if starts_line and span.kind == "element" and not self._flavor.mdx:
            is_alone = self._data[span.end : span.end + 1] in (b"\n", b"")
            if span.role == "boundary" or is_alone:
                self._raw_html_end = self._end_of_paragraph(span.end)
        return self._add(span)

    def _braces(self, start: int, limit: int) -> SyntaxSpan | None:
        if comment := _JSX_COMMENT.match(self._data, start):
            return SyntaxSpan(start, comment.end(), "position", "statement")
        if not self._flavor.mdx and (template := self._templates.at(start)):
            return template
        if not (self._flavor.has_expressions and self._data.startswith(b"{", start)):
            return None
        is_free = self._flavor.mdx or start == self._content_start
        end = self._end_of_expression(start, len(self._data) if is_free else limit)
        if end is None:
            self._unclosed(start, "a { begins an expression that never ends. For the character, write \\{")
            return None
        left = "text in an expression" if quotes_prose(text_of(self._data, start, end)) else ""
        return SyntaxSpan(start, end, "word", "component", left=left)

    def _end_of_attribute(self, start: int) -> int | None:
        return self._end_of_expression(start, len(self._data))

    def _end_of_expression(self, start: int, limit: int) -> int | None:
        end = None if self._has_unclosed_code else end_of_expression(self._data, start, limit)
        self._has_unclosed_code = end is None
        return end

    def _unclosed(self, start: int, cause: str) -> None:
        self._has_unclosed_code = True
        if self._flavor.refuses_broken_code:
            raise MalformedError(f"not MDX: {cause}", self._data.count(b"\n", 0, start) + 1)

    def _wiki_link(self, link: regex.Match[bytes]) -> int:
        span = SyntaxSpan(*link.span(), "word", "inline", "[[")
        if self._flavor.generator == "gollum":
            return self._add(span)  # GitHub's wikis put the text first and the page second.
        if link["heading"] and not link["heading"].startswith(b"^"):
            span.fields = (Field(*link.span("heading"), "heading", link["note"].decode()),)
        if link["text"] and not link[0].startswith(b"!") and self._due is None:
            self._due = SyntaxSpan(link.end("text"), link.end(), "close", "inline", "[[")
            span = replace(span, end=link.start("text"), role="open")
        return self._add(span)


def end_of_expression(data: bytes, start: int, limit: int) -> int | None:
    """Just past the brace that closes the one at `start`."""
    return _end_of_javascript(data, start, limit, is_module=False)


def _end_of_module(data: bytes, start: int) -> int | None:
    """An `import` or `export` runs to the first blank line outside of brackets."""
    return _end_of_javascript(data, start, len(data), is_module=True)


def _end_of_javascript(data: bytes, position: int, limit: int, is_module: bool) -> int | None:
    opened: list[bytes] = []
    brackets = 0  # round and square ones, which text in JSX may leave unbalanced
    while match := (_IN_TEMPLATE if opened[-1:] == [b"`"] else _JAVASCRIPT_TOKEN).search(
        data, position, limit
    ):
        token, position = match[0], match.end()
        if token == b"}" or (token == b"`" and opened[-1:] == [b"`"]):
            del opened[-1:]
            if not opened and not is_module:
                return position
        elif token in (b"{", b"${", b"`"):
            opened.append(token)
        elif token in b"()[]" and not opened:
            brackets += 1 if token in b"([" else -1
        elif token == b"\n" and is_module and not opened and brackets <= 0:
            return match.start()
    return len(data.rstrip()) if is_module and not opened and brackets <= 0 else None


@dataclass(frozen=True)
class MaskedPage:
    data: bytes
    spans: list[SyntaxSpan]
    labels: frozenset[bytes]  # of the references that are given a definition


def mask(data: bytes, body_start: int, flavor: Flavor, labels: frozenset[bytes]) -> MaskedPage:
    scanner = _Scanner(data, flavor)
    spans = scanner.scan(body_start)
    closers = paired(spans, data)
    free = [(body_start, len(data))] if flavor.mdx else list(_freely_indented(data, spans, closers))
    spans = list(_with_untranslated_joined(spans, closers, scanner.elements.untranslated))
    for line in _lines_of_syntax(data, spans):
        if all(_is_block(span, data, flavor) for span in line) and line[0].end - line[0].start > 1:
            line[0].mask = b"# "  # A heading ends the paragraph before it, and joins none after it.
            for span in line:
                span.role = "boundary"
    masked = bytearray(b"\n" * body_start + data[body_start:])
    for span in spans:
        masked[span.start : span.end] = span.mask.ljust(span.end - span.start, span.fill)[
            : span.end - span.start
        ]
    _fit_table_rules(masked)
    for start, end in free:
        _outdent(masked, start, end)
    # The parser needs a definition for each reference, also one that a plugin or an included file resolves.
    labels = labels.union((span.defines for span in spans if span.defines), _REFERENCE.findall(masked))
    definitions = b"".join(b"[%s]: x\n" % label for label in sorted(labels))
    return MaskedPage(bytes(masked) + b"\n\n" + definitions, spans, labels)


def _freely_indented(
    data: bytes, spans: list[SyntaxSpan], closers: dict[int, int]
) -> Iterator[tuple[int, int]]:
    """Where indentation doesn't make code: in a component, and in a block of HTML that indents its tags."""
    end = 0
    for index, span in enumerate(spans):
        if index in closers and span.start >= end and data[span.start - 1 : span.start] in (b"\n", b""):
            end = spans[closers[index]].end
            if span.kind == "component" or (
                span.role == "boundary" and _INDENTS_TAGS.match(data, span.start, end)
            ):
                yield span.start, end


def _fit_table_rules(masked: bytearray) -> None:
    """Hugo and others take a rule with more columns than its header for a table's, which GitHub doesn't."""
    for match in _TABLE_HEAD.finditer(bytes(masked)):
        columns = len(
            regex.split(rb"(?<!\\)\|", match["header"].strip(b" \t>").removeprefix(b"|").removesuffix(b"|"))
        )
        cells = match.spans("cell")
        if len(cells) > columns > 1:
            start = cells[columns - 1][1]
            masked[start : match.end()] = b" " * (match.end() - start)


def _outdent(masked: bytearray, start: int, end: int) -> None:
    """Moves each line's indentation to the end of the line before. A list loses only its nesting."""
    part = _INDENTED.sub(lambda match: b"\n".rjust(len(match[0])), bytes(masked[start:end]))
    part = part.lstrip(b" \t").rjust(len(part), b"\n")
    # Without its nesting, "2." could read as more of the paragraph before it. A bullet never does.
    masked[start:end] = _NUMBERED.sub(lambda match: b"-".rjust(len(match[0])), part)


def _with_untranslated_joined(
    spans: list[SyntaxSpan], closers: dict[int, int], starts: set[int]
) -> Iterator[SyntaxSpan]:
    index = 0
    while index < len(spans):
        span = spans[index]
        if span.start in starts and index in closers:
            index = closers[index]
            if span.role == "boundary":
                span = SyntaxSpan(
                    span.start, spans[index].end, "boundary", "statement", in_raw_html=span.in_raw_html
                )
            else:
                span = SyntaxSpan(span.start, spans[index].end, "word", "inline")
        yield span
        index += 1


def _lines_of_syntax(data: bytes, spans: list[SyntaxSpan]) -> Iterator[list[SyntaxSpan]]:
    """The spans of each line that holds nothing else."""
    line: list[SyntaxSpan] = []
    for span in spans:
        if not (line and not data[line[-1].end : span.start].strip(b" \t")):
            line_start = data.rfind(b"\n", max(span.start - _LONGEST_PREFIX, 0), span.start) + 1
            is_near = span.start - line_start < _LONGEST_PREFIX
            line = []
            if not (is_near and LINE_PREFIX.fullmatch(data, line_start, span.start)):
                continue
        line.append(span)
        if _LINE_END.match(data, span.end):
            yield line
            line = []


def _is_block(span: SyntaxSpan, data: bytes, flavor: Flavor) -> bool:
    if span.kind in ("inline", "marker") or span.in_raw_html:
        return False
    if flavor.mdx or span.kind in ("statement", "attributes"):
        return True
    # A wrapped sentence may put a shortcode or a component on a line of its own.
    is_in_sentence = span.role == "word" and _UNFINISHED.match(data, max(span.start - 100, 0), span.start)
    return span.kind != "element" and not is_in_sentence
