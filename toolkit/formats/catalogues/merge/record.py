"""What one run remembers of a catalogue for the next. It holds hashes, and never text."""

import hashlib
import json
import re
from collections.abc import Mapping

Item = tuple[str, ...]

_ITEMS = re.compile(r"[0-9a-f]+(?:[: ][0-9a-f]+)*")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


class Record:
    """The last run's items, to read, and this run's, to write. An item is a tuple of hashes.

    An interim record has two items under a name, one for the old output and one for the new.
    """

    def __init__(self, last: Mapping[str, object]) -> None:
        items = last.items() if isinstance(last, Mapping) else ()
        self._last = {name: text for name, text in items if isinstance(text, str) and _ITEMS.fullmatch(text)}
        self._next: dict[str, str] = {}

    def get(self, *name: object) -> list[Item]:
        return _items(self._last.get(digest(*name), ""))

    def put(self, item: Item, *name: object) -> None:
        self._next[digest(*name)] = ":".join(item)

    def hashes(self) -> set[str]:
        return {part for text in self._last.values() for item in _items(text) for part in item}

    def final(self) -> dict[str, str]:
        return dict(sorted(self._next.items()))

    def interim(self) -> dict[str, str]:
        def both(name: str) -> str:
            return " ".join(dict.fromkeys(f"{self._next.get(name, '')} {self._last.get(name, '')}".split()))

        return {name: both(name) for name in sorted({*self._last, *self._next}, key=str)}


def _items(text: str) -> list[Item]:
    return [tuple(item.split(":")) for item in text.split()]
