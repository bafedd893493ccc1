"""The rules of merging, for every format: which messages are translated, kept, marked or removed.

One run tells the next what it did in a record, which holds hashes and never text.
"""

import fnmatch
import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from seqedge.runtime.errors import InputError

BILINGUAL = ("po", "xliff", "xcstrings")  # these hold their own source text, so they can be updated in place

Item = tuple[str, ...]

_ITEMS = re.compile(r"[0-9a-f]+(?:[: ][0-9a-f]+)*")

# The keys from the root to a message. A NUL in one begins a hidden part, which tells namesakes apart.
Key = tuple[str, ...]

Action = Literal[
    "translate",
    "copy",  # take the input's own value
    "keep",
    "mark",  # keep, and mark for review
]

# Who wrote a text is hashed with it, so no damage to a record can turn a person's text into ours.
_Author = Literal["model", "copy", "person", "orphan"]
_STATE = "\0state "


class ExistingOutputError(InputError):
    """The existing output can't be merged with: it is malformed, or in a third language."""


@dataclass(frozen=True)
class Update:
    """How a catalogue is merged into its earlier translation, so that people's work stays."""

    existing: bytes | None = None  # the output file as it is now
    record: Mapping[str, object] = field(default_factory=dict)  # `TranslatedDocument.record` of the last run
    in_place: bool = False  # the input is also the output
    refresh: bool = False  # translate our own unedited messages again, as when the model has changed
    include_keys: Sequence[str] = ()  # patterns such as "menu.*"; with none, every key is included
    exclude_keys: Sequence[str] = ()
    name: str = "<output>"  # of the output file, for errors and notices
    accept: bool = False  # people's translations are right for the present source, so none is outdated


@dataclass(frozen=True)
class Counts:
    """What became of a catalogue's messages."""

    translated: int = 0
    unchanged: int = 0  # our own earlier translations, still up to date
    kept: int = 0  # written, edited or approved by a person
    outdated: int = 0  # those of the kept whose source has gone since the last run, or that are `to_review`
    removed: int = 0  # our own earlier translations, whose source has gone
    to_review: int = 0  # people's, whose source has changed, and which nobody has edited or accepted since
    displaced: int = 0  # people's in a list, taken out because it is unsure which item they belong to


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


class MergeRecord:
    """The last run's items, to read, and this run's, to write. An item is a tuple of hashes.

    An interim record has two items under a name, one for the old output and one for the new.
    """

    def __init__(self, last: Mapping[str, object]) -> None:
        items = last.items() if isinstance(last, Mapping) else ()
        self._last = {name: text for name, text in items if isinstance(text, str) and _ITEMS.fullmatch(text)}
        self._next: dict[str, str] = {}

    def get(self, *name: object) -> list[Item]:
        return _parse_items(self._last.get(digest(*name), ""))

    def put(self, item: Item, *name: object) -> None:
        self._next[digest(*name)] = ":".join(item)

    def hashes(self) -> set[str]:
        return {part for text in self._last.values() for item in _parse_items(text) for part in item}

    def final(self) -> dict[str, str]:
        return dict(sorted(self._next.items()))

    def interim(self) -> dict[str, str]:
        def both(name: str) -> str:
            return " ".join(dict.fromkeys(f"{self._next.get(name, '')} {self._last.get(name, '')}".split()))

        return {name: both(name) for name in sorted({*self._last, *self._next}, key=str)}


def _parse_items(text: str) -> list[Item]:
    return [tuple(item.split(":")) for item in text.split()]


@dataclass(frozen=True)
class Existing:
    """What the existing output holds for a message."""

    key: Key  # where it stood at the last run; an item of a list may have moved since
    text: str  # see `with_state`, for a format that has states of review
    source: str | None = None  # what it translates, where the file says
    is_stale: bool = False  # a tool has carried it over from another message
    is_marked: bool = True  # False where the format has a mark for review, and this entry has none


class Merge:
    """Decides on each message of one catalogue, and keeps the record, the counts and the notices."""

    def __init__(self, update: Update, target: str | None) -> None:
        self.update = update
        self.record = MergeRecord(update.record)
        self._target = target
        self._include, self._exclude = _matcher(update.include_keys), _matcher(update.exclude_keys)
        self._counts: Counter[str] = Counter()
        self._outdated_keys: dict[Key, str] = {}
        self._untranslated: list[Key] = []
        self.sources: set[str] = set()  # of all messages, whether or not they are translated this time
        self._displaced: list[Key] = []

    @property
    def counts(self) -> Counts:
        return Counts(**self._counts)

    def notices(self, lines: Callable[[Collection[Key]], dict[Key, int]]) -> Iterator[str]:
        """`lines` finds the keys in the new output."""
        found = lines(self._outdated_keys) if self._outdated_keys else {}
        for key, cause in self._outdated_keys.items():
            yield f"{self.update.name}{f':{found[key]}' if key in found else ''}: {_quoted(key)}: {cause}"
        if self._displaced:
            yield (
                f"{self.update.name}: a list has changed too much to tell which items these translations by "
                f"people belong to: {_some(self._displaced)}. They are taken out of it"
            )
        if self._untranslated:
            yield (
                f"{self.update.name}: kept although the same as the source: {_some(self._untranslated)}. "
                "Delete a message there to have it translated"
            )

    def selects(self, key: Key) -> bool:
        name = _name(key)
        is_included = self._include is None or self._include.match(name)
        return bool(is_included) and not (self._exclude and self._exclude.match(name))

    def decide(self, key: Key, source: str, current: Existing | None, given: str | None = None) -> Action:
        """`given` is a value in the input that needs no model: a number, an id, or a person's translation.

        After "translate" and "copy", the caller reports what it wrote with `wrote`.
        """
        self.sources.add(source)
        is_wanted = given is None and self.selects(key)
        items = self.record.get(current.key) if current else []
        # Extraction tools leave an empty value for words to translate. A person may empty one of ours.
        if current is None or not (items or current.text or not any(map(str.isalpha, source))):
            return "translate" if is_wanted else "copy" if current is None else "keep"
        author, written_for = self._history(current)
        if written_for is None and current.source is not None:
            written_for = self._source_hash(current.source)
        has_changed = written_for not in (None, self._source_hash(source))

        if given is not None and (author in ("model", "copy") or current.text == given):
            if current.text != given:
                return "copy"
            self.wrote(key, source, given, "copy")
            return "keep"
        if author == "copy":
            if is_wanted or has_changed:
                return "translate" if is_wanted else "copy"
        elif author == "model":
            if is_wanted and (has_changed or self.update.refresh):
                return "translate"
            self._counts["unchanged"] += 1
        elif current.is_stale and not items:
            return "translate" if is_wanted else "keep"
        else:
            self._counts["kept"] += given is None
            if is_wanted and not items and current.text == source and len(source.split()) > 2:
                self._untranslated.append(key)
            self.wrote(key, source, current.text, "person")
            return "mark" if self._is_to_review(key, source, current, written_for) else "keep"
        self.record.put((written_for or "", _text_hash(author, current.text)), key)
        return "keep"

    def _is_to_review(self, key: Key, source: str, current: Existing, last_source: str | None) -> bool:
        """A person's translation is outdated from a change of its source until it is edited or accepted.

        The record keeps the source that it was written for, so that undoing the change ends that too.
        """
        present, text = self._source_hash(source), _text_hash("person", current.text)
        waiting = (item[0] for item in self.record.get("outdated", current.key) if item[1:] == (text,))
        written_for = next(waiting, last_source) if current.is_marked else last_source
        if self.update.accept or written_for is None or written_for == present:
            return False
        self.record.put((written_for, text), "outdated", key)
        self._counts["to_review"] += 1
        self._outdated(key, "its source has changed. The translation is kept; edit it, or `accept` it")
        return True

    def wrote(self, key: Key, source: str, text: str, author: _Author = "model") -> None:
        self._counts["translated"] += author == "model"
        self.record.put((self._source_hash(source), _text_hash(author, text)), key)

    def may_remove(self, key: Key, current: Existing, *, is_message: bool = True) -> bool:
        """For an entry that the source no longer has. A person's stays, and is named once."""
        author, written_for = self._history(current)
        if author in ("model", "copy"):
            self._counts["removed"] += author == "model"
            return True
        self._counts["kept"] += is_message
        if is_message and author != "orphan":
            self._outdated(key, "not in the source. The translation is kept")
        self.record.put((written_for or "0", _text_hash("orphan", current.text)), key)
        return False

    def displace(self, current: Existing) -> None:
        """For an entry that is taken out, whoever wrote it."""
        author, _ = self._history(current)
        self._counts["removed"] += author == "model"
        if author not in ("model", "copy"):
            self._counts["displaced"] += 1
            self._displaced.append(current.key)

    def set_aside(self, key: Key) -> None:
        """For an entry that is out of use, and stays as it is."""
        for item in self.record.get(key)[:1]:
            self.record.put(item, key)

    def _outdated(self, key: Key, cause: str) -> None:
        self._counts["outdated"] += 1
        self._outdated_keys[key] = cause

    def has_seen(self, text: str, author: _Author) -> bool:
        """Whether the last run met this translation, under any key."""
        return _text_hash(author, text) in self._hashes

    @cached_property
    def _hashes(self) -> set[str]:
        return self.record.hashes()

    def _history(self, current: Existing) -> tuple[_Author, str | None]:
        """Who wrote the text, and the hash of the source that it was last seen with."""
        items = [item for item in self.record.get(current.key) if len(item) == 2]
        authors: tuple[_Author, ...] = ("model", "copy", "person", "orphan")
        found = (
            (author, source)
            for author in authors
            # The older item first: a change of source that a killed run had marked is marked again.
            for source, text in (items if author in ("model", "copy") else items[::-1])
            if text == _text_hash(author, current.text)
        )
        author, source = next(found, ("person", items[-1][0] if items else "0"))
        return author, None if source == "0" else source

    def _source_hash(self, source: str) -> str:
        return digest(source, self._target)


def with_state(text: str, *states: str) -> str:
    """A translation and its state of review as one text, since approving ours makes it a person's."""
    return text + _STATE + " ".join(states)


def _text_hash(author: _Author, text: str) -> str:
    """We mark a person's translation for review, and it is the same one after that."""
    return digest(author, text if author in ("model", "copy") else text.partition(_STATE)[0])


def _matcher(patterns: Sequence[str]) -> re.Pattern[str] | None:
    """A pattern that matches a group's key also takes everything in the group."""
    listed = [patterns] if isinstance(patterns, str) else patterns
    either = "|".join(fnmatch.translate(pattern + below) for pattern in listed for below in ("", ".*"))
    return re.compile(either) if either else None


def _name(key: Key) -> str:
    return ".".join(filter(None, (part.partition("\0")[0] for part in key)))


def _some(keys: Sequence[Key]) -> str:
    return ", ".join(map(_quoted, keys[:5])) + ", ..." * (len(keys) > 5)


def _quoted(key: Key) -> str:
    name = _name(key)
    return repr(name if len(name) <= 80 else f"{name[:77]}...")
