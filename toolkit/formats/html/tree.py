"""What a page's tree says: which text and attributes are translated, and which must name the new language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from turbohtml import Document, Element, Node, Text

from seqedge.formats import limits
from seqedge.formats.leftovers import holds_prose, quotes_prose
from seqedge.formats.passages.pieces import KEPT, SYMBOL_FONT, Role, has_letters, role_of_element
from seqedge.formats.source import MalformedError, is_right_to_left, known_language

_CODE_IN_A_SENTENCE = ("code", "kbd", "samp", "var", "tt", "math")
RUBY_READINGS = ("rt", "rp", "rtc")

_SHOWN_ATTRIBUTES = frozenset(
    """title alt placeholder label aria-label aria-description aria-placeholder aria-roledescription
    aria-valuetext""".split()  # noqa: SIM905
)
_SHOWN_METADATA = frozenset(
    """description og:title og:description og:image:alt twitter:title twitter:description
    twitter:image:alt dc.title dc.description""".split()  # noqa: SIM905
)

_FIRST_FONT = re.compile(r"""(?i)font-family\s*:\s*["']?([^,;"']*)""")

_NOT_LAID_OUT = ("head", "title", "script", "style", "template", "svg")


@dataclass(frozen=True)
class Scope:
    """An element, and whether translation is on around it, for its attributes, and for its content."""

    element: Element
    outside: bool
    own: bool
    inside: bool
    is_foreign: bool  # has the `lang` of a third language
    is_outermost: bool  # no element around it has a tag in the source


@dataclass
class TagRoles:
    """By the offset of a tag."""

    translated_after: dict[int, bool] = field(default_factory=dict)
    kept_until: dict[int, int] = field(default_factory=dict)
    roles: dict[int, Role] = field(default_factory=dict)  # where the tag's name doesn't tell

    def add(self, scope: Scope) -> None:
        element, location = scope.element, scope.element.source_location
        if location is None:
            return
        start, end = location.start_tag, location.end_tag
        is_empty = end is None and not element.children
        self.translated_after[start.start_offset] = scope.outside if is_empty else scope.inside
        if end is None:
            return
        self.translated_after[end.start_offset] = scope.outside
        if not scope.outside:
            return
        is_inline = role_of_element(element.tag, closes=False, in_page=True) == "open"
        if "-" in element.tag and _stands_in_text(element):
            is_inline = True
            self.roles[start.start_offset], self.roles[end.start_offset] = "open", "close"
        is_index = element.tag in ("sub", "sup") and end.start_offset - start.end_offset < 4
        is_icon = element.tag == "svg" and not has_letters([element.text])
        is_word = (is_inline or element.tag in _CODE_IN_A_SENTENCE) and (is_index or not scope.inside)
        if (is_icon or is_word or element.tag in RUBY_READINGS) and not _has_translated_part(element):
            self.kept_until[start.start_offset] = end.end_offset
            self.roles[start.start_offset] = "object" if is_icon else "word"


def scopes(document: Document, language: str | None) -> Iterator[Scope]:
    own_languages = {None, language}
    pending: list[tuple[Node, bool, bool, int]] = [(document, True, True, 0)]
    while pending:
        node, outside, is_outermost, depth = pending.pop()
        inside = outside
        if isinstance(node, Element):
            if depth > limits.HTML_NESTING:
                cause = f"nested more than {limits.HTML_NESTING} levels deep, which is the limit"
                raise MalformedError(cause, node.source_line)
            declared = known_language(node.attr("lang") or node.attr("xml:lang"))
            if node.tag in ("html", "body"):
                own_languages.add(declared)
            is_foreign = declared not in own_languages
            own = is_marked_for_translation(node, outside) and not is_foreign
            inside = own and not (node.tag in KEPT or node.tag in RUBY_READINGS or _draws_symbols(node))
            yield Scope(node, outside, own, inside, is_foreign, is_outermost)
            is_outermost = is_outermost and node.source_location is None
        pending += [(child, inside, is_outermost, depth + 1) for child in reversed(node.children)]


def is_marked_for_translation(element: Element, inherited: bool) -> bool:
    mode = element.attr("translate")
    if mode is not None and mode.lower() in ("", "yes", "no"):
        return mode.lower() != "no"
    classes = (element.attr("class") or "").split()
    # The text of an icon font's element is the name of a glyph.
    return inherited and not any(
        c == "notranslate" or c.startswith(("material-icons", "material-symbols")) for c in classes
    )


def _draws_symbols(element: Element) -> bool:
    """As pages from Word and Outlook do, whose smiley is a J in Wingdings."""
    fonts = [*_FIRST_FONT.findall(element.attr("style") or ""), element.attr("face") or ""]
    return bool(SYMBOL_FONT.fullmatch(fonts[0].strip())) and " " not in element.text.strip()


def _has_translated_part(element: Element) -> bool:
    return any((inner.attr("translate") or "").lower() == "yes" for inner in element.iter_elements())


def _stands_in_text(element: Element) -> bool:
    neighbours = (element.previous_sibling, element.next_sibling)
    return has_letters(node.text for node in neighbours if isinstance(node, Text))


def is_shown(element: Element, name: str) -> bool:
    if name == "value":
        return _input_type(element) in ("button", "reset", "submit") and not _submits_its_label(element)
    if name == "content" and element.tag == "meta":
        keys = (element.attr(key) or "" for key in ("name", "property", "itemprop"))
        return any(key.lower() in _SHOWN_METADATA for key in keys)
    if element.tag in ("link", "style"):
        return False  # The title of a style sheet is a name that scripts select it by.
    return name in _SHOWN_ATTRIBUTES or (element.tag, name) in (("th", "abbr"), ("table", "summary"))


def prose_left_in(scope: Scope) -> Iterator[str]:
    """Describes each kind of prose that the element keeps without its author having asked for that."""
    element = scope.element
    if scope.outside and not scope.own and element.tag in ("html", "body"):
        yield f"its <{element.tag}> is marked as not to be translated"
    if scope.outside and scope.is_foreign and holds_prose(element.text):
        yield "text that is marked as being in another language"
    if not scope.own:
        return
    if _submits_its_label(element) and has_letters([element.attr("value")]):
        yield "the label of a named submit button, which the form sends as its value"
    elif element.tag == "textarea" and has_letters([element.text]):
        yield "the text in a <textarea>, which the form sends"
    elif element.tag == "script" and quotes_prose(element.text):
        yield "text in a script"
    elif element.tag == "rt":
        yield "the reading in a <ruby>"
    elif element.tag in ("iframe", "noembed", "noframes") and holds_prose(element.text):
        yield f"the text inside <{element.tag}>"
    for name in element.attrs:
        is_value = name == "value" and (
            _input_type(element) in ("text", "search")
            or (element.tag == "option" and not element.text.strip())
        )
        may_be_shown = is_value or name == "srcdoc" or name.startswith(("data-", "on"))
        if may_be_shown and holds_prose(element.attr(name) or ""):
            yield f"text in the attribute {name}"


def _input_type(element: Element) -> str | None:
    return (element.attr("type") or "text").lower() if element.tag == "input" else None


def _submits_its_label(element: Element) -> bool:
    return _input_type(element) == "submit" and bool(element.attr("name"))


def language_attributes(scope: Scope, source: str | None, target: str) -> Iterator[tuple[str, str]]:
    """The names and new values of the attributes that an element needs in the target language."""
    element = scope.element
    if not scope.own:
        return
    declared = [name for name in ("lang", "xml:lang") if element.attr(name) is not None]
    for name in declared:
        if element.tag == "html" or known_language(element.attr(name)):
            yield name, target
    if element.tag == "html" and not declared:
        yield "lang", target
    if element.tag == "meta" and (element.attr("http-equiv") or "").lower() == "content-language":
        yield "content", target
    if direction := _direction(scope, source, target):
        yield "dir", direction


def _direction(scope: Scope, source: str | None, target: str) -> str | None:
    element, wanted = scope.element, "rtl" if is_right_to_left(target) else "ltr"
    turns = source is None or is_right_to_left(source) != is_right_to_left(target)
    declared = (element.attr("dir") or "").lower()
    if declared:
        if declared in (wanted, "auto") or not scope.inside or element.tag == "bdo":
            return None
        return wanted if element.tag in ("html", "body") or (turns and has_letters([element.text])) else None
    if wanted == "ltr":
        return None
    if element.tag in ("pre", "code"):
        return "ltr" if turns else None  # or its brackets and semicolons would change sides
    # A fragment has no <html>, so each of its outermost elements says it.
    is_root = scope.is_outermost and element.tag not in _NOT_LAID_OUT
    return wanted if is_root and (element.tag == "html" or has_letters([element.text])) else None
