"""Java's .properties resource bundles. Only values are rewritten."""

import re
from collections.abc import Sequence

import javaproperties

from seqedge.documents.catalogues.job import CatalogueJob
from seqedge.documents.catalogues.messages.message import Dialect
from seqedge.documents.catalogues.monolingual import Syntax, plain, translated_tree
from seqedge.documents.catalogues.tree import Cutter, Node
from seqedge.documents.passages.pieces import Piece
from seqedge.documents.source import MalformedError, Source

_SPACE = r"(?:[ \t\f]|\\\n)*+"
_HEAD = re.compile(rf"(?s)(?:[^ \t\f\n=:\\]|\\\n[ \t\f]*+|\\.)*+{_SPACE}[=:]?{_SPACE}")
_ARGUMENT = re.compile(r"(?<![{$])\{\d")
_LONE_APOSTROPHE = re.compile(r"(?<=\w)'(?=\w)")
_SPECIAL = re.compile(r"[\\\x00-\x1f\x7f-\xa0\ud800-\udfff]|\A[ =:]")
_ECLIPSE_MARK = re.compile(r"(START|END) NON-TRANSLATABLE")


def translate(job: CatalogueJob) -> bytes:
    source, existing = job.trees(lambda file: parse_properties(file.text()))
    syntax = Syntax(_write, _dialect, comment="# {}")
    text = translated_tree(source, existing, syntax, job).written()
    if job.is_unchanged(text):
        return job.encode(text)
    # Java reads ISO-8859-1, or in places UTF-8. Escapes suit both, unless the file has made its choice.
    encoding = _encoding(job.existing or job.source)
    if encoding == "utf-8":
        return job.encode(text)
    escaped = text.encode(encoding, "javapropertiesreplace").decode(encoding)
    return (job.existing or job.source).encode(escaped).decode().encode(encoding)


def parse_properties(text: str) -> Node:
    cutter, nodes, position, is_locked = Cutter(text), [], 0, False
    try:
        for element in javaproperties.parse(text):
            if isinstance(element, javaproperties.KeyValue):
                line = element.source.removesuffix("\n")
                start, end = position + len(line) - len(line.lstrip(" \t\f")), position + len(line)
                head = _HEAD.match(text, start, end)
                value = head.end() if head else end, end
                is_fixed = is_locked or element.value.strip() in ("true", "false")
                nodes.append(
                    cutter.leaf(element.key, (start, end), value, text=element.value, is_fixed=is_fixed)
                )
            elif mark := _ECLIPSE_MARK.search(element.source):
                is_locked = mark[1] == "START"
            position += len(element.source)
    except javaproperties.InvalidUEscapeError as error:
        raise MalformedError(f"{error.escape} is no valid escape", cutter.lines.at(position)) from None
    return cutter.root(nodes)


def _dialect(node: Node) -> Dialect:
    """A message with arguments goes through MessageFormat, unless a lone apostrophe shows that it doesn't."""
    is_formatted = bool(_ARGUMENT.search(node.text)) and not _LONE_APOSTROPHE.search(node.text)
    return Dialect(
        doubles_apostrophes=is_formatted or bool(re.search(r"\w''\w", node.text)), access_keys=True
    )


def _write(pieces: Sequence[Piece], node: Node, source: Node) -> None:
    if not re.search(r"(?<!\\)[ \t\f=:\n]\Z", node.head):
        node.head += "="
    node.text = plain(pieces)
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
