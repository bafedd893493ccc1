"""Android's string resources: strings, plurals and arrays of strings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.sax.saxutils import escape

from lxml import etree

from seqedge.formats.catalogues.catalogue import Catalogue, ValueSyntax, translated_tree
from seqedge.formats.catalogues.message import MessageSyntax
from seqedge.formats.catalogues.placeholders import has_directives
from seqedge.formats.catalogues.plurals import with_target_forms
from seqedge.formats.catalogues.tree import Node
from seqedge.formats.catalogues.xml_text import XmlText, declare_namespaces, with_attributes
from seqedge.formats.passages.pieces import Piece, Tag, joined, plain_text, role_of_element
from seqedge.formats.source import MalformedError, Source, with_joined_surrogates
from seqedge.formats.xml import Element, local_name
from seqedge.runtime.text.segments import merge_text

_TOKEN = re.compile(r'(?s)\\u(?P<hex>[0-9a-fA-F]{4})|\\(?P<escaped>.)|(?P<quote>")|(?P<space>[ \t\n]+)')
_NEEDS_ESCAPE = re.compile(
    r"""['"\\\x00-\x1f\x85\xa0\u2000-\u200f\u2028-\u202f\u3000\ud800-\udfff\ufffe\uffff]|(?<= ) """
)
_WRITTEN = {"'": "\\'", '"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}
_LOOSE_SPACE = "\0"  # one that Android drops at either end of a string

# The names of a preference's key and of the values that it stores, as apart from the entries that it shows.
_STORED = re.compile(r"(?:_|\b)(?:values?|keys?)\Z|[a-z](?:Values?|Keys?)\Z|\A(?:pref\w*_)?key_")
_REFERENCE = re.compile(r"\s*[@?]")


def translate(catalogue: Catalogue) -> bytes:
    source, existing = catalogue.trees(_parse)
    with_target_forms(source, catalogue.source)
    syntax = ValueSyntax(_write, _message_syntax, lambda node: node.data.pieces, "<!-- {} -->")
    root = translated_tree(source, existing, syntax, catalogue)
    declare_namespaces(root, source.data)
    if catalogue.source.target and " tools:locale=" in root.head.replace("\n", " ") and existing is None:
        root.head = with_attributes(root.head, {"tools:locale": catalogue.source.target.partition("-")[0]})
    return catalogue.encode(root.written())


def _read_string(xml: XmlText, element: Element) -> list[Piece]:
    """The text as an app shows it. The value of each tag is its XML."""
    is_quoted = False

    def read(match: re.Match[str]) -> str:
        nonlocal is_quoted
        if match["quote"]:
            is_quoted = not is_quoted
            return ""
        if match["space"]:
            return match[0] if is_quoted else _LOOSE_SPACE
        if match["hex"]:
            return chr(int(match["hex"], 16))
        return {"n": "\n", "t": "\t"}.get(match["escaped"], match["escaped"])

    pieces = [_TOKEN.sub(read, p) if isinstance(p, str) else p for p in merge_text(_content(xml, element))]
    for index, strip in ((0, str.lstrip), (-1, str.rstrip)) if pieces else ():
        if isinstance(piece := pieces[index], str):
            pieces[index] = strip(piece, _LOOSE_SPACE)
    return merge_text(
        with_joined_surrogates(p.replace(_LOOSE_SPACE, " ")) if isinstance(p, str) else p for p in pieces
    )


def _write_string(pieces: Sequence[Piece], *, in_cdata: bool) -> str:
    parts = []
    for index, piece in enumerate(pieces):
        if isinstance(piece, Tag):
            parts.append(piece.value)
            continue
        text = _NEEDS_ESCAPE.sub(lambda match: _WRITTEN.get(match[0], f"\\u{ord(match[0]):04X}"), piece)
        if index == 0:
            text = re.sub(r"\A[@?]", r"\\\g<0>", re.sub(r"\A ", r"\\u0020", text))
        if index == len(pieces) - 1:
            text = re.sub(r" \Z", r"\\u0020", text)
        parts.append(f"<![CDATA[{text.replace(']]>', ']]]]><![CDATA[>')}]]>" if in_cdata else escape(text))
    return "".join(parts)


def _content(xml: XmlText, parent: Element) -> Iterator[Piece]:
    yield parent.text or ""
    for element in parent:
        if name := local_name(element):
            # What is in <xliff:g> is not to be translated.
            if name == "g" or not xml.end_tag(element):
                whole, shown = xml.whole(element), "".join(map(str, element.itertext()))
                is_ordered = bool(re.search(r"%(?!\d+\$|%)", shown))
                yield Tag("break" if name == "br" else "word", whole, ordered=is_ordered, text=shown or whole)
            else:
                start, end = xml.start_tag(element), xml.end_tag(element)
                yield Tag(role_of_element(name, closes=False), start, name, text=start)
                yield from _content(xml, element)
                yield Tag(role_of_element(name, closes=True), end, name, text=end)
        yield element.tail or ""


@dataclass(frozen=True)
class _String:
    pieces: list[Piece]
    is_formatted: bool
    is_cdata: bool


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
    pieces = _read_string(xml, element)
    node = xml.leaf(key, element, text=joined(pieces))
    head = xml.start_tag(element).removesuffix(">").removesuffix("/")
    node.head, node.value = head, node.value[len(head) :]
    is_reference = bool(_REFERENCE.match(element.text or ""))
    node.is_fixed = is_reference or element.get("translatable") == "false" or node.text in ("true", "false")
    is_cdata = bool(re.match(r'>[\s"]*<!\[CDATA\[', node.value))
    node.data = _String(pieces, element.get("formatted") != "false", is_cdata)
    return node


def _is_label(node: Node) -> bool:
    return " " in node.text or node.text.istitle() or not node.text.isascii()


def _message_syntax(node: Node) -> MessageSyntax:
    return MessageSyntax(printf=has_directives(node.text))


def _write(pieces: Sequence[Piece], node: Node, source: Node) -> None:
    string: _String = source.data
    if (
        string.is_formatted
        and not has_directives(source.text)
        and plain_text(pieces).count("%") > max(source.text.count("%"), 1)
    ):
        # aapt would take them for directives without a position, and stop the build.
        pieces = [piece.replace("%", "％") if isinstance(piece, str) else piece for piece in pieces]
    if not string.is_formatted:
        node.head = with_attributes(node.head, {"formatted": "false"})
    name = re.split(r"[<\s]", node.head)[1]
    node.value = f">{_write_string(pieces, in_cdata=string.is_cdata)}</{name}>"
    node.text = joined(pieces)
