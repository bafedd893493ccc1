"""Brings the tree of an existing translation into line with its source, and touches nothing else in it."""

import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from seqedge.formats.catalogues.merge import Existing, Item, Key, Merge, digest
from seqedge.formats.catalogues.tree import Node, Siblings, leading_space, split_prefix

_ORPHAN = "0"  # in place of a hash, for an item of a list that has no source


@dataclass(frozen=True)
class Pair:
    """An entry of the source, and the entry of the existing translation that belongs to it."""

    source: Node | None
    existing: Node | None
    name: str  # the last part of its key
    old_name: str  # the same at the last run


def _named(nodes: Sequence[Node]) -> dict[str, Node]:
    """By key. A key that comes again gets a number."""
    seen: Counter[str] = Counter()
    found = {}
    for node in nodes:
        found[f"{node.key}\0{seen[node.key]}" if seen[node.key] else node.key] = node
        seen[node.key] += 1
    return found


def _by_key(source: Sequence[Node], existing: Sequence[Node]) -> list[Pair]:
    """In the existing order, with each new entry after the one that it follows in the source."""
    ours, theirs = _named(source), _named(existing)
    new: dict[str | None, list[Pair]] = defaultdict(list)
    previous = None
    for name, node in ours.items():
        if name in theirs:
            previous = name
        else:
            new[previous].append(Pair(node, None, name, name))
    pairs = new[None]
    for name, node in theirs.items():
        pairs += [Pair(ours.get(name), node, name, name), *new[name]]
    return pairs


def _item_hashes(items: Sequence[Node]) -> Item:
    return tuple(digest([leaf.text for leaf in item.leaves()])[:8] for item in items)


def _align(old: Sequence[str], new: Sequence[str]) -> tuple[list[int | None], bool]:
    """Each new item's place in the old list, and whether that accounts for every changed item for sure.

    Hashes don't show how alike two items are. So changed items count as reworded only if each of them stands
    alone in the place of one that has gone. Otherwise any of them may be the new one.
    """
    places: dict[str, deque[int]] = defaultdict(deque)
    for index, item in enumerate(old):
        places[item].append(index)
    origins = [places[item].popleft() if places[item] else None for item in new]
    gone = {index for index, item in enumerate(old) if item != _ORPHAN} - set(origins)
    around = [-1, *origins, len(old)]
    reworded = {
        index: before + 1
        for index, (before, origin, after) in enumerate(zip(around, origins, around[2:], strict=False))
        if origin is None and before is not None and after is not None and before + 1 in gone
        if before + 2 not in gone
    }
    if gone and len(reworded) < origins.count(None):
        return origins, False
    return [reworded.get(index, origin) for index, origin in enumerate(origins)], True


def _by_position(
    source: Sequence[Node], existing: Sequence[Node], sources: Sequence[Item], outputs: Sequence[Item]
) -> tuple[list[Pair], list[Pair]]:
    """In the source's order, since a program reads a list by position. Items without a source come last.

    `sources` and `outputs` have the hashes of both lists at the last run, which show where each item has
    moved. The second result has the existing items that may belong to any of several changed ones.
    """
    before = next((hashes for hashes in sources if len(hashes) == len(existing)), None)
    places: Sequence[int | None] = range(len(existing))  # of the existing items, at the last run
    is_sure = True
    if before is None and sources and outputs and len(sources[0]) == len(outputs[0]):
        before = sources[0]  # a person has added or deleted items
        places, is_sure = _align(outputs[0], _item_hashes(existing))
    origins: Sequence[int | None] = range(len(source))
    if before is not None:
        origins, is_source_sure = _align(before, _item_hashes(source))
        is_sure &= is_source_sure
    free = {f"new {at}" if place is None else str(place): existing[at] for at, place in enumerate(places)}
    pairs = [
        Pair(node, free.pop(str(origin), None), str(index), str(origin))
        for index, (node, origin) in enumerate(zip(source, origins, strict=True))
    ]
    orphans = {str(index) for index, item in enumerate(before or ()) if item == _ORPHAN}
    unsure: list[Pair] = []
    for name, node in free.items():
        (pairs if is_sure or name in orphans else unsure).append(Pair(None, node, "", name))
    return pairs, unsure


class Editor(Protocol):
    """A format's treatment of single entries. It returns copies, and may fill them once the batch has run."""

    def entry(self, source: Node, existing: Node | None, key: Key, old_key: Key) -> Node | None:
        """The output's entry for one of the source, or None to leave it out."""

    def orphan(self, existing: Node, key: Key, old_key: Key) -> Node | None:
        """What stays of an entry that the source doesn't have."""


def merged_tree(source: Node, existing: Node | None, editor: Editor, merge: Merge) -> Node:
    return _Merger(source, existing, editor, merge).node(source, existing, (), ()) or source


def fixed_entry(source: Node, existing: Node | None, key: Key, old_key: Key, merge: Merge) -> Node:
    """An entry that is never translated follows the source, unless a person has changed it."""
    current = Existing(old_key, existing.text) if existing else None
    if merge.decide(key, source.text, current, source.text) == "copy":
        merge.wrote(key, source.text, source.text, "copy")
        return replace(existing or source, value=source.value, text=source.text)
    return replace(existing or source)


class _Merger:
    def __init__(self, source: Node, existing: Node | None, editor: Editor, merge: Merge) -> None:
        self._editor, self._merge = editor, merge
        self._is_fresh = existing is None
        self._source_comments, self._existing_comments = _comments(source), _comments(existing)
        for comment in self._source_comments:
            merge.record.put(("0",), "comment", comment)

    def node(self, source: Node | None, existing: Node | None, key: Key, old_key: Key) -> Node | None:
        if source is None:
            assert existing is not None
            if existing.children is None:
                return self._editor.orphan(existing, key, old_key)
            group = self._group(None, existing, key, old_key)
            is_needed = not all(child.is_optional for child in group.children or ())
            return group if is_needed or not existing.children else None
        if source.children is None:
            return self._editor.entry(source, existing, key, old_key)
        return self._group(source, existing, key, old_key)

    def _group(self, source: Node | None, existing: Node | None, key: Key, old_key: Key) -> Node:
        base = existing or source
        assert base is not None
        ours, theirs = (node.children or [] if node else [] for node in (source, existing))
        by_index = base.is_list and not all(item.key for item in (*ours, *theirs))
        if by_index:
            recorded = (self._merge.record.get(name, old_key) for name in ("list", "written list"))
            pairs, unsure = _by_position(ours, theirs, *recorded)
            for pair in unsure:
                assert pair.existing is not None
                for leaf_key, leaf in _entries(pair.existing, (*old_key, pair.old_name)):
                    if leaf.children is None:
                        self._merge.displace(Existing(leaf_key, leaf.text))
        else:
            pairs = _by_key(ours, theirs)
        siblings, in_source = Siblings(base), Siblings(source or base)
        prefixes = self._prefixes(pairs, siblings, in_source) if existing else None
        count = 0
        for index, pair in enumerate(pairs):
            name = str(count) if by_index else pair.name
            is_left_out = not (self._is_fresh or pair.existing) and existing and _is_optional(pair.source)
            child_keys = (*key, name), (*old_key, pair.old_name)
            child, is_new = (None, False) if is_left_out else self._child(pair, *child_keys)
            if child is None:
                if pair.existing:
                    siblings.leave(self._without_source_comment(siblings.prefix_of(pair.existing)))
                continue
            count += 1
            original = pair.existing or pair.source
            assert original is not None
            if source and existing and is_new:
                _fit(child, source, existing)
            # An editor marks an entry by adding to its prefix.
            mark = child.prefix.removeprefix(original.prefix) if not is_new else ""
            siblings.add(child, (prefixes[index] if prefixes else siblings.prefix_of(original)) + mark)
        if by_index and count:
            self._merge.record.put((*_item_hashes(ours), *[_ORPHAN] * (count - len(ours))), "list", key)
        return siblings.group()

    def _child(self, pair: Pair, key: Key, old_key: Key) -> tuple[Node | None, bool]:
        """The output's node, and whether it has the source's layout."""
        source, existing = pair.source, pair.existing
        if source and existing and _shape(source) != _shape(existing):
            # One key can't have two values, so a person's stays, in the shape that it has.
            may_stay = _has_text(existing) or source.children == []
            if may_stay and (kept := self.node(None, existing, key, old_key)):
                return kept, False
            existing = None
        return self.node(source, existing, key, old_key), existing is None

    def _prefixes(self, pairs: list[Pair], siblings: Siblings, in_source: Siblings) -> list[str]:
        prefixes = [siblings.prefix_of(pair.existing) if pair.existing else "" for pair in pairs]
        following = None
        for index, pair in reversed(list(enumerate(pairs))):
            if pair.existing:
                following = index if pair.source else following
                continue
            assert pair.source is not None
            prefix = in_source.prefix_of(pair.source)
            successor = None if following is None else pairs[following].source
            if (
                successor
                and following is not None
                and _takes_over(prefix, prefixes[following], successor.prefix)
            ):
                prefixes[index], prefixes[following] = (
                    prefixes[following],
                    self._new_prefix(successor.prefix, siblings),
                )
            else:
                prefixes[index] = self._new_prefix(prefix, siblings)
        return prefixes

    def _new_prefix(self, prefix: str, siblings: Siblings) -> str:
        """The source's prefix in the existing layout, without the comments that the output already has."""
        if "," in siblings.separator or "\n" not in siblings.separator or "\n" not in prefix:
            return siblings.separator
        indent = siblings.separator.rpartition("\n")[2]
        apart, own = (part.strip(" \t\n,") for part in split_prefix(prefix))
        text = "\n" * max(leading_space(prefix).count("\n"), 1) + indent
        for comment, end in ((apart, "\n\n"), (own, "\n")):
            if comment and (self._is_repeated(comment) or comment not in self._existing_comments):
                text += comment + end + indent
        return text

    def _without_source_comment(self, prefix: str) -> str:
        """A comment goes with its entry if it came from the source, and the source has dropped it too."""
        place, own = split_prefix(prefix)
        comment = own.strip()
        is_gone = self._is_repeated(comment) or comment not in self._source_comments
        return place if is_gone and self._merge.record.get("comment", comment) else prefix

    def _is_repeated(self, comment: str) -> bool:
        return max(self._source_comments[comment], self._existing_comments[comment]) > 1


def _comments(root: Node | None) -> Counter[str]:
    prefixes = (node.prefix for node in root.walk()) if root else ()
    parts = (
        part.strip(" \t\n,") for prefix in prefixes if prefix.strip(" \t\n,") for part in split_prefix(prefix)
    )
    return Counter(filter(None, parts))


def _takes_over(new_prefix: str, old_prefix: str, successors_prefix: str) -> bool:
    """Whether a new entry has come between a heading and the entry that was the first under it."""
    return (
        bool(old_prefix.strip(" \t\n,"))
        and new_prefix.strip() == old_prefix.strip() != successors_prefix.strip()
    )


def _is_optional(node: Node | None) -> bool:
    return node is not None and node.is_optional


def _shape(node: Node) -> tuple[bool, bool, bool]:
    return node.children is None, bool(node.children), node.is_list


def _has_text(node: Node) -> bool:
    return any(leaf.text.strip() and not leaf.is_null for leaf in node.leaves())


def _fit(node: Node, source: Node, existing: Node) -> None:
    """Gives a new child of `source` the layout of the children of `existing`."""
    assert existing.children
    if source.has_commas != existing.has_commas:
        _in_flow_style(node, in_list=existing.is_list)
        if existing.is_list and not existing.has_commas:
            node.head = f"- {node.head}"
    elif "\n" in existing.children[0].prefix or not existing.has_commas:
        _reindent(node, node.indent, existing.children[0].indent)
        if existing.has_commas:
            indent = existing.children[0].indent
            _in_steps(node, indent, indent.removeprefix(existing.indent))


def _in_steps(node: Node, indent: str, step: str) -> None:
    if node.children and "\n" in node.tail:
        node.tail = re.sub(r"\n[ \t]*", f"\n{indent}", node.tail)
        for child in node.children:
            child.prefix = re.sub(r"\n[ \t]*", f"\n{indent}{step}", child.prefix)
            _in_steps(child, indent + step, step)


def _reindent(root: Node, old: str, new: str) -> None:
    if old != new:
        for node in root.walk():
            node.head, node.tail = (text.replace(f"\n{old}", f"\n{new}") for text in (node.head, node.tail))
            if node is not root:
                node.prefix = node.prefix.replace(f"\n{old}", f"\n{new}")
            if node.data is None and not node.value.startswith('"'):
                node.value = node.value.replace(f"\n{old}", f"\n{new}")


def _in_flow_style(node: Node, *, in_list: bool) -> None:
    """YAML has two styles. This one is valid inside both."""
    node.head, node.tail = "" if in_list else f"{json.dumps(node.key, ensure_ascii=False)}: ", ""
    if node.children is None:
        node.value = node.value if node.is_fixed else json.dumps(node.text, ensure_ascii=False)
        return
    node.head, node.tail = (f"{node.head}[", "]") if node.is_list else (f"{node.head}{{", "}")
    for index, child in enumerate(node.children):
        child.prefix = ", " if index else ""
        _in_flow_style(child, in_list=node.is_list)


def _children(node: Node) -> dict[str, Node]:
    """By the last part of their keys."""
    children = node.children or []
    return {str(at): child for at, child in enumerate(children)} if _is_indexed(node) else _named(children)


def _is_indexed(node: Node) -> bool:
    return node.is_list and not all(child.key for child in node.children or ())


def _entries(node: Node, key: Key) -> Iterator[tuple[Key, Node]]:
    yield key, node
    for name, child in _children(node).items():
        yield from _entries(child, (*key, name))


def record_lists(root: Node, merge: Merge) -> None:
    """Notes a finished tree's items, so that the next run knows them after a person has deleted one."""
    for key, node in _entries(root, ()):
        if node.children and _is_indexed(node):
            merge.record.put(_item_hashes(node.children), "written list", key)


def lines_of(root: Node, keys: Collection[Key]) -> dict[Key, int]:
    """Where these entries are in the text of a merged tree."""
    found: dict[Key, int] = {}

    def visit(node: Node, key: Key, line: int) -> int:
        line += node.prefix.count("\n")
        if key in keys:
            found[key] = line
        line += (node.head + node.value).count("\n")
        for name, child in _children(node).items():
            line = visit(child, (*key, name), line)
        return line + node.tail.count("\n")

    visit(root, (), 1)
    return found
