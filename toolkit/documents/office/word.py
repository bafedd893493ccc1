"""A WordprocessingML paragraph as pieces, and back.

Word splits text into runs at every edit and spelling check. Runs that look the same are joined, the
commonest look becomes plain text, and each other look becomes a pair of tags.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import groupby

from lxml import etree

from seqedge.documents.passages.pieces import Piece, Role, Tag
from seqedge.documents.xml import XML_SPACE, Element, local_name, namespace_of

_CONTAINERS = ("hyperlink", "smartTag", "customXml", "ins", "moveTo", "dir", "bdo", "sdt", "fldSimple")
_PROPERTIES = ("pPr", "rPr", "smartTagPr", "customXmlPr", "fldData")
_DROPPED = ("proofErr", "lastRenderedPageBreak", "softHyphen", "")
_INVISIBLE = ("lang", "noProof", "spacing", "kern", "webHidden", "bCs", "iCs", "szCs")
_AFTER_LANGUAGE = ("eastAsianLayout", "specVanish", "oMath", "rPrChange")
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("tab", "ptab", "cr", "fldChar", "instrText"), "wall"),
    **dict.fromkeys(("drawing", "pict", "object", "AlternateContent"), "object"),
    **dict.fromkeys(("footnoteReference", "endnoteReference", "footnoteRef", "endnoteRef"), "object"),
    **dict.fromkeys(("oMath", "oMathPara", "sym", "ruby", "pgNum", "fldSimple"), "word"),
    "br": "break",
}
_CODE_STYLE = re.compile(
    r"(?i)(?:html|source|inline)?(?:code|verbatim|preformatted|keyboard)(?:block|text)?(?:char)?"
)
# Fields whose result is prose. Word computes the others: page numbers, dates, citations.
_PROSE_FIELD = re.compile(r"\s*(?:HYPERLINK|REF|TOC|FORMTEXT|STYLEREF)\b", re.IGNORECASE)
_LANGUAGE_SLOT = dict.fromkeys(("zh", "ja", "ko"), "eastAsia") | dict.fromkeys(
    ("ar", "he", "fa", "ur"), "bidi"
)


@dataclass(frozen=True)
class _Atom:
    """A run's text or one of its other children, or an element that stands between runs."""

    content: str | Element
    run: Element | None = None

    @property
    def name(self) -> str:
        return "t" if isinstance(self.content, str) else local_name(self.content)


@dataclass(frozen=True)
class _Enter:
    """Text from here on goes into `container`, if there is one, and looks like `run`."""

    container: Element | None
    run: Element | None


_LEAVE = object()


def read_paragraph(paragraph: Element) -> list[Piece]:
    if _is_code(paragraph.find("{*}pPr/{*}pStyle")):
        return []
    run, pieces = _read(paragraph)
    return [Tag("wall", _Enter(None, run)), *pieces]


def _is_code(style: Element | None) -> bool:
    return style is not None and bool(_CODE_STYLE.fullmatch(_attribute(style, "val")))


def _attribute(element: Element, name: str) -> str:
    return str(element.get(namespace_of(element) + name, ""))


def _content_of(container: Element) -> Element:
    content = container.find("{*}sdtContent") if local_name(container) == "sdt" else None
    return container if content is None else content


def _atoms(container: Element) -> Iterator[_Atom]:
    for child in _content_of(container):
        name = local_name(child)
        if name == "r":
            for part in child:
                if local_name(part) in ("t", "noBreakHyphen"):
                    yield _Atom(part.text or "" if local_name(part) == "t" else "\u2011", child)
                elif local_name(part) not in (*_PROPERTIES, *_DROPPED):
                    yield _Atom(part, child)
        elif name not in (*_PROPERTIES, *_DROPPED):
            yield _Atom(child)


def _look(run: Element | None) -> tuple[object, ...]:
    properties = [] if run is None else run.iterfind("{*}rPr/*")
    described = (
        (local_name(item), *sorted(pair for pair in item.attrib.items() if not pair[0].endswith("hint")))
        for item in properties
        if local_name(item) not in _INVISIBLE
    )
    return tuple(sorted(item for item in described if item != ("rFonts",)))


def _read(container: Element) -> tuple[Element | None, list[Piece]]:
    """A run with the container's plain look, and the container's pieces."""
    items = _with_fields([atom for atom in _atoms(container) if atom.content != ""])
    texts = {index: item for index, item in enumerate(items) if isinstance(item, _Atom) and item.name == "t"}
    looks = {index: _look(atom.run) for index, atom in texts.items()}
    weights: Counter[object] = Counter()
    for index, atom in texts.items():
        # Converted documents give each space a run of its own, which would set every word apart.
        if str(atom.content).isspace() and index - 1 in looks and looks[index - 1] == looks.get(index + 1):
            looks[index] = looks[index - 1]
        weights[looks[index]] += len(atom.content)
    # No formatting at all is the plain look wherever it occurs, however much of the text is bold.
    plain = () if () in weights else max(weights, key=lambda look: weights[look], default=())
    pieces: list[Piece] = []
    for look, group in groupby(range(len(items)), key=looks.get):
        if look is not None:
            pieces += _text([texts[index] for index in group], is_plain=look == plain)
            continue
        for index in group:
            _append(pieces, items[index])
    return next((atom.run for index, atom in texts.items() if looks[index] == plain), None), pieces


def _text(atoms: list[_Atom], *, is_plain: bool) -> list[Piece]:
    text, run = "".join(str(atom.content) for atom in atoms), atoms[0].run
    assert run is not None
    is_index = len(text) <= 3 and run.find("{*}rPr/{*}vertAlign") is not None
    if (is_index and not is_plain) or _is_code(run.find("{*}rPr/{*}rStyle")):
        return [Tag("word", atoms)]
    if is_plain:
        return [text]
    return [Tag("open", _Enter(None, run), "look"), text, Tag("close", _LEAVE, "look")]


def _append(pieces: list[Piece], item: _Atom | Tag) -> None:
    if isinstance(item, Tag):
        pieces.append(item)
        return
    element, name = item.content, item.name
    assert not isinstance(element, str)
    if name in _CONTAINERS and (name != "fldSimple" or _PROSE_FIELD.match(_attribute(element, "instr"))):
        run, inner = _read(element)
        pieces += [Tag("open", _Enter(element, run), name), *inner, Tag("close", _LEAVE, name)]
    elif name in ("commentRangeStart", "commentRangeEnd"):
        pieces.append(
            Tag("open" if name.endswith("Start") else "close", [item], "comment" + _attribute(element, "id"))
        )
    elif (
        name == "commentReference"
        and pieces
        and isinstance(pieces[-1], Tag)
        and pieces[-1].name.startswith("comment")
    ):
        pieces[-1].value.append(item)
    elif name == "br" and _attribute(element, "type") in ("page", "column"):
        pieces.append(Tag("wall", [item]))
    else:
        is_floating = _ROLES.get(name) == "object" and element.find(".//{*}anchor") is not None
        pieces.append(Tag("anchor" if is_floating else _ROLES.get(name, "anchor"), [item]))


def _with_fields(atoms: Sequence[_Atom]) -> list[_Atom | Tag]:
    """Turns each field, from its begin mark over its instruction and result to its end mark, into tags."""
    items: list[_Atom | Tag] = []
    begun: list[list[int]] = []
    for atom in atoms:
        kind = _attribute(atom.content, "fldCharType") if atom.name == "fldChar" else ""
        if kind == "begin":
            begun.append([len(items)])
        items.append(atom)
        if kind == "separate" and begun:
            begun[-1].append(len(items))
        elif kind == "end" and begun:
            start, *separated = begun.pop()
            head = _flat(items[start : separated[0] if separated else None])
            instruction = "".join(getattr(part.content, "text", None) or "" for part in head)
            if separated and _PROSE_FIELD.match(instruction):
                items[-1] = Tag("close", [atom], "field")
                items[start : separated[0]] = [Tag("open", head, "field")]
            else:
                items[start:] = [Tag("word", _flat(items[start:]))]
    return items


def _flat(items: Sequence[_Atom | Tag]) -> list[_Atom]:
    return [atom for item in items for atom in (item.value if isinstance(item, Tag) else [item])]


def write_paragraph(paragraph: Element, pieces: Sequence[Piece], language: str | None) -> None:
    stack: list[tuple[Element, Element | None]] = [(_emptied(paragraph), None)]
    for piece in pieces:
        parent, run = stack[-1]
        if isinstance(piece, str):
            new_run = _new_run(parent, run)
            _write_text(new_run, piece)
            if language:
                _set_language(new_run, language)
        elif piece.value is _LEAVE:
            stack.pop()
        elif isinstance(piece.value, _Enter):
            if piece.value.container is not None:
                parent.append(piece.value.container)
                parent = _emptied(piece.value.container)
            stack.append((parent, run if piece.value.run is None else piece.value.run))
        else:
            for atom in piece.value:
                holder = parent if atom.run is None else _new_run(parent, atom.run)
                if isinstance(atom.content, str):
                    _write_text(holder, atom.content)
                else:
                    holder.append(atom.content)


def _emptied(container: Element) -> Element:
    content = _content_of(container)
    for child in list(content):
        if local_name(child) not in _PROPERTIES:
            content.remove(child)
    return content


def _new_run(parent: Element, model: Element | None) -> Element:
    run = etree.SubElement(parent, namespace_of(parent) + "r")
    properties = None if model is None else model.find("{*}rPr")
    if properties is not None:
        run.append(deepcopy(properties))
    return run


def _write_text(run: Element, text: str) -> None:
    for index, part in enumerate(text.split("\u2011")):
        if index:
            etree.SubElement(run, namespace_of(run) + "noBreakHyphen")
        if part:
            etree.SubElement(run, namespace_of(run) + "t", {XML_SPACE: "preserve"}).text = part


def _set_language(run: Element, language: str) -> None:
    """Without this, Word checks the spelling of the translation against the source language."""
    w = namespace_of(run)
    if run.find(w + "rPr") is None:
        run.insert(0, run.makeelement(w + "rPr"))
    properties = run[0]
    if properties.find(w + "lang") is None:
        # The schema fixes the order of properties, and extensions follow them all.
        later = (
            i for i, p in enumerate(properties) if local_name(p) in _AFTER_LANGUAGE or namespace_of(p) != w
        )
        properties.insert(next(later, len(properties)), run.makeelement(w + "lang"))
    properties.find(w + "lang").set(w + _LANGUAGE_SLOT.get(language.partition("-")[0], "val"), language)
