"""Sets the language and the direction of writing that a page declares."""

from collections.abc import Iterator

from seqedge.formats.direction import is_right_to_left
from seqedge.formats.html.tree import Scope
from seqedge.formats.passages.pieces import has_letters
from seqedge.formats.source import known_language

_NOT_LAID_OUT = ("head", "title", "script", "style", "template", "svg")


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
