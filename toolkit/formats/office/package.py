"""A ZIP package of XML parts, and the edits that its translation makes. No part is ever written to disk."""

import io
import posixpath
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from urllib.parse import unquote

import regex
from lxml import etree

from seqedge.formats import limits
from seqedge.formats.passages.batch import Batch, Passage
from seqedge.formats.passages.pieces import Piece, Tag, disarmed, has_letters, joined, scan
from seqedge.formats.source import MalformedError
from seqedge.formats.xml import Element, local_name, parse_xml

_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_MARKUP_SUFFIXES = (".xml", ".rels", ".xhtml", ".html", ".htm", ".opf", ".ncx")
_MIMETYPE = "mimetype"

Write = Callable[[Sequence[Piece]], None]

_LINE_END = regex.compile(r"(?<![ \t])[ \t]*+[\r\n]\s*")
# Programs fill a picture's description with its file's name or address.
_FILE_NAME = re.compile(
    r"(?is)(?:[a-z]:\\|https?://\S+\Z).*|[^\n]{1,80}\.(?:png|jpe?g|gif|bmp|tiff?|svg|[ew]mf)"
)
_NAMES_SHOWN = 8
_SAMPLE_PASSAGES = 500

_CONTENT_TYPES = "[Content_Types].xml"
_EMBEDDED = re.compile(r"/embeddings/[^/]+$|\.(?:x?html?|mht|rtf|txt|docx)$", re.IGNORECASE)


class Package:
    """The parts of a file by name. `kind` says what the file should be, as in "a Word document"."""

    def __init__(self, data: bytes, kind: str) -> None:
        self.kind = kind
        self._data = data
        self._entries: dict[str, zipfile.ZipInfo] = {}
        self._parts: dict[str, bytes] = {}
        self._trees: dict[str, Element] = {}
        self._markup: dict[str, int] = {}  # each part's bytes beyond the ratio
        self._markup_bytes = self._markup_excess = 0
        self._changed = False
        if data.startswith(_OLE_SIGNATURE):
            raise MalformedError(
                "an Office 97-2003 file, or one with a password. Save it in today's format, without one"
            )
        try:
            with zipfile.ZipFile(io.BytesIO(data), metadata_encoding="utf-8") as archive:
                self._unpack(archive)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
            raise MalformedError(f"not {kind}, or a damaged one: {error}") from None
        self._by_key = {_key(name): name for name in self._parts}

    @property
    def names(self) -> list[str]:
        return [name for name in self._parts if not name.endswith("/")]

    def find(self, name: str) -> str | None:
        """The part's name as the archive spells it, which may differ in letter case or slashes."""
        return name if name in self._parts else self._by_key.get(_key(name))

    def read(self, name: str) -> bytes:
        """The bytes of a part that holds markup, counted against the limit whatever its extension."""
        found = self._require(name)
        self._count_markup(self._entries[found], self._parts[found].count(b"<"))
        return self._parts[found]

    def tree(self, name: str) -> Element:
        """The root of an XML part. Changes to the tree reach the package with `save`."""
        found = self._require(name)
        if found not in self._trees:
            data = self.read(found)
            with in_part(found):
                self._trees[found] = parse_xml(data)
        return self._trees[found]

    def save(self, name: str) -> None:
        tree = self.tree(name).getroottree()
        standalone = tree.docinfo.standalone or None
        self.replace(
            name, etree.tostring(tree, encoding="UTF-8", xml_declaration=True, standalone=standalone)
        )

    def replace(self, name: str, data: bytes) -> None:
        found = self._require(name)
        self._changed |= data != self._parts[found]
        self._parts[found] = data

    def to_bytes(self) -> bytes:
        if not self._changed:
            return self._data
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as archive:
            # Readers of ODF and EPUB look for the media type at a fixed offset: first, and uncompressed.
            for name in sorted(self._parts, key=lambda name: name != _MIMETYPE):
                old = self._entries[name]
                method = zipfile.ZIP_STORED if name == _MIMETYPE else old.compress_type
                archive.writestr(zipfile.ZipInfo(name, old.date_time), self._parts[name], method)
        return output.getvalue()

    def _require(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise MalformedError(f"not {self.kind}, or a damaged one: the archive has no {name}")
        return found

    def _unpack(self, archive: zipfile.ZipFile) -> None:
        entries = archive.infolist()
        if len(entries) > limits.ARCHIVE_ENTRIES:
            raise MalformedError(f"holds more than {limits.ARCHIVE_ENTRIES:,} parts, which is the limit")
        if sum(entry.file_size for entry in entries) > limits.ARCHIVE_BYTES:
            raise _too_large(limits.ARCHIVE_BYTES)
        if sum(entry.compress_size for entry in entries) > len(self._data):
            raise MalformedError("damaged: its parts overlap, or are larger than the file")
        if sum(map(_excess, entries)) > limits.ARCHIVE_EXCESS:
            raise _too_dense()
        for entry in entries:
            if entry.flag_bits & 1:
                raise MalformedError("the archive has a password. Save the file without one")
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise MalformedError(f"not {self.kind}: {entry.filename} is not compressed with Deflate")
            if entry.filename.lower().endswith(_MARKUP_SUFFIXES):
                self._count_markup(entry)
        for entry in entries:
            with archive.open(entry) as stream:
                # With a size, no more is inflated than the entry declared.
                data = stream.read(entry.file_size + 1)
            if self._parts.setdefault(entry.filename, data) != data:
                raise MalformedError(f"damaged: it holds two different parts named {entry.filename}")
            self._entries[entry.filename] = entry

    def _count_markup(self, entry: zipfile.ZipInfo, tags: int = 0) -> None:
        """Before a part is unpacked, and again with its `tags` before it is parsed."""
        self._markup_bytes += 0 if entry.filename in self._markup else entry.file_size
        self._markup_excess += (excess := _excess(entry, tags)) - self._markup.get(entry.filename, 0)
        self._markup[entry.filename] = excess
        if self._markup_bytes > limits.ARCHIVE_XML_BYTES:
            raise _too_large(limits.ARCHIVE_XML_BYTES, " of XML")
        if self._markup_excess > limits.ARCHIVE_XML_EXCESS:
            raise _too_dense()


@contextmanager
def in_part(name: str) -> Iterator[None]:
    """Adds the part's name and line to a fault that is found inside it."""
    try:
        yield
    except MalformedError as error:
        raise MalformedError(error.located(name)) from None


def _key(name: str) -> str:
    return name.replace("\\", "/").lstrip("/").lower()


def _excess(entry: zipfile.ZipInfo, tags: int = 0) -> int:
    return max(
        max(entry.file_size, limits.BYTES_OF_A_TAG * tags) - limits.ARCHIVE_RATIO * entry.compress_size, 0
    )


def _too_dense() -> MalformedError:
    return MalformedError(
        f"has parts that unpack to over {limits.ARCHIVE_RATIO} times their size, which is the limit"
    )


def _too_large(limit: int, what: str = "") -> MalformedError:
    return MalformedError(f"unpacks to more than {limit // limits.MEGABYTE} MB{what}, which is the limit")


class Edits:
    """Collects the passages of a package's XML parts, each with the way to write its translation back."""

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
            self.add(part, place, pieces, lambda result: write(joined(result)))


class OfficePackage(Package):
    """`main_type` is a pattern for the content type of the part that makes the file what `kind` says."""

    def __init__(self, data: bytes, kind: str, main_type: str) -> None:
        super().__init__(data, kind)
        types = self.tree(_CONTENT_TYPES)
        by_extension = {
            e.get("Extension", "").lower(): e.get("ContentType", "") for e in types.iter("{*}Default")
        }
        by_name = {
            self.find(e.get("PartName", "")): e.get("ContentType", "") for e in types.iter("{*}Override")
        }
        self._types = {
            name: by_name.get(name) or by_extension.get(name.lower().rpartition(".")[2], "")
            for name in self.names
            if name != self.find(_CONTENT_TYPES)
        }
        # Some writers give the main type to every .xml part that has no type of its own.
        targets = self.related("").values()
        mains = sorted(self.of_type(main_type), key=lambda name: name not in targets)
        if not mains:
            raise MalformedError(f"not {kind}: the archive has no main document part of that type")
        self.main = mains[0]

    def of_type(self, pattern: str) -> list[str]:
        """The parts whose content type ends with the pattern and "+xml"."""
        wanted = re.compile(rf"(?:{pattern})\+xml$", re.IGNORECASE)
        return [name for name, kind in self._types.items() if wanted.search(kind)]

    def related(self, part: str) -> dict[str, str]:
        """The parts that a part refers to, by the id of the relationship. "" is the package itself."""
        folder, file = posixpath.split(part.replace("\\", "/"))
        listing = self.find(posixpath.join(folder, "_rels", f"{file}.rels"))
        found = {}
        for entry in self.tree(listing).iter("{*}Relationship") if listing else ():
            path = posixpath.normpath(posixpath.join("/", folder, entry.get("Target", "")))
            if entry.get("TargetMode") != "External" and (
                name := self.find(path) or self.find(unquote(path))
            ):
                found[entry.get("Id", "")] = name
        return found


def relationship_id(element: Element) -> str:
    return next((str(value) for name, value in element.items() if name.endswith("}id")), "")


def add_title(edits: Edits, package: OfficePackage) -> None:
    """Adds the title and subject of the file's properties, which viewers show and cover pages copy."""
    for part in package.of_type("core-properties"):
        for element in package.tree(part).iter("{*}title", "{*}subject"):
            edits.add_text(part, element)


def leave_embedded_files(edits: Edits) -> None:
    for name in edits.package.names:
        if _EMBEDDED.search(name):
            edits.leave("an embedded file", name)
