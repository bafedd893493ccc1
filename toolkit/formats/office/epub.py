"""EPUB 2 and 3 books. All chapters, the title and the contents are translated in one batch.

A book's package document (OPF) lists its files and describes it. EPUB 2 keeps its contents in an NCX file.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from html.entities import html5
from urllib.parse import unquote

import regex
from lxml import etree

from seqedge.formats.html.page import HtmlPage
from seqedge.formats.office.package import Edits, Package, in_part
from seqedge.formats.office.runs import script_change
from seqedge.formats.passages.batch import Batch
from seqedge.formats.source import MalformedError, Source, known_language
from seqedge.formats.xml import XML_LANG, Element, parse_xml

_CHAPTERS = ("application/xhtml+xml", "text/html", "text/x-oeb1-document")
_CONTENTS = "application/x-dtbncx+xml"
_LEFT = {"application/smil+xml": "narration", "application/x-dtbook+xml": "a DTBook chapter"}
_ENTITY = re.compile(r"&(\w+;)")
_TAG = re.compile(r"</\w+>|<br\s*/?>")
_TAG_START = regex.compile(r"<(?=[A-Za-z/!])")

_DC = "{http://purl.org/dc/elements/1.1/}"

_ENCRYPTION = "META-INF/encryption.xml"
# These scramble embedded fonts with the book's identifier, and lock nothing.
_FONT_OBFUSCATION = ("http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC")
_LICENCES = {
    "META-INF/license.lcpl": "Readium LCP",
    "META-INF/sinf.xml": "Apple FairPlay",
    "META-INF/rights.xml": "Adobe ADEPT",
}


def translate(source: Source, batch: Batch) -> bytes:
    package = Package(source.data, "an EPUB book")
    _refuse_drm(package)
    edits = Edits(package, batch)
    opfs = _publications(package)
    types = dict(entry for opf in opfs for entry in _files(package, opf))
    contents = [name for name, kind in types.items() if kind == _CONTENTS]
    originals = {name: etree.tostring(package.tree(name)) for name in [*opfs, *contents]}
    blurbs = {}
    for opf in opfs:
        _add_titles(edits, opf)
        # Shops and Calibre store a blurb as HTML, so readers show any blurb that holds a tag as HTML.
        for blurb in package.tree(opf).iter(_DC + "description"):
            if _TAG.search(blurb.text or ""):
                blurbs[blurb] = HtmlPage(blurb.text, batch, source.language, source.target, place=opf)
            else:
                edits.add_text(opf, blurb, syntax=_TAG_START)
    for ncx in contents:
        _add_contents(edits, ncx)
    chapters = {name: _chapter(package, name, source, batch) for name in types if types[name] in _CHAPTERS}
    _leave_the_rest(edits, types)
    edits.run()
    for name, (part, page) in chapters.items():
        package.replace(name, part.encode(page.translated()))
    for blurb, page in blurbs.items():
        blurb.text = page.translated()
    for name, original in originals.items():
        _set_language(package.tree(name), source)
        if etree.tostring(package.tree(name)) != original:
            edits.touch(name)
    return edits.finish()


def _chapter(package: Package, name: str, book: Source, batch: Batch) -> tuple[Source, HtmlPage]:
    part = replace(book, data=package.read(name), name=f"{book.name}: {name}")

    with in_part(name):
        text = part.text(part.xml_encoding() or "utf-8")
        # XHTML 1.1 takes entities such as &nbsp; from its DTD, which is never loaded.
        parse_xml(_ENTITY.sub(lambda match: "" if match[1] in html5 else match[0], text).encode(), "utf-8")
        return part, HtmlPage(text, batch, book.language, book.target, xml=True, place=name)


def _leave_the_rest(edits: Edits, types: dict[str, str]) -> None:
    for name, kind in types.items():
        if kind in _LEFT:
            edits.leave(_LEFT[kind], name)
        elif kind == "image/svg+xml" and b"</text>" in edits.package.read(name):
            edits.leave("text in an SVG picture", name)


def _publications(package: Package) -> list[str]:
    """The package documents. There is one for each rendition of the book, so nearly always one."""
    paths = [
        entry.get("full-path", "")
        for entry in package.tree("META-INF/container.xml").iter("{*}rootfile")
        if entry.get("media-type", "").endswith("package+xml") or entry.get("full-path", "").endswith(".opf")
    ]
    if not paths:
        raise MalformedError("not an EPUB book: META-INF/container.xml names no package document")
    return list(dict.fromkeys(package.find(unquote(path)) or path for path in paths))


def _files(package: Package, publication: str) -> Iterator[tuple[str, str]]:
    """The name and media type of each file that the manifest lists."""
    root = package.tree(publication)
    spine = {entry.get("idref") for entry in root.iter("{*}itemref")}
    for item in root.iterfind("{*}manifest/{*}item"):
        path = posixpath.normpath(posixpath.join("/", posixpath.dirname(publication), item.get("href", "")))
        if name := package.find(unquote(path)) or package.find(path):
            yield name, item.get("media-type", "").strip().lower()
        elif item.get("id") in spine:
            raise MalformedError(f"damaged: the archive lacks the chapter {path.lstrip('/')}")


def _add_titles(edits: Edits, publication: str) -> None:
    """Adds the title with the form that it is sorted by, and the titles of EPUB 2's landmarks."""
    root = edits.package.tree(publication)
    titles = list(root.iter(_DC + "title"))
    refined = {f"#{title.get('id')}" for title in titles}
    for element in titles:
        edits.add_text(publication, element)
    for meta in root.iter("{*}meta"):
        if meta.get("property") == "file-as" and meta.get("refines") in refined:
            edits.add_text(publication, meta)
        elif meta.get("name") == "calibre:title_sort":
            edits.add_attribute(publication, meta, "content")
    for reference in root.iterfind("{*}guide/{*}reference"):
        edits.add_attribute(publication, reference, "title")


def _add_contents(edits: Edits, ncx: str) -> None:
    for text in edits.package.tree(ncx).iter("{*}text"):
        if not any(True for _ in text.iterancestors("{*}docAuthor", "{*}pageTarget")):
            edits.add_text(ncx, text)


def _set_language(root: Element, source: Source) -> None:
    """For an OPF or NCX. A book's first language is its main one."""
    if source.target is None:
        return
    declared = root.findtext(f".//{_DC}language") or root.get(XML_LANG)
    old = {source.language, known_language(declared)} - {None}
    change = script_change(replace(source, language=known_language(declared) or source.language))
    names = {e for creator in root.iter(_DC + "creator", _DC + "contributor") for e in creator.iter()}
    for element in root.iterfind(f".//*[@{XML_LANG}]"):
        if element not in names and known_language(element.get(XML_LANG)) in old:
            element.set(XML_LANG, source.target)
    if XML_LANG in root.attrib:
        root.set(XML_LANG, source.target)
    for metadata in root.iterfind("{*}metadata"):
        if metadata.find(f".//{_DC}language") is None:
            metadata.append(metadata.makeelement(_DC + "language"))
        for index, language in enumerate(metadata.iter(_DC + "language")):
            if index == 0 or known_language(language.text) in old:
                language.text = source.target
    if change.turns and root.get("version", "").startswith("3"):
        direction = "rtl" if change.right_to_left else "ltr"
        root.set("dir", direction)
        for spine in root.iterfind("{*}spine"):
            spine.set("page-progression-direction", direction)


def _refuse_drm(package: Package) -> None:
    """Refuses a book that is locked, and says by whom."""
    entries = package.tree(_ENCRYPTION).iter("{*}EncryptedData") if package.find(_ENCRYPTION) else ()
    methods = [entry.find("{*}EncryptionMethod") for entry in entries]
    # A licence alone locks nothing: books that are sold without DRM sometimes have one.
    if any(method is None or method.get("Algorithm") not in _FONT_OBFUSCATION for method in methods):
        scheme = next((name for part, name in _LICENCES.items() if package.find(part)), "an unknown scheme")
    elif package.find("rights.xml") and package.tree("rights.xml").tag == "kdrm":
        scheme = "Kobo"
    else:
        return
    raise MalformedError(f"locked with DRM ({scheme}), so its text can't be read. Use a copy without DRM")
