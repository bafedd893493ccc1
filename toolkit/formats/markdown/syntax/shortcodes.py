"""Shortcodes in square brackets, as WordPress, Grav and Discourse have: [button url="/shop"]Buy[/button]."""

import regex

from seqedge.formats.html.leftovers import quotes_prose
from seqedge.formats.markdown.syntax.spans import Span

_VALUE = rb"""=(?:"[^"\n]{0,1000}+"|'[^'\n]{0,1000}+'|[^\s\[\]]++)"""
_SHORTCODE = regex.compile(
    rb"\[(?P<slash>/?)(?P<name>[A-Za-z][\w-]*+)(?P<arguments>(?:%s)?(?: ++[\w-]++%s)*+)(?: ?/)?\](?![(:])"
    % (_VALUE, _VALUE)
)
_CLOSER = regex.compile(rb"\[/([A-Za-z][\w-]*+)\](?![(:])")


class Shortcodes:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._paired = set(_CLOSER.findall(data))

    def at(self, start: int) -> Span | None:
        tag = self._match(start)
        # Before other brackets, this is the text of a link: [text][label].
        if tag is None or (self._data.startswith(b"[", tag.end()) and not self._match(tag.end())):
            return None
        span = Span(start, tag.end(), "word", "call", "[" + tag["name"].decode())
        if tag["name"] in self._paired:
            span.role = "close" if tag["slash"] else "open"
        if quotes_prose(tag[0].decode()):
            span.left = "text in a shortcode"
        return span

    def _match(self, start: int) -> regex.Match[bytes] | None:
        """A word in brackets, with no arguments and no closing tag, is a link or prose."""
        tag = _SHORTCODE.match(self._data, start)
        return tag if tag and (tag["arguments"] or tag["name"] in self._paired) else None
