"""A book's package document (OPF), which lists its files and describes it, and its EPUB 2 contents (NCX)."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from seqedge.formats.office.edits import Edits
from seqedge.formats.office.package import Package
from seqedge.formats.office.scripts import script_change
from seqedge.formats.source import MalformedError, Source, known_language
from seqedge.formats.xml import XML_LANG, Element

DC = "{http://purl.org/dc/elements/1.1/}"


def publications(package: Package) -> list[str]:
    """The package documents. There is one for each rendition of the book, so nearly always one."""
    paths = [
        entry.get("full-path", "")
        for entry in package.tree("META-INF/container.xml").iter("{*}rootfile")
        if entry.get("media-type", "").endswith("package+xml") or entry.get("full-path", "").endswith(".opf")
    ]
    if not paths:
        raise MalformedError("not an EPUB book: META-INF/container.xml names no package document")
    return list(dict.fromkeys(package.find(unquote(path)) or path for path in paths))


def files(package: Package, publication: str) -> Iterator[tuple[str, str]]:
    """The name and media type of each file that the manifest lists."""
    root = package.tree(publication)
    spine = {entry.get("idref") for entry in root.iter("{*}itemref")}
    for item in root.iterfind("{*}manifest/{*}item"):
        path = posixpath.normpath(posixpath.join("/", posixpath.dirname(publication), item.get("href", "")))
        if name := package.find(unquote(path)) or package.find(path):
            yield name, item.get("media-type", "").strip().lower()
        elif item.get("id") in spine:
            raise MalformedError(f"damaged: the archive lacks the chapter {path.lstrip('/')}")


def add_titles(edits: Edits, publication: str) -> None:
    """Adds the title with the form that it is sorted by, and the titles of EPUB 2's landmarks."""
    root = edits.package.tree(publication)
    titles = list(root.iter(DC + "title"))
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


def add_contents(edits: Edits, ncx: str) -> None:
    for text in edits.package.tree(ncx).iter("{*}text"):
        if not any(True for _ in text.iterancestors("{*}docAuthor", "{*}pageTarget")):
            edits.add_text(ncx, text)


def set_language(root: Element, source: Source) -> None:
    """For an OPF or NCX. A book's first language is its main one."""
    if source.target is None:
        return
    declared = root.findtext(f".//{DC}language") or root.get(XML_LANG)
    old = {source.language, known_language(declared)} - {None}
    change = script_change(replace(source, language=known_language(declared) or source.language))
    names = {e for creator in root.iter(DC + "creator", DC + "contributor") for e in creator.iter()}
    for element in root.iterfind(f".//*[@{XML_LANG}]"):
        if element not in names and known_language(element.get(XML_LANG)) in old:
            element.set(XML_LANG, source.target)
    if XML_LANG in root.attrib:
        root.set(XML_LANG, source.target)
    for metadata in root.iterfind("{*}metadata"):
        if metadata.find(f".//{DC}language") is None:
            metadata.append(metadata.makeelement(DC + "language"))
        for index, language in enumerate(metadata.iter(DC + "language")):
            if index == 0 or known_language(language.text) in old:
                language.text = source.target
    if change.turns and root.get("version", "").startswith("3"):
        direction = "rtl" if change.right_to_left else "ltr"
        root.set("dir", direction)
        for spine in root.iterfind("{*}spine"):
            spine.set("page-progression-direction", direction)
