"""Reads a page as runs of text and tags, one for each paragraph, heading, list item or cell."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

import pyromark
import regex
from pyromark import Options

from seqedge.formats import limits
from seqedge.formats.leftovers import holds_prose
from seqedge.formats.markdown.front_matter import end_of_front_matter
from seqedge.formats.markdown.scanner import MaskedPage, mask
from seqedge.formats.markdown.site import Flavor
from seqedge.formats.markdown.spans import Field, SyntaxSpan, text_of
from seqedge.formats.passages.pieces import Piece, Role, Tag, scan
from seqedge.formats.source import LineNumbers, MalformedError
from seqedge.runtime.text.segments import merge_text

_OPTIONS = (
    Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_MATH
)

# Words that are text to CommonMark: addresses, citations, references without a definition, and emoji.
_WORDS = regex.compile(
    r"(?<![\w/])(?:https?://|www\.)[^\s<>]*[^\s<>.,:;!?'\")\]]|\[[\^@][^\[\]]*\]|(?<=\])\[[^\[\]]*\]"
    r"|(?P<emoji>(?<!\w):[a-z][a-z0-9_+-]*:(?!\w))|(?P<escaped_template>\{[{%][^{}]*+\}\}?)"
)
_TITLE = regex.compile(rb"""(?r)\s("(?:[^"\n]|\\")*"|'(?:[^'\n]|\\')*')\s*\)""")
_FRAGMENT = regex.compile(rb"\]\((?P<note>[^\s:#()]*+)#(?P<heading>[^\s()^]++)\)")
_ROLES: dict[str, Role] = {"FootnoteReference": "object", "InlineHtml": "position"}

_INLINE = frozenset(
    """Text InlineHtml SoftBreak HardBreak Link Image Emphasis Strong Strikethrough Code InlineMath
    DisplayMath FootnoteReference""".split()  # noqa: SIM905
)
_NOT_PROSE = {
    "CodeBlock": "indented text, which Markdown reads as code",
    "HtmlBlock": "text in malformed HTML",
}
_SENTENCE = regex.compile(
    r"(?m)^[\s>]*+(?:[-*] )?[\p{Lu}\p{Lo}][^\n=;{}]*[.!?。]$"
    r"|^(?![\s>]*+(?:#|//|/?\*|--))(?>.*?(?: \p{Ll}++,?){6})"
)
# [//]: # "A comment" is a definition that no link uses.
_DEFINITION_TITLE = regex.compile(
    rb"""(?m)^ {0,3}\[[^\[\]^\n]++\]: ++(?!#\s|<>)\S++ ++("[^"\n]++"|'[^'\n]++') *+$"""
)


@dataclass(frozen=True)
class Event:
    """One of the CommonMark parser's events."""

    kind: str
    role: Role | None  # "open" at an element's start and "close" at its end
    detail: Any
    start: int
    end: int

    @property
    def link_type(self) -> str:
        return str(self.detail["link_type"]) if self.kind in ("Link", "Image") and self.role == "open" else ""


def events(masked: bytes, source: bytes) -> Iterator[Event]:
    depth = 0
    for event, span in pyromark.events_with_range(masked.decode(), options=_OPTIONS):
        kind, detail = _unpack(event)
        role: Role | None = "open" if kind == "Start" else "close" if kind == "End" else None
        if role:
            kind, detail = _unpack(detail)
            depth += 1 if role == "open" else -1
        if depth > limits.NESTING:
            raise MalformedError(limits.TOO_DEEP, LineNumbers(source).at(span["start"]))
        yield Event(kind, role, detail, span["start"], span["end"])


def _unpack(value: Any) -> tuple[str, Any]:
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


@dataclass(frozen=True)
class TagSource:
    """The value of a tag."""

    written: str
    start: int | None = None  # in the page, if it is written there just so
    shown: str = ""  # what it adds to the text of a heading
    is_parsed: bool = True  # or else only told from the text around it by a pattern


@dataclass
class InlineRun:
    start: int
    end: int
    pieces: list[Piece] = field(default_factory=list)
    spans: list[SyntaxSpan] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)
    escaped: set[str] = field(default_factory=set)  # the characters that the author escaped
    heading_level: int = 0


class RunReader:
    """Tags hold the source between one piece of text and the next, so that no byte is left over."""

    def __init__(self, data: bytes, masked: MaskedPage) -> None:
        self._data, self._masked = data, masked
        self._span_ends = [span.end for span in masked.spans]

    def read(self, events: Sequence[Event]) -> InlineRun:
        starts, ends = self._extents(events)
        run = InlineRun(starts[0], starts[0])
        chunks: list[tuple[str, str]] = []
        openings: list[tuple[Event, int]] = []
        for index, event in enumerate(events):
            # A line break takes in the next line's indentation and quote marks.
            is_break = (
                event.kind.endswith("Break") and index + 1 < len(events) and events[index + 1].role != "close"
            )
            start, run.end = run.end, max(starts[index + 1] if is_break else ends[index], run.end)
            if event.kind == "Text":
                self._read_text(event, start, run, chunks)
                continue
            _add_text(chunks, run)
            tag = self._tag(event, start, run.end)
            if event.role == "open":
                openings.append((event, len(run.pieces)))
            elif event.role == "close":
                opening, first = openings.pop()
                if opening.link_type in ("Autolink", "Email"):
                    address = text_of(self._data, opening.start, run.end)
                    run.pieces[first:] = [Tag("word", TagSource(address, shown=address[1:-1]), text=address)]
                    continue
                if opening.link_type in ("Shortcut", "Collapsed"):
                    # The text was also the reference's label, which must survive its translation.
                    label = text_of(self._data, opening.start, start).partition("[")[2]
                    label = opening.detail["id"] if "\n" in label else label
                    tag = replace(tag, value=TagSource(f"{tag.value.written.removesuffix('[]')}[{label}]"))
                elif opening.link_type == "Inline":
                    run.fields += self._link_fields(opening, start, run.end)
            run.pieces.append(tag)
        _add_text(chunks, run)
        run.pieces = _with_attributes_attached(merge_text(run.pieces))
        return run

    def _extents(self, events: Sequence[Event]) -> tuple[list[int], list[int]]:
        masked = self._masked.data
        starts: list[int] = []
        ends: list[int] = []
        opened: list[Event] = []
        for event in events:
            end = event.end
            if event.role == "open":
                opened.append(event)
                is_double = event.kind in ("Strong", "Image") or masked.startswith(b"~~", event.start)
                end = event.start + 1 + is_double
            elif (
                event.role == "close"
                and opened.pop().link_type == "Collapsed"
                and masked.startswith(b"[]", end)
            ):
                end += 2
            is_escaped = event.kind == "Text" and masked[event.start - 1 : event.start] == b"\\"
            start = event.start - (is_escaped and (not ends or ends[-1] < event.start))
            starts.append(ends[-1] if event.role == "close" else start)
            ends.append(end)
        return starts, ends

    def _read_text(self, event: Event, start: int, run: InlineRun, chunks: list[tuple[str, str]]) -> None:
        """Adds (text, as written) chunks, and a tag for each masked span among them."""
        spans, position = self._masked.spans, event.start
        index = bisect_right(self._span_ends, event.start)
        while index < len(spans) and spans[index].start < event.end:
            span, index = spans[index], index + 1
            first, last = max(span.start, position), min(span.end, event.end)
            if first > position:
                chunks.append((text_of(self._data, position, first), text_of(self._data, start, first)))
                start = first
            _add_text(chunks, run)
            written = text_of(self._data, start, last)
            name = span.name or ("{}" if span.kind == "attributes" else "")
            shown = written.strip("[]") if span.name in ("[[", "$", "math") and span.role == "word" else ""
            spelling = written if span.role in ("word", "object") else ""
            run.pieces.append(
                Tag(span.role, TagSource(written, start, shown, is_parsed=name != "$"), name, text=spelling)
            )
            run.spans.append(span)
            run.fields += span.fields
            start = position = last
        if position < event.end:
            text = event.detail if position == event.start else text_of(self._data, position, event.end)
            chunks.append((text, text_of(self._data, start, event.end)))

    def _tag(self, event: Event, start: int, end: int) -> Tag:
        written = text_of(self._data, start, end)
        if event.role:
            return Tag(event.role, TagSource(written, start), event.kind)
        if event.kind.endswith("Break"):
            # Masking moves indentation to the ends of lines, so only the source tells a hard break.
            is_hard = written.partition("\n")[0].endswith(("  ", "\\"))
            return Tag("boundary" if is_hard else "wrap", TagSource(written, start, " ", is_parsed=False))
        role = _ROLES.get(event.kind, "word")
        return Tag(role, TagSource(written, start, event.detail if role == "word" else ""), text=written)

    def _link_fields(self, link: Event, start: int, end: int) -> Iterator[Field]:
        if link.detail["title"] and (title := _TITLE.match(self._masked.data, start, end)):
            yield Field(*title.span(1), "title")
        if fragment := _FRAGMENT.fullmatch(self._data, start, end):
            yield Field(*fragment.span("heading"), "fragment", unquote(fragment["note"].decode()))


def _add_text(chunks: list[tuple[str, str]], run: InlineRun) -> None:
    """Empties `chunks`. A chunk's text and its spelling differ by an escape or an entity at the start."""
    text = "".join(chunk for chunk, _ in chunks)
    written: list[str] = []
    for chunk, raw in chunks:
        if raw.endswith(chunk):
            written += [raw[: len(raw) - len(chunk) + 1], *chunk[1:]][: len(chunk)]
        else:
            written += [raw, *[""] * (len(chunk) - 1)]
        if raw != chunk:
            run.escaped.add(chunk[:1])
    chunks.clear()

    def tag(match: regex.Match[str]) -> Piece:
        raw = "".join(written[match.start() : match.end()])
        if raw.startswith(("\\", "&")) and not match["escaped_template"]:
            return match[0]
        return Tag(
            "object" if match["emoji"] else "word", TagSource(raw, shown=match[0], is_parsed=False), text=raw
        )

    run.pieces += scan(text, _WORDS, tag)


def _with_attributes_attached(pieces: list[Piece]) -> list[Piece]:
    """{.class} must go on touching its link, and a ruby's reading the end of its <ruby>."""
    result: list[Piece] = []
    for piece in pieces:
        last = result[-1] if result else ""
        if isinstance(piece, Tag) and isinstance(last, Tag):
            is_suffix = piece.name == "{}" and last.role in ("close", "word", "object")
            if is_suffix or (last.name == "<rt" and piece.name in ("<rt", "<ruby")):
                written = last.value.written + piece.value.written
                result[-1] = replace(last if is_suffix else piece, value=replace(last.value, written=written))
                continue
        result.append(piece)
    return result


@dataclass
class ParsedPage:
    body_start: int
    labels: frozenset[bytes]
    runs: list[InlineRun] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)
    left: list[tuple[str, int]] = field(default_factory=list)  # what is left untranslated, and its offset

    @property
    def headings(self) -> list[InlineRun]:
        return [run for run in self.runs if run.heading_level]


def read(data: bytes, flavor: Flavor, labels: frozenset[bytes] = frozenset()) -> ParsedPage:
    """`labels` are those of an earlier reading, when this one is of its translation."""
    body_start = end_of_front_matter(data)
    masked = mask(data, body_start, flavor, labels)
    reading = ParsedPage(body_start, masked.labels)
    reader = RunReader(data, masked)
    inline: list[Event] = []
    block: Event | None = None
    for event in events(masked.data, data):
        if event.kind in _INLINE:
            if block is None or block.kind not in _NOT_PROSE:
                inline.append(event)
            continue
        if inline:
            run = reader.read(inline)
            # Masks put headings where the page has none, and a rule under a block of HTML makes none.
            is_masked = block is not None and masked.data[block.start] == ord("#") != data[block.start]
            if (
                block
                and block.kind == "Heading"
                and not is_masked
                and not any(s.in_raw_html for s in run.spans)
            ):
                run.heading_level = int(block.detail["level"][1])
            reading.runs.append(run)
            reading.fields += run.fields
            reading.left += [(span.left, span.start) for span in run.spans if span.left]
        inline, block = [], event if event.role == "open" else None
        if block and block.kind in _NOT_PROSE and _holds_a_sentence(block, masked.data):
            reading.left.append((_NOT_PROSE[block.kind], block.start))
    reading.fields += [Field(*match.span(1), "title") for match in _DEFINITION_TITLE.finditer(masked.data)]
    return reading


def _holds_a_sentence(block: Event, masked: bytes) -> bool:
    text = text_of(masked, block.start, block.end)
    if block.kind == "HtmlBlock":
        return not text.lstrip().startswith("<!") and holds_prose(text)
    return any(holds_prose(line) for line in text.splitlines() if _SENTENCE.match(line))
