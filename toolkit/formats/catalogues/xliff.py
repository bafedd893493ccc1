"""XLIFF 1.2 and 2.x. Units without a translation get one, marked for review."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from xml.sax.saxutils import escape

from lxml import etree

from seqedge.formats.catalogues.catalogue import Catalogue
from seqedge.formats.catalogues.merge import Existing, Key, with_state
from seqedge.formats.catalogues.message import MessageSyntax
from seqedge.formats.catalogues.tree import Node
from seqedge.formats.catalogues.tree_merge import fixed_entry
from seqedge.formats.catalogues.xml_text import XmlText, declare_namespaces, with_attributes
from seqedge.formats.passages.pieces import Piece, Role, Tag, joined
from seqedge.formats.source import MalformedError, Source, splice
from seqedge.formats.xml import XML_LANG, XML_SPACE, Element, local_name, namespace_of

Attributes = dict[str, str | None]

_CONTAINERS = ("g", "pc", "mrk")
_HALVES: dict[str, Role] = {
    **dict.fromkeys(("bx", "bpt", "sc", "sm"), "open"),
    **dict.fromkeys(("ex", "ept", "ec", "em"), "close"),
}
_ANGULAR_HALF = re.compile(r"(START|CLOSE)_(.+?)(?:_\d+)?")
_AWAITS_TRANSLATION = ("new", "needs-translation", "initial")
_SETTLED = ("final", "signed-off", "reviewed")

_GROUPS = ("file", "body", "group", "unit")
_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
# The attributes of a target in 1.2, and of a segment in 2.x.
_FOR_REVIEW: dict[bool, Attributes] = {
    False: {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},
    True: {"state": "translated", "subState": "seqedge:needs-review"},
}
_OUTDATED: dict[bool, Attributes] = {
    False: {"state": "needs-review-translation"},
    True: {"state": "initial", "subState": "seqedge:source-changed"},
}


def translate(catalogue: Catalogue) -> bytes:
    source, existing = catalogue.trees(_parse)
    units = _Units(catalogue)
    root = catalogue.merged(source, existing, units)
    for scope, attribute in _scopes(source):
        if units.due and _holds_translations(scope):
            catalogue.source.check_existing_translations(scope.data.get(attribute), scope.line)
    for scope, attribute in _scopes(existing) if existing and units.due else ():
        if _holds_translations(scope):
            catalogue.check_language(scope.data.get(attribute), scope.line)
    for scope, attribute in _scopes(root):
        if catalogue.source.target and not units.due.isdisjoint(scope.leaves()):
            scope.head = with_attributes(
                scope.head, {attribute: catalogue.locale(scope.data.get(attribute, ""), "-")}
            )
    catalogue.run()
    declare_namespaces(root, source.data)
    text = root.written()
    if existing is None:
        text = ("" if text.startswith("<?xml ") else _DECLARATION) + text.removesuffix("\n") + "\n"
    return catalogue.encode(text)


@dataclass(frozen=True)
class Unit:
    """A unit of XLIFF 1.2 or a segment of 2.x: what it holds, and its text with a part of it changed."""

    xml: XmlText
    element: Element

    @property
    def is_segment(self) -> bool:
        return local_name(self.element) == "segment"

    @property
    def source(self) -> Element:
        """A target mirrors the segmented source where there is one."""
        for name in ("seg-source", "source"):
            if (found := self._child(name)) is not None:
                return found
        raise MalformedError(f"this <{local_name(self.element)}> has no <source>", self.element.sourceline)

    @property
    def target(self) -> Element | None:
        return self._child("target")

    @property
    def is_translatable(self) -> bool:
        return _has_content(self.source) and _inherited(self.element, "translate") != "no"

    @property
    def is_indented(self) -> bool:
        return _inherited(self.source, XML_SPACE) != "preserve"

    @property
    def states(self) -> list[str]:
        holder = self.element if self.is_segment or self.target is None else self.target
        return [holder.get("state", ""), self.element.get("subState", ""), self.element.get("approved", "")]

    def pieces(self, element: Element) -> list[Piece]:
        """The value of each tag is its XML, and its name or text tells it from the others."""
        return list(_pieces(self.xml, element))

    def source_text(self) -> str:
        text = _spelling(self.pieces(self.source))
        return " ".join(text.split()) if self.is_indented else text

    def translation(self) -> str | None:
        """With its state. None where the unit waits for a translation."""
        if self.target is None:
            return None
        state, sub_state, approved = self.states
        if state not in _SETTLED and approved != "yes":
            # Some tools begin a target as a copy of its source.
            is_copy = state in _AWAITS_TRANSLATION and _text(self.target) == _text(self.source)
            if not _has_content(self.target) or (is_copy and not sub_state.startswith("seqedge:")):
                return None
        return with_state(_spelling(self.pieces(self.target)), *self.states)

    def edited(self, like: "Unit", own: Attributes, target: Attributes, content: str | None = None) -> str:
        """With the source of `like`, new attributes on itself and its target, and the target's `content`."""
        xml, base = self.xml, self.xml.spans[self.element]
        edits = [(base.start, base.inner_start, with_attributes(xml.start_tag(self.element), own))]
        first, last = xml.spans[self._first_source()], xml.spans[self.source]
        if like.source_text() != self.source_text():
            start, end = like.xml.spans[like._first_source()].start, like.xml.spans[like.source].end
            edits.append((first.start, last.end, like.xml.text[start:end]))
        name = f"{self.source.prefix}:target" if self.source.prefix else "target"
        if self.target is not None:
            span, tag = xml.spans[self.target], with_attributes(xml.start_tag(self.target), target)
            if content is None:
                edits.append((span.start, span.inner_start, tag))
            else:
                edits.append((span.start, span.end, f"{tag.rstrip('/> ')}>{content}</{name}>"))
        elif content is not None:
            before = xml.text[base.inner_start : last.start]
            tag = with_attributes(f"<{name}>", {"xml:space": self.source.get(XML_SPACE), **target})
            edits.append((last.end, last.end, f"{before[len(before.rstrip()) :]}{tag}{content}</{name}>"))
        moved = sorted((start - base.start, end - base.start, text) for start, end, text in edits)
        return splice(xml.whole(self.element), moved)

    def language_attributes(self, language: str | None) -> Attributes:
        has_own = language and self.target is not None and XML_LANG in self.target.attrib
        return {"xml:lang": language} if has_own else {}

    def _first_source(self) -> Element:
        found = self._child("source")
        is_before = found is not None and self.xml.spans[found].start < self.xml.spans[self.source].start
        return found if is_before else self.source

    def _child(self, name: str) -> Element | None:
        return self.element.find(namespace_of(self.element) + name)


def _escape(text: str) -> str:
    return escape(text, {"\r": "&#13;"})


def _spelling(pieces: Sequence[Piece]) -> str:
    """The text with each element's name and id. Its other attributes may change with no change of meaning."""

    def spell(tag: str) -> str:
        return "<{}>".format(
            " ".join(re.findall(r"""(?<=<)/?[\w:-]+|(?<=\sid=["'])[^"']*|(?<=>)[^<]+""", tag))
        )

    return "".join(piece if isinstance(piece, str) else spell(piece.value) for piece in pieces)


def _inherited(element: Element, attribute: str) -> str | None:
    values = (holder.get(attribute) for holder in (element, *element.iterancestors()))
    return next(filter(None, values), None)


def _has_content(element: Element) -> bool:
    codes = (inner for inner in element.iterdescendants() if local_name(inner) not in ("mrk", ""))
    return bool(_text(element).strip()) or next(codes, None) is not None


def _text(element: Element) -> str:
    return str(element.xpath("string()"))


def _pieces(xml: XmlText, parent: Element) -> Iterator[Piece]:
    yield parent.text or ""
    for element in parent:
        name = local_name(element)
        ordered = element.get("canReorder") in ("no", "firstNo") if name else False
        if name in _CONTAINERS and not _is_protected(element):
            is_segment = element.get("mtype") == "seg"
            yield Tag("boundary" if is_segment else "open", xml.start_tag(element), name, ordered)
            yield from _pieces(xml, element)
            yield Tag("boundary" if is_segment else "close", xml.end_tag(element), name)
        elif name:
            role, pair = _role(element)
            shown = element.get("equiv-text") or element.get("equiv") or _text(element)
            yield Tag(role, xml.whole(element), pair, ordered, shown)
        yield element.tail or ""


def _is_protected(element: Element) -> bool:
    return bool(element.get("translate") == "no" or element.get("mtype") == "protected")


def _role(element: Element) -> tuple[Role, str]:
    name = local_name(element)
    if name in _HALVES:
        return _HALVES[name], element.get("startRef") or element.get("rid") or element.get("id", "")
    if name == "x" and (half := _ANGULAR_HALF.fullmatch(element.get("id", ""))):
        return "open" if half[1] == "START" else "close", half[2]
    is_break = (
        element.get("ctype") == "lb"
        or element.get("subType") == "xlf:lb"
        or element.get("id") == "LINE_BREAK"
    )
    return "break" if is_break else "boundary" if name == "it" else "word", ""


def _parse(file: Source) -> Node:
    xml = XmlText(file)
    if local_name(xml.root) != "xliff":
        raise MalformedError(f"not XLIFF: its root element is <{local_name(xml.root)}>", xml.root.sourceline)
    root = _node(xml, xml.root)
    files = [node for node in root.children or () if node.children is not None]
    if len(files) == 1:
        files[0].key = "\0file"  # tools rename it, and there is none to mistake it for
    return root


def _node(xml: XmlText, element: Element) -> Node:
    """Patterns match the name of a unit. The rest of a key only tells the elements apart."""
    name = local_name(element) if namespace_of(element) == namespace_of(xml.root) else str(element.tag)
    label = element.get("resname") or element.get("name") or element.get("id", "")
    key = label if name in ("unit", "trans-unit") else f"\0{name} {element.get('original') or label}"
    if name in _GROUPS or element is xml.root:
        children = [_node(xml, child) for child in element.iterchildren(etree.Element)]
        return xml.group(key, element, children, data=element)
    if name not in ("trans-unit", "segment"):
        is_note = name in ("notes", "note", "context-group", "header")
        return xml.leaf(
            key, element, text=xml.whole(element), is_fixed=True, is_optional=is_note, data=element
        )
    unit = Unit(xml, element)
    return xml.leaf(key, element, text=unit.source_text(), data=unit)


def _scopes(root: Node) -> list[tuple[Node, str]]:
    """The elements that name the target language, and their attribute for it."""
    if root.data.get("version", "").startswith("2") or "document:2" in namespace_of(root.data):
        return [(root, "trgLang")]
    return [(node, "target-language") for node in root.children or () if node.children is not None]


def _holds_translations(scope: Node) -> bool:
    return any(isinstance(leaf.data, Unit) and leaf.data.translation() for leaf in scope.leaves())


class _Units:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._merge = catalogue, catalogue.merge
        self.due: set[Node] = set()

    def entry(self, source: Node, existing: Node | None, key: Key, old_key: Key) -> Node:
        if source.is_fixed:
            return fixed_entry(source, existing, key, old_key, self._merge)
        node = replace(existing or source)
        unit: Unit = node.data
        like: Unit = source.data
        given = None if self._catalogue.in_place else like.translation()
        action = "keep"
        if like.is_translatable:
            action = self._merge.decide(key, source.text, _current(existing, key), given)
        if action == "translate":
            self._translate(node, source, key)
        elif action == "copy" and given:
            node.value = source.value
            self._merge.wrote(key, source.text, given, "copy")
        elif action == "mark":
            own, target = _placed(_OUTDATED, unit)
            node.value = unit.edited(
                like, own | ({"approved": "no"} if unit.states[2] == "yes" else {}), target
            )
        elif node.text != source.text:
            node.value = unit.edited(like, {}, {})
        return node

    def orphan(self, existing: Node, key: Key, old_key: Key) -> Node | None:
        if existing.is_fixed:
            # A segment that stays may refer to it. If none stays, it goes with its unit.
            return replace(existing, is_optional=True)
        current = _current(existing, key)
        return None if current is None or self._merge.may_remove(key, current) else replace(existing)

    def _translate(self, node: Node, source: Node, key: Key) -> None:
        unit: Unit = node.data
        like: Unit = source.data
        syntax = MessageSyntax(indented=like.is_indented)
        message = self._catalogue.message(like.pieces(like.source), like.source.sourceline, syntax)
        own, target = _placed(_FOR_REVIEW, unit)
        self.due.add(node)

        def fill() -> None:
            language = unit.language_attributes(self._catalogue.source.target)
            node.value = unit.edited(like, own, target | language, joined(message.result, _escape))
            states = [(own | target)["state"] or "", own.get("subState") or "", unit.states[2]]
            self._merge.wrote(key, source.text, with_state(_spelling(message.result), *states))

        self._catalogue.later(fill)


def _current(existing: Node | None, key: Key) -> Existing | None:
    translation = existing.data.translation() if existing else None
    if not (existing and translation):
        return None
    unit: Unit = existing.data
    is_marked = unit.states[0] == _OUTDATED[unit.is_segment]["state"]
    return Existing(key, translation, existing.text, is_marked=is_marked)


def _placed(states: dict[bool, Attributes], unit: Unit) -> tuple[Attributes, Attributes]:
    """For the unit itself, and for its target."""
    return (states[True], {}) if unit.is_segment else ({}, states[False])
