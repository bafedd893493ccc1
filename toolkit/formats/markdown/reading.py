"""Reads a whole page: its front matter, its runs of prose, and the prose that lies outside of them."""

from dataclasses import dataclass, field

import regex

from seqedge.formats.html.leftovers import holds_prose
from seqedge.formats.markdown.events import Event, events
from seqedge.formats.markdown.front_matter import end_of_front_matter
from seqedge.formats.markdown.runs import Run, RunReader
from seqedge.formats.markdown.site import Dialect
from seqedge.formats.markdown.syntax.masking import mask
from seqedge.formats.markdown.syntax.spans import Field, text_of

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


@dataclass
class Reading:
    body_start: int
    labels: frozenset[bytes]
    runs: list[Run] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)
    left: list[tuple[str, int]] = field(default_factory=list)  # what is left untranslated, and its offset

    @property
    def headings(self) -> list[Run]:
        return [run for run in self.runs if run.heading_level]


def read(data: bytes, dialect: Dialect, labels: frozenset[bytes] = frozenset()) -> Reading:
    """`labels` are those of an earlier reading, when this one is of its translation."""
    body_start = end_of_front_matter(data)
    masked = mask(data, body_start, dialect, labels)
    reading = Reading(body_start, masked.labels)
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
