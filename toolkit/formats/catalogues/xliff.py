"""XLIFF 1.2 and 2.x. Units without a translation get one, marked for review."""

from dataclasses import replace

from lxml import etree

from seqedge.formats.catalogues.job import CatalogueJob
from seqedge.formats.catalogues.merge.rules import Held, Key, with_state
from seqedge.formats.catalogues.merge.trees import fixed_entry
from seqedge.formats.catalogues.messages.message import Dialect
from seqedge.formats.catalogues.readers.xliff_units import Attributes, Unit, spelling, written
from seqedge.formats.catalogues.readers.xml_text import XmlText, declare_namespaces, with_attributes
from seqedge.formats.catalogues.tree import Node
from seqedge.formats.source import MalformedError, Source
from seqedge.formats.xml import Element, local_name, namespace_of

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


def translate(job: CatalogueJob) -> bytes:
    source, existing = job.trees(_parse)
    units = _Units(job)
    root = job.merged(source, existing, units)
    for scope, attribute in _scopes(source):
        if units.due and _holds_translations(scope):
            job.source.check_existing_translations(scope.data.get(attribute), scope.line)
    for scope, attribute in _scopes(existing) if existing and units.due else ():
        if _holds_translations(scope):
            job.check_language(scope.data.get(attribute), scope.line)
    for scope, attribute in _scopes(root):
        if job.source.target and not units.due.isdisjoint(scope.leaves()):
            scope.head = with_attributes(
                scope.head, {attribute: job.locale(scope.data.get(attribute, ""), "-")}
            )
    job.run()
    declare_namespaces(root, source.data)
    text = root.written()
    if existing is None:
        text = ("" if text.startswith("<?xml ") else _DECLARATION) + text.removesuffix("\n") + "\n"
    return job.encode(text)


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
    def __init__(self, job: CatalogueJob) -> None:
        self._job, self._merge = job, job.merge
        self.due: set[Node] = set()

    def entry(self, source: Node, existing: Node | None, key: Key, old_key: Key) -> Node:
        if source.is_fixed:
            return fixed_entry(source, existing, key, old_key, self._merge)
        node = replace(existing or source)
        unit: Unit = node.data
        like: Unit = source.data
        given = None if self._job.in_place else like.translation()
        action = "keep"
        if like.is_translatable:
            action = self._merge.decide(key, source.text, _held(existing, key), given)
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
        held = _held(existing, key)
        return None if held is None or self._merge.may_remove(key, held) else replace(existing)

    def _translate(self, node: Node, source: Node, key: Key) -> None:
        unit: Unit = node.data
        like: Unit = source.data
        dialect = Dialect(indented=like.is_indented)
        message = self._job.message(like.pieces(like.source), like.source.sourceline, dialect)
        own, target = _placed(_FOR_REVIEW, unit)
        self.due.add(node)

        def fill() -> None:
            language = unit.language_attributes(self._job.source.target)
            node.value = unit.edited(like, own, target | language, written(message.result))
            states = [(own | target)["state"] or "", own.get("subState") or "", unit.states[2]]
            self._merge.wrote(key, source.text, with_state(spelling(message.result), *states))

        self._job.later(fill)


def _held(existing: Node | None, key: Key) -> Held | None:
    translation = existing.data.translation() if existing else None
    return Held(key, translation, existing.text) if existing and translation else None


def _placed(states: dict[bool, Attributes], unit: Unit) -> tuple[Attributes, Attributes]:
    """For the unit itself, and for its target."""
    return (states[True], {}) if unit.is_segment else ({}, states[False])
