"""Word documents."""

from collections.abc import Sequence
from functools import partial

from seqedge.formats.office.drawing import GRAPHIC_TYPES, add_drawings, add_graphic
from seqedge.formats.office.edits import Edits
from seqedge.formats.office.ooxml import OfficePackage, add_title, leave_embedded_files
from seqedge.formats.office.runs import write_paragraph
from seqedge.formats.office.scripts import script_change
from seqedge.formats.office.word.direction import extend_emphasis_to_complex_scripts, set_direction
from seqedge.formats.office.word.drop_caps import drop_cap_before, fill_drop_cap, with_drop_cap
from seqedge.formats.office.word.paragraphs import WordWriter, read_paragraph
from seqedge.formats.office.word.properties import attribute
from seqedge.formats.passages.batch import Batch
from seqedge.formats.passages.pieces import Piece, has_letters
from seqedge.formats.source import Source
from seqedge.formats.xml import Element, local_name, namespace_of

_MAIN = r"(?:wordprocessingml\.(?:document|template)|ms-word\.[\w.]+)\.main"
_STORIES = r"wordprocessingml\.(?:header|footer|footnotes|endnotes|comments|document\.glossary)"
_SHOWN_ATTRIBUTES = {
    "tblCaption": "val",
    "tblDescription": "val",
    "hyperlink": "tooltip",
    "listItem": "displayText",
}
_OUT_OF_REACH = {
    "ruby": "text with phonetic guides",
    "listEntry": "the choices of a legacy form field",
    "dataBinding": "the data that Word copies into bound controls",
}
_VML = "{urn:schemas-microsoft-com:vml}"


def translate(source: Source, batch: Batch) -> bytes:
    package = OfficePackage(source.data, "a Word document", _MAIN)
    edits = Edits(package, batch)
    stories = [package.main, *package.of_type(_STORIES)]
    for part in stories:
        _add_paragraphs(edits, part, WordWriter(source.target))
        _add_descriptions(edits, part, source.target)
        _leave_the_rest(edits, part)
    for part in package.of_type(GRAPHIC_TYPES):
        add_graphic(edits, part, source.target)
    for part in package.of_type(r"wordprocessingml\.numbering"):
        _leave_the_rest(edits, part)
    add_title(edits, package)
    leave_embedded_files(edits)
    if edits.run():
        change = script_change(source, edits.sample())
        for part in [*stories, *package.of_type(r"wordprocessingml\.styles")]:
            if change.turns:
                set_direction(package.tree(part), change.right_to_left)
                edits.touch(part)
            if change.new_class == "complex":
                extend_emphasis_to_complex_scripts(package.tree(part))
                edits.touch(part)
    return edits.finish()


def _add_paragraphs(edits: Edits, part: str, writer: WordWriter) -> None:
    def write(paragraph: Element, cap: Element | None, pieces: Sequence[Piece]) -> None:
        write_paragraph(paragraph, writer, pieces if cap is None else fill_drop_cap(cap, pieces))

    root = edits.package.tree(part)
    paragraphs = {paragraph: read_paragraph(paragraph) for paragraph in root.iter(namespace_of(root) + "p")}
    caps = {paragraph: drop_cap_before(paragraph) for paragraph, pieces in paragraphs.items() if pieces}
    joined = set(caps.values())
    for number, (paragraph, pieces) in enumerate(paragraphs.items(), 1):
        if paragraph not in joined:
            cap = caps.get(paragraph)
            whole = pieces if cap is None else with_drop_cap(cap, pieces)
            edits.add(part, f"paragraph {number}", whole, partial(write, paragraph, cap))


def _add_descriptions(edits: Edits, part: str, language: str | None) -> None:
    """Alternative text, tooltips, the labels of a list's choices, and the text of WordArt and watermarks."""
    root = edits.package.tree(part)
    w = namespace_of(root)
    add_drawings(edits, part, root, language)
    for element in root.iter(_VML + "*"):
        edits.add_attribute(part, element, "string" if local_name(element) == "textpath" else "alt")
    for element in root.iter(*(w + name for name in _SHOWN_ATTRIBUTES)):
        edits.add_attribute(part, element, w + _SHOWN_ATTRIBUTES[local_name(element)])


def _leave_the_rest(edits: Edits, part: str) -> None:
    root = edits.package.tree(part)
    for element in root.iter(*("{*}" + name for name in _OUT_OF_REACH)):
        edits.leave(_OUT_OF_REACH[local_name(element)], part)
    labels = (word for level in root.iter("{*}lvlText") for word in attribute(level, "val").split())
    if has_letters(word for word in labels if word.isalpha() and len(word) > 1):
        edits.leave("words in automatic numbers, as in Chapter 1", part)
