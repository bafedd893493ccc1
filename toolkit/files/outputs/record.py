"""The file in which seqedge remembers what it wrote, as hashes.

Each line is a JSON array that stands alone, so a damaged line or a merge conflict costs only itself:

    [name, {facts}]               an output, by its path from the record's folder
    [name, key, hashes]           one message of that output, if it is a catalogue
    [name, {facts}, {messages}]   both at once, replacing all earlier lines of that name

A run appends lines of the third kind, and sorts them into the first two when it ends.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from seqedge.files.outputs.locks import lock_file, locked
from seqedge.files.outputs.permissions import File, restrict
from seqedge.files.writing import atomic_write

RECORD_NAME = ".seqedge-record"

_TITLE = "# Hashes of what seqedge wrote, to tell people's edits from its own work. Commit this file.\n"
_WHOLE_FOLDER = '[".", "translated folder"]\n'
_WAIT_SECONDS = 60


@dataclass(frozen=True)
class Entry:
    """What is known of one output. Every string but the languages is a hash."""

    outputs: tuple[str, ...] = ()  # two while the output is being replaced, as a kill may leave either
    source: str = ""  # empty where the input can't be read twice
    options: str = ""
    languages: tuple[str | None, ...] = ()  # the model's codes for the source and the target
    target: str = ""  # the code of the language that was asked for
    flagged: int = 0
    merged: bool = False  # it is a catalogue that holds more than seqedge's own work
    messages: Mapping[str, object] = field(default_factory=dict)


class Record:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries: dict[str, Entry] = {}
        self.is_whole_folder = False  # its folder is the output of a folder run
        self.is_damaged = False
        self._appended = False
        self._read()

    def append(self, name: str, entry: Entry, inputs: Sequence[File] = ()) -> None:
        """The line is on the disk when this returns. `inputs` limit who may read the record."""
        self.entries[name] = entry
        line = _line(name, _facts(entry), entry.messages) + _WHOLE_FOLDER * self.is_whole_folder
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0)
        with locked(self.path, wait=_WAIT_SECONDS), open(os.open(self.path, flags, 0o666), "ab") as file:  # noqa: PTH123
            restrict(self.path, inputs)
            file.write(f"\n{line}".encode())  # a kill may have left the last line unfinished
            file.flush()
            os.fsync(file.fileno())
        self._appended = True

    def tidy(self, *, forget_absent: bool) -> None:
        """Rewrites the file in order, with what other runs have added meanwhile."""
        if not (self._appended or lock_file(self.path).exists()):  # a killed run may have left its lock
            return
        with locked(self.path, wait=_WAIT_SECONDS):
            self._read()
            with atomic_write(self.path, is_locked=True) as file:
                file.writelines(line.encode() for line in self._lines(forget_absent))
        self._appended = False

    def _lines(self, forget_absent: bool) -> Iterator[str]:
        yield _TITLE + _WHOLE_FOLDER * self.is_whole_folder
        for name, entry in sorted(self.entries.items()):
            # An entry without a source may be that of an output which another run is about to put in place.
            if forget_absent and entry.source and not os.path.exists(self.path.parent / file_of(name)):  # noqa: PTH110
                continue
            yield _line(name, _facts(entry))
            yield from (_line(name, key, entry.messages[key]) for key in sorted(entry.messages))

    def _read(self) -> None:
        entries: dict[str, Entry] = {}
        messages: dict[str, dict[str, object]] = {}
        with suppress(OSError):
            lines = self.path.read_bytes().splitlines() if self.path.is_file() else []
            for line in filter(bytes.strip, lines):
                match _parsed(line):
                    case [".", "translated folder"]:
                        self.is_whole_folder = True
                    case [str(name), dict(facts)]:
                        entries[name] = _entry(facts)
                    case [str(name), dict(facts), dict(listed)]:
                        entries[name], messages[name] = _entry(facts), listed
                        self._appended = True
                    case [str(name), str(key), hashes]:
                        messages.setdefault(name, {})[key] = hashes
                    case _:
                        self.is_damaged |= line.strip() != _TITLE.strip().encode()
        self.entries = {
            name: replace(entries.get(name, Entry()), messages=messages.get(name, {}))
            for name in entries | messages
        }


def entry_name(file: str, language: str | None) -> str:
    """A file that holds many languages has an entry for each."""
    return f"{file}\t{language}" if language else file


def file_of(name: str) -> str:
    return name.partition("\t")[0]


def _line(*values: object) -> str:
    return json.dumps(values) + "\n"


def _parsed(line: bytes) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _facts(entry: Entry) -> dict[str, object]:
    return {name: value for name, value in vars(entry).items() if value and name != "messages"}


def _entry(facts: dict[str, Any]) -> Entry:
    """An entry that knows nothing, where a fact has the wrong type."""
    match {**vars(Entry()), **facts}:
        case {
            "outputs": [*outputs],
            "source": str(source),
            "options": str(options),
            "languages": [] | [str() | None, str() | None] as languages,
            "target": str(target),
            "flagged": int(flagged),
            "merged": bool(merged),
        }:
            return Entry(tuple(map(str, outputs)), source, options, tuple(languages), target, flagged, merged)
    return Entry()
