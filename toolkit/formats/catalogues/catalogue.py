"""One catalogue being translated: its input, its existing output, and the messages due for the model.

`translated_tree` does the rest for formats that have keys and values, and one file for each language.
"""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from seqedge.formats.catalogues.merge import Existing, ExistingOutputError, Key, Merge, Update
from seqedge.formats.catalogues.message import Message, MessageSyntax, Setting
from seqedge.formats.catalogues.placeholders import forbids_translation
from seqedge.formats.catalogues.tree import Node, leading_space
from seqedge.formats.catalogues.tree_merge import Editor, fixed_entry, lines_of, merged_tree, record_lists
from seqedge.formats.passages.batch import Batch
from seqedge.formats.passages.pieces import Piece
from seqedge.formats.source import MalformedError, Source, known_language
from seqedge.io.encodings import byte_order_mark
from seqedge.runtime.errors import InputError

if TYPE_CHECKING:
    from seqedge.translation.memory import Memory

_COMMENT = re.compile(r"(?s)<!--.*?-->|/\*.*?\*/|(?:[#!]|//)[^\n]*")

_REVIEW = "seqedge: the source has changed, so review this translation"

_LONGEST_MARK = 200  # a longer comment is about the file, not about the entry after it


class Catalogue:
    def __init__(self, source: Source, batch: Batch, update: Update, memory: "Memory | None") -> None:
        if source.is_cell:  # with a target, it would gain that language's plural forms
            source = replace(source, target=None)
        self.source, self.batch = source, batch
        self.merge = Merge(update, source.target)
        self.in_place = update.in_place
        self.existing: Source | None = source if update.in_place else None
        if update.existing and update.existing.strip() and not update.in_place:
            self.existing = Source(update.existing, update.name, known_language(source.target), source.target)
        self._setting = Setting(batch, source.language, source.target, memory)
        self._existing_text: str | None = None
        self._root = Node("", "", "", "")
        self._waiting: list[Callable[[], None]] = []

    def trees(self, read: Callable[[Source], Node]) -> tuple[Node, Node | None]:
        """The input, and the existing output if that has any entry."""
        source = read(self.source)
        if self.existing is None:
            return source, None
        with self.reading_existing():
            existing = source if self.in_place else read(self.existing)
            if existing.children != [] and _outline(existing) != _outline(source):
                raise MalformedError(f"is not laid out as {self.source.name} is, so the two can't be merged")
        if existing.children == [] and not self.in_place:
            _carry_comments(existing, source)
            self.existing = None
            return source, None
        if source.children == [] and existing.children:
            raise MalformedError(f"has no messages, and would empty {self.existing.name}")
        self._existing_text = existing.written()
        return source, existing

    def merged(self, source: Node, existing: Node | None, editor: Editor) -> Node:
        self._root = merged_tree(source, existing, editor, self.merge)
        return self._root

    def notices(self) -> list[str]:
        return list(self.merge.notices(partial(lines_of, self._root)))

    @contextmanager
    def reading_existing(self) -> Iterator[None]:
        """Reports an error as one in the existing output, and not in the input."""
        try:
            yield
        except InputError as error:
            if self.existing is None or self.in_place:
                raise
            cause = str(error)
            if isinstance(error, MalformedError):
                cause = f"{error.located(self.existing.name)}."
            raise ExistingOutputError(cause) from None

    def check_language(self, declared: str | None, line: int | None = None) -> None:
        """Refuses to add to an existing output that is in a third language."""
        with self.reading_existing():
            self.source.check_existing_translations(declared, line)

    def locale(self, declared: str, separator: str) -> str:
        """The target's name for a file. One that the file declares stands if it is the same or more exact."""
        target = self.source.target or ""
        is_same = declared.replace("_", "-").lower() == target.lower()
        return declared if is_same or known_language(declared) == target else target.replace("-", separator)

    def message(
        self,
        content: Sequence[Piece],
        line: int,
        syntax: MessageSyntax,
        number: int | None = None,
        context: str = "",
    ) -> Message:
        return Message(content, line, self._setting, syntax, number, context)

    def later(self, fill: Callable[[], None]) -> None:
        """Has `fill` called once the messages are translated."""
        self._waiting.append(fill)

    def run(self) -> None:
        self.batch.run(self.merge.sources)
        for fill in self._waiting:
            fill()

    def is_unchanged(self, text: str) -> bool:
        return text == self._existing_text

    def encode(self, text: str, *, keep_utf16: bool = False) -> bytes:
        """An existing output keeps its line ends, and UTF-8's byte-order mark."""
        if self.existing is None:
            return self.source.encode(text)
        if self.is_unchanged(text):
            return self.existing.data
        data = self.existing.encode(text)
        mark, encoding = byte_order_mark(self.existing.data)
        if mark == codecs.BOM_UTF8 or (mark and keep_utf16):
            return mark + data.decode().encode(encoding)
        return data


def _outline(root: Node) -> tuple[bool, bool]:
    return root.children is None, root.is_list


def _carry_comments(empty: Node, source: Node) -> None:
    """Comments are all that a file without entries can lose."""
    known = set(_COMMENT.findall(source.children[0].prefix)) if source.children else set()
    comments = [found for found in _COMMENT.findall(empty.tail) if found not in known]
    if comments and source.children and not source.has_commas:
        first = source.children[0]
        space = leading_space(first.prefix)
        first.prefix = space + "\n".join(comments) + f"\n\n{first.indent}" + first.prefix.lstrip()


@dataclass(frozen=True)
class ValueSyntax:
    # Takes a translation, its node and the source's node. Sets the node's `value` and `text`.
    write: Callable[[Sequence[Piece], Node, Node], None]
    message_syntax: Callable[[Node], MessageSyntax] = lambda node: MessageSyntax()
    content: Callable[[Node], Sequence[Piece]] = lambda node: [node.text]
    comment: str | None = None  # with {} for its words


def translated_tree(source: Node, existing: Node | None, syntax: ValueSyntax, catalogue: Catalogue) -> Node:
    _obey_comments(source)
    for tree in filter(None, (source, existing)):
        _key_by_id(tree)
    root = catalogue.merged(source, existing, _Values(syntax, catalogue))
    catalogue.run()
    record_lists(root, catalogue.merge)
    return root


def _obey_comments(root: Node) -> None:
    for node in root.walk():
        comments = (node.comment if node.prefix.strip(" \t\n,") else "", node.tail * (node.children is None))
        if any(0 < len(comment) < _LONGEST_MARK and forbids_translation(comment) for comment in comments):
            node.fix()


def _key_by_id(root: Node) -> None:
    """Some libraries list their messages as objects with an id, in any order."""
    for group in root.walk():
        ids = [item.child("id") for item in group.children or ()] if group.is_list else []
        for item, found in zip(group.children or (), ids, strict=True) if ids and all(ids) else ():
            assert found is not None
            item.key, found.is_fixed = found.text, True


def _begins_line(node: Node) -> bool:
    return "\n" in node.prefix or node.span[0] == len(node.prefix)


@dataclass(frozen=True)
class _Values:
    syntax: ValueSyntax
    catalogue: Catalogue

    def entry(self, source: Node, existing: Node | None, key: Key, old_key: Key) -> Node:
        merge = self.catalogue.merge
        if source.is_fixed or not source.text.strip():
            return fixed_entry(source, existing, key, old_key, merge)
        node, comment = replace(existing or source), self.syntax.comment
        lacks_mark = bool(comment) and _REVIEW not in node.prefix and _begins_line(node)
        is_there = existing is not None and not existing.is_null
        current = Existing(old_key, node.text, is_marked=not lacks_mark) if is_there else None
        action = merge.decide(key, source.text, current)
        if action == "translate":
            content = self.syntax.content(source)
            message = self.catalogue.message(
                content, source.line, self.syntax.message_syntax(source), source.number
            )

            def fill() -> None:
                self._write(node, message.result, source)
                merge.wrote(key, source.text, node.text)

            self.catalogue.later(fill)
        elif action == "copy":
            self._write(node, self.syntax.content(source), source)
            merge.wrote(key, source.text, node.text, "copy")
        elif action == "mark" and comment and lacks_mark:
            node.prefix += f"{comment.format(_REVIEW)}\n{node.indent}"
        return node

    def orphan(self, existing: Node, key: Key, old_key: Key) -> Node | None:
        current = Existing(old_key, existing.text)
        is_message = not existing.is_fixed and bool(existing.text.strip())
        return (
            None
            if self.catalogue.merge.may_remove(key, current, is_message=is_message)
            else replace(existing)
        )

    def _write(self, node: Node, pieces: Sequence[Piece], source: Node) -> None:
        if node.text != source.text or list(pieces) != list(self.syntax.content(source)):
            self.syntax.write(pieces, node, source)
