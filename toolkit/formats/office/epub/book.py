"""EPUB 2 and 3 books. All chapters, the title and the contents are translated in one batch."""

import re
from dataclasses import replace
from html.entities import html5

import regex
from lxml import etree

from seqedge.formats.html.charset import XML_ENCODING
from seqedge.formats.html.page import HtmlPage
from seqedge.formats.office.edits import Edits
from seqedge.formats.office.epub.drm import refuse_drm
from seqedge.formats.office.epub.publication import (
    DC,
    add_contents,
    add_titles,
    files,
    publications,
    set_language,
)
from seqedge.formats.office.package import Package, in_part
from seqedge.formats.passages.batch import Batch
from seqedge.formats.source import Source
from seqedge.formats.xml import parse_xml

_CHAPTERS = ("application/xhtml+xml", "text/html", "text/x-oeb1-document")
_CONTENTS = "application/x-dtbncx+xml"
_LEFT = {"application/smil+xml": "narration", "application/x-dtbook+xml": "a DTBook chapter"}
_ENTITY = re.compile(r"&(\w+;)")
_TAG = re.compile(r"</\w+>|<br\s*/?>")
_TAG_START = regex.compile(r"<(?=[A-Za-z/!])")


def translate(source: Source, batch: Batch) -> bytes:
    package = Package(source.data, "an EPUB book")
    refuse_drm(package)
    edits = Edits(package, batch)
    opfs = publications(package)
    types = dict(entry for opf in opfs for entry in files(package, opf))
    contents = [name for name, kind in types.items() if kind == _CONTENTS]
    originals = {name: etree.tostring(package.tree(name)) for name in [*opfs, *contents]}
    blurbs = {}
    for opf in opfs:
        add_titles(edits, opf)
        # Shops and Calibre store a blurb as HTML, so readers show any blurb that holds a tag as HTML.
        for blurb in package.tree(opf).iter(DC + "description"):
            if _TAG.search(blurb.text or ""):
                blurbs[blurb] = HtmlPage(blurb.text, batch, source.language, source.target, place=opf)
            else:
                edits.add_text(opf, blurb, syntax=_TAG_START)
    for ncx in contents:
        add_contents(edits, ncx)
    chapters = {name: _chapter(package, name, source, batch) for name in types if types[name] in _CHAPTERS}
    _leave_the_rest(edits, types)
    edits.run()
    for name, (part, page) in chapters.items():
        package.replace(name, part.encode(page.translated()))
    for blurb, page in blurbs.items():
        blurb.text = page.translated()
    for name, original in originals.items():
        set_language(package.tree(name), source)
        if etree.tostring(package.tree(name)) != original:
            edits.touch(name)
    return edits.finish()


def _chapter(package: Package, name: str, book: Source, batch: Batch) -> tuple[Source, HtmlPage]:
    part = replace(book, data=package.read(name), name=f"{book.name}: {name}")
    declaration = XML_ENCODING.match(part.data[:200].decode("latin-1"))
    with in_part(name):
        text = part.text(declaration[1] if declaration else "utf-8")
        # XHTML 1.1 takes entities such as &nbsp; from its DTD, which is never loaded.
        parse_xml(_ENTITY.sub(lambda match: "" if match[1] in html5 else match[0], text).encode(), "utf-8")
        return part, HtmlPage(text, batch, book.language, book.target, xml=True, place=name)


def _leave_the_rest(edits: Edits, types: dict[str, str]) -> None:
    for name, kind in types.items():
        if kind in _LEFT:
            edits.leave(_LEFT[kind], name)
        elif kind == "image/svg+xml" and b"</text>" in edits.package.read(name):
            edits.leave("text in an SVG picture", name)
