"""PowerPoint presentations, with their notes and comments."""

from seqedge.formats.office.drawing import GRAPHIC_TYPES, add_drawings, add_graphic, set_direction
from seqedge.formats.office.package import Edits, OfficePackage, add_title, leave_embedded_files
from seqedge.formats.office.runs import script_change
from seqedge.formats.passages.batch import Batch
from seqedge.formats.source import Source
from seqedge.formats.xml import Element

_MAIN = r"(?:presentationml\.(?:presentation|slideshow|template)|ms-powerpoint\.[\w.]+)\.main"
_SLIDES = r"presentationml\.(?:slide|notesSlide|comments)|ms-powerpoint\.comments"
_TEMPLATES = r"presentationml\.(?:slideLayout|slideMaster|notesMaster|handoutMaster)"


def translate(source: Source, batch: Batch) -> bytes:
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
            set_direction(package.tree(part), change.right_to_left)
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
