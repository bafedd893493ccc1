"""A catalogue as a tree of entries that holds every character of its file, so edits leave the rest alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from seqedge.formats.source import LineNumbers

_LONGEST_INDENT = 400
_BLANK = re.compile(r"(?P<blank>\n[ \t]*+\n\s*+)")
_BLANK_OR_BLOCK = re.compile(rf"(?s){_BLANK.pattern}|//[^\n]*+|/\*.*?\*/|<!--.*?-->")


@dataclass(eq=False, slots=True)
class Node:
    """A message, another value, or a group. It is written as `head`, its value or children, and `tail`."""

    key: str
    head: str
    value: str  # as it is written, with quotes and escapes
    tail: str
    prefix: str = ""  # all between the previous node and this one: space, a comma, comments
    children: list["Node"] | None = None
    text: str = ""  # the value as the program reads it
    line: int = 1
    indent: str = ""
    span: tuple[int, int] = (0, 0)
    is_list: bool = False  # its children are known by their position
    has_commas: bool = False  # between its children
    is_fixed: bool = False  # not to be translated
    is_optional: bool = False  # a translation does without it
    number: int | None = None  # a count that this plural form is used for
    data: Any = None  # the format's own

    def written(self) -> str:
        inner = [child.prefix + child.written() for child in self.children or ()]
        return "".join([self.head, self.value, *inner, self.tail])

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children or ())

    def leaves(self) -> Iterator["Node"]:
        return (node for node in self.walk() if node.children is None)

    def child(self, key: str) -> "Node | None":
        """The value under a key, unless that is a group."""
        return next((node for node in self.children or () if node.key == key and node.children is None), None)

    def fix(self) -> None:
        for leaf in self.leaves():
            leaf.is_fixed = True

    @property
    def is_null(self) -> bool:
        return self.is_fixed and self.value in ("null", "~")

    @property
    def comment(self) -> str:
        """The comment that stands right before the node."""
        return split_prefix(self.prefix)[1].strip()


class Cutter:
    """Makes nodes from positions in a file's text."""

    def __init__(self, text: str) -> None:
        self.text, self.lines = text, LineNumbers(text)

    def leaf(self, key: str, span: tuple[int, int], value: tuple[int, int], **fields: Any) -> Node:
        text, (start, end) = self.text, span
        line = self.lines.at(start)
        before = text[self.lines.starts[line - 1] : start] if self._is_near_margin(line, start) else ""
        parts = text[start : value[0]], text[value[0] : value[1]], text[value[1] : end]
        return Node(key, *parts, line=line, indent=re.sub(r"[^\t]", " ", before), span=span, **fields)

    def group(
        self, key: str, span: tuple[int, int], inside: int, children: list[Node], **fields: Any
    ) -> Node:
        """`inside` is where the prefix of the first child begins."""
        position = inside
        for child in children:
            child.prefix, position = self.text[position : child.span[0]], child.span[1]
        node = self.leaf(key, (span[0], inside), (inside, inside), children=children, **fields)
        node.span, node.tail = span, self.text[position : span[1]]
        return node

    def root(self, children: list[Node]) -> Node:
        return self.group("", (0, len(self.text)), 0, children)

    def _is_near_margin(self, line: int, offset: int) -> bool:
        return offset - self.lines.starts[line - 1] < _LONGEST_INDENT


def split_prefix(prefix: str) -> tuple[str, str]:
    """What belongs to the place (space, a comma, comments before a blank line), and the node's comment."""
    start = len(prefix) - len(prefix.lstrip(" \t\n,"))
    has_block_comments = prefix.startswith(("/", "<"), start)
    for match in (_BLANK_OR_BLOCK if has_block_comments else _BLANK).finditer(prefix):
        if match["blank"]:
            start = max(start, match.end())
    return prefix[:start], prefix[start:]


class Siblings:
    """Lines up the children of a group anew, in the layout that the group has."""

    def __init__(self, group: Node) -> None:
        self._group = group
        self._children: list[Node] = []
        self._left = ""  # of the prefixes of removed nodes
        old = group.children or []
        self._opening = split_prefix(old[0].prefix)[0] if old else ""
        if group.has_commas:
            default = f",{self._opening}" if "\n" in self._opening else ", "
            self.separator = split_prefix(old[1].prefix)[0] if len(old) > 1 else default
        else:
            spaces = (leading_space(node.prefix) for node in old[1:])
            self.separator = min(spaces, key=len, default=f"\n{old[0].indent}" if old else "\n")

    def prefix_of(self, node: Node) -> str:
        """The prefix that a node of the group needs anywhere but in the first place."""
        is_first = self._group.children and node.span == self._group.children[0].span
        return self.separator + split_prefix(node.prefix)[1] if is_first else node.prefix

    def add(self, node: Node, prefix: str) -> None:
        if self._left:
            comments = self._left.rstrip()
            space = max(leading_space(prefix), self._left[len(comments) :], key=lambda text: text.count("\n"))
            prefix, self._left = comments + space + prefix.lstrip(), ""
        if self._children and "\n" not in prefix and "//" in self._children[-1].tail:
            prefix = f"\n{prefix.lstrip()}"  # the rest of the line is a comment
        node.prefix = prefix if self._children else self._opening + prefix.lstrip(" \t\n,")
        self._children.append(node)

    def leave(self, prefix: str) -> None:
        """Keeps the comments and blank lines before a node that is removed."""
        if not self._group.has_commas and (prefix.strip() or not self._left):
            self._left = self._left.rstrip() + prefix

    def group(self) -> Node:
        tail = self._left.rstrip() + self._group.tail
        if not self._children and self._opening.strip():
            tail = self._opening.rstrip() + tail
        return replace(self._group, children=self._children, tail=tail)


def leading_space(prefix: str) -> str:
    return prefix[: len(prefix) - len(prefix.lstrip())]
