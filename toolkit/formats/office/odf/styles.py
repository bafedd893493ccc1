"""The styles of an OpenDocument file: how text looks, its language, and its direction."""

from collections.abc import Iterable

from seqedge.formats.office.runs import Look, look_of
from seqedge.formats.office.scripts import ScriptClass, script_class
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


def set_language(root: Element, language: str) -> None:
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


def extend_emphasis(root: Element, kind: ScriptClass) -> None:
    """Asian and complex scripts ignore size, bold and italic unless their own attributes say the same."""
    for properties in root.iter(STYLE + "text-properties"):
        for name in _PER_SCRIPT:
            properties.attrib.pop(f"{STYLE}{name}-{kind}", None)
            if FO + name in properties.attrib:
                properties.set(f"{STYLE}{name}-{kind}", properties.get(FO + name))


def set_direction(root: Element, right_to_left: bool) -> None:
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
