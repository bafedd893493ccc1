"""Markdown and MDX pages. Only the prose is rewritten; all else is copied.

Markdown is CommonMark with the extensions of GitHub, MkDocs, Docusaurus, Hugo, Jekyll and Obsidian. MDX adds
JSX, expressions, imports and exports, and its indentation makes no code.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import regex

from seqedge.formats.leftovers import Leftovers, holds_prose
from seqedge.formats.markdown import front_matter
from seqedge.formats.markdown.anchors import (
    HeadingLinks,
    anchor_edits,
    html_anchor_edits,
    is_computed,
    write_heading_link,
)
from seqedge.formats.markdown.reading import InlineRun, ParsedPage, read
from seqedge.formats.markdown.scanner import MODULE
from seqedge.formats.markdown.site import Flavor, site_of
from seqedge.formats.markdown.spans import Field, text_of
from seqedge.formats.markdown.writing import (
    MOST_CAUTION,
    draft,
    read_field,
    read_plain,
    reads_as,
    write_field,
    write_plain,
)
from seqedge.formats.passages.batch import Batch, Passage
from seqedge.formats.passages.pieces import Piece, Tag, has_letters
from seqedge.formats.source import LineNumbers, Replacements, Source, splice
from seqedge.runtime.text.segments import merge_text

_HUGO = regex.compile(rb"\A\+\+\+|\{\{[<%] *+\w")
_FENCED = regex.compile(rb"(?ms)^ *+```(?:(?!^ *+```).)*+ *+```|`[^`\n]++`")
_OBSIDIAN = regex.compile(rb"(?<![\w\]])\[\[(?!_?(?i:toc)_?\])[^\[\]\n]++\]\](?![(\[])")


def translate(source: Source, batch: Batch, *, mdx: bool = False) -> bytes:
    page = MarkdownPage(source, batch, mdx)
    batch.run()
    return source.encode(page.translated())


translate_mdx = partial(translate, mdx=True)


class MarkdownPage:
    """Adds a page's passages to a batch. Once the batch has run, `translated` gives the page."""

    def __init__(self, source: Source, batch: Batch, mdx: bool) -> None:
        self._data, self._batch = source.text().encode(), batch
        self._lines = LineNumbers(self._data)
        self._flavor = _flavor(source, self._data, mdx)
        self._reading = read(self._data, self._flavor)
        self._may_be_linked = not source.is_cell or b"](#" in self._data
        leftovers = Leftovers()
        self._entries = list(self._add_front_matter(leftovers))
        self._runs = [(run, self._add_run(run)) for run in self._reading.runs if has_letters(run.pieces)]
        self._fields: list[tuple[Field, Passage]] = []
        self._links: list[tuple[Field, list[Passage | str]]] = []
        links = HeadingLinks(self._reading.headings, self._flavor, source)
        for field in dict.fromkeys(self._reading.fields):
            written, add = self._written(field), partial(self._add, offset=field.start)
            if field.style in ("attribute", "parameter", "title"):
                self._fields.append((field, add(read_field(field, written))))
            elif field.style == "heading" or (self._flavor.generator == "obsidian" and self._flavor.root):
                self._links.append((field, links.add(field, written, add)))
        for what, offset in self._reading.left:
            leftovers.add(what, self._lines.at(offset))
        leftovers.report(batch)
        for heading in self._reading.headings:
            if is_computed(heading) and has_letters(heading.pieces):
                notice = "code prints a part of this heading, so links to it may break. Give it an id"
                batch.notify(notice, self._lines.at(heading.start))

    def translated(self) -> str:
        edits = Replacements(self._data, self._field_edits())
        changed = []
        for run, passage in self._runs:
            result = merge_text(_unfold(passage.result))
            if result != run.pieces:
                changed.append((run, passage, [_edited(piece, edits) for piece in result]))
        output, reading = self._write(changed, edits)
        if not self._may_be_linked:
            return output.decode()
        old, new = self._reading.headings, reading.headings
        if len(old) == len(new):
            anchors = list(anchor_edits(old, new, output, self._flavor))
            if self._flavor.generator == "unknown" and not self._flavor.mdx:
                anchors += html_anchor_edits(self._reading.runs, reading.runs)
            output = splice(output, sorted(anchors))
        else:
            self._batch.notify("its headings could not be told apart, so links to them may no longer work")
        return output.decode()

    def _written(self, field: Field) -> str:
        return text_of(self._data, field.start, field.end)

    def _add(self, pieces: list[Piece], offset: int) -> Passage:
        return self._batch.add(pieces, self._lines.at(offset))

    def _add_front_matter(
        self, leftovers: Leftovers
    ) -> Iterator[tuple[front_matter.FrontMatterValue, Passage]]:
        block = text_of(self._data, 0, self._reading.body_start)
        lines, entries = LineNumbers(block), front_matter.entries(block)
        if entries is None:
            leftovers.add("front matter that can't be parsed", 1)
        for entry in entries or ():
            if entry.is_shown:
                yield entry, self._batch.add(read_plain(entry.text), lines.at(entry.start))
            elif holds_prose(entry.text) and not entry.key.startswith(("_", "alias")):
                leftovers.add(f"{entry.key} in the front matter", lines.at(entry.start))

    def _add_run(self, run: InlineRun) -> Passage:
        """An image is one word of its sentence, and its description a passage of its own."""
        stack: list[list[Piece]] = [[]]
        for piece in run.pieces:
            role = piece.role if isinstance(piece, Tag) and piece.name == "Image" else None
            if role == "open":
                stack.append([])
            stack[-1].append(piece)
            if role == "close" and len(stack) > 1:
                image = self._add(stack.pop(), run.start)
                stack[-1].append(Tag("object", image))
        return self._add([piece for level in stack for piece in level], run.start)

    def _field_edits(self) -> Iterator[tuple[int, int, bytes]]:
        block = text_of(self._data, 0, self._reading.body_start)
        entries = [(e.start, e.end, e.written(write_plain(p.result))) for e, p in self._entries if p.changed]
        if entries:
            yield 0, self._reading.body_start, splice(block, entries).encode()
        for field, passage in self._fields:
            if passage.changed:
                yield (
                    field.start,
                    field.end,
                    write_field(field, passage.result, self._written(field)[0]).encode(),
                )
        for field, levels in self._links:
            yield field.start, field.end, write_heading_link(field, self._written(field), levels).encode()

    def _write(
        self, changed: list[tuple[InlineRun, Passage, list[Piece]]], edits: Replacements[bytes]
    ) -> tuple[bytes, ParsedPage]:
        """Whether a character is syntax depends on its neighbours, so the output is read again.

        A run that doesn't read back as it was meant is written more cautiously, and in the end is kept.
        """
        lenient = replace(self._flavor, refuses_broken_code=False)
        caution = {run.start: 0 for run, _, _ in changed}
        while True:
            output, position, meant = bytearray(), 0, []
            for run, passage, result in changed:
                source = text_of(self._data, run.start, run.end)
                written, pieces = draft(result, run, source, caution[run.start], self._flavor.has_expressions)
                output += edits.copy(position, run.start)
                meant.append((run, passage, len(output), pieces))
                output += written.encode()
                position = run.end
            output += edits.copy(position, len(self._data))
            reading = (
                self._reading if output == self._data else read(bytes(output), lenient, self._reading.labels)
            )
            found = {run.start: run.pieces for run in reading.runs}
            wrong = [
                (run, p) for run, p, start, pieces in meant if not reads_as(found.get(start, ()), pieces)
            ]
            if not wrong:
                return bytes(output), reading
            for run, passage in wrong:
                caution[run.start] += 1
                if caution[run.start] > MOST_CAUTION:
                    self._batch.flag(
                        passage, "Markdown can't express the translation; the source text is kept"
                    )
            changed = [item for item in changed if caution[item[0].start] <= MOST_CAUTION]


def _flavor(source: Source, data: bytes, mdx: bool) -> Flavor:
    """Where no site is found around the page, its own syntax may tell."""
    site, prose = site_of(source), _FENCED.sub(b"", data)
    if site.generator == "unknown" and not mdx and _HUGO.search(prose):
        site = Flavor("hugo", reads_ids=True)
    elif site.generator == "unknown" and not mdx and _OBSIDIAN.search(prose):
        site = Flavor("obsidian")
    return replace(
        site,
        mdx=mdx,
        refuses_broken_code=mdx,
        has_expressions=mdx or site.generator == "docusaurus" or bool(MODULE.search(prose)),
    )


def _unfold(pieces: Sequence[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        is_image = isinstance(piece, Tag) and isinstance(piece.value, Passage)
        yield from _unfold(piece.value.result) if is_image and isinstance(piece, Tag) else [piece]


def _edited(piece: Piece, edits: Replacements[bytes]) -> Piece:
    if isinstance(piece, str) or piece.value.start is None:
        return piece
    start = piece.value.start
    written = edits.copy(start, start + len(piece.value.written.encode())).decode()
    return replace(piece, value=replace(piece.value, written=written))
