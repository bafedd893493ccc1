"""Apple's .strings files. Only values are rewritten."""

import re
from collections.abc import Sequence

from seqedge.formats.catalogues.catalogue import Catalogue, ValueSyntax, translated_tree
from seqedge.formats.catalogues.message import MessageSyntax
from seqedge.formats.catalogues.placeholders import has_directives
from seqedge.formats.catalogues.tree import Cutter, Node
from seqedge.formats.passages.pieces import Piece, plain_text
from seqedge.formats.source import MalformedError, with_joined_surrogates

_GAP = r"(?:\s++|/\*.*?\*/|//[^\n]*+)*+"
_STRING = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[\w$/:.-]++"""
_BETWEEN = re.compile(rf"(?s){_GAP}")
_ENTRY = re.compile(
    rf"(?s)(?P<key>{_STRING})(?:{_GAP}={_GAP}(?P<value>{_STRING}))?{_GAP};"
    r"(?:[ \t]*+(?://[^\n]*+|/\*(?:(?!\*/)[^\n])*+\*/(?=[ \t]*(?:\n|\Z))))?"
)
_ESCAPE = re.compile(r"(?s)\\(?:[Uu](?P<hex>[0-9a-fA-F]{1,4})|(?P<octal>[0-7]{1,3})|.)")
_NAMED = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_WRITTEN = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def translate(catalogue: Catalogue) -> bytes:
    source, existing = catalogue.trees(lambda file: _parse(file.text()))
    syntax = ValueSyntax(
        _write, lambda node: MessageSyntax(printf=has_directives(node.text)), comment="/* {} */"
    )
    return catalogue.encode(translated_tree(source, existing, syntax, catalogue).written(), keep_utf16=True)


def _parse(text: str) -> Node:
    cutter, nodes, position = Cutter(text), [], 0
    while (gap := _BETWEEN.match(text, position)) and gap.end() < len(text):
        entry = _ENTRY.match(text, gap.end())
        if entry is None:
            cause = 'not of the form "key" = "value"; a quote or a semicolon may be missing'
            raise MalformedError(cause, cutter.lines.at(gap.end()))
        # A key alone stands for itself.
        value = entry.span("value") if entry["value"] else (entry.end("key"),) * 2
        key = _read(entry["key"])
        nodes.append(cutter.leaf(key, entry.span(), value, text=_read(entry["value"] or entry["key"])))
        position = entry.end()
    return cutter.root(nodes)


def _read(written: str) -> str:
    def character(match: re.Match[str]) -> str:
        if match["hex"] or match["octal"]:
            return chr(int(match["hex"], 16) if match["hex"] else int(match["octal"], 8))
        return _NAMED.get(match[0][1], match[0][1])

    text = _ESCAPE.sub(character, written[1:-1]) if written[0] in "\"'" else written
    return with_joined_surrogates(text)


def _write(pieces: Sequence[Piece], node: Node, source: Node) -> None:
    def escape(match: re.Match[str]) -> str:
        return _WRITTEN.get(match[0], f"\\U{ord(match[0]):04X}")

    if not node.value:
        node.head += " = "
    node.text = plain_text(pieces)
    node.value = '"{}"'.format(re.sub(r'["\\\x00-\x1f\ud800-\udfff]', escape, node.text))
