"""Java's .properties resource bundles. Only values are rewritten."""

import re
from collections.abc import Sequence

import javaproperties

from seqedge.formats.catalogues.catalogue import Catalogue, ValueSyntax, translated_tree
from seqedge.formats.catalogues.message import MessageSyntax
from seqedge.formats.catalogues.tree import Cutter, Node
from seqedge.formats.passages.pieces import Piece, plain_text
from seqedge.formats.source import MalformedError, Source

_SPACE = r"(?:[ \t\f]|\\\n)*+"
_LINE = re.compile(
    r"(?s)(?P<comment>[#!][^\n]*+)|(?=[^ \t\f\n])(?P<key>(?:[^ \t\f\n=:\\]|\\\n[ \t\f]*+|\\.)*+)"
    rf"{_SPACE}[=:]?{_SPACE}(?P<value>(?:[^\\\n]++|\\.?)*+)"
)
_CONTINUATION = re.compile(r"(\\[^\n])|\\(?:\n[ \t\f]*+|\Z)")
_ARGUMENT = re.compile(r"(?<![{$])\{\d")
_LONE_APOSTROPHE = re.compile(r"(?<=\w)'(?=\w)")
_SPECIAL = re.compile(r"[\\\x00-\x1f\x7f-\xa0\ud800-\udfff]|\A[ =:]")
_ECLIPSE_MARK = re.compile(r"(START|END) NON-TRANSLATABLE")


def translate(catalogue: Catalogue) -> bytes:
    source, existing = catalogue.trees(_parse)
    syntax = ValueSyntax(_write, _message_syntax, comment="# {}")
    text = translated_tree(source, existing, syntax, catalogue).written()
    if catalogue.is_unchanged(text):
        return catalogue.encode(text)
    # Java reads ISO-8859-1, or in places UTF-8. Escapes suit both, unless the file has made its choice.
    encoding = _encoding(catalogue.existing or catalogue.source)
    if encoding == "utf-8":
        return catalogue.encode(text)
    escaped = text.encode(encoding, "javapropertiesreplace").decode(encoding)
    return (catalogue.existing or catalogue.source).encode(escaped).decode().encode(encoding)


def _parse(file: Source) -> Node:
    text = file.text()
    # A backslash at the very end would continue onto an entry that is added.
    return parse_properties(f"{text}\n" if (len(text) - len(text.rstrip("\\"))) % 2 else text)


def parse_properties(text: str) -> Node:
    """The library's own parser takes quadratic time over a value of many lines."""
    cutter, nodes, is_locked = Cutter(text), [], False
    for line in _LINE.finditer(text):
        if line["comment"]:
            mark = _ECLIPSE_MARK.search(line["comment"])
            is_locked = mark[1] == "START" if mark else is_locked
            continue
        try:
            key, value = (_read(line[part]) for part in ("key", "value"))
        except javaproperties.InvalidUEscapeError as error:
            raise MalformedError(
                f"{error.escape} is no valid escape", cutter.lines.at(line.start())
            ) from None
        is_fixed = is_locked or value.strip() in ("true", "false")
        nodes.append(cutter.leaf(key, line.span(), line.span("value"), text=value, is_fixed=is_fixed))
    return cutter.root(nodes)


def _read(written: str) -> str:
    return javaproperties.unescape(_CONTINUATION.sub(r"\1", written))


def _message_syntax(node: Node) -> MessageSyntax:
    """A message with arguments goes through MessageFormat, unless a lone apostrophe shows that it doesn't."""
    is_formatted = bool(_ARGUMENT.search(node.text)) and not _LONE_APOSTROPHE.search(node.text)
    return MessageSyntax(
        doubles_apostrophes=is_formatted or bool(re.search(r"\w''\w", node.text)), access_keys=True
    )


def _write(pieces: Sequence[Piece], node: Node, source: Node) -> None:
    if not re.search(r"(?<!\\)[ \t\f=:\n]\Z", node.head):
        node.head += "="
    node.text = plain_text(pieces)
    node.value = _SPECIAL.sub(lambda match: javaproperties.escape(match[0]), node.text)


def _encoding(file: Source) -> str:
    text = file.text()
    others = "".join(re.findall(r"[^\x00-\x7f]+", text)[:1])
    if others and others.encode() in file.data:
        return "utf-8"
    return (
        "latin-1"
        if others and others.encode("latin-1", "ignore") in file.data and b"\0" not in file.data
        else "ascii"
    )
