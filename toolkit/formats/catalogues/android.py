"""Android's string resources: strings, plurals and arrays of strings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lxml import etree

from seqedge.formats.catalogues.job import CatalogueJob
from seqedge.formats.catalogues.messages.message import Dialect
from seqedge.formats.catalogues.messages.syntax import has_directives
from seqedge.formats.catalogues.monolingual import Syntax, plain, translated_tree
from seqedge.formats.catalogues.plural_keys import with_target_forms
from seqedge.formats.catalogues.readers.android_text import read_string, write_string
from seqedge.formats.catalogues.readers.xml_text import XmlText, declare_namespaces, with_attributes
from seqedge.formats.catalogues.tree import Node
from seqedge.formats.passages.pieces import Piece
from seqedge.formats.source import MalformedError, Source
from seqedge.formats.xml import Element, local_name

# The names of a preference's key and of the values that it stores, as apart from the entries that it shows.
_STORED = re.compile(r"(?:_|\b)(?:values?|keys?)\Z|[a-z](?:Values?|Keys?)\Z|\A(?:pref\w*_)?key_")
_REFERENCE = re.compile(r"\s*[@?]")


@dataclass(frozen=True)
class _String:
    pieces: list[Piece]
    is_formatted: bool
    is_cdata: bool


def translate(job: CatalogueJob) -> bytes:
    source, existing = job.trees(_parse)
    with_target_forms(source, job.source)
    syntax = Syntax(_write, _dialect, lambda node: node.data.pieces, "<!-- {} -->")
    root = translated_tree(source, existing, syntax, job)
    declare_namespaces(root, source.data)
    if job.source.target and " tools:locale=" in root.head.replace("\n", " ") and existing is None:
        root.head = with_attributes(root.head, {"tools:locale": job.source.target.partition("-")[0]})
    return job.encode(root.written())


def _parse(file: Source) -> Node:
    xml = XmlText(file)
    if local_name(xml.root) != "resources":
        cause = f"not Android strings: its root element is <{local_name(xml.root)}>"
        raise MalformedError(cause, xml.root.sourceline)
    resources = [_resource(xml, element) for element in xml.root.iterchildren(etree.Element)]
    return xml.group("", xml.root, resources, data=xml.root)


def _resource(xml: XmlText, element: Element) -> Node:
    kind = element.get("type") if element.tag == "item" else element.tag
    key = f"{element.get('name', '')}\0{kind} {element.get('product', '')}"
    marks = (holder.get(name) for holder in (element, xml.root) for name in ("translatable", "translate"))
    if "false" in marks or kind not in ("string", "plurals", "string-array", "array"):
        if kind != "string":
            return xml.leaf(key, element, text=xml.whole(element), is_fixed=True, is_optional=True)
        node = _string(xml, key, element)
        node.is_fixed = node.is_optional = True
        return node
    if kind == "string":
        node = _string(xml, key, element)
        node.is_fixed |= bool(_STORED.search(element.get("name", ""))) and not _is_label(node)
        return node
    items = [_string(xml, item.get("quantity", ""), item) for item in element.iterchildren("item")]
    is_values = kind != "plurals" and _STORED.search(element.get("name", ""))
    group = xml.group(key, element, items, is_list=kind != "plurals")
    if is_values and not any(map(_is_label, items)):
        group.fix()
    return group


def _string(xml: XmlText, key: str, element: Element) -> Node:
    """The value runs from the end of the attributes, so that it can take the place of an empty element's."""
    pieces = read_string(xml, element)
    node = xml.leaf(key, element, text=_spelling(pieces))
    head = xml.start_tag(element).removesuffix(">").removesuffix("/")
    node.head, node.value = head, node.value[len(head) :]
    is_reference = bool(_REFERENCE.match(element.text or ""))
    node.is_fixed = is_reference or element.get("translatable") == "false" or node.text in ("true", "false")
    is_cdata = bool(re.match(r'>[\s"]*<!\[CDATA\[', node.value))
    node.data = _String(pieces, element.get("formatted") != "false", is_cdata)
    return node


def _is_label(node: Node) -> bool:
    return " " in node.text or node.text.istitle() or not node.text.isascii()


def _spelling(pieces: Sequence[Piece]) -> str:
    return "".join(piece if isinstance(piece, str) else piece.value for piece in pieces)


def _dialect(node: Node) -> Dialect:
    return Dialect(printf=has_directives(node.text))


def _write(pieces: Sequence[Piece], node: Node, source: Node) -> None:
    string: _String = source.data
    if (
        string.is_formatted
        and not has_directives(source.text)
        and plain(pieces).count("%") > max(source.text.count("%"), 1)
    ):
        # aapt would take them for directives without a position, and stop the build.
        pieces = [piece.replace("%", "％") if isinstance(piece, str) else piece for piece in pieces]
    if not string.is_formatted:
        node.head = with_attributes(node.head, {"formatted": "false"})
    name = re.split(r"[<\s]", node.head)[1]
    node.value = f">{write_string(pieces, in_cdata=string.is_cdata)}</{name}>"
    node.text = _spelling(pieces)
