"""Reads XML without fetching or expanding anything."""

from typing import TypeAlias

from lxml import etree

from seqedge.documents import limits
from seqedge.documents.source import MalformedError

Element: TypeAlias = etree._Element

XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def parse_xml(data: bytes, encoding: str | None = None) -> Element:
    parser = etree.XMLParser(
        encoding=encoding, resolve_entities=False, no_network=True, load_dtd=False, strip_cdata=False
    )
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        cause = limits.TOO_DEEP if "Excessive depth" in error.msg else f"not well-formed XML: {error.msg}"
        raise MalformedError(cause, error.lineno) from None
    if too_deep := root.xpath("/*" * (limits.NESTING + 1)):
        raise MalformedError(limits.TOO_DEEP, too_deep[0].sourceline)
    definitions = root.getroottree().docinfo.internalDTD
    if definitions is not None and (
        definitions.entities() or next(root.iter(etree.Entity), None) is not None
    ):
        raise MalformedError("uses XML entities of its own, which are never expanded. Write their text out")
    return root


def local_name(element: Element) -> str:
    """Empty for a comment or a processing instruction."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def namespace_of(element: Element) -> str:
    """With its braces, ready for a local name to follow."""
    return str(element.tag).removesuffix(local_name(element))
