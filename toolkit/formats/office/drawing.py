"""PowerPoint files, and DrawingML, which holds their text and that of any shape, chart or diagram."""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

from lxml import etree

from seqedge.formats.office.package import Edits, OfficePackage, add_title, leave_embedded_files
from seqedge.formats.office.runs import Run, look_of, paragraph_pieces, script_change, write_paragraph
from seqedge.formats.passages.batch import Batch
from seqedge.formats.passages.pieces import Piece, Role, Tag, has_letters
from seqedge.formats.source import Source
from seqedge.formats.xml import Element, local_name, namespace_of

_MAIN = r"(?:presentationml\.(?:presentation|slideshow|template)|ms-powerpoint\.[\w.]+)\.main"
_SLIDES = r"presentationml\.(?:slide|notesSlide|comments)|ms-powerpoint\.comments"
_TEMPLATES = r"presentationml\.(?:slideLayout|slideMaster|notesMaster|handoutMaster)"

GRAPHIC_TYPES = r"chart|chartex|chartshapes|diagramData|diagramDrawing"

_NAMESPACES = (
    "{http://schemas.openxmlformats.org/drawingml/2006/main}",
    "{http://purl.oclc.org/ooxml/drawingml/main}",
)
_INVISIBLE = "lang altLang dirty err noProof smtClean smtId bmk kern rtl extLst".split()  # noqa: SIM905
_ROLES: dict[str, Role] = {"br": "break", "": "position"}  # fields and equations are words
_CODE_FONT = re.compile(r"(?i)courier|consol|menlo|monaco|\bmono\b|\bcode\b")
_DESCRIPTIONS = {"docPr": ("descr", "title"), "cNvPr": ("descr", "title"), "hlinkClick": ("tooltip",)}
_MIRRORED = {"l": "r", "r": "l"}


def translate_pptx(source: Source, batch: Batch) -> bytes:
    package = OfficePackage(source.data, "a PowerPoint presentation", _MAIN)
    edits = Edits(package, batch)
    slides, templates = package.of_type(_SLIDES), package.of_type(_TEMPLATES)
    for part in slides:
        add_drawings(edits, part, package.tree(part), source.target)
        for comment in package.tree(part).iterfind("{*}cm/{*}text"):
            edits.add_text(part, comment)
    for part in templates:
        for shape in package.tree(part).iter("{*}sp", "{*}pic", "{*}graphicFrame"):
            if not _is_stock_prompt(shape):
                add_drawings(edits, part, shape, source.target)
    for part in package.of_type(GRAPHIC_TYPES):
        add_graphic(edits, part, source.target)
    for section in package.tree(package.main).iter("{*}section"):
        edits.add_attribute(package.main, section, "name")
    add_title(edits, package)
    leave_embedded_files(edits)
    change = script_change(source, edits.sample())
    if edits.run() and change.turns:
        for part in [package.main, *slides, *templates, *package.of_type("diagramData|diagramDrawing")]:
            _set_direction(package.tree(part), change.right_to_left)
            edits.touch(part)
    return edits.finish()


def _is_stock_prompt(shape: Element) -> bool:
    """Whether a template's shape holds PowerPoint's own "Click to edit", which no slide shows."""
    placeholder = shape.find("*/{*}nvPr/{*}ph")
    return (
        placeholder is not None
        and placeholder.get("type") not in ("ftr", "hdr")
        and placeholder.get("hasCustomPrompt") not in ("1", "true")
    )


def add_drawings(edits: Edits, part: str, root: Element, language: str | None) -> None:
    """Adds the DrawingML paragraphs below `root`, and the alternative text of its pictures and shapes."""
    for element in root.iter(*("{*}" + name for name in _DESCRIPTIONS)):
        for name in _DESCRIPTIONS[local_name(element)]:
            edits.add_attribute(part, element, name)
    for number, paragraph in enumerate(_find(root, "p"), 1):
        items = list(_items(paragraph))
        if has_letters(item.content for item in items if isinstance(item, Run) and item.is_code):
            edits.leave("text in a monospaced font, taken for code", part)
        write = partial(write_paragraph, paragraph, _Writer(language))
        edits.add(part, f"paragraph {number}", paragraph_pieces(items), write)


def add_graphic(edits: Edits, part: str, language: str | None) -> None:
    """Adds a chart or diagram. A chart draws its labels from a copy of its workbook's cells."""
    root = edits.package.tree(part)
    add_drawings(edits, part, root, language)
    for holder in root.iter("{*}strCache", "{*}strLit", "{*}multiLvlStrCache", "{*}strDim", "{*}txData"):
        for label in holder.iter("{*}v", "{*}pt"):
            edits.add_text(part, label)
    for label in root.iterfind(".//{*}tx/{*}v"):
        edits.add_text(part, label)


def _set_direction(root: Element, right_to_left: bool) -> None:
    """For a slide or its templates. Alignment names a side of the slide, so it is mirrored too."""
    wanted = ("1", "true") if right_to_left else ("0", "false")
    for paragraph in _find(root, "p"):
        if paragraph.find("{*}pPr") is None:
            paragraph.insert(0, paragraph.makeelement(namespace_of(paragraph) + "pPr"))
    for properties in _find(root, "pPr", *(f"lvl{level}pPr" for level in range(1, 10))):
        runs = [item for item in _items(properties.getparent()) if isinstance(item, Run)]
        if runs and all(run.is_code for run in runs):
            properties.attrib.update({"rtl": "0", "algn": properties.get("algn", "l")})
        elif properties.get("rtl") not in wanted:
            properties.set("rtl", wanted[0])
            if properties.get("algn") in _MIRRORED:
                properties.set("algn", _MIRRORED[properties.get("algn")])
    for table in _find(root, "tblPr"):
        table.set("rtl", wanted[0])


def _find(root: Element, *names: str) -> list[Element]:
    return list(root.iter(*(namespace + name for namespace in _NAMESPACES for name in names)))


def _items(paragraph: Element) -> Iterator[Run | Piece]:
    for child in paragraph:
        name = local_name(child)
        if name == "r":
            properties, latin = child.find("{*}rPr"), child.find("{*}rPr/{*}latin")
            font = "" if latin is None else latin.get("typeface", "")
            yield Run(
                child.findtext("{*}t", ""),
                child,
                look_of(properties, _INVISIBLE),
                is_raised=properties is not None and properties.get("baseline", "0") not in ("0", "0%"),
                is_code=bool(_CODE_FONT.search(font)),
                font=font,
            )
        elif name not in ("pPr", "endParaRPr"):
            yield Tag(_ROLES.get(name, "word"), [Run(child)])


@dataclass(frozen=True)
class _Writer:
    language: str | None

    def empty(self, container: Element) -> Element:
        for child in list(container):
            if local_name(child) not in ("pPr", "endParaRPr"):
                container.remove(child)
        return container

    def write(self, parent: Element, run: Run, *, is_translated: bool) -> None:
        element = run.content
        if isinstance(element, str):
            a = namespace_of(parent)
            element, model = parent.makeelement(a + "r"), run.model.find("{*}rPr")
            properties = parent.makeelement(a + "rPr") if model is None else deepcopy(model)
            if is_translated and self.language:
                properties.attrib.pop("err", None)
                properties.set("lang", self.language)
            element.append(properties)
            etree.SubElement(element, a + "t").text = run.content
        last = next(parent.iterchildren(reversed=True), None)
        if last is not None and local_name(last) == "endParaRPr":
            last.addprevious(element)
        else:
            parent.append(element)
