"""The text of a cell as pieces, and back. It is plain, or rich text in runs."""

import re
from collections.abc import Sequence
from copy import deepcopy

from lxml import etree

from seqedge.formats.office.runs import Run, look_of, paragraph_pieces, write_paragraph
from seqedge.formats.passages.pieces import Piece
from seqedge.formats.xml import XML_SPACE, Element, local_name, namespace_of

# Excel spells characters that XML can't hold as _x000D_, and so an underscore that begins such a spelling.
_ESCAPED = re.compile(r"_x([0-9A-Fa-f]{4})_")
_TO_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)|[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def unescape(text: str) -> str:
    units = _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if units != text else text


def escape(text: str) -> str:
    return _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def text_of(string: Element) -> str:
    """Of a shared string (si), an inline one (is), or a value (v)."""
    return "".join(str(run.content) for run in _runs(string))


def read_string(string: Element) -> list[Piece]:
    return paragraph_pieces(_runs(string))


def translated_copy(string: Element, pieces: Sequence[Piece]) -> Element:
    """The source's phonetic guides are left out, since they count its characters."""
    copy = string.makeelement(string.tag, nsmap=string.nsmap)
    write_paragraph(copy, _Writer(), pieces)
    if string.find("{*}r") is None:
        text = "".join(unescape(part) for part in copy.itertext())
        copy.clear()
        if local_name(string) == "v":
            copy.text = escape(text)
        else:
            _append_text(copy, text)
    return copy


def _runs(string: Element) -> list[Run]:
    if local_name(string) == "v":
        return [Run(unescape(string.text or ""))]
    runs = []
    for child in string.iterchildren("{*}t", "{*}r"):
        if local_name(child) == "t":
            runs.append(Run(unescape(child.text or "")))
            continue
        properties, text = child.find("{*}rPr"), child.findtext("{*}t", "")
        is_raised = child.find("{*}rPr/{*}vertAlign") is not None
        runs.append(
            Run(unescape(text), child, look_of(properties, ("charset", "family", "scheme")), is_raised)
        )
    return runs


def _append_text(parent: Element, text: str) -> None:
    etree.SubElement(parent, namespace_of(parent) + "t", {XML_SPACE: "preserve"}).text = escape(text)


class _Writer:
    def empty(self, container: Element) -> Element:
        return container

    def write(self, parent: Element, run: Run, *, is_translated: bool) -> None:
        element = etree.SubElement(parent, namespace_of(parent) + "r")
        if run.model is not None and (properties := run.model.find("{*}rPr")) is not None:
            element.append(deepcopy(properties))
        _append_text(element, str(run.content))
