"""OpenDocument texts. The formatting of a run is the chain of spans around it."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from lxml import etree

from seqedge.formats.office.package import Edits, Package
from seqedge.formats.office.runs import (
    Look,
    Run,
    ScriptClass,
    container_pieces,
    look_of,
    paragraph_pieces,
    range_end,
    script_change,
    script_class,
    write_paragraph,
)
from seqedge.formats.passages.batch import Batch
from seqedge.formats.passages.pieces import Piece, Role, Tag, has_letters
from seqedge.formats.source import MalformedError, Source
from seqedge.formats.xml import Element, local_name

OFFICE, TEXT, STYLE, FO, SVG = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "text", "style", "xsl-fo-compatible", "svg-compatible")
)

_CODE_STYLES = ("Preformatted_20_Text", "Source_20_Text", "Teletype", "Source_Text", "Source_Code")
_LANGUAGE_ATTRIBUTES = {
    "western": (FO + "language", FO + "country", FO + "script", STYLE + "rfc-language-tag"),
    **{
        kind: tuple(f"{STYLE}{name}-{kind}" for name in ("language", "country", "script", "rfc-language-tag"))
        for kind in ("asian", "complex")
    },
}
_INVISIBLE = (
    *(name.rpartition("}")[2] for names in _LANGUAGE_ATTRIBUTES.values() for name in names),
    *("rsid", "letter-spacing", "letter-kerning"),
)
# The standard's "start" follows the direction, but LibreOffice takes it for the left. Sides suit both.
_MIRRORED = {
    "rl-tb": {"start": "right", "left": "right", "end": "left", "right": "left"},
    "lr-tb": {"left": "right", "end": "left", "right": "left"},
}
_PER_SCRIPT = ("font-size", "font-weight", "font-style")

_CONTAINERS = (TEXT + "a", TEXT + "meta", TEXT + "meta-field")
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("tab", "number"), "boundary"),
    **dict.fromkeys(("line-break", "s"), "break"),
    **dict.fromkeys(
        ("", "annotation", "annotation-end", "soft-page-break", "bookmark", "change"), "position"
    ),
    "note": "object",
}
_RANGE = re.compile(r"(annotation|change|bookmark|reference-mark)(-start|-end|(?<=annotation))")
_POSITION_MARK = re.compile(r".*-(?:start|end|mark)")
_WHITE_SPACE = re.compile(r"[ \t\r\n]+")
_SPACES_THAT_WOULD_COLLAPSE = re.compile(r"(?<= )( +)")

Spans = tuple[Element, ...]

_KIND = "an OpenDocument text"
_MANIFEST = "META-INF/manifest.xml"
# Fields that repeat prose from elsewhere in the document, or ask for it.
_PROSE_FIELDS = "title subject chapter bookmark-ref reference-ref text-input placeholder index-title-template"
_STORED_FIELDS = "user-field-get variable-set variable-get conditional-text hidden-text drop-down"


def translate(source: Source, batch: Batch) -> bytes:
    package = Package(source.data, _KIND)
    if package.find(_MANIFEST) and package.tree(_MANIFEST).find(".//{*}encryption-data") is not None:
        raise MalformedError("has a password. Save it without one")
    if package.tree("content.xml").find(f"{OFFICE}body/{OFFICE}text") is None:
        raise MalformedError(f"not {_KIND}: it holds another kind of document")
    edits = Edits(package, batch)
    named = package.tree("styles.xml") if package.find("styles.xml") else None
    parts = ["content.xml", *(["styles.xml"] if named is not None else [])]
    for part in parts:
        _add_part(edits, part, Styles(package.tree(part), named))
        _leave_the_rest(edits, part)
    if package.find("meta.xml"):
        for element in package.tree("meta.xml").iter("{*}title", "{*}subject"):
            edits.add_text("meta.xml", element)
    if edits.run() and source.target:
        change = script_change(source, edits.sample())
        for part in parts:
            _set_language(package.tree(part), source.target)
            if change.new_class:
                _extend_emphasis(package.tree(part), change.new_class)
            if change.turns:
                _set_direction(package.tree(part), change.right_to_left)
            edits.touch(part)
    return edits.finish()


class Styles:
    """The styles that one part can use: its own automatic ones, and the document's named ones."""

    def __init__(self, root: Element, named: Element | None) -> None:
        automatic = root.findall(f"{OFFICE}automatic-styles/{STYLE}style")
        shared = [] if named is None else named.findall(f"{OFFICE}styles/{STYLE}style")
        self._looks = {
            style.get(STYLE + "name"): _look(style) for style in automatic if _key(style)[0] == "text"
        }
        self._styles = {_key(style): style for style in [*shared, *automatic]}

    def look(self, spans: Iterable[Element]) -> Look:
        """LibreOffice makes an automatic style for each editing session, so names don't tell looks apart."""
        names = [name for span in spans if (name := span.get(TEXT + "style-name"))]
        return frozenset().union(*(self._looks.get(name, {name}) for name in names))

    def is_raised(self, span: Element) -> bool:
        for style in self._lineage(span):
            for properties in style.iterfind(f"{STYLE}text-properties[@{STYLE}text-position]"):
                return not properties.get(STYLE + "text-position").startswith("0")
        return False

    def font(self, spans: Iterable[Element]) -> str:
        """The font that the innermost of the spans names."""
        styles = (style for span in reversed(list(spans)) for style in self._lineage(span))
        named = (
            one for style in styles for one in style.iterfind(f"{STYLE}text-properties[@{STYLE}font-name]")
        )
        return next((str(properties.get(STYLE + "font-name")) for properties in named), "")

    def is_code(self, element: Element) -> bool:
        parents = (style.get(STYLE + "parent-style-name") for style in self._lineage(element))
        return any(name in _CODE_STYLES for name in (element.get(TEXT + "style-name"), *parents))

    def _lineage(self, element: Element) -> list[Element]:
        """The element's style and its nearest ancestors."""
        family = "text" if local_name(element) == "span" else "paragraph"
        name, found = element.get(TEXT + "style-name"), list[Element]()
        while (family, name) in self._styles and len(found) < 8:
            found.append(self._styles[family, name])
            name = found[-1].get(STYLE + "parent-style-name")
        return found


def _look(style: Element) -> Look:
    parent = style.get(STYLE + "parent-style-name")
    return look_of(style.find(STYLE + "text-properties"), _INVISIBLE) | ({parent} if parent else set())


def _key(style: Element) -> tuple[str, str | None]:
    return style.get(STYLE + "family", ""), style.get(STYLE + "name")


def _set_language(root: Element, language: str) -> None:
    """Sets the language for spelling and hyphenation, in the default style and wherever one is set."""
    code, *subtags = language.split("-")
    attribute, country, *others = _LANGUAGE_ATTRIBUTES[script_class(language)]
    defaults = [_properties(style, "text-properties") for style in _default_styles(root)]
    for properties in root.iter(STYLE + "text-properties"):
        if properties in defaults or properties.get(attribute, "none") not in ("none", "zxx"):
            properties.set(attribute, code)
            properties.set(country, next((tag for tag in subtags if len(tag) == 2), "none"))
            for name in others:
                properties.attrib.pop(name, None)


def _extend_emphasis(root: Element, kind: ScriptClass) -> None:
    """Asian and complex scripts ignore size, bold and italic unless their own attributes say the same."""
    for properties in root.iter(STYLE + "text-properties"):
        for name in _PER_SCRIPT:
            properties.attrib.pop(f"{STYLE}{name}-{kind}", None)
            if FO + name in properties.attrib:
                properties.set(f"{STYLE}{name}-{kind}", properties.get(FO + name))


def _set_direction(root: Element, right_to_left: bool) -> None:
    mode = "rl-tb" if right_to_left else "lr-tb"
    for style in _default_styles(root):
        properties = _properties(style, "paragraph-properties")
        properties.set(STYLE + "writing-mode", properties.get(STYLE + "writing-mode", "page"))
        properties.set(FO + "text-align", properties.get(FO + "text-align", "start"))
    for kind in ("paragraph", "page-layout", "table", "section"):
        for properties in root.iter(f"{STYLE}{kind}-properties"):
            old = properties.get(STYLE + "writing-mode", "page" if kind == "page-layout" else "")
            if old != mode and properties.get(FO + "text-align") in _MIRRORED[mode]:
                properties.set(FO + "text-align", _MIRRORED[mode][properties.get(FO + "text-align")])
            if old.startswith(("lr", "rl", "page")):
                properties.set(STYLE + "writing-mode", mode)


def _default_styles(root: Element) -> list[Element]:
    """The default paragraph style, added if it is missing. None for a part without named styles."""
    wanted = f"{STYLE}default-style[@{STYLE}family='paragraph']"
    for styles in root.iterfind(OFFICE + "styles"):
        if styles.find(wanted) is None:
            styles.insert(0, styles.makeelement(STYLE + "default-style", {STYLE + "family": "paragraph"}))
    return list(root.iterfind(f"{OFFICE}styles/{wanted}"))


def _properties(style: Element, name: str) -> Element:
    if style.find(STYLE + name) is None:
        # The schema wants a paragraph's properties before those of its text.
        style.insert(0 if name == "paragraph-properties" else len(style), style.makeelement(STYLE + name))
    return style.find(STYLE + name)


def _read_paragraph(paragraph: Element, styles: Styles) -> list[Piece]:
    if styles.is_code(paragraph):
        return []
    items = list(_items(paragraph, (), styles))
    # Readers ignore white space at the start of a paragraph, but not a text:s.
    if paragraph.text and isinstance(first := items[0], Run):
        items[0] = Run(str(first.content).lstrip(" "), ())
    return paragraph_pieces(items)


def _items(parent: Element, spans: Spans, styles: Styles) -> Iterator[Run | Piece]:
    look = styles.look(spans)
    is_raised, is_code = any(map(styles.is_raised, spans)), any(map(styles.is_code, spans))

    def text(written: str | None) -> Iterator[Run]:
        if written:
            yield Run(_WHITE_SPACE.sub(" ", written), spans, look, is_raised, is_code, styles.font(spans))

    yield from text(parent.text)
    for child in parent:
        if child.tag == TEXT + "span":
            yield from _items(child, (*spans, child), styles)
        elif child.tag in _CONTAINERS or local_name(child) == "content-control":
            yield from container_pieces(child, list(_items(child, spans, styles)))
        elif child.tag == TEXT + "s" and child.get(TEXT + "c", "1") == "1":
            yield from text(" ")
        else:
            yield _tag(child, spans)
        yield from text(child.tail)


def _tag(element: Element, spans: Spans) -> Tag:
    run = Run(element, spans)
    if found := _RANGE.fullmatch(local_name(element)):
        key = element.get(OFFICE + "name") or element.get(TEXT + "name") or element.get(TEXT + "change-id")
        return range_end([run], f"{found[1]} {key}", is_start=found[2] != "-end")
    return Tag(_role(element), [run])


def _role(element: Element) -> Role:
    name = local_name(element)
    if name in _ROLES:
        return _ROLES[name]
    if _POSITION_MARK.fullmatch(name):
        return "position"
    if ":drawing:" in element.tag or ":dr3d:" in element.tag:
        anchoring = next((value for e in element.iter() if (value := e.get(TEXT + "anchor-type"))), None)
        return "object" if anchoring == "as-char" else "position"
    return "word"  # a field


class OdfWriter:
    """Writes one paragraph."""

    def __init__(self) -> None:
        self._drops_a_space = True  # as readers do at the start, and after another space

    def empty(self, container: Element) -> Element:
        container.text = None
        del container[:]
        return container

    def write(self, parent: Element, run: Run, *, is_translated: bool) -> None:
        holder = parent
        for span in run.model or ():
            holder = etree.SubElement(holder, span.tag, span.attrib)
        if not isinstance(run.content, str):
            run.content.tail = None
            holder.append(run.content)
            self._drops_a_space &= run.content.tag in _CONTAINERS or _role(run.content) == "position"
            return
        before = " " * self._drops_a_space
        self._drops_a_space = run.content.endswith(" ")
        for index, part in enumerate(_SPACES_THAT_WOULD_COLLAPSE.split(before + run.content)):
            if index % 2:
                etree.SubElement(holder, TEXT + "s", {TEXT + "c": str(len(part))} if len(part) > 1 else {})
            else:
                _append_text(holder, part if index else part.removeprefix(before))


def _append_text(parent: Element, text: str) -> None:
    last = next(parent.iterchildren(reversed=True), None)
    if last is None:
        parent.text = (parent.text or "") + text
    else:
        last.tail = (last.tail or "") + text


def _add_part(edits: Edits, part: str, styles: Styles) -> None:
    root = edits.package.tree(part)
    deleted = {element for changes in root.iter(TEXT + "tracked-changes") for element in changes.iter()}
    for number, paragraph in enumerate(root.iter(TEXT + "p", TEXT + "h"), 1):
        if paragraph not in deleted and not _shows_a_value(paragraph.getparent()):
            write = partial(write_paragraph, paragraph, OdfWriter())
            edits.add(part, f"paragraph {number}", _read_paragraph(paragraph, styles), write)
    for element in root.iter(SVG + "title", SVG + "desc", *(TEXT + name for name in _PROSE_FIELDS.split())):
        if element not in deleted:
            edits.add_text(part, element)
    for link in root.iter(TEXT + "a"):
        edits.add_attribute(part, link, OFFICE + "title")
    for cell in root.iter("{*}table-cell"):
        if not _shows_a_value(cell):
            edits.add_attribute(part, cell, OFFICE + "string-value")


def _shows_a_value(cell: Element) -> bool:
    """Whether the text of a table's cell is made from a number, a date or a formula."""
    has_formula = any(name.endswith("}formula") for name in cell.attrib)
    return has_formula or cell.get(OFFICE + "value-type", "string") != "string"


def _leave_the_rest(edits: Edits, part: str) -> None:
    root = edits.package.tree(part)
    if has_letters(field.text for field in root.iter(*(TEXT + name for name in _STORED_FIELDS.split()))):
        edits.leave("the text of variables and conditional fields", part)
    for element in root.iter(TEXT + "ruby", "{*}object", "{*}object-ole", "{*}control"):
        what = {"ruby": "text with phonetic guides", "control": "the controls of a form"}.get(
            local_name(element)
        )
        address = element.get("{http://www.w3.org/1999/xlink}href", part).removeprefix("./")
        edits.leave(what or "an embedded chart, formula or file", address)
    levels = root.iter(TEXT + "outline-level-style", TEXT + "list-level-style-number")
    if has_letters(
        value for e in levels for name, value in e.items() if name.endswith(("-prefix", "-suffix"))
    ):
        edits.leave("words in automatic numbers, as in Chapter 1", part)
