"""Reads and writes a ZIP package in memory, within the limits. No part is ever written to disk."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from lxml import etree

from seqedge.formats import limits
from seqedge.formats.source import MalformedError
from seqedge.formats.xml import Element, parse_xml

_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_MARKUP_SUFFIXES = (".xml", ".rels", ".xhtml", ".html", ".htm", ".opf", ".ncx")
_MIMETYPE = "mimetype"


class Package:
    """The parts of a file by name. `kind` says what the file should be, as in "a Word document"."""

    def __init__(self, data: bytes, kind: str) -> None:
        self.kind = kind
        self._data = data
        self._entries: dict[str, zipfile.ZipInfo] = {}
        self._parts: dict[str, bytes] = {}
        self._trees: dict[str, Element] = {}
        self._markup: set[str] = set()
        self._markup_bytes = 0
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
        self._count_markup(found, len(self._parts[found]))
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
        for entry in entries:
            if entry.flag_bits & 1:
                raise MalformedError("the archive has a password. Save the file without one")
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise MalformedError(f"not {self.kind}: {entry.filename} is not compressed with Deflate")
            if entry.filename.lower().endswith(_MARKUP_SUFFIXES):
                self._count_markup(entry.filename, entry.file_size)
        for entry in entries:
            with archive.open(entry) as stream:
                # With a size, no more is inflated than the entry declared.
                data = stream.read(entry.file_size + 1)
            if self._parts.setdefault(entry.filename, data) != data:
                raise MalformedError(f"damaged: it holds two different parts named {entry.filename}")
            self._entries[entry.filename] = entry

    def _count_markup(self, name: str, size: int) -> None:
        if name not in self._markup:
            self._markup.add(name)
            self._markup_bytes += size
        if self._markup_bytes > limits.ARCHIVE_XML_BYTES:
            raise _too_large(limits.ARCHIVE_XML_BYTES, " of XML")


@contextmanager
def in_part(name: str) -> Iterator[None]:
    """Adds the part's name and line to a fault that is found inside it."""
    try:
        yield
    except MalformedError as error:
        raise MalformedError(f"{name}{f':{error.line}' if error.line else ''}: {error}") from None


def _key(name: str) -> str:
    return name.replace("\\", "/").lstrip("/").lower()


def _too_large(limit: int, what: str = "") -> MalformedError:
    return MalformedError(f"unpacks to more than {limit // limits.MEGABYTE} MB{what}, which is the limit")
