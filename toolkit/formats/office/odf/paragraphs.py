"""An OpenDocument paragraph as pieces, and back. The model of a run is the chain of spans around it."""

import re
from collections.abc import Iterator

from lxml import etree

from seqedge.formats.office.odf.styles import OFFICE, TEXT, Styles
from seqedge.formats.office.ranges import range_end
from seqedge.formats.office.runs import Run, container_pieces, paragraph_pieces
from seqedge.formats.passages.pieces import Piece, Role, Tag
from seqedge.formats.xml import Element, local_name

_CONTAINERS = (TEXT + "a", TEXT + "meta", TEXT + "meta-field")
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("tab", "number"), "wall"),
    **dict.fromkeys(("line-break", "s"), "break"),
    **dict.fromkeys(("", "annotation", "annotation-end", "soft-page-break", "bookmark", "change"), "anchor"),
    "note": "object",
}
_RANGE = re.compile(r"(annotation|change|bookmark|reference-mark)(-start|-end|(?<=annotation))")
_MARK = re.compile(r".*-(?:start|end|mark)")
_WHITE_SPACE = re.compile(r"[ \t\r\n]+")
_SPACES_THAT_WOULD_COLLAPSE = re.compile(r"(?<= )( +)")

Spans = tuple[Element, ...]


def read_paragraph(paragraph: Element, styles: Styles) -> list[Piece]:
    if styles.is_code(paragraph):
        return []
    items = list(_items(paragraph, (), styles))
    # Readers ignore white space at the start of a paragraph, but not a text:s.
    if paragraph.text and isinstance(first := items[0], Run):
        items[0] = Run(str(first.content).lstrip(" "), ())
    return paragraph_pieces(items)


def _items(parent: Element, spans: Spans, styles: Styles) -> Iterator[Run | Piece]:
    look = styles.look(spans)
    is_raised, is_code = any(map(styles.is_raised, spans)), any(map(styles.is_code, spans))

    def text(written: str | None) -> Iterator[Run]:
        if written:
            yield Run(_WHITE_SPACE.sub(" ", written), spans, look, is_raised, is_code)

    yield from text(parent.text)
    for child in parent:
        if child.tag == TEXT + "span":
            yield from _items(child, (*spans, child), styles)
        elif child.tag in _CONTAINERS or local_name(child) == "content-control":
            yield from container_pieces(child, list(_items(child, spans, styles)))
        elif child.tag == TEXT + "s" and child.get(TEXT + "c", "1") == "1":
            yield from text(" ")
        else:
            yield _tag(child, spans)
        yield from text(child.tail)


def _tag(element: Element, spans: Spans) -> Tag:
    run = Run(element, spans)
    if found := _RANGE.fullmatch(local_name(element)):
        key = element.get(OFFICE + "name") or element.get(TEXT + "name") or element.get(TEXT + "change-id")
        return range_end([run], f"{found[1]} {key}", is_start=found[2] != "-end")
    return Tag(_role(element), [run])


def _role(element: Element) -> Role:
    name = local_name(element)
    if name in _ROLES:
        return _ROLES[name]
    if _MARK.fullmatch(name):
        return "anchor"
    if ":drawing:" in element.tag or ":dr3d:" in element.tag:
        anchoring = next((value for e in element.iter() if (value := e.get(TEXT + "anchor-type"))), None)
        return "object" if anchoring == "as-char" else "anchor"
    return "word"  # a field


class OdfWriter:
    """Writes one paragraph."""

    def __init__(self) -> None:
        self._drops_a_space = True  # as readers do at the start, and after another space

    def empty(self, container: Element) -> Element:
        container.text = None
        del container[:]
        return container

    def write(self, parent: Element, run: Run, *, is_translated: bool) -> None:
        holder = parent
        for span in run.model or ():
            holder = etree.SubElement(holder, span.tag, span.attrib)
        if not isinstance(run.content, str):
            run.content.tail = None
            holder.append(run.content)
            self._drops_a_space &= run.content.tag in _CONTAINERS or _role(run.content) == "anchor"
            return
        before = " " * self._drops_a_space
        self._drops_a_space = run.content.endswith(" ")
        for index, part in enumerate(_SPACES_THAT_WOULD_COLLAPSE.split(before + run.content)):
            if index % 2:
                etree.SubElement(holder, TEXT + "s", {TEXT + "c": str(len(part))} if len(part) > 1 else {})
            else:
                _append_text(holder, part if index else part.removeprefix(before))


def _append_text(parent: Element, text: str) -> None:
    last = next(parent.iterchildren(reversed=True), None)
    if last is None:
        parent.text = (parent.text or "") + text
    else:
        last.tail = (last.tail or "") + text
