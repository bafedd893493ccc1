"""HTML pages and fragments. Tags are copied from the source, so nothing but the text changes."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass

import regex
import turbohtml
import turbohtml.detect
from turbohtml import Element

from seqedge.formats.html.text import (
    BRACKETED_WORD,
    TextSyntax,
    blocks,
    markup,
    masked,
    parse_tree,
    prose_in_shortcodes,
)
from seqedge.formats.html.tree import Scope, TagRoles, is_shown, language_attributes, prose_left_in, scopes
from seqedge.formats.leftovers import Leftovers
from seqedge.formats.passages.batch import Batch, Passage
from seqedge.formats.passages.pieces import Piece, Tag, role_of
from seqedge.formats.source import XML_ENCODING, LineNumbers, Replacements, Source
from seqedge.runtime.text.segments import merge_text

_INITIAL = regex.compile(r"\s*[\p{Pi}\p{Ps}\p{Pf}\"'¿¡]*\s?(?=\w)\X")
_NAMED = regex.compile(r"(?i)drop|initial|first-?letter|lettrine")

_CHARSET = re.compile(r"""(?i)(charset\s*=\s*["']?\s*)([\w.:-]+)""")


def translate(source: Source, batch: Batch) -> bytes:
    text = source.text(_declared_encoding(source.data))
    page = HtmlPage(text, batch, source.language, source.target)
    batch.run()
    return source.encode(page.translated())


@dataclass(frozen=True)
class DropCap:
    """The tags around a paragraph's first letter. The word is translated whole, and then cut again."""

    opening: list[Piece]
    closing: list[Piece]
    following: list[
        Piece
    ]  # the tags that opened right after it. It stays inside any others, such as a link's

    def around_first_letter(self, pieces: list[Piece]) -> list[Piece]:
        for index, piece in enumerate(pieces):
            if isinstance(piece, str) and (initial := _INITIAL.match(piece)):
                start = index
                while start and pieces[start - 1] in self.following:
                    start -= 1
                cap = [*self.opening, initial[0], *self.closing]
                return [
                    *pieces[:start],
                    *cap,
                    *pieces[start:index],
                    piece[initial.end() :],
                    *pieces[index + 1 :],
                ]
        return [*self.opening, *self.closing, *pieces]


def _without_drop_cap(pieces: list[Piece], page: str) -> tuple[list[Piece], DropCap | None]:
    index = next(i for i, piece in enumerate(pieces) if isinstance(piece, str) and piece.strip())
    end = _skip(pieces, index + 1, "close", 1)
    start, rest = index - (end - index - 1), _skip(pieces, end, "open", 1)
    initial, after = str(pieces[index]), pieces[rest] if rest < len(pieces) else None
    if not (_skip(pieces, index - 1, "open", -1) < start < index and isinstance(after, str)):
        return pieces, None
    spans = (span for tag in pieces[start:index] if not isinstance(tag, str) for span in tag.value)
    is_named = any(_NAMED.search(page, *span) for span in spans if isinstance(span, tuple))
    if not _INITIAL.fullmatch(initial) or not (is_named or regex.match(r"[\p{Ll}\p{Lu}]", after)):
        return pieces, None
    joined = merge_text([*pieces[:start], *pieces[end:rest], initial, *pieces[rest:]])
    return joined, DropCap(pieces[start:index], pieces[index + 1 : end], pieces[end:rest])


def _skip(pieces: list[Piece], index: int, role: str, step: int) -> int:
    while 0 <= index < len(pieces) and role_of(pieces[index]) == role:
        index += step
    return index


class HtmlPage:
    """Adds a page's passages to a batch. Once the batch has run, `translated` gives the page.

    `text` has LF line ends. With `xml` it is XHTML, and stays well-formed if it was. `place` names the
    page in notices where it is one part of a file.
    """

    def __init__(
        self,
        text: str,
        batch: Batch,
        language: str | None,
        target: str | None,
        *,
        xml: bool = False,
        place: str = "",
    ) -> None:
        self._text, self._batch, self._xml, self._place = text, batch, xml, place
        self._lines = LineNumbers(text)
        self._syntax = TextSyntax(text, xml)
        self._edits: list[tuple[int, int, str]] = []
        self._attributes: list[tuple[int, int, Passage]] = []
        self._options: dict[int, int] = {}  # where `value` can go, by the start of the option's text
        self._declares_encoding = False
        self._top: int | None = None  # where a <meta> can go; None in a fragment

        if declaration := XML_ENCODING.match(text):
            self._declare_utf8(*declaration.span(1))
        masked_text, tag_roles, leftovers = masked(text, xml), TagRoles(), Leftovers()
        for scope in scopes(parse_tree(masked_text), language):
            tag_roles.add(scope)
            self._read_element(scope)
            for name, value in language_attributes(scope, language, target) if target else ():
                self._set_attribute(scope.element, name, value)
            for what in prose_left_in(scope):
                leftovers.add(what, scope.element.source_line or 1)
        for offset in prose_in_shortcodes(text):
            leftovers.add("text in a shortcode", self._lines.at(offset))
        self._blocks: list[tuple[int, int, Passage, DropCap | None]] = []
        for start, end, pieces in blocks(
            text, markup(text, masked_text, self._lines), tag_roles, self._syntax
        ):
            whole, drop_cap = _without_drop_cap(pieces, text)
            self._blocks.append((start, end, self._add(whole, start), drop_cap))
            if any(isinstance(piece, Tag) and piece.name == BRACKETED_WORD for piece in pieces):
                leftovers.add(BRACKETED_WORD, self._lines.at(start))
        leftovers.report(batch, place)

    def translated(self) -> str:
        """The page, declared as UTF-8."""
        edits = [*self._edits, *self._attribute_edits()]
        result = self._write(Replacements(self._text, edits))
        if result.isascii() or self._xml or self._declares_encoding or self._top is None:
            return result
        return self._write(
            Replacements(self._text, [*edits, (self._top, self._top, '<meta charset="utf-8">')])
        )

    def _add(self, pieces: list[Piece], offset: int) -> Passage:
        line = self._lines.at(offset)
        if self._place:
            return self._batch.add(pieces, place=f"{self._place}:{line}")
        return self._batch.add(pieces, line)

    def _read_element(self, scope: Scope) -> None:
        element, location = scope.element, scope.element.source_location
        if location is None:
            return
        tag = location.start_tag
        if element.tag == "head" or (element.tag == "html" and self._top is None):
            self._top = tag.end_offset
        if element.tag == "meta" and _charset_of_meta(
            {name: element.attr(name) or "" for name in element.attrs}
        ):
            self._declares_encoding = True
            span = location.attrs.get("charset") or location.attrs["content"]
            if match := _CHARSET.search(self._text, span.start_offset, span.end_offset):
                self._declare_utf8(*match.span(2))
        if element.tag == "option" and "value" not in location.attrs:
            self._options[tag.end_offset] = tag.start_offset + len("<option")
        for name, span in location.attrs.items() if scope.own else ():
            if is_shown(element, name):
                value = self._text[span.start_offset : span.end_offset].partition("=")[2].strip()
                pieces = self._syntax.read(value[1:-1] if value[:1] in ("'", '"') else value, newline="break")
                self._attributes.append(
                    (span.start_offset, span.end_offset, self._add(pieces, span.start_offset))
                )

    def _declare_utf8(self, start: int, end: int) -> None:
        if self._text[start:end].lower() != "utf-8":
            self._edits.append((start, end, "utf-8"))

    def _set_attribute(self, element: Element, name: str, value: str) -> None:
        location = element.source_location
        if location is None or element.attr(name) == value:
            return
        if span := location.attrs.get(name):
            start = span.start_offset + len(name)
            self._edits.append((start, span.end_offset, f'="{value}"'))
        else:
            # XHTML 1.1 has no `lang`, and every XHTML has `xml:lang`.
            name = "xml:lang" if self._xml and name == "lang" else name
            after_name = location.start_tag.start_offset + len(f"<{element.tag}")
            self._edits.append((after_name, after_name, f' {name}="{value}"'))

    def _attribute_edits(self) -> Iterable[tuple[int, int, str]]:
        for start, end, passage in self._attributes:
            if passage.changed:
                name, _, value = self._text[start:end].partition("=")
                quote = "'" if value.lstrip().startswith("'") else '"'
                yield start, end, f"{name}={quote}{self._value(passage.result, quote)}{quote}"
        # An option without a value submits its text, so the old text becomes its value.
        for start, _, passage, _ in self._blocks:
            if start in self._options and passage.changed:
                words = [" " if getattr(p, "role", "") == "wrap" else p for p in passage.pieces]
                value = " ".join(filter(None, self._value(words, '"').replace("\t", " ").split(" ")))
                yield self._options[start], self._options[start], f' value="{value}"'

    def _value(self, pieces: list[Piece], quote: str) -> str:
        return "".join(
            self._syntax.escape(piece, quote) if isinstance(piece, str) else piece.value
            for piece in pieces
            if isinstance(piece, str) or isinstance(piece.value, str)
        )

    def _write(self, edits: Replacements[str]) -> str:
        written, position = [], 0
        for start, end, passage, drop_cap in self._blocks:
            if not passage.changed:
                continue
            written.append(edits.copy(position, start))
            for piece in drop_cap.around_first_letter(passage.result) if drop_cap else passage.result:
                if isinstance(piece, str):
                    written.append(self._syntax.escape(piece))
                else:
                    parts = [piece.value] if isinstance(piece.value, str) else piece.value
                    written += [part if isinstance(part, str) else edits.copy(*part) for part in parts]
            position = end
        return "".join([*written, edits.copy(position, len(self._text))])


def _declared_encoding(data: bytes) -> str | None:
    text = data.decode("latin-1")
    metas = (token for token in turbohtml.tokenize(text) if token.tag == "meta")
    label = next(filter(None, (_charset_of_meta(dict(token.attrs or ())) for token in metas)), None)
    if label is None and (declaration := XML_ENCODING.match(text)):
        label = declaration[1]
    if label is None:
        return None
    # Browsers read some labels as a wider encoding: ISO-8859-1 as Windows-1252, GB2312 as GBK.
    match = turbohtml.detect.detect(f'<meta charset="{html.escape(label)}">\xff'.encode("latin-1"))
    if match.confidence < 1 or match.encoding is None:
        return label
    wider = {
        "Shift_JIS": "cp932",
        "EUC-KR": "cp949",
        "GBK": "gb18030",
        "Big5": "cp950",
        "windows-874": "cp874",
    }
    return wider.get(match.encoding, match.encoding.removesuffix("-I").removeprefix("x-"))


def _charset_of_meta(attributes: dict[str, str]) -> str | None:
    if attributes.get("http-equiv", "").lower() == "content-type":
        match = _CHARSET.search(attributes.get("content", ""))
        return match[2] if match else None
    return attributes.get("charset", "").strip() or None
