"""Keeps links to headings working when the headings are translated.

A heading keeps the id that was generated from its old text. Obsidian's links name a heading by its text, as
in [[Note#Heading]], so they change with the heading.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from os.path import commonpath
from pathlib import Path
from urllib.parse import quote, unquote

import regex

from seqedge.formats import limits
from seqedge.formats.markdown.reading import InlineRun, read
from seqedge.formats.markdown.site import Flavor
from seqedge.formats.markdown.spans import Field
from seqedge.formats.passages.batch import Passage
from seqedge.formats.passages.pieces import Piece, Tag
from seqedge.formats.source import Source
from seqedge.runtime.errors import InputError

_EXPLICIT_ID = regex.compile(r"[{\[\s:*]#[^\s{}]|\bid=")
_LINKED = regex.compile(rb"""(?:\]\(|\]: *+|href=["'])#([^\s()"']++)""")


def _shown_text(pieces: Sequence[Piece]) -> str:
    parts, in_image = [], 0
    for piece in pieces:
        if isinstance(piece, Tag) and piece.name == "Image":
            in_image += 1 if piece.role == "open" else -1
        elif not in_image:
            parts.append(piece if isinstance(piece, str) else piece.value.shown)
    return "".join(parts)


def _github_slug(text: str) -> str:
    """The id that GitHub gives a heading. Docusaurus, Hugo and Jekyll follow it."""
    return str(regex.sub(r"[^\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc} -]", "", text.lower()).replace(" ", "-"))


def _mkdocs_slug(text: str) -> str:
    without_icons = regex.sub(r"(?<!\w):[a-z][\w+-]*:(?!\w)", "", text)
    plain = unicodedata.normalize("NFKD", without_icons).encode("ascii", "ignore").decode()
    return str(regex.sub(r"[\s-]+", "-", regex.sub(r"[^\w\s-]", "", plain).strip().lower()))


def anchor_edits(
    old: Sequence[InlineRun], new: Sequence[InlineRun], output: bytes, flavor: Flavor
) -> Iterator[tuple[int, int, bytes]]:
    """Insertions into the translated page, whose headings are `new`."""
    styles = {"mkdocs": [(_mkdocs_slug, "_")], "unknown": [(_github_slug, "-"), (_mkdocs_slug, "_")]}
    generator = "docusaurus" if flavor.mdx and flavor.generator == "unknown" else flavor.generator
    slugs = styles.get(generator, [(_github_slug, "-")])
    before = zip(*(_ids(old, slug, separator) for slug, separator in slugs), strict=True)
    after = zip(*(_ids(new, slug, separator) for slug, separator in slugs), strict=True)
    linked = {unquote(match[1].decode()) for match in _LINKED.finditer(output)}
    braces = _braces(old, flavor)
    for heading, old_ids, new_ids in zip(new, before, after, strict=True):
        lost = list(dict.fromkeys(id for id, now in zip(old_ids, new_ids, strict=True) if id and id != now))
        # Obsidian links by a heading's text, and Docusaurus gives a page's title no id.
        if generator == "obsidian" or (generator == "docusaurus" and heading.heading_level == 1):
            lost = [id for id in lost if id in linked]
        if not lost:
            continue
        attributes = _attributes(heading).encode()
        end = heading.start + len(output[heading.start : heading.end - len(attributes)].rstrip())
        written = ""
        # Jekyll's parser takes only an id that begins with a letter.
        if braces and not attributes and (flavor.reads_ids or lost[0][0].isalpha()):
            written = " " + braces % lost.pop(0)
        elif braces and attributes.startswith(b"{") and not attributes.startswith(b"{:"):
            inside = heading.end - len(attributes) + 1
            yield inside, inside, f" #{lost[0]} ".encode()
            continue
        anchors = "".join(f'<a id="{id}"></a>' for id in lost)
        if anchors and (is_computed(heading) or output.endswith(b"\\", 0, end)):
            # What a template prints may end the line, and a backslash would escape the tag.
            yield heading.start, heading.start, anchors.encode()
            anchors = ""
        yield end, end, (anchors + written).encode()


def html_anchor_edits(old: Sequence[InlineRun], new: Sequence[InlineRun]) -> Iterator[tuple[int, int, bytes]]:
    """The same for headings written as <h2>, to which GitHub alone gives ids. The arguments are all runs."""
    for (before, _), (after, offset) in zip(_html_headings(old), _html_headings(new), strict=False):
        if before and before != after:
            yield offset, offset, f'<a id="{before}"></a>'.encode()


def _html_headings(runs: Sequence[InlineRun]) -> Iterator[tuple[str, int]]:
    """The id of each, and the offset of its end tag."""
    for run in runs:
        first = None
        for index, piece in enumerate(run.pieces):
            if isinstance(piece, Tag) and regex.fullmatch("<h[1-6]", piece.name):
                if not piece.value.written.startswith("</"):
                    first = None if " id=" in piece.value.written else index
                elif first is not None:
                    yield _github_slug(_shown_text(run.pieces[first:index]).strip()), piece.value.start


def is_computed(heading: InlineRun) -> bool:
    """Whether code prints a part of the heading, and so of its generated id."""
    has_code = any(
        span.kind == "call" or (span.kind == "component" and not span.name) for span in heading.spans
    )
    return has_code and not _EXPLICIT_ID.search(_attributes(heading))


def _braces(headings: Sequence[InlineRun], flavor: Flavor) -> str | None:
    """How to spell an id at the end of a heading, where the generator or the page shows that it is read."""
    own = next((text for text in map(_attributes, headings) if regex.match(r"\\?\{ ?#", text)), "")
    if not (own or flavor.reads_ids):
        return None
    if flavor.mdx:
        return "\\{#%s}"  # Docusaurus reads it with or without the backslash, and plain MDX only with it.
    # To the macros plugin of MkDocs, {# begins a comment.
    return "{ #%s }" if flavor.generator == "mkdocs" or own.startswith("{ ") else "{#%s}"


def _attributes(heading: InlineRun) -> str:
    last = heading.pieces[-1]
    return last.value.written if isinstance(last, Tag) and last.name == "{}" else ""


def _ids(headings: Sequence[InlineRun], slug: Callable[[str], str], separator: str) -> Iterator[str]:
    """The generated id of each heading, numbered where it repeats. Empty if the heading has its own."""
    repeats: dict[str, int] = {}
    for heading in headings:
        tags = (piece for piece in heading.pieces if isinstance(piece, Tag))
        if any("{#" in tag.value.written for tag in tags) or _EXPLICIT_ID.search(_attributes(heading)):
            yield ""
            continue
        id = base = slug(_shown_text(heading.pieces[: -1 if _attributes(heading) else None]).strip())
        while id in repeats or (not id and separator == "_"):
            repeats[base] = repeats.get(base, 0) + 1
            id = f"{base}{separator}{repeats[base]}"
        repeats[id] = 0
        yield id


class HeadingLinks:
    """A heading in another note goes through the same model as it will there, and so comes out the same."""

    def __init__(self, headings: Sequence[InlineRun], flavor: Flavor, source: Source) -> None:
        self._flavor, self._source = flavor, source
        self._headings: dict[str, dict[str, list[Piece]] | None] = {"": _by_text(headings)}

    def add(self, field: Field, written: str, add: Callable[[list[Piece]], Passage]) -> list[Passage | str]:
        """Each level of Heading#Subheading as a passage, or as it is written if no heading has that text."""
        if field.note not in self._headings:
            self._headings[field.note] = self._read(field.note)
        known = self._headings[field.note]
        levels: list[Passage | str] = []
        for level in written.split("#"):
            text = unquote(level) if field.style == "fragment" else level
            if known is None and field.style == "heading":
                levels.append(add([text]))
            else:
                levels.append(add(known[_key(text)]) if known and _key(text) in known else level)
        return levels

    def _read(self, note: str) -> dict[str, list[Piece]] | None:
        name = note.strip().lower().removesuffix(".md")
        paths = [
            p
            for p in self._notes.get(name.rpartition("/")[2], [])
            if p.as_posix().lower().endswith(f"/{name.lstrip('./')}.md")
        ]
        if not paths:
            return {} if self._notes or regex.search(r"\.[a-z]{3,6}\Z", name) else None
        nearest = max(
            paths, key=lambda path: (len(commonpath([path, self._flavor.path or path])), -len(path.parts))
        )
        try:
            if nearest.stat().st_size > limits.TEXT_BYTES:
                return {}
            other = Source(
                nearest.read_bytes(), str(nearest), self._source.language, encoding=self._source.encoding
            )
            return _by_text(read(other.text().encode(), self._flavor).headings)
        except (OSError, InputError):
            return {}  # That note won't be translated either.

    @cached_property
    def _notes(self) -> dict[str, list[Path]]:
        notes = defaultdict(list)
        if self._flavor.generator == "obsidian" and self._flavor.root:
            for path in sorted(self._flavor.root.rglob("*.md")):
                if path.is_file() and not path.is_symlink():
                    notes[path.stem.lower()].append(path)
        return notes


def write_heading_link(field: Field, written: str, levels: Sequence[Passage | str]) -> str:
    parts = []
    for old, level in zip(written.split("#"), levels, strict=True):
        if isinstance(level, str) or not level.changed:
            parts.append(old)
            continue
        text = " ".join(regex.sub(r"[#|^:%\[\]\\{}<>`]", " ", _shown_text(level.result)).split())
        parts.append((quote(text) if field.style == "fragment" else text) or old)
    return "#".join(parts)


def _by_text(headings: Sequence[InlineRun]) -> dict[str, list[Piece]]:
    return {_key(_shown_text(heading.pieces)): heading.pieces for heading in reversed(headings)}


def _key(text: str) -> str:
    """Obsidian compares headings without their letter case and most of their punctuation."""
    return " ".join(regex.sub(r"""[!"#$%&()*+,.:;<=>?@^`{|}~/\[\]\\]""", " ", text).lower().split())
