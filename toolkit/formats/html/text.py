"""The text between a page's tags: the template code and shortcodes in it, and its escapes."""

import html
from collections.abc import Iterator
from html.entities import html5

import regex

from seqedge.formats.html.leftovers import quotes_prose
from seqedge.formats.passages.pieces import Piece, Role, Tag, scan

BRACKETED_WORD = "a word in brackets, which may be a shortcode or placeholder"

# Template code that may hold < and >, which the HTML parser must not see.
SERVER_CODE = regex.compile(
    r"(?s)<\?(?:php|=)(?:(?!<\?|\?>).)*+\?>|<%(?:(?!<%|%>).)*+%>"
    r"|\{%-? *(?P<block>highlight|comment)\b(?:(?!\{%-? *(?:end)?(?P=block)\b).)*+\{%-? *end(?P=block) *-?%\}"
    r"|\{\{[<%] *highlight\b(?:(?!\{\{[<%] */? *highlight\b).)*+\{\{[<%] */ *highlight *[>%]\}\}"
    r"|\[(?P<block>code|sourcecode)\b(?:(?!\[/?(?P=block)\b).)*+\[/(?P=block)\]"
    r"|\{\{[<%](?:(?!\{\{|\}\}).)*+\}\}|\{%(?:(?!\{%|%\}|</).)*+%\}"
)
_SHORTCODE = (
    r"\[(?P<slash>/?)(?P<name>[A-Za-z][\w-]*+)"
    r"""(?P<arguments>=[^\[\]\n]++|\s++[\w-]++=(?:"[^"\n]*+"|[^\[\]"])*+|\s*+/)?\]"""
)
_BARE_SHORTCODE = regex.compile(r"gallery|playlist|audio|video|[a-z0-9]++-[a-z0-9-]++|[^_]*+_.*")
# [newsletter] and [NAME] may be read by a program, and look no different from [sic].
_BRACKETED_WORD = regex.compile(r"\[(?:[a-z][a-z0-9]++|[A-Z][A-Z0-9]++)\]")
_SHORTCODE_END = regex.compile(r"\[/([A-Za-z][\w-]*+)\]")
_SYNTAX = regex.compile(
    rf"(?s)(?P<template>{SERVER_CODE.pattern}|\{{\{{\{{?[^{{}}]*+\}}\}}\}}?|\{{#[^{{}}]*\}}|\$\{{[^{{}}]*\}})"
    rf"|{_SHORTCODE}|(?P<entity>&[A-Za-z][\w.-]*+;)|(?<![ \t])[ \t]*+\n\s*"
)
_PRINTS_A_VALUE = regex.compile(
    r"<[?%]=|<\?php\s+echo|\$\{|\{\{(?![-~ ]*(?:[#/^!<>%]|(?:else|end|if|range|with)\b))"
)
# Pages are often templates, in which these would run code.
_ACTIVE = regex.compile(rf"\{{(?=[{{%#]|$)|(?<=\$)\{{|(?={_SHORTCODE})\[(?=/|[^\]]*[=_/])")


class TextSyntax:
    """How one page spells text. In `xml`, only XML's own entities are written."""

    def __init__(self, page: str, xml: bool) -> None:
        self._xml = xml
        self._paired = set(_SHORTCODE_END.findall(page))

    def read(self, written: str, newline: Role = "wrap") -> list[Piece]:
        pieces = scan(written, _SYNTAX, lambda match: self._piece(match, newline))
        return [html.unescape(piece) if isinstance(piece, str) else piece for piece in pieces]

    def escape(self, text: str, quote: str = "") -> str:
        text = html.escape(text, quote=False).replace("\xa0", "&#160;" if self._xml else "&nbsp;")
        text = _ACTIVE.sub(lambda match: f"&#{ord(match[0])};", text)
        if self._paired:
            text = regex.sub(r"\[(?=([\w-]++)\])", lambda m: "&#91;" if m[1] in self._paired else "[", text)
        return text.replace(quote, html.escape(quote)) if quote else text

    def _piece(self, match: regex.Match[str], newline: Role) -> Piece:
        written = match[0]
        if match["template"]:
            return (
                Tag("word", written, text=written) if _PRINTS_A_VALUE.match(written) else Tag("wall", written)
            )
        if match["entity"]:
            return Tag("word", written, text=written) if self._xml and written[1:] not in html5 else written
        if match["name"] in self._paired:
            return Tag("close" if match["slash"] else "open", written, f"[{match['name']}]")
        if match["name"]:
            is_shortcode = match["arguments"] or _BARE_SHORTCODE.fullmatch(match["name"])
            if not (is_shortcode or self._xml) and _BRACKETED_WORD.fullmatch(written):
                return Tag("word", written, BRACKETED_WORD, text=written)
            return Tag("word", written, text=written) if is_shortcode else written
        return Tag(newline, written)


def prose_in_shortcodes(page: str) -> Iterator[int]:
    """The offsets of the shortcodes whose arguments hold prose, which is kept with them."""
    return (match.start() for match in regex.finditer(_SHORTCODE, page) if quotes_prose(match[0]))
