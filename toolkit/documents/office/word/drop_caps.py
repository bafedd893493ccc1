"""A drop cap is a paragraph of its own, in a frame before the paragraph that holds the rest of the word."""

from collections.abc import Sequence

from seqedge.documents.office.runs import take_first_letter
from seqedge.documents.office.word.properties import attribute
from seqedge.documents.passages.pieces import Piece, role_of
from seqedge.documents.xml import Element, namespace_of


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
    """Moves the first letter of a translation into the drop cap, and returns the rest."""
    letter, rest = take_first_letter(pieces)
    for index, text in enumerate(_texts(cap)):
        text.text = "" if index else letter
    # Without a fixed width, the frame fits itself to the new letter.
    cap.find("{*}pPr/{*}framePr").attrib.pop(namespace_of(cap) + "w", None)
    return rest


def _texts(paragraph: Element) -> list[Element]:
    return list(paragraph.iter(namespace_of(paragraph) + "t"))
