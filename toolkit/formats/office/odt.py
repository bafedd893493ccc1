"""OpenDocument texts."""

from functools import partial

from seqedge.formats.office.edits import Edits
from seqedge.formats.office.odf.paragraphs import OdfWriter, read_paragraph
from seqedge.formats.office.odf.styles import (
    OFFICE,
    SVG,
    TEXT,
    Styles,
    extend_emphasis,
    set_direction,
    set_language,
)
from seqedge.formats.office.package import Package
from seqedge.formats.office.runs import write_paragraph
from seqedge.formats.office.scripts import script_change
from seqedge.formats.passages.batch import Batch
from seqedge.formats.passages.pieces import has_letters
from seqedge.formats.source import MalformedError, Source
from seqedge.formats.xml import Element, local_name

_KIND = "an OpenDocument text"
_MANIFEST = "META-INF/manifest.xml"
# Fields that repeat prose from elsewhere in the document, or ask for it.
_PROSE_FIELDS = "title subject chapter bookmark-ref reference-ref text-input placeholder index-title-template"
_STORED_FIELDS = "user-field-get variable-set variable-get conditional-text hidden-text drop-down"


def translate(source: Source, batch: Batch) -> bytes:
    package = Package(source.data, _KIND)
    if package.find(_MANIFEST) and package.tree(_MANIFEST).find(".//{*}encryption-data") is not None:
        raise MalformedError("has a password. Save it without one")
    if package.tree("content.xml").find(f"{OFFICE}body/{OFFICE}text") is None:
        raise MalformedError(f"not {_KIND}: it holds another kind of document")
    edits = Edits(package, batch)
    named = package.tree("styles.xml") if package.find("styles.xml") else None
    parts = ["content.xml", *(["styles.xml"] if named is not None else [])]
    for part in parts:
        _add_part(edits, part, Styles(package.tree(part), named))
        _leave_the_rest(edits, part)
    if package.find("meta.xml"):
        for element in package.tree("meta.xml").iter("{*}title", "{*}subject"):
            edits.add_text("meta.xml", element)
    if edits.run() and source.target:
        change = script_change(source, edits.sample())
        for part in parts:
            set_language(package.tree(part), source.target)
            if change.new_class:
                extend_emphasis(package.tree(part), change.new_class)
            if change.turns:
                set_direction(package.tree(part), change.right_to_left)
            edits.touch(part)
    return edits.finish()


def _add_part(edits: Edits, part: str, styles: Styles) -> None:
    root = edits.package.tree(part)
    deleted = {element for changes in root.iter(TEXT + "tracked-changes") for element in changes.iter()}
    for number, paragraph in enumerate(root.iter(TEXT + "p", TEXT + "h"), 1):
        if paragraph not in deleted and not _shows_a_value(paragraph.getparent()):
            write = partial(write_paragraph, paragraph, OdfWriter())
            edits.add(part, f"paragraph {number}", read_paragraph(paragraph, styles), write)
    for element in root.iter(SVG + "title", SVG + "desc", *(TEXT + name for name in _PROSE_FIELDS.split())):
        if element not in deleted:
            edits.add_text(part, element)
    for link in root.iter(TEXT + "a"):
        edits.add_attribute(part, link, OFFICE + "title")
    for cell in root.iter("{*}table-cell"):
        if not _shows_a_value(cell):
            edits.add_attribute(part, cell, OFFICE + "string-value")


def _shows_a_value(cell: Element) -> bool:
    """Whether the text of a table's cell is made from a number, a date or a formula."""
    has_formula = any(name.endswith("}formula") for name in cell.attrib)
    return has_formula or cell.get(OFFICE + "value-type", "string") != "string"


def _leave_the_rest(edits: Edits, part: str) -> None:
    root = edits.package.tree(part)
    if has_letters(field.text for field in root.iter(*(TEXT + name for name in _STORED_FIELDS.split()))):
        edits.leave("the text of variables and conditional fields", part)
    for element in root.iter(TEXT + "ruby", "{*}object", "{*}object-ole", "{*}control"):
        what = {"ruby": "text with phonetic guides", "control": "the controls of a form"}.get(
            local_name(element)
        )
        address = element.get("{http://www.w3.org/1999/xlink}href", part).removeprefix("./")
        edits.leave(what or "an embedded chart, formula or file", address)
    levels = root.iter(TEXT + "outline-level-style", TEXT + "list-level-style-number")
    if has_letters(
        value for e in levels for name, value in e.items() if name.endswith(("-prefix", "-suffix"))
    ):
        edits.leave("words in automatic numbers, as in Chapter 1", part)
