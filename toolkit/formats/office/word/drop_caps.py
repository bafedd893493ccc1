"""A drop cap is a paragraph of its own, in a frame before the paragraph that holds the rest of the word."""

from collections.abc import Sequence

import regex

from seqedge.formats.office.runs import take_first_letter, with_initial
from seqedge.formats.office.word.properties import attribute, ensure, properties_of
from seqedge.formats.passages.pieces import Piece, role_of
from seqedge.formats.xml import Element, local_name, namespace_of

_JOINS_THE_NEXT = regex.compile(r"\p{Joining_Type=Dual_Joining}")  # as most Arabic letters do
_INITIAL_SIZE = "48"  # half points, about twice the usual text


def drop_cap_before(paragraph: Element) -> Element | None:
    previous = next(paragraph.itersiblings("{*}p", "{*}tbl", "{*}sdt", preceding=True), None)
    if previous is None or attribute(previous.find("{*}pPr/{*}framePr"), "dropCap") not in ("drop", "margin"):
        return None
    return previous if _texts(previous) and _texts(paragraph) else None


def with_drop_cap(cap: Element, pieces: Sequence[Piece]) -> list[Piece]:
    """The paragraph's pieces, with the drop cap's letter joined to their first text."""
    first = next((i for i, piece in enumerate(pieces) if role_of(piece) in (None, "word")), len(pieces))
    return [*pieces[:first], "".join(text.text or "" for text in _texts(cap)), *pieces[first:]]


def fill_drop_cap(cap: Element, pieces: Sequence[Piece]) -> list[Piece]:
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
