"""One unit of XLIFF 1.2 or segment of 2.x: what it holds, and its text with a part of it changed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.sax.saxutils import escape

from seqedge.formats.catalogues.merge.rules import with_state
from seqedge.formats.catalogues.readers.xml_text import XmlText, with_attributes
from seqedge.formats.passages.pieces import Piece, Role, Tag
from seqedge.formats.source import MalformedError, splice
from seqedge.formats.xml import XML_LANG, XML_SPACE, Element, local_name, namespace_of

Attributes = dict[str, str | None]

_CONTAINERS = ("g", "pc", "mrk")
_HALVES: dict[str, Role] = {
    **dict.fromkeys(("bx", "bpt", "sc", "sm"), "open"),
    **dict.fromkeys(("ex", "ept", "ec", "em"), "close"),
}
_ANGULAR_HALF = re.compile(r"(START|CLOSE)_(.+?)(?:_\d+)?")
_AWAITS_TRANSLATION = ("new", "needs-translation", "initial")
_SETTLED = ("final", "signed-off", "reviewed")


@dataclass(frozen=True)
class Unit:
    xml: XmlText
    element: Element

    @property
    def is_segment(self) -> bool:
        return local_name(self.element) == "segment"

    @property
    def source(self) -> Element:
        """A target mirrors the segmented source where there is one."""
        for name in ("seg-source", "source"):
            if (found := self._child(name)) is not None:
                return found
        raise MalformedError(f"this <{local_name(self.element)}> has no <source>", self.element.sourceline)

    @property
    def target(self) -> Element | None:
        return self._child("target")

    @property
    def is_translatable(self) -> bool:
        return _has_content(self.source) and _inherited(self.element, "translate") != "no"

    @property
    def is_indented(self) -> bool:
        return _inherited(self.source, XML_SPACE) != "preserve"

    @property
    def states(self) -> list[str]:
        holder = self.element if self.is_segment or self.target is None else self.target
        return [holder.get("state", ""), self.element.get("subState", ""), self.element.get("approved", "")]

    def pieces(self, element: Element) -> list[Piece]:
        """The value of each tag is its XML, and its name or text tells it from the others."""
        return list(_pieces(self.xml, element))

    def source_text(self) -> str:
        text = spelling(self.pieces(self.source))
        return " ".join(text.split()) if self.is_indented else text

    def translation(self) -> str | None:
        """With its state. None where the unit waits for a translation."""
        if self.target is None:
            return None
        state, sub_state, approved = self.states
        if state not in _SETTLED and approved != "yes":
            # Some tools begin a target as a copy of its source.
            is_copy = state in _AWAITS_TRANSLATION and _text(self.target) == _text(self.source)
            if not _has_content(self.target) or (is_copy and not sub_state.startswith("seqedge:")):
                return None
        return with_state(spelling(self.pieces(self.target)), *self.states)

    def edited(self, like: "Unit", own: Attributes, target: Attributes, content: str | None = None) -> str:
        """With the source of `like`, new attributes on itself and its target, and the target's `content`."""
        xml, base = self.xml, self.xml.spans[self.element]
        edits = [(base.start, base.inner_start, with_attributes(xml.start_tag(self.element), own))]
        first, last = xml.spans[self._first_source()], xml.spans[self.source]
        if like.source_text() != self.source_text():
            start, end = like.xml.spans[like._first_source()].start, like.xml.spans[like.source].end
            edits.append((first.start, last.end, like.xml.text[start:end]))
        name = f"{self.source.prefix}:target" if self.source.prefix else "target"
        if self.target is not None:
            span, tag = xml.spans[self.target], with_attributes(xml.start_tag(self.target), target)
            if content is None:
                edits.append((span.start, span.inner_start, tag))
            else:
                edits.append((span.start, span.end, f"{tag.rstrip('/> ')}>{content}</{name}>"))
        elif content is not None:
            before = xml.text[base.inner_start : last.start]
            tag = with_attributes(f"<{name}>", {"xml:space": self.source.get(XML_SPACE), **target})
            edits.append((last.end, last.end, f"{before[len(before.rstrip()) :]}{tag}{content}</{name}>"))
        moved = sorted((start - base.start, end - base.start, text) for start, end, text in edits)
        return splice(xml.whole(self.element), moved)

    def language_attributes(self, language: str | None) -> Attributes:
        has_own = language and self.target is not None and XML_LANG in self.target.attrib
        return {"xml:lang": language} if has_own else {}

    def _first_source(self) -> Element:
        found = self._child("source")
        is_before = found is not None and self.xml.spans[found].start < self.xml.spans[self.source].start
        return found if is_before else self.source

    def _child(self, name: str) -> Element | None:
        return self.element.find(namespace_of(self.element) + name)


def written(pieces: Sequence[Piece]) -> str:
    return "".join(
        escape(piece, {"\r": "&#13;"}) if isinstance(piece, str) else piece.value for piece in pieces
    )


def spelling(pieces: Sequence[Piece]) -> str:
    """The text with each element's name and id. Its other attributes may change with no change of meaning."""

    def spell(tag: str) -> str:
        return "<{}>".format(
            " ".join(re.findall(r"""(?<=<)/?[\w:-]+|(?<=\sid=["'])[^"']*|(?<=>)[^<]+""", tag))
        )

    return "".join(piece if isinstance(piece, str) else spell(piece.value) for piece in pieces)


def _inherited(element: Element, attribute: str) -> str | None:
    values = (holder.get(attribute) for holder in (element, *element.iterancestors()))
    return next(filter(None, values), None)


def _has_content(element: Element) -> bool:
    codes = (inner for inner in element.iterdescendants() if local_name(inner) not in ("mrk", ""))
    return bool(_text(element).strip()) or next(codes, None) is not None


def _text(element: Element) -> str:
    return str(element.xpath("string()"))


def _pieces(xml: XmlText, parent: Element) -> Iterator[Piece]:
    yield parent.text or ""
    for element in parent:
        name = local_name(element)
        ordered = element.get("canReorder") in ("no", "firstNo") if name else False
        if name in _CONTAINERS and not _is_protected(element):
            is_segment = element.get("mtype") == "seg"
            yield Tag("wall" if is_segment else "open", xml.start_tag(element), name, ordered)
            yield from _pieces(xml, element)
            yield Tag("wall" if is_segment else "close", xml.end_tag(element), name)
        elif name:
            role, pair = _role(element)
            shown = element.get("equiv-text") or element.get("equiv") or _text(element)
            yield Tag(role, xml.whole(element), pair, ordered, shown)
        yield element.tail or ""


def _is_protected(element: Element) -> bool:
    return bool(element.get("translate") == "no" or element.get("mtype") == "protected")


def _role(element: Element) -> tuple[Role, str]:
    name = local_name(element)
    if name in _HALVES:
        return _HALVES[name], element.get("startRef") or element.get("rid") or element.get("id", "")
    if name == "x" and (half := _ANGULAR_HALF.fullmatch(element.get("id", ""))):
        return "open" if half[1] == "START" else "close", half[2]
    is_break = (
        element.get("ctype") == "lb"
        or element.get("subType") == "xlf:lb"
        or element.get("id") == "LINE_BREAK"
    )
    return "break" if is_break else "wall" if name == "it" else "word", ""
