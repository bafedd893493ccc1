"""Collects the passages of a package's XML parts, each with the way to write its translation back."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import regex

from seqedge.formats.office.package import Package
from seqedge.formats.passages.batch import Batch, Passage
from seqedge.formats.passages.pieces import Piece, Tag, disarmed, has_letters, scan
from seqedge.formats.xml import Element, local_name

Write = Callable[[Sequence[Piece]], None]

_LINE_END = regex.compile(r"(?<![ \t])[ \t]*+[\r\n]\s*")
# Programs fill a picture's description with its file's name or address.
_FILE_NAME = re.compile(
    r"(?is)(?:[a-z]:\\|https?://\S+\Z).*|[^\n]{1,80}\.(?:png|jpe?g|gif|bmp|tiff?|svg|[ew]mf)"
)
_NAMES_SHOWN = 8
_SAMPLE_PASSAGES = 500


class Edits:
    def __init__(self, package: Package, batch: Batch) -> None:
        self.package = package
        self._batch = batch
        self._pending: list[tuple[str, Passage, Write]] = []
        self._changed: set[str] = set()
        self._left: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, part: str, place: str, pieces: Sequence[Piece], write: Write) -> None:
        """`write` is called with the translation, if that differs from the pieces."""
        if has_letters(pieces):
            self._pending.append((part, self._batch.add(pieces, place=f"{part}, {place}"), write))

    def add_text(self, part: str, element: Element, syntax: regex.Pattern[str] | None = None) -> None:
        """Adds the text of an element without children. `syntax` is what its readers would act on."""

        def write(text: str) -> None:
            element.text = disarmed(text, syntax) if syntax else text

        if not len(element):
            self._add_string(part, local_name(element), element.text or "", write)

    def add_attribute(self, part: str, element: Element, name: str) -> None:
        place = f"{name.rpartition('}')[2]} of {local_name(element)}"
        self._add_string(part, place, element.get(name, ""), partial(element.set, name))

    def sample(self) -> str:
        """The start of the source text."""
        texts = (p for _, passage, _ in self._pending[:_SAMPLE_PASSAGES] for p in passage.pieces)
        return " ".join(text[:1000] for text in texts if isinstance(text, str))

    def leave(self, what: str, where: str) -> None:
        """Notes prose that stays untranslated. Each kind gets one notice, with its places."""
        self._left[what][where] = None

    def touch(self, part: str) -> None:
        """Marks a part whose tree was changed other than by a translation."""
        self._changed.add(part)

    def run(self) -> bool:
        """Translates everything in one batch and writes it into the trees. False if no text changed."""
        self._batch.run()
        changed = [entry for entry in self._pending if entry[1].changed]
        for part, passage, write in changed:
            write(passage.result)
            self.touch(part)
        return bool(changed)

    def finish(self) -> bytes:
        """The new file. A part that nothing changed is copied byte for byte."""
        for what, places in self._left.items():
            more = f" and {len(places) - _NAMES_SHOWN:,} more" if len(places) > _NAMES_SHOWN else ""
            self._batch.notify(f"left untranslated: {', '.join(list(places)[:_NAMES_SHOWN])}{more} ({what})")
        for part in self._changed:
            self.package.save(part)
        return self.package.to_bytes()

    def _add_string(self, part: str, place: str, text: str, write: Callable[[str], None]) -> None:
        if not _FILE_NAME.fullmatch(text.strip()):
            pieces = list(scan(text, _LINE_END, lambda match: Tag("break", match[0])))
            self.add(part, place, pieces, lambda result: write(_joined(result)))


def _joined(pieces: Iterable[Piece]) -> str:
    return "".join(piece if isinstance(piece, str) else piece.value for piece in pieces)
