"""HTML pages and fragments. Tags are copied from the source, so that nothing else in the page changes."""

import html
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field

import regex
import turbohtml
import turbohtml.detect
from turbohtml import Element, Node, Token, TokenType

from seqedge.documents import limits
from seqedge.documents.passages.batch import Batch, Passage
from seqedge.documents.passages.html_roles import KEPT, role_of_element
from seqedge.documents.passages.pieces import Piece, Role, Tag, has_letters, scan
from seqedge.documents.source import LineNumbers, MalformedError, Source, known_language, splice

_ATTRIBUTES = ("title", "alt", "placeholder")
_CODE_IN_A_SENTENCE = ("code", "kbd", "samp", "var", "tt", "math")
_CHARSET = re.compile(r"""(?i)(charset\s*=\s*["']?\s*)([\w.:-]+)""")
_XML_ENCODING = re.compile(r"""\s*<\?xml\s[^<>]*encoding\s*=\s*["']([\w.:-]+)""")
_SERVER_CODE = r"<\?(?:php|=)(?:(?!<\?|\?>).)*+\?>|<%(?:(?!<%|%>).)*+%>|\{%(?:(?!\{%|%\}|</).)*+%\}"
_IN_TEXT = regex.compile(
    rf"(?s)(?P<template>{_SERVER_CODE}|\{{\{{\{{?[^{{}}]*+\}}\}}\}}?|\{{#[^{{}}]*\}})|(?<![ \t])[ \t]*+\n\s*"
)
_PRINTS_A_VALUE = regex.compile(
    r"<[?%]=|<\?php\s+echo|\{\{(?![-~ ]*(?:[#/^!>]|(?:else|end|if|range|with)\b))"
)


@dataclass
class _Page:
    """What the tree says about each tag, by the tag's offset."""

    translated_after: dict[int, bool] = field(default_factory=dict)
    kept_until: dict[int, int] = field(default_factory=dict)
    attributes: list[tuple[int, int, Passage]] = field(default_factory=list)
    edits: list[tuple[int, int, str]] = field(default_factory=list)
    declares_encoding: bool = False
    top: int | None = None  # where a <meta> can go; None in a fragment


def translate(source: Source, batch: Batch) -> bytes:
    text = source.text(_declared_encoding(source.data))
    lines = LineNumbers(text)
    page = _read_tree(text, source, batch, lines)
    blocks = [
        (start, end, batch.add(pieces, lines.at(start))) for start, end, pieces in _blocks(text, page, lines)
    ]
    batch.run()
    for start, end, passage in page.attributes:
        if passage.changed:
            name, _, value = text[start:end].partition("=")
            quote = "'" if value.lstrip().startswith("'") else '"'
            written = "".join(_escape(p, quote) if isinstance(p, str) else p.value for p in passage.result)
            page.edits.append((start, end, f"{name}={quote}{written}{quote}"))
    result = _write(text, page, blocks)
    if not result.isascii() and not page.declares_encoding and page.top is not None:
        page.edits.append((page.top, page.top, '<meta charset="utf-8">'))
        result = _write(text, page, blocks)
    return source.encode(result)


def _declared_encoding(data: bytes) -> str | None:
    text = data.decode("latin-1")
    metas = (token for token in turbohtml.tokenize(text) if token.tag == "meta")
    label = next(filter(None, (_charset(dict(token.attrs or ())) for token in metas)), None)
    if label is None and (declaration := _XML_ENCODING.match(text)):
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


def _charset(attributes: dict[str, str]) -> str | None:
    if attributes.get("http-equiv", "").lower() == "content-type":
        match = _CHARSET.search(attributes.get("content", ""))
        return match[2] if match else None
    return attributes.get("charset", "").strip() or None


def _for_the_parser(text: str) -> str:
    """A copy of the same length, in which server code holds no tags and <noscript> holds ordinary ones."""
    text = regex.sub(f"(?s){_SERVER_CODE}", lambda match: regex.sub(r"[^\n]", "_", match[0]), text)
    return re.sub(r"(?i)(?<=[</])n(?=oscript)", "x", text)


def _read_tree(text: str, source: Source, batch: Batch, lines: LineNumbers) -> _Page:
    document = turbohtml.parse(
        _for_the_parser(text), source_locations=True, allow_declarative_shadow_roots=False
    )
    for error in document.errors:
        if error.code in ("eof-in-tag", "eof-in-comment"):
            raise MalformedError("ends inside a tag or a comment. Is a quote or a > missing?", error.line)
    page = _Page()
    own_languages = {None, source.language}
    if declaration := _XML_ENCODING.match(text):
        page.edits.append((*declaration.span(1), "utf-8"))
    pending: list[tuple[Node, bool, int]] = [(document, True, 0)]
    while pending:
        node, outside, depth = pending.pop()
        inside = outside
        if isinstance(node, Element):
            if depth > limits.HTML_NESTING:
                cause = f"nested more than {limits.HTML_NESTING} levels deep, which is the limit"
                raise MalformedError(cause, node.source_line)
            language = known_language(node.attr("lang"))
            if node.tag in ("html", "body"):
                own_languages.add(language)
            marked = _is_marked_for_translation(node, outside) and language in own_languages
            inside = marked and node.tag not in KEPT
            _read_element(node, text, page, outside, inside)
            if outside and not marked and node.tag in ("html", "body"):
                batch.notify(
                    f"left untranslated: its <{node.tag}> is marked as not to be translated", node.source_line
                )
            if marked:
                _read_attributes(node, text, page, source, batch, lines)
        pending += [(child, inside, depth + 1) for child in reversed(node.children)]
    return page


def _is_marked_for_translation(element: Element, inherited: bool) -> bool:
    mode = element.attr("translate")
    if mode is not None and mode.lower() in ("", "yes", "no"):
        return mode.lower() != "no"
    classes = (element.attr("class") or "").split()
    # The text of an icon font's element is the name of a glyph.
    return inherited and not any(
        c == "notranslate" or c.startswith(("material-icons", "material-symbols")) for c in classes
    )


def _read_element(element: Element, text: str, page: _Page, outside: bool, inside: bool) -> None:
    location = element.source_location
    if location is None:
        return
    start, end = location.start_tag, location.end_tag
    is_empty = end is None and not element.children
    page.translated_after[start.start_offset] = outside if is_empty else inside
    if end is not None:
        page.translated_after[end.start_offset] = outside
        is_inline = element.tag in _CODE_IN_A_SENTENCE or _role(element.tag) == "open"
        is_index = element.tag in ("sub", "sup") and len(text[start.end_offset : end.start_offset][:4]) < 4
        if outside and is_inline and (is_index or not inside) and not _has_translated_part(element):
            page.kept_until[start.start_offset] = end.end_offset
    if element.tag == "head" or (element.tag == "html" and page.top is None):
        page.top = start.end_offset
    if element.tag == "meta" and _charset({name: element.attr(name) or "" for name in element.attrs}):
        page.declares_encoding = True
        span = location.attrs.get("charset") or location.attrs["content"]
        match = _CHARSET.search(text, span.start_offset, span.end_offset)
        if match and match[2].lower() != "utf-8":
            page.edits.append((*match.span(2), "utf-8"))


def _has_translated_part(element: Element) -> bool:
    return any((inner.attr("translate") or "").lower() == "yes" for inner in element.iter_elements())


def _read_attributes(
    element: Element, text: str, page: _Page, source: Source, batch: Batch, lines: LineNumbers
) -> None:
    location = element.source_location
    if location is None:
        return
    for name, span in location.attrs.items():
        start, end = span.start_offset, span.end_offset
        written_name, _, value = text[start:end].partition("=")
        value = value.strip()
        value = value[1:-1] if value[:1] in ("'", '"') else value
        # The title of a style sheet is a name that scripts select it by.
        if name in _ATTRIBUTES and element.tag not in ("link", "style"):
            page.attributes.append((start, end, batch.add(_text(value, newline="break"), lines.at(start))))
        elif (
            name in ("lang", "xml:lang")
            and source.target
            and (element.tag == "html" or known_language(value))
        ):
            page.edits.append((start, end, f'{written_name}="{source.target}"'))
    if element.tag == "html" and source.target and "lang" not in location.attrs:
        after_name = location.start_tag.start_offset + len("<html")
        page.edits.append((after_name, after_name, f' lang="{source.target}"'))


def _role(name: str, closes: bool = False) -> Role:
    return role_of_element(name, closes=closes, in_page=True)


def _blocks(text: str, page: _Page, lines: LineNumbers) -> Iterator[tuple[int, int, list[Piece]]]:
    """The runs of text and inline tags between the tags of blocks. A tag's value is its span."""
    pieces: list[Piece] = []
    start = position = 0
    translated = True
    for token, token_start, token_end in _markup(text, lines):
        if token_start < position:
            continue
        between = text[position:token_start]
        pieces += _text(between) if translated else [Tag("wall", between)] if between else []
        position = page.kept_until.get(token_start, token_end)
        if token is None:
            role: Role = "wall"
        elif token_start in page.kept_until:
            role = "word"
        else:
            translated = page.translated_after.get(token_start, translated)
            is_comment = token.type is TokenType.COMMENT
            role = "anchor" if is_comment else _role(token.tag or "", token.type is TokenType.END_TAG)
        if role != "wall":
            pieces.append(Tag(role, (token_start, position), (token and token.tag) or ""))
            continue
        if has_letters(pieces):
            yield start, token_start, pieces
        pieces, start = [], position


def _markup(text: str, lines: LineNumbers) -> Iterator[tuple[Token | None, int, int]]:
    for token in turbohtml.tokenize(_for_the_parser(text), capture_source=True, capture_attributes=False):
        if token.source is not None:
            start = lines.starts[token.line - 1] + token.col
            if token.type is TokenType.TEXT:
                start = text.rfind("<![CDATA[", 0, start + len("<![CDATA["))
            yield token, start, start + len(token.source)
    yield None, len(text), len(text)


def _text(written: str, newline: Role = "wrap") -> list[Piece]:
    def tag(match: regex.Match[str]) -> Tag:
        if match["template"]:
            return Tag("word" if _PRINTS_A_VALUE.match(match[0]) else "wall", match[0])
        return Tag(newline, match[0])

    return [
        html.unescape(piece) if isinstance(piece, str) else piece for piece in scan(written, _IN_TEXT, tag)
    ]


def _escape(text: str, quote: str = "") -> str:
    text = html.escape(text, quote=False).replace("\xa0", "&nbsp;")
    # Pages are often templates, in which braces would run code.
    text = re.sub(r"\{(?=[{%#]|$)", "&#123;", text)
    return text.replace(quote, html.escape(quote)) if quote else text


def _write(text: str, page: _Page, blocks: list[tuple[int, int, Passage]]) -> str:
    edits = sorted(page.edits)

    def copy(start: int, end: int) -> str:
        inside = edits[bisect_left(edits, (start + 1,)) : bisect_left(edits, (end + 1,))]
        return splice(text[start:end], [(first - start, last - start, new) for first, last, new in inside])

    written, position = [], 0
    for start, end, passage in blocks:
        if passage.changed:
            written.append(copy(position, start))
            for piece in passage.result:
                if isinstance(piece, str):
                    written.append(_escape(piece))
                else:
                    written.append(piece.value if isinstance(piece.value, str) else copy(*piece.value))
            position = end
    return "".join([*written, copy(position, len(text))])
