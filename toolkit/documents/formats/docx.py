"""Word documents: the package. Parts without translated text are copied byte for byte."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator

from lxml import etree

from seqedge.documents import limits
from seqedge.documents.office.word import read_paragraph, write_paragraph
from seqedge.documents.passages.batch import Batch
from seqedge.documents.passages.pieces import has_letters
from seqedge.documents.source import MalformedError, Source
from seqedge.documents.xml import Element, local_name, namespace_of, parse_xml

_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_MAIN = re.compile(r"(?:wordprocessingml\.(?:document|template)|ms-word\.\w+\.\w+)\.main\+xml$")
_STORY = re.compile(
    r"wordprocessingml\.(?:header|footer|footnotes|endnotes|comments|document\.glossary)\+xml$"
)
_DRAWING = re.compile(r"(?:chart|chartex|chartshapes|diagramData)\+xml$", re.IGNORECASE)
_EMBEDDED = re.compile(r"/embeddings/|\.(?:html?|mht|rtf|txt|docx)$", re.IGNORECASE)
_OUT_OF_REACH = {"textpath": "WordArt or a watermark", "ruby": "text with phonetic guides"}


def translate(source: Source, batch: Batch) -> bytes:
    parts = _unpack(source.data)
    types = dict(_content_types(parts))
    if not any(_MAIN.search(kind) for kind in types.values()):
        raise MalformedError("not a Word document: the archive has no main document part")
    stories = {
        name: _parse(name, parts) for name, kind in types.items() if _MAIN.search(kind) or _STORY.search(kind)
    }
    paragraphs = [
        (name, paragraph, batch.add(read_paragraph(paragraph), place=f"{name}, paragraph {number}"))
        for name, root in stories.items()
        for number, paragraph in enumerate(root.iter(namespace_of(root) + "p"), 1)
    ]
    for notice in _untranslated(parts, types, stories):
        batch.notify(f"left untranslated: {notice}")
    batch.run()
    changed = [(name, paragraph, passage) for name, paragraph, passage in paragraphs if passage.changed]
    for _, paragraph, passage in changed:
        write_paragraph(paragraph, passage.result, source.target)
    for name in {name for name, _, _ in changed}:
        parts[name] = etree.tostring(
            stories[name].getroottree(), encoding="UTF-8", xml_declaration=True, standalone=True
        )
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name, data in parts.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return output.getvalue()


def _unpack(data: bytes) -> dict[str, bytes]:
    if data.startswith(_OLE_SIGNATURE):
        raise MalformedError("an old .doc file, or one with a password. Save it as .docx without one")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
            _check_sizes(entries)
            parts = {}
            for entry in entries:
                with archive.open(entry) as stream:
                    # With a size, no more is inflated than the entry declared.
                    parts[entry.filename] = stream.read(entry.file_size + 1)
            return parts
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise MalformedError(f"not a Word document, or a damaged one: {error}") from None


def _check_sizes(entries: list[zipfile.ZipInfo]) -> None:
    if len(entries) > limits.ARCHIVE_ENTRIES:
        raise MalformedError(f"holds more than {limits.ARCHIVE_ENTRIES:,} parts, which is the limit")
    if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
        raise MalformedError("not a Word document: it is compressed in a way that Word doesn't read")
    xml = [entry for entry in entries if entry.filename.lower().endswith(".xml")]
    for counted, limit, what in (
        (entries, limits.ARCHIVE_BYTES, ""),
        (xml, limits.ARCHIVE_XML_BYTES, " of XML"),
    ):
        if sum(entry.file_size for entry in counted) > limit:
            raise MalformedError(
                f"unpacks to more than {limit // limits.MEGABYTE} MB{what}, which is the limit"
            )


def _parse(name: str, parts: dict[str, bytes]) -> Element:
    try:
        return parse_xml(parts[name])
    except MalformedError as error:
        raise MalformedError(f"{name}{f':{error.line}' if error.line else ''}: {error}") from None


def _content_types(parts: dict[str, bytes]) -> Iterator[tuple[str, str]]:
    if "[Content_Types].xml" not in parts:
        return
    declared = {
        entry.get("PartName", "").lstrip("/").lower() or "." + entry.get("Extension", "").lower(): entry.get(
            "ContentType", ""
        )
        for entry in _parse("[Content_Types].xml", parts).iterchildren(etree.Element)
    }
    for name in parts:
        if name != "[Content_Types].xml":
            yield name, declared.get(name.lower()) or declared.get("." + name.lower().rpartition(".")[2], "")


def _untranslated(
    parts: dict[str, bytes], types: dict[str, str], stories: dict[str, Element]
) -> Iterator[str]:
    for name, kind in types.items():
        if _DRAWING.search(kind):
            if has_letters(element.text for element in _parse(name, parts).iter("{*}t", "{*}v")):
                yield f"{name} (a chart or diagram)"
        elif _EMBEDDED.search(name) and not name.endswith(("/", ".rels")):
            yield f"{name} (an embedded file)"
    for name, root in stories.items():
        found = {
            _OUT_OF_REACH[local_name(element)]
            for element in root.iter("{*}textpath", "{*}ruby")
            if element.get("string") or len(element)
        }
        if has_letters(element.text for element in root.iter("{*}t") if "drawingml" in namespace_of(element)):
            found.add("text in a drawing")
        if has_letters(element.get("descr") for element in root.iter("{*}docPr")):
            found.add("the alternative text of images")
        if next(root.iter("{*}dataBinding"), None) is not None:
            found.add("document properties, which Word copies into the controls bound to them")
        yield from (f"{what} in {name}" for what in sorted(found))
