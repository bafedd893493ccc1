"""Finds the entry of an existing translation that belongs to each entry of the source."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass

from seqedge.formats.catalogues.merge.record import Item, digest
from seqedge.formats.catalogues.tree import Node

ORPHAN = "0"  # in place of a hash, for an item of a list that has no source


@dataclass(frozen=True)
class Pair:
    source: Node | None
    existing: Node | None
    name: str  # the last part of its key
    old_name: str  # the same at the last run


def named(nodes: Sequence[Node]) -> dict[str, Node]:
    """By key. A key that comes again gets a number."""
    seen: Counter[str] = Counter()
    found = {}
    for node in nodes:
        found[f"{node.key}\0{seen[node.key]}" if seen[node.key] else node.key] = node
        seen[node.key] += 1
    return found


def by_key(source: Sequence[Node], existing: Sequence[Node]) -> list[Pair]:
    """In the existing order, with each new entry after the one that it follows in the source."""
    ours, theirs = named(source), named(existing)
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


def item_hashes(items: Sequence[Node]) -> Item:
    return tuple(digest([leaf.text for leaf in item.leaves()])[:8] for item in items)


def by_position(source: Sequence[Node], existing: Sequence[Node], recorded: Sequence[Item]) -> list[Pair]:
    """In the source's order, since a program reads a list by position. Items without a source come last.

    `recorded` has the hashes of the source's items at the last run, which show where each has moved.
    """
    before = next((hashes for hashes in recorded if len(hashes) == len(existing)), None)
    places: dict[str, deque[int]] = defaultdict(deque)
    for index, item in enumerate(before or ()):
        places[item].append(index)
    origins = [places[item].popleft() if places[item] else None for item in item_hashes(source)]
    free = set(range(len(existing))) - set(origins)
    expected = 0
    for index, origin in enumerate(origins):
        # An item that is new in the place of one that has gone is that item, reworded.
        if origin is None and expected in free and (before is None or before[expected] != ORPHAN):
            origins[index] = origin = expected
            free.remove(expected)
        expected = expected if origin is None else origin + 1
    pairs = [
        Pair(node, None if origin is None else existing[origin], str(index), str(origin))
        for index, (node, origin) in enumerate(zip(source, origins, strict=True))
    ]
    return pairs + [Pair(None, existing[origin], "", str(origin)) for origin in sorted(free)]
