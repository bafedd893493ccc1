"""XLIFF 1.2 and 2.x. Units without a translation get one, marked for review."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy

from lxml import etree

from seqedge.documents.passages.batch import Batch
from seqedge.documents.passages.messages import Message
from seqedge.documents.passages.pieces import Piece, Role, Tag
from seqedge.documents.source import MalformedError, Source, known_language
from seqedge.documents.xml import XML_LANG, XML_SPACE, Element, local_name, namespace_of, parse_xml

_DECLARED = re.compile(rb"""\s*<\?xml\s[^<>]*encoding\s*=\s*["'](?!(?i:utf-?(?:16|32)))([\w.:-]+)""")
_CONTAINERS = ("g", "pc", "mrk")
_HALVES: dict[str, Role] = {
    **dict.fromkeys(("bx", "bpt", "sc", "sm"), "open"),
    **dict.fromkeys(("ex", "ept", "ec", "em"), "close"),
}
_ANGULAR_HALF = re.compile(r"(START|CLOSE)_(.+?)(?:_\d+)?")
_AWAITS_TRANSLATION = ("new", "needs-translation", "initial")
_SETTLED = ("final", "signed-off", "reviewed")


def translate(source: Source, batch: Batch) -> bytes:
    declared = _DECLARED.match(source.data)
    text = source.text(declared[1].decode() if declared else None)
    root = parse_xml(text.lstrip().encode(), "utf-8")
    if local_name(root) != "xliff":
        raise MalformedError(f"not XLIFF: its root element is <{local_name(root)}>", root.sourceline)
    is_new = root.get("version", "").startswith("2") or "document:2" in namespace_of(root)
    jobs = []
    for scope in [root] if is_new else root.iterfind(namespace_of(root) + "file"):
        units = list(scope.iter(namespace_of(root) + ("segment" if is_new else "trans-unit")))
        missing = [unit for unit in units if _needs_translation(unit)]
        if not missing:
            continue
        attribute = "trgLang" if is_new else "target-language"
        if any(_has_content(_child(unit, "target")) for unit in set(units) - set(missing)):
            source.check_existing_translations(scope.get(attribute), scope.sourceline)
        if source.target and ("-" in source.target or known_language(scope.get(attribute)) != source.target):
            scope.set(attribute, source.target)
        jobs += [(unit, _message(unit, batch), scope.get(attribute)) for unit in missing]
    batch.run()
    for unit, message, language in jobs:
        target = _empty_target(unit)
        _fill(target, message.result)
        if language and XML_LANG in target.attrib:
            target.set(XML_LANG, language)
        if is_new:
            unit.attrib.update({"state": "translated", "subState": "seqedge:needs-review"})
        else:
            target.attrib.update({"state": "needs-review-translation", "state-qualifier": "mt-suggestion"})
    written = etree.tostring(root.getroottree(), encoding="unicode")
    return source.encode(f'<?xml version="1.0" encoding="UTF-8"?>\n{written}\n')


def _child(unit: Element, name: str) -> Element | None:
    return unit.find(namespace_of(unit) + name)


def _source(unit: Element) -> Element:
    """A target mirrors the segmented source where there is one."""
    for name in ("seg-source", "source"):
        if (found := _child(unit, name)) is not None:
            return found
    raise MalformedError(f"this <{local_name(unit)}> has no <source>", unit.sourceline)


def _inherited(element: Element, attribute: str) -> str | None:
    values = (holder.get(attribute) for holder in (element, *element.iterancestors()))
    return next(filter(None, values), None)


def _has_content(element: Element | None) -> bool:
    if element is None:
        return False
    codes = (inner for inner in element.iterdescendants() if local_name(inner) not in ("mrk", ""))
    return bool(_text(element).strip()) or next(codes, None) is not None


def _text(element: Element) -> str:
    return str(element.xpath("string()"))


def _needs_translation(unit: Element) -> bool:
    source, target = _source(unit), _child(unit, "target")
    if _inherited(unit, "translate") == "no" or not _has_content(source):
        return False
    if target is None:
        return True
    state = target.get("state") or unit.get("state")
    if state in _SETTLED or unit.get("approved") == "yes":
        return False
    # Some tools begin a target as a copy of its source.
    return not _has_content(target) or (state in _AWAITS_TRANSLATION and _text(target) == _text(source))


def _message(unit: Element, batch: Batch) -> Message:
    source = _source(unit)
    indented = _inherited(source, XML_SPACE) != "preserve"
    return Message(list(_pieces(source)), batch, source.sourceline, indented=indented)


def _pieces(parent: Element) -> Iterator[Piece]:
    """A tag's value is its element and which end of it, or None for the whole."""
    yield parent.text or ""
    for element in parent:
        name = local_name(element)
        ordered = element.get("canReorder") in ("no", "firstNo") if name else False
        if name in _CONTAINERS and not _is_protected(element):
            is_segment = element.get("mtype") == "seg"
            yield Tag("wall" if is_segment else "open", (element, "start"), name, ordered)
            yield from _pieces(element)
            yield Tag("wall" if is_segment else "close", (element, "end"), name)
        elif name:
            role, pair = _role(element)
            yield Tag(role, (element, None), pair, ordered)
        yield element.tail or ""


def _is_protected(element: Element) -> bool:
    return bool(element.get("translate") == "no" or element.get("mtype") == "protected")


def _role(element: Element) -> tuple[Role, str]:
    name = local_name(element)
    if name in _HALVES:
        return _HALVES[name], element.get("startRef") or element.get("rid") or element.get("id", "")
    if name == "x" and (half := _ANGULAR_HALF.fullmatch(element.get("id", ""))):
        return "open" if half[1] == "START" else "close", half[2]
    if (
        element.get("ctype") == "lb"
        or element.get("subType") == "xlf:lb"
        or element.get("id") == "LINE_BREAK"
    ):
        return "break", ""
    return "wall" if name == "it" else "word", ""


def _empty_target(unit: Element) -> Element:
    target, source = _child(unit, "target"), _source(unit)
    if target is None:
        target = unit.makeelement(namespace_of(unit) + "target")
        source.addnext(target)
        previous = source.getprevious()
        target.tail, source.tail = source.tail, unit.text if previous is None else previous.tail
        if XML_SPACE in source.attrib:
            target.set(XML_SPACE, source.get(XML_SPACE))
    target.text = None
    del target[:]
    return target


def _fill(target: Element, pieces: Sequence[Piece]) -> None:
    parent, last = target, None
    for piece in pieces:
        if isinstance(piece, str):
            if last is None:
                parent.text = (parent.text or "") + piece
            else:
                last.tail = (last.tail or "") + piece
            continue
        element, end = piece.value
        if end == "start":
            parent, last = etree.SubElement(parent, element.tag, element.attrib), None
        elif end == "end":
            parent, last = parent.getparent(), parent
        else:
            last = deepcopy(element)
            last.tail = None
            parent.append(last)
