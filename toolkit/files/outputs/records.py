"""Which record an output is in: a file beside it that a team can share, or one in the user's cache."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from seqedge.files.outputs.hashes import hash_bytes
from seqedge.files.outputs.permissions import File
from seqedge.files.outputs.record import RECORD_NAME, Entry, Record, entry_name
from seqedge.runtime.cache_folder import cache_folder
from seqedge.runtime.errors import InputError

_VERSION_CONTROL = (".git", ".hg", ".svn", ".jj", ".bzr", ".fslckout")
_log = logging.getLogger("seqedge")


def is_under_version_control(path: Path) -> bool:
    marks = (folder / name for folder in path.resolve().parents for name in _VERSION_CONTROL)
    return any(map(os.path.exists, marks))


class Records:
    """The records that one run touches, each read once. Outputs are given as resolved paths."""

    def __init__(self, folder: Path | None = None) -> None:
        """`folder` is the output of a folder run, which has one record for all its files."""
        self._folder = folder.resolve() if folder else None
        self._shared: dict[Path, Record] = {}
        self._used: set[Record] = set()
        self._has_warned = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for record in self._used:
            with suppress(OSError, InputError):  # it is as valid untidy
                record.tidy(forget_absent=True)

    def entry(self, output: Path, language: str | None) -> Entry:
        if record := self._listing(output, language):
            self._used.add(record)
            return record.entries[_name(record, output, language)]
        return Record(_private_path(output, language)).entries.get("", Entry())

    def should_move(self, output: Path, language: str | None, share: bool) -> bool:
        """Whether an entry that is in the user's cache belongs beside the output by now."""
        return not self._listing(output, language) and self._new_home(output, share) is not None

    def save(
        self, output: Path, language: str | None, entry: Entry, share: bool, inputs: Sequence[File]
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
                own = Record(private)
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

    def _listing(self, output: Path, language: str | None) -> Record | None:
        records = map(self._in_folder, output.parents)
        return next((record for record in records if _name(record, output, language) in record.entries), None)

    def _new_home(self, output: Path, share: bool) -> Record | None:
        if self._folder and output.is_relative_to(self._folder):
            return self._in_folder(self._folder)
        beside = self._in_folder(output.parent)
        return beside if share or beside.path.is_file() else None

    def _in_folder(self, folder: Path) -> Record:
        if folder not in self._shared:
            record = self._shared[folder] = Record(folder / RECORD_NAME)
            if record.is_damaged:
                _log.warning(
                    "%s has damaged lines. What they stood for counts as people's work.", record.path
                )
        return self._shared[folder]


def _name(record: Record, output: Path, language: str | None) -> str:
    return entry_name(output.relative_to(record.path.parent).as_posix(), language)


def _private_path(output: Path, language: str | None) -> Path:
    return cache_folder() / "outputs" / hash_bytes([os.fsencode(entry_name(str(output), language))])
