"""Text with XML tags, as DeepL takes it: a fragment whose tags come back as they were spelled."""

import html
from collections.abc import Iterator
from dataclasses import dataclass, replace

import regex

from seqedge.formats.passages.batch import Batch
from seqedge.formats.passages.pieces import Piece, Role, Tag, has_letters, partners, scan

_MARKUP = regex.compile(
    r"""(?sx)
      <(?P<closes>/)?(?P<name>[\w:][\w:.-]*+)(?:[^<>"']++|"[^<"]*+"|'[^<']*+')*+>
    | (?P<aside><!--(?:(?!<!--|-->).)*+-->|<\?[^<>]*+>|<!DOCTYPE[^<>\[]*+>)
    | (?P<kept><!\[CDATA\[(?:(?!<!\[CDATA\[|\]\]>).)*+\]\]>|&(?!(?:amp|lt|gt|quot|apos);)[A-Za-z][\w.-]*+;)
    | (?P<newline>(?<![ \t])[ \t]*+[\r\n]\s*+)
    """
)
_NEWLINE = regex.compile(r"(?<![ \t])[ \t]*+[\r\n]\s*+")
_REFERENCE = regex.compile(r"&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")


@dataclass(frozen=True, kw_only=True)
class XmlOptions:
    """With the meanings that DeepL gives them."""

    ignore_tags: frozenset[str] = frozenset()
    splitting_tags: frozenset[str] = frozenset()
    non_splitting_tags: frozenset[str] = frozenset()
    outline_detection: bool = True  # an element among elements, with no text around it, is a block
    newline: Role = "boundary"


def translate_xml(text: str, options: XmlOptions, batch: Batch) -> str:
    pieces = list(_with_roles(_pieces(text, options), options))
    passage = batch.add(pieces)
    batch.run()
    if not passage.changed:
        return text
    return "".join(html.escape(p, quote=False) if isinstance(p, str) else p.value for p in passage.result)


def translate_across_lines(text: str, batch: Batch) -> str:
    """Plain text in which a line end doesn't end a sentence."""
    passage = batch.add(scan(text, _NEWLINE, lambda match: Tag("wrap", match[0])))
    batch.run()
    return "".join(piece if isinstance(piece, str) else piece.value for piece in passage.result)


def _pieces(text: str, options: XmlOptions) -> list[Piece]:
    def tag(match: regex.Match[str]) -> Tag:
        if name := match["name"]:
            role: Role = "close" if match["closes"] else "word" if match[0].endswith("/>") else "open"
            return Tag(role, match[0], name)
        return Tag("position" if match["aside"] else "word" if match["kept"] else options.newline, match[0])

    return list(scan(text, _MARKUP, tag))


def _with_roles(pieces: list[Piece], options: XmlOptions) -> Iterator[Piece]:
    """Turns each element into one word, a pair around words, two boundaries, or two positions."""
    partner = partners([p if isinstance(p, Tag) and p.role in ("open", "close") else "" for p in pieces])
    roles: dict[int, Role] = {}
    has_text = [_has_own_text(pieces, partner, range(len(pieces)))]  # for each element that is open
    index = 0
    while index < len(pieces):
        piece, end = pieces[index], partner.get(index, index)
        if isinstance(piece, str):
            yield _REFERENCE.sub(lambda match: html.unescape(match[0]), piece)
        elif piece.role == "open" and piece.name in options.ignore_tags and end > index:
            written = (part if isinstance(part, str) else part.value for part in pieces[index : end + 1])
            yield Tag("word", "".join(written))
            index = end
        elif end < index:
            has_text.pop()
            yield replace(piece, role=roles.get(end, "close"))
        elif piece.name in options.splitting_tags:
            roles[index] = "boundary"
        elif end > index and not has_text[-1] and piece.name in options.non_splitting_tags:
            roles[index] = "position"
        elif end > index and not has_text[-1] and len(has_text) > 1:
            roles[index] = "boundary" if options.outline_detection else "position"
        else:
            yield piece
        if isinstance(piece, Tag) and index in roles:
            yield replace(piece, role=roles[index])
        if end > index:
            has_text.append(_has_own_text(pieces, partner, range(index + 1, end)))
        index += 1


def _has_own_text(pieces: list[Piece], partner: dict[int, int], span: range) -> bool:
    index = span.start
    while index < span.stop and not has_letters([pieces[index]]):
        index = partner.get(index, index) + 1
    return index < span.stop
