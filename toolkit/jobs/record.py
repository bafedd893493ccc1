"""The files in which seqedge remembers what it wrote, as hashes.

A record lies beside its outputs, where a team can share it, or else in the user's cache.

Each line is a JSON array that stands alone, so a damaged line or a merge conflict costs only itself:

    [name, {facts}]               an output, by its path from the record's folder
    [name, key, hashes]           one message of that output, if it is a catalogue
    [name, {facts}, {messages}]   both at once, replacing all earlier lines of that name

A run appends lines of the third kind, and sorts them into the first two when it ends.
"""

import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from seqedge.io.streams import hash_bytes
from seqedge.io.writing import File, atomic_write, lock_file, locked, restrict
from seqedge.runtime.cache_folder import cache_folder
from seqedge.runtime.errors import InputError

RECORD_NAME = ".seqedge-record"

_TITLE = "# Hashes of what seqedge wrote, to tell people's edits from its own work. Commit this file.\n"
_WHOLE_FOLDER = '[".", "translated folder"]\n'
_WAIT_SECONDS = 60
_VERSION_CONTROL = (".git", ".hg", ".svn", ".jj", ".bzr", ".fslckout")
_log = logging.getLogger("seqedge")


@dataclass(frozen=True)
class OutputEntry:
    """What is known of one output. Every string but the languages is a hash."""

    outputs: tuple[str, ...] = ()  # two while the output is being replaced, as a kill may leave either
    source: str = ""  # empty where the input can't be read twice
    options: str = ""
    languages: tuple[str | None, ...] = ()  # the model's codes for the source and the target
    target: str = ""  # the code of the language that was asked for
    flagged: int = 0
    merged: bool = False  # it is a catalogue that holds more than seqedge's own work
    outdated: str = ""  # of an edited document: its changed source and itself, when that was last reported
    messages: Mapping[str, object] = field(default_factory=dict)


class RecordFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries: dict[str, OutputEntry] = {}
        self.is_whole_folder = False  # its folder is the output of a folder run
        self.is_damaged = False
        self._appended = False
        self._read()

    def append(self, name: str, entry: OutputEntry, inputs: Sequence[File] = ()) -> None:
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
        entries: dict[str, OutputEntry] = {}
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
            name: replace(entries.get(name, OutputEntry()), messages=messages.get(name, {}))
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


def _facts(entry: OutputEntry) -> dict[str, object]:
    return {name: value for name, value in vars(entry).items() if value and name != "messages"}


def _entry(facts: dict[str, Any]) -> OutputEntry:
    """An entry that knows nothing, where a fact has the wrong type."""
    match {**vars(OutputEntry()), **facts}:
        case {
            "outputs": [*outputs],
            "source": str(source),
            "options": str(options),
            "languages": [] | [str() | None, str() | None] as languages,
            "target": str(target),
            "flagged": int(flagged),
            "merged": bool(merged),
            "outdated": str(outdated),
        }:
            return OutputEntry(
                tuple(map(str, outputs)), source, options, tuple(languages), target, flagged, merged, outdated
            )
    return OutputEntry()


def is_under_version_control(path: Path) -> bool:
    marks = (folder / name for folder in path.resolve().parents for name in _VERSION_CONTROL)
    return any(map(os.path.exists, marks))


class Records:
    """The records that one run touches, each read once. Outputs are given as resolved paths."""

    def __init__(self, folder: Path | None = None) -> None:
        """`folder` is the output of a folder run, which has one record for all its files."""
        self._folder = folder.resolve() if folder else None
        self._shared: dict[Path, RecordFile] = {}
        self._used: set[RecordFile] = set()
        self._has_warned = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for record in self._used:
            with suppress(OSError, InputError):  # it is as valid untidy
                record.tidy(forget_absent=True)

    def entry(self, output: Path, language: str | None) -> OutputEntry:
        if record := self._listing(output, language):
            self._used.add(record)
            return record.entries[_name(record, output, language)]
        return RecordFile(_private_path(output, language)).entries.get("", OutputEntry())

    def should_move(self, output: Path, language: str | None, share: bool) -> bool:
        """Whether an entry that is in the user's cache belongs beside the output by now."""
        return not self._listing(output, language) and self._new_home(output, share) is not None

    def save(
        self, output: Path, language: str | None, entry: OutputEntry, share: bool, inputs: Sequence[File]
    ) -> None:
        """`share` starts a record beside the output, if no shared one lists it."""
        private = _private_path(output, language)
        record = self._listing(output, language) or self._new_home(output, share)
        try:
            if record:
                self._used.add(record)
                record.is_whole_folder |= record.path.parent == self._folder
                # The hash of a short message can be guessed, so it is as private as the message.
                record.append(_name(record, output, language), entry, inputs if entry.messages else ())
                with suppress(OSError):
                    private.unlink()
            else:
                private.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                own = RecordFile(private)
                own.append("", entry)
                own.tidy(forget_absent=False)
        except OSError as error:
            if not self._has_warned:
                _log.warning(
                    "Can't write the record %s: %s. The next run will take %s for a person's work.",
                    record.path if record else private.parent,
                    error.strerror,
                    output.name,
                )
            self._has_warned = True

    def _listing(self, output: Path, language: str | None) -> RecordFile | None:
        records = map(self._in_folder, output.parents)
        return next((record for record in records if _name(record, output, language) in record.entries), None)

    def _new_home(self, output: Path, share: bool) -> RecordFile | None:
        if self._folder and output.is_relative_to(self._folder):
            return self._in_folder(self._folder)
        beside = self._in_folder(output.parent)
        return beside if share or beside.path.is_file() else None

    def _in_folder(self, folder: Path) -> RecordFile:
        if folder not in self._shared:
            record = self._shared[folder] = RecordFile(folder / RECORD_NAME)
            if record.is_damaged:
                _log.warning(
                    "%s has damaged lines. What they stood for counts as people's work.", record.path
                )
        return self._shared[folder]


def _name(record: RecordFile, output: Path, language: str | None) -> str:
    return entry_name(output.relative_to(record.path.parent).as_posix(), language)


def _private_path(output: Path, language: str | None) -> Path:
    return cache_folder() / "outputs" / hash_bytes([os.fsencode(entry_name(str(output), language))])
