"""Word's XML: a paragraph as pieces and back, with its runs, links, fields, notes and properties."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass

import regex
from lxml import etree

from seqedge.formats.office.runs import (
    Run,
    container_pieces,
    look_of,
    paragraph_pieces,
    range_end,
    script_class,
)
from seqedge.formats.passages.pieces import Piece, Role, Tag
from seqedge.formats.source import is_right_to_left
from seqedge.formats.xml import XML_SPACE, Element, local_name, namespace_of

_CONTAINERS = ("hyperlink", "smartTag", "customXml", "ins", "moveTo", "dir", "bdo", "sdt", "fldSimple")
_PROPERTIES = ("pPr", "rPr", "smartTagPr", "customXmlPr", "fldData")
_DROPPED = ("proofErr", "lastRenderedPageBreak", "softHyphen", "")
_INVISIBLE = ("lang", "noProof", "spacing", "kern", "webHidden", "bCs", "iCs", "szCs", "rtl", "cs", "hint")
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("tab", "ptab", "cr", "fldChar", "instrText"), "boundary"),
    **dict.fromkeys(("drawing", "pict", "object", "AlternateContent"), "object"),
    **dict.fromkeys(("footnoteReference", "endnoteReference", "footnoteRef", "endnoteRef"), "object"),
    **dict.fromkeys(("oMath", "oMathPara", "sym", "ruby", "pgNum", "fldSimple"), "word"),
    "br": "break",
}
_STRAY_BOOKMARKS = ("_GoBack", "_Hlk", "OLE_LINK")  # left behind by editing and copying
_CODE_STYLE = re.compile(
    r"(?i)(?:html|source|inline)?(?:code|verbatim|preformatted|keyboard)(?:block|text)?(?:char)?"
)
# Fields whose result is prose. Word computes the others: page numbers, dates, citations.
_PROSE_FIELD = re.compile(r"\s*(?:HYPERLINK|REF|TOC|FORMTEXT|STYLEREF|TITLE|SUBJECT)\b", re.IGNORECASE)
_LANGUAGE_ATTRIBUTE = {"western": "val", "asian": "eastAsia", "complex": "bidi"}
_LEFT_TO_RIGHT_WORDS = regex.compile(r"(\p{bc=L}(?:[^\p{bc=R}\p{bc=AL}]*\p{bc=L})?[\p{M}\d]*)")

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


def read_paragraph(paragraph: Element) -> list[Piece]:
    return [] if is_code_paragraph(paragraph) else paragraph_pieces(_items(paragraph))


def is_code_paragraph(paragraph: Element) -> bool:
    return _is_code(paragraph.find("{*}pPr/{*}pStyle"))


def _is_code(style: Element | None) -> bool:
    return bool(_CODE_STYLE.fullmatch(attribute(style, "val")))


def _content_of(container: Element) -> Element:
    content = container.find("{*}sdtContent") if local_name(container) == "sdt" else None
    return container if content is None else content


def _runs(container: Element) -> Iterator[Run]:
    """Each child of each w:r, with that w:r as its model, and the elements between them with none."""
    for child in _content_of(container):
        name = local_name(child)
        if name == "r":
            for part in child:
                if local_name(part) in ("t", "noBreakHyphen"):
                    yield _text_run(part.text or "" if local_name(part) == "t" else "\u2011", child)
                elif local_name(part) not in (*_PROPERTIES, *_DROPPED):
                    yield Run(part, child)
        elif name not in (*_PROPERTIES, *_DROPPED):
            yield Run(child)


def _text_run(text: str, run: Element) -> Run:
    properties = run.find("{*}rPr")
    if properties is None:
        return Run(text, run)
    look = look_of(properties, _INVISIBLE) - {("rFonts",)}
    is_raised = properties.find("{*}vertAlign") is not None
    font = attribute(properties.find("{*}rFonts"), "ascii")
    return Run(text, run, look, is_raised, _is_code(properties.find("{*}rStyle")), font)


def _items(container: Element) -> list[Run | Piece]:
    items: list[Run | Piece] = []
    for item in _with_fields(list(_runs(container))):
        if isinstance(item, Tag) or isinstance(item.content, str):
            items.append(item)
        else:
            _append_element(items, item.content, item)
    return items


def _append_element(items: list[Run | Piece], element: Element, run: Run) -> None:
    name, last = local_name(element), items[-1] if items else None
    if name in _CONTAINERS and (name != "fldSimple" or _PROSE_FIELD.match(attribute(element, "instr"))):
        items += container_pieces(element, _items(element))
    elif name in ("commentRangeStart", "commentRangeEnd"):
        items.append(range_end([run], "comment " + attribute(element, "id"), is_start=name.endswith("Start")))
    elif name in ("bookmarkStart", "bookmarkEnd") and not attribute(element, "name").startswith(
        _STRAY_BOOKMARKS
    ):
        items.append(
            range_end([run], "bookmark " + attribute(element, "id"), is_start=name.endswith("Start"))
        )
    elif name == "commentReference" and isinstance(last, Tag) and "comment" in last.name:
        last.value.append(run)
    elif name == "br" and attribute(element, "type") in ("page", "column"):
        items.append(Tag("boundary", [run]))
    else:
        is_floating = _ROLES.get(name) == "object" and element.find(".//{*}anchor") is not None
        items.append(Tag("position" if is_floating else _ROLES.get(name, "position"), [run]))


def _with_fields(runs: Sequence[Run]) -> list[Run | Tag]:
    """Turns each field, from its begin mark over its instruction and result to its end mark, into tags."""
    items: list[Run | Tag] = []
    begun: list[list[int]] = []
    for run in runs:
        kind = "" if isinstance(run.content, str) else attribute(run.content, "fldCharType")
        if kind == "begin":
            begun.append([len(items)])
        items.append(run)
        if kind == "separate" and begun:
            begun[-1].append(len(items))
        elif kind == "end" and begun:
            start, *separated = begun.pop()
            head = _flat(items[start : separated[0] if separated else None])
            instruction = "".join(getattr(part.content, "text", None) or "" for part in head)
            if separated and _PROSE_FIELD.match(instruction):
                items[-1] = Tag("close", [run], "field")
                items[start : separated[0]] = [Tag("open", head, "field")]
            else:
                items[start:] = [Tag("word", _flat(items[start:]))]
    return items


def _flat(items: Sequence[Run | Tag]) -> list[Run]:
    return [run for item in items for run in (item.value if isinstance(item, Tag) else [item])]


@dataclass(frozen=True)
class WordWriter:
    language: str | None

    def empty(self, container: Element) -> Element:
        content = _content_of(container)
        for child in list(content):
            if local_name(child) not in _PROPERTIES:
                content.remove(child)
        return content

    def write(self, parent: Element, run: Run, *, is_translated: bool) -> None:
        if not isinstance(run.content, str):
            (parent if run.model is None else _new_run(parent, run.model)).append(run.content)
        elif not is_translated or self.language is None:
            _write_text(_new_run(parent, run.model), run.content)
        elif is_right_to_left(self.language):
            # Word lays out Latin words wrongly in a right-to-left run, so they get runs of their own.
            for index, text in enumerate(_LEFT_TO_RIGHT_WORDS.split(run.content)):
                if text:
                    _write_translation(_new_run(parent, run.model), text, self.language, index % 2 == 0)
        else:
            _write_translation(_new_run(parent, run.model), run.content, self.language, False)


def _new_run(parent: Element, model: Element | None) -> Element:
    run = etree.SubElement(parent, namespace_of(parent) + "r")
    properties = None if model is None else model.find("{*}rPr")
    if properties is not None:
        run.append(deepcopy(properties))
    return run


def _write_text(run: Element, text: str) -> None:
    for index, part in enumerate(text.split("\u2011")):
        if index:
            etree.SubElement(run, namespace_of(run) + "noBreakHyphen")
        if part:
            etree.SubElement(run, namespace_of(run) + "t", {XML_SPACE: "preserve"}).text = part


def _write_translation(run: Element, text: str, language: str, right_to_left: bool) -> None:
    _write_text(run, text)
    properties = properties_of(run)
    switch(properties, "rtl", right_to_left)
    # Without this, Word checks the spelling of the translation against the source language.
    ensure(properties, "lang").set(namespace_of(run) + _LANGUAGE_ATTRIBUTE[script_class(language)], language)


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
