"""What a page's tree says about its tags: which text is translated, and what moves as one word."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from turbohtml import Document, Element, Node, Text

from seqedge.formats import limits
from seqedge.formats.passages.html_roles import KEPT, role_of_element
from seqedge.formats.passages.pieces import Role, has_letters
from seqedge.formats.source import MalformedError, known_language

_CODE_IN_A_SENTENCE = ("code", "kbd", "samp", "var", "tt", "math")
RUBY_READINGS = ("rt", "rp", "rtc")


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
class Layout:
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
            inside = own and node.tag not in KEPT and node.tag not in RUBY_READINGS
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


def _has_translated_part(element: Element) -> bool:
    return any((inner.attr("translate") or "").lower() == "yes" for inner in element.iter_elements())


def _stands_in_text(element: Element) -> bool:
    neighbours = (element.previous_sibling, element.next_sibling)
    return has_letters(node.text for node in neighbours if isinstance(node, Text))
