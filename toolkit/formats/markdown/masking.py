"""The copy of a page that the CommonMark parser reads. Offsets into it hold for the page."""

from collections.abc import Iterator
from dataclasses import dataclass

import regex

from seqedge.formats.markdown.scanner import Scanner
from seqedge.formats.markdown.site import Flavor
from seqedge.formats.markdown.spans import LINE_PREFIX, SyntaxSpan
from seqedge.formats.markdown.tags import paired

_LINE_END = regex.compile(rb"[ \t]*+(?![^\n])")
_UNFINISHED = regex.compile(rb"(?r)[\w,\x80-\xff] ?\n[ \t>]*")
_INDENTED = regex.compile(rb"(?:(?<!\\)\\)?\n[ \t]++")
_NUMBERED = regex.compile(rb"(?<=\n)\d\d?[.)](?= \S)")
_INDENTS_TAGS = regex.compile(rb"(?is)<(?![^<>]*+(?<=markdown[^<>]*))(?:[^\n]++\n)+?[ \t]++<(?!summary)")
_REFERENCE = regex.compile(rb"(?<![\w\]\\])\[[^\[\]\\]++\]\[(\w[^\[\]\\\n|]{0,200}+)\](?![(\[])")
_TABLE_HEAD = regex.compile(rb"(?m)^(?P<header>.++)\n[ \t>]*+\|?(?:(?P<cell> *+:?-++:? *+)(?:\| *+|$))++$")
_LONGEST_PREFIX = 1000


@dataclass(frozen=True)
class MaskedPage:
    data: bytes
    spans: list[SyntaxSpan]
    labels: frozenset[bytes]  # of the references that are given a definition


def mask(data: bytes, body_start: int, flavor: Flavor, labels: frozenset[bytes]) -> MaskedPage:
    scanner = Scanner(data, flavor)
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
