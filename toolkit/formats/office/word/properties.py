"""Reads and sets the properties of runs, paragraphs, tables and sections."""

from seqedge.formats.xml import Element, local_name, namespace_of

# The schema fixes the order of properties, and Word refuses a file that breaks it. For each property that
# is ever added, these are the ones that may follow it. Extensions follow them all.
_RUN_ORDER = """bCs i iCs caps smallCaps strike dstrike outline shadow emboss imprint noProof snapToGrid
    vanish webHidden color spacing w kern position sz szCs highlight u effect bdr shd fitText vertAlign rtl cs
    em lang eastAsianLayout specVanish oMath rPrChange"""
_ORDER = {
    "rPr": _RUN_ORDER.split(),
    "pPr": """bidi adjustRightInd snapToGrid spacing ind contextualSpacing mirrorIndents suppressOverlap jc
        textDirection textAlignment textboxTightWrap outlineLvl divId cnfStyle rPr sectPr
        pPrChange""".split(),  # noqa: SIM905
    "tblPr": """bidiVisual tblStyleRowBandSize tblStyleColBandSize tblW jc tblCellSpacing tblInd tblBorders
        shd tblLayout tblCellMar tblLook tblCaption tblDescription tblPrChange""".split(),  # noqa: SIM905
    "sectPr": ["bidi", "rtlGutter", "docGrid", "printerSettings", "sectPrChange"],
}


def attribute(element: Element | None, name: str) -> str:
    """An attribute in the element's own namespace, as Word's are. Empty if either is missing."""
    return "" if element is None else str(element.get(namespace_of(element) + name, ""))


def properties_of(element: Element) -> Element:
    """The rPr of a run, the pPr of a paragraph or the tblPr of a table, added if it is missing."""
    tag = f"{element.tag}Pr"
    if element.find(tag) is None:
        element.insert(0, element.makeelement(tag))
    return element.find(tag)


def ensure(properties: Element, name: str) -> Element:
    """The property of that name, added in its place if it is missing."""
    w = namespace_of(properties)
    if properties.find(w + name) is None:
        order = _ORDER[local_name(properties)]
        later = order[order.index(name) :]
        places = (
            i for i, item in enumerate(properties) if local_name(item) in later or namespace_of(item) != w
        )
        properties.insert(next(places, len(properties)), properties.makeelement(w + name))
    return properties.find(w + name)


def switch(properties: Element, name: str, on: bool) -> None:
    if on:
        ensure(properties, name).attrib.clear()
    else:
        for found in properties.findall(namespace_of(properties) + name):
            properties.remove(found)
