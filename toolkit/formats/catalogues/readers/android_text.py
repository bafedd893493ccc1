"""The text of an Android string resource: its escapes, quotes and white space, and the elements in it."""

import re
from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape

from seqedge.formats.catalogues.readers.xml_text import XmlText
from seqedge.formats.passages.html_roles import role_of_element
from seqedge.formats.passages.pieces import Piece, Tag, merged
from seqedge.formats.xml import Element, local_name

_TOKEN = re.compile(r'(?s)\\u(?P<hex>[0-9a-fA-F]{4})|\\(?P<escaped>.)|(?P<quote>")|(?P<space>[ \t\n]+)')
_SPECIAL = re.compile(
    r"""['"\\\x00-\x1f\x85\xa0\u2000-\u200f\u2028-\u202f\u3000\ud800-\udfff\ufffe\uffff]|(?<= ) """
)
_WRITTEN = {"'": "\\'", '"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}
_LOOSE_SPACE = "\0"  # one that Android drops at either end of a string


def read_string(xml: XmlText, element: Element) -> list[Piece]:
    """The text as an app shows it. The value of each tag is its XML."""
    is_quoted = False

    def read(match: re.Match[str]) -> str:
        nonlocal is_quoted
        if match["quote"]:
            is_quoted = not is_quoted
            return ""
        if match["space"]:
            return match[0] if is_quoted else _LOOSE_SPACE
        if match["hex"]:
            return chr(int(match["hex"], 16))
        return {"n": "\n", "t": "\t"}.get(match["escaped"], match["escaped"])

    pieces = [_TOKEN.sub(read, p) if isinstance(p, str) else p for p in merged(_content(xml, element))]
    for index, strip in ((0, str.lstrip), (-1, str.rstrip)) if pieces else ():
        if isinstance(piece := pieces[index], str):
            pieces[index] = strip(piece, _LOOSE_SPACE)
    return merged(
        _joined_surrogates(p.replace(_LOOSE_SPACE, " ")) if isinstance(p, str) else p for p in pieces
    )


def write_string(pieces: Sequence[Piece], *, in_cdata: bool) -> str:
    parts = []
    for index, piece in enumerate(pieces):
        if isinstance(piece, Tag):
            parts.append(piece.value)
            continue
        text = _SPECIAL.sub(lambda match: _WRITTEN.get(match[0], f"\\u{ord(match[0]):04X}"), piece)
        if index == 0:
            text = re.sub(r"\A[@?]", r"\\\g<0>", re.sub(r"\A ", r"\\u0020", text))
        if index == len(pieces) - 1:
            text = re.sub(r" \Z", r"\\u0020", text)
        parts.append(f"<![CDATA[{text.replace(']]>', ']]]]><![CDATA[>')}]]>" if in_cdata else escape(text))
    return "".join(parts)


def _content(xml: XmlText, parent: Element) -> Iterator[Piece]:
    yield parent.text or ""
    for element in parent:
        if name := local_name(element):
            # What is in <xliff:g> is not to be translated.
            if name == "g" or not xml.end_tag(element):
                whole, shown = xml.whole(element), "".join(map(str, element.itertext()))
                is_ordered = bool(re.search(r"%(?!\d+\$|%)", shown))
                yield Tag("break" if name == "br" else "word", whole, ordered=is_ordered, text=shown or whole)
            else:
                start, end = xml.start_tag(element), xml.end_tag(element)
                yield Tag(role_of_element(name, closes=False), start, name, text=start)
                yield from _content(xml, element)
                yield Tag(role_of_element(name, closes=True), end, name, text=end)
        yield element.tail or ""


def _joined_surrogates(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
