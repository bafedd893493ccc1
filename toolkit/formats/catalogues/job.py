"""One catalogue being translated: its input, its existing output, and the messages due for the model."""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from seqedge.formats.catalogues.merge.rules import Merge
from seqedge.formats.catalogues.merge.trees import Editor, lines_of, merged_tree
from seqedge.formats.catalogues.messages.message import Dialect, Message, Setting
from seqedge.formats.catalogues.tree import Node
from seqedge.formats.catalogues.update import ExistingOutputError, Update
from seqedge.formats.passages.batch import Batch
from seqedge.formats.passages.pieces import Piece
from seqedge.formats.source import MalformedError, Source, known_language
from seqedge.runtime.errors import InputError

if TYPE_CHECKING:
    from seqedge.translation.memory import Memory

_COMMENT = re.compile(r"(?s)<!--.*?-->|/\*.*?\*/|(?:[#!]|//)[^\n]*")
_MARKED_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class CatalogueJob:
    def __init__(self, source: Source, batch: Batch, update: Update, memory: "Memory | None") -> None:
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
        """Lays a fault at the door of the existing output."""
        try:
            yield
        except InputError as error:
            if self.existing is None or self.in_place:
                raise
            cause = str(error)
            if isinstance(error, MalformedError):
                cause = f"{self.existing.name}{f':{error.line}' if error.line else ''}: {error}."
            raise ExistingOutputError(f"{cause} The existing output is left as it is.") from None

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
        dialect: Dialect,
        number: int | None = None,
        context: str = "",
    ) -> Message:
        return Message(content, line, self._setting, dialect, number, context)

    def later(self, fill: Callable[[], None]) -> None:
        """Has `fill` called once the messages are translated."""
        self._waiting.append(fill)

    def run(self) -> None:
        self.batch.run()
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
        marks = (mark for mark in _MARKED_ENCODINGS if self.existing.data.startswith(mark))
        mark = next(marks, b"")
        if mark == codecs.BOM_UTF8 or (mark and keep_utf16):
            return mark + data.decode().encode(_MARKED_ENCODINGS[mark])
        return data


def _outline(root: Node) -> tuple[bool, bool]:
    return root.children is None, root.is_list


def _carry_comments(empty: Node, source: Node) -> None:
    """Comments are all that a file without entries can lose."""
    known = set(_COMMENT.findall(source.children[0].lead)) if source.children else set()
    comments = [found for found in _COMMENT.findall(empty.tail) if found not in known]
    if comments and source.children and not source.has_commas:
        first = source.children[0]
        space = first.lead[: len(first.lead) - len(first.lead.lstrip())]
        first.lead = space + "\n".join(comments) + f"\n\n{first.indent}" + first.lead.lstrip()
