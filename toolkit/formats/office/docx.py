"""Word documents: their parts, their drop caps, and their direction of writing."""

from collections.abc import Sequence
from functools import partial

import regex

from seqedge.formats.office.drawing import GRAPHIC_TYPES, add_drawings, add_graphic
from seqedge.formats.office.package import Edits, OfficePackage, add_title, leave_embedded_files
from seqedge.formats.office.runs import script_change, take_first_letter, with_initial, write_paragraph
from seqedge.formats.office.word import (
    WordWriter,
    attribute,
    ensure,
    is_code_paragraph,
    properties_of,
    read_paragraph,
    switch,
)
from seqedge.formats.passages.batch import Batch
from seqedge.formats.passages.pieces import Piece, has_letters, role_of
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

_JOINS_THE_NEXT = regex.compile(r"\p{Joining_Type=Dual_Joining}")  # as most Arabic letters do
_INITIAL_SIZE = "48"  # half points, about twice the usual text

_COMPLEX_SCRIPT_TWINS = {"b": "bCs", "i": "iCs", "sz": "szCs"}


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
                _set_direction(package.tree(part), change.right_to_left)
                edits.touch(part)
            if change.new_class == "complex":
                _extend_emphasis_to_complex_scripts(package.tree(part))
                edits.touch(part)
    return edits.finish()


def _add_paragraphs(edits: Edits, part: str, writer: WordWriter) -> None:
    def write(paragraph: Element, cap: Element | None, pieces: Sequence[Piece]) -> None:
        write_paragraph(paragraph, writer, pieces if cap is None else _fill_drop_cap(cap, pieces))

    root = edits.package.tree(part)
    read = ((number, p, read_paragraph(p)) for number, p in enumerate(root.iter(namespace_of(root) + "p"), 1))
    # The first piece is only the paragraph's start.
    paragraphs = [(number, p, pieces, _drop_cap_before(p)) for number, p, pieces in read if pieces[1:]]
    joined = {cap for *_, cap in paragraphs}
    for number, paragraph, pieces, cap in paragraphs:
        if paragraph not in joined:
            whole = pieces if cap is None else _with_drop_cap(cap, pieces)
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


def _drop_cap_before(paragraph: Element) -> Element | None:
    """A drop cap is a paragraph of its own, in a frame before the one that holds the rest of the word."""
    previous = next(paragraph.itersiblings("{*}p", "{*}tbl", "{*}sdt", preceding=True), None)
    if previous is None or attribute(previous.find("{*}pPr/{*}framePr"), "dropCap") not in ("drop", "margin"):
        return None
    return previous if _texts(previous) and _texts(paragraph) else None


def _with_drop_cap(cap: Element, pieces: Sequence[Piece]) -> list[Piece]:
    """The paragraph's pieces, with the drop cap's letter joined to their first text."""
    first = next((i for i, piece in enumerate(pieces) if role_of(piece) in (None, "word")), len(pieces))
    return [*pieces[:first], "".join(text.text or "" for text in _texts(cap)), *pieces[first:]]


def _fill_drop_cap(cap: Element, pieces: Sequence[Piece]) -> list[Piece]:
    """Moves the first letter of a translation into the drop cap, and returns the rest.

    Where the frame is of no use, it is removed and the word stays whole in its paragraph.
    """
    letter, rest = take_first_letter(pieces)
    if _holds_only_text(cap):
        if not letter or _JOINS_THE_NEXT.search(letter):
            cap.getparent().remove(cap)
            return list(pieces)
        if not _may_have_a_size(cap):
            model = _texts(cap)[0].getparent()
            ensure(properties_of(model), "sz").set(namespace_of(cap) + "val", _INITIAL_SIZE)
            cap.getparent().remove(cap)
            return with_initial(pieces, model)
    for index, text in enumerate(_texts(cap)):
        text.text = "" if index else letter
    # Without a fixed width, the frame fits itself to the new letter.
    cap.find("{*}pPr/{*}framePr").attrib.pop(namespace_of(cap) + "w", None)
    return rest


def _holds_only_text(cap: Element) -> bool:
    parts = [*cap, *(part for run in cap.iterfind("{*}r") for part in run)]
    return all(local_name(part) in ("pPr", "r", "rPr", "t", "proofErr") for part in parts)


def _may_have_a_size(cap: Element) -> bool:
    """Word sets the size of each drop cap that it makes, on the letter. A script may set only the frame."""
    return next(cap.iter("{*}sz", "{*}szCs", "{*}pStyle", "{*}rStyle"), None) is not None


def _texts(paragraph: Element) -> list[Element]:
    return list(paragraph.iter(namespace_of(paragraph) + "t"))


def _set_direction(root: Element, right_to_left: bool) -> None:
    """For a story or the styles. Word mirrors alignment, indents and tabs of its own accord."""
    w = namespace_of(root)
    if right_to_left:
        for paragraph in root.iter(w + "p"):
            if not is_code_paragraph(paragraph):
                switch(properties_of(paragraph), "bidi", True)
    else:
        for properties in root.iter(w + "pPr"):
            switch(properties, "bidi", False)
    for table in root.iter(w + "tbl"):
        switch(properties_of(table), "bidiVisual", right_to_left)
    for section in root.iter(w + "sectPr"):
        switch(section, "bidi", right_to_left)


def _extend_emphasis_to_complex_scripts(root: Element) -> None:
    """Arabic, Hebrew, Indic and Thai text ignores bold, italic and size unless their twins are set."""
    w = namespace_of(root)
    for twin in list(root.iter(*(w + name for name in _COMPLEX_SCRIPT_TWINS.values()))):
        twin.getparent().remove(twin)
    for original in list(root.iter(*(w + name for name in _COMPLEX_SCRIPT_TWINS))):
        properties = original.getparent()
        if properties.tag == w + "rPr":
            twin = ensure(properties, _COMPLEX_SCRIPT_TWINS[original.tag.removeprefix(w)])
            twin.attrib.update(original.attrib)
