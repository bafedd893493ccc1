"""Turns a Word document around for a script that runs the other way."""

from seqedge.formats.office.word.paragraphs import is_code_paragraph
from seqedge.formats.office.word.properties import ensure, properties_of, switch
from seqedge.formats.xml import Element, namespace_of

_COMPLEX_SCRIPT_TWINS = {"b": "bCs", "i": "iCs", "sz": "szCs"}


def set_direction(root: Element, right_to_left: bool) -> None:
    """For a story or the styles. Word mirrors alignment, indents and tabs of its own accord."""
    w = namespace_of(root)
    if right_to_left:
        for paragraph in root.iter(w + "p"):
            if not is_code_paragraph(paragraph):
                switch(properties_of(paragraph), "bidi", True)
    else:
        for properties in root.iter(w + "pPr"):
            switch(properties, "bidi", False)
    for table in root.iter(w + "tbl"):
        switch(properties_of(table), "bidiVisual", right_to_left)
    for section in root.iter(w + "sectPr"):
        switch(section, "bidi", right_to_left)


def extend_emphasis_to_complex_scripts(root: Element) -> None:
    """Arabic, Hebrew, Indic and Thai text ignores bold, italic and size unless their twins are set."""
    w = namespace_of(root)
    for twin in list(root.iter(*(w + name for name in _COMPLEX_SCRIPT_TWINS.values()))):
        twin.getparent().remove(twin)
    for original in list(root.iter(*(w + name for name in _COMPLEX_SCRIPT_TWINS))):
        properties = original.getparent()
        if properties.tag == w + "rPr":
            twin = ensure(properties, _COMPLEX_SCRIPT_TWINS[original.tag.removeprefix(w)])
            twin.attrib.update(original.attrib)
