"""Catalogues of keys and values, with one file for each language: JSON, YAML, Android, Apple and Java."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from seqedge.formats.catalogues.job import CatalogueJob
from seqedge.formats.catalogues.merge.rules import Held, Key
from seqedge.formats.catalogues.merge.trees import fixed_entry
from seqedge.formats.catalogues.messages.literals import forbids_translation
from seqedge.formats.catalogues.messages.message import Dialect
from seqedge.formats.catalogues.tree import Node
from seqedge.formats.passages.pieces import Piece

REVIEW = "seqedge: the source has changed, so review this translation"

_LONGEST_MARK = 200  # a longer comment is about the file, not about the entry after it


@dataclass(frozen=True)
class Syntax:
    # Takes a translation, its node and the source's node. Sets the node's `value` and `text`.
    write: Callable[[Sequence[Piece], Node, Node], None]
    dialect: Callable[[Node], Dialect] = lambda node: Dialect()
    content: Callable[[Node], Sequence[Piece]] = lambda node: [node.text]
    comment: str | None = None  # with {} for its words


def translated_tree(source: Node, existing: Node | None, syntax: Syntax, job: CatalogueJob) -> Node:
    _obey_comments(source)
    for tree in filter(None, (source, existing)):
        _key_by_id(tree)
    root = job.merged(source, existing, _Values(syntax, job))
    job.run()
    return root


def plain(pieces: Sequence[Piece]) -> str:
    return "".join(piece for piece in pieces if isinstance(piece, str))


def _obey_comments(root: Node) -> None:
    for node in root.walk():
        comments = (node.comment if node.lead.strip(" \t\n,") else "", node.tail * (node.children is None))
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
    return "\n" in node.lead or node.span[0] == len(node.lead)


@dataclass(frozen=True)
class _Values:
    syntax: Syntax
    job: CatalogueJob

    def entry(self, source: Node, existing: Node | None, key: Key, old_key: Key) -> Node:
        merge = self.job.merge
        if source.is_fixed or not source.text.strip():
            return fixed_entry(source, existing, key, old_key, merge)
        held = None if existing is None or existing.is_null else Held(old_key, existing.text)
        action = merge.decide(key, source.text, held)
        node = replace(existing or source)
        if action == "translate":
            content = self.syntax.content(source)
            message = self.job.message(content, source.line, self.syntax.dialect(source), source.number)

            def fill() -> None:
                self._write(node, message.result, source)
                merge.wrote(key, source.text, node.text)

            self.job.later(fill)
        elif action == "copy":
            self._write(node, self.syntax.content(source), source)
            merge.wrote(key, source.text, node.text, "copy")
        elif action == "mark" and self.syntax.comment and REVIEW not in node.lead and _begins_line(node):
            node.lead += f"{self.syntax.comment.format(REVIEW)}\n{node.indent}"
        return node

    def orphan(self, existing: Node, key: Key, old_key: Key) -> Node | None:
        held = Held(old_key, existing.text)
        is_message = not existing.is_fixed and bool(existing.text.strip())
        return None if self.job.merge.may_remove(key, held, is_message=is_message) else replace(existing)

    def _write(self, node: Node, pieces: Sequence[Piece], source: Node) -> None:
        if node.text != source.text or list(pieces) != list(self.syntax.content(source)):
            self.syntax.write(pieces, node, source)
