"""Reads XML without fetching or expanding anything."""

from typing import TypeAlias

from lxml import etree

from seqedge.formats import limits
from seqedge.formats.source import MalformedError

Element: TypeAlias = etree._Element

XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"

_OWN_ENTITIES = "uses XML entities of its own, which are never expanded. Write their text out"
_CAUSES = {"Excessive depth": limits.TOO_DEEP, "entity amplification": _OWN_ENTITIES}


def parse_xml(data: bytes, encoding: str | None = None) -> Element:
    root = _parse(data, encoding)
    try:
        too_deep = root.xpath("/*" * (limits.NESTING + 1))
    except etree.XPathEvalError:  # libxml2 holds no more than this in one result
        raise MalformedError("has more than 10 million elements at one depth, which is the limit") from None
    if too_deep:
        raise MalformedError(limits.TOO_DEEP, too_deep[0].sourceline)
    definitions = root.getroottree().docinfo.internalDTD
    if definitions is not None and (
        definitions.entities() or next(root.iter(etree.Entity), None) is not None
    ):
        raise MalformedError(_OWN_ENTITIES)
    return root


def _parse(data: bytes, encoding: str | None, recover: bool = False) -> Element:
    # collect_ids=False would let repeated ids pass too, but it makes libxml2 load a file's DTD.
    parser = etree.XMLParser(
        encoding=encoding,
        resolve_entities=False,
        no_network=True,
        load_dtd=False,
        strip_cdata=False,
        recover=recover,
    )
    try:
        return etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        errors = parser.error_log.filter_from_errors()
        if errors.filter_types([etree.ErrorTypes.ERR_NO_MEMORY]):
            raise MemoryError from None
        faults = [entry for entry in errors if entry.domain != etree.ErrorDomains.VALID]
        # Report generators repeat an xml:id when they copy a list, which leaves the file well-formed.
        if errors and not faults and not recover:
            return _parse(data, encoding, recover=True)
        message, line = (faults[0].message, faults[0].line) if faults else (error.msg, error.lineno)
        known = (cause for sign, cause in _CAUSES.items() if sign in message)
        raise MalformedError(next(known, f"not well-formed XML: {message.strip()}"), line) from None


def local_name(element: Element) -> str:
    """Empty for a comment or a processing instruction."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def namespace_of(element: Element) -> str:
    """With its braces, ready for a local name to follow."""
    return str(element.tag).removesuffix(local_name(element))
