"""Which attributes a reader sees or hears, and which prose a page keeps because a program reads it."""

from collections.abc import Iterator

from turbohtml import Element

from seqedge.formats.html.leftovers import holds_prose, quotes_prose
from seqedge.formats.html.tree import Scope
from seqedge.formats.passages.pieces import has_letters

SHOWN_ATTRIBUTES = frozenset(
    """title alt placeholder label aria-label aria-description aria-placeholder aria-roledescription
    aria-valuetext""".split()  # noqa: SIM905
)
_SHOWN_METADATA = frozenset(
    """description og:title og:description og:image:alt twitter:title twitter:description
    twitter:image:alt dc.title dc.description""".split()  # noqa: SIM905
)


def is_shown(element: Element, name: str) -> bool:
    if name == "value":
        return _input_type(element) in ("button", "reset", "submit") and not _submits_its_label(element)
    if name == "content" and element.tag == "meta":
        keys = (element.attr(key) or "" for key in ("name", "property", "itemprop"))
        return any(key.lower() in _SHOWN_METADATA for key in keys)
    if element.tag in ("link", "style"):
        return False  # The title of a style sheet is a name that scripts select it by.
    return name in SHOWN_ATTRIBUTES or (element.tag, name) in (("th", "abbr"), ("table", "summary"))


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
