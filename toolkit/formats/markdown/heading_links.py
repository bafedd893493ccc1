"""Obsidian's links name a heading by its text, as in [[Note#Heading]], so they change with the heading."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from os.path import commonpath
from pathlib import Path
from urllib.parse import quote, unquote

import regex

from seqedge.formats import limits
from seqedge.formats.markdown.anchors import shown_text
from seqedge.formats.markdown.reading import read
from seqedge.formats.markdown.runs import Run
from seqedge.formats.markdown.site import Dialect
from seqedge.formats.markdown.syntax.spans import Field
from seqedge.formats.passages.batch import Passage
from seqedge.formats.passages.pieces import Piece
from seqedge.formats.source import Source
from seqedge.runtime.errors import InputError


class HeadingLinks:
    """A heading in another note goes through the same model as it will there, and so comes out the same."""

    def __init__(self, headings: Sequence[Run], dialect: Dialect, source: Source) -> None:
        self._dialect, self._source = dialect, source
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
            paths, key=lambda path: (len(commonpath([path, self._dialect.path or path])), -len(path.parts))
        )
        try:
            if nearest.stat().st_size > limits.TEXT_BYTES:
                return {}
            other = Source(
                nearest.read_bytes(), str(nearest), self._source.language, encoding=self._source.encoding
            )
            return _by_text(read(other.text().encode(), self._dialect).headings)
        except (OSError, InputError):
            return {}  # That note won't be translated either.

    @cached_property
    def _notes(self) -> dict[str, list[Path]]:
        notes = defaultdict(list)
        if self._dialect.generator == "obsidian" and self._dialect.root:
            for path in sorted(self._dialect.root.rglob("*.md")):
                if path.is_file() and not path.is_symlink():
                    notes[path.stem.lower()].append(path)
        return notes


def write_heading_link(field: Field, written: str, levels: Sequence[Passage | str]) -> str:
    parts = []
    for old, level in zip(written.split("#"), levels, strict=True):
        if isinstance(level, str) or not level.changed:
            parts.append(old)
            continue
        text = " ".join(regex.sub(r"[#|^:%\[\]\\{}<>`]", " ", shown_text(level.result)).split())
        parts.append((quote(text) if field.style == "fragment" else text) or old)
    return "#".join(parts)


def _by_text(headings: Sequence[Run]) -> dict[str, list[Piece]]:
    return {_key(shown_text(heading.pieces)): heading.pieces for heading in reversed(headings)}


def _key(text: str) -> str:
    """Obsidian compares headings without their letter case and most of their punctuation."""
    return " ".join(regex.sub(r"""[!"#$%&()*+,.:;<=>?@^`{|}~/\[\]\\]""", " ", text).lower().split())
