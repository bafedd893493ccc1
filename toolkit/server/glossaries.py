"""The glossaries that clients make through DeepL's API."""

import csv
import io
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from seqedge.io.writing import atomic_write, check_destination
from seqedge.runtime.errors import InputError
from seqedge.runtime.text.protect.glossary import MAX_TERM_LENGTH, Glossary
from seqedge.server.errors import Refusal, log

MOST_GLOSSARIES = 1000
MOST_CHARACTERS = 5_000_000  # in all their entries

_QUOTA_EXCEEDED = 456  # DeepL's own status, which its clients don't retry


@dataclass(frozen=True)
class Dictionary:
    """A glossary's entries for one pair of languages."""

    source: str
    target: str
    entries: dict[str, str]

    @cached_property
    def terms(self) -> Glossary:
        return Glossary(self.entries)

    @cached_property
    def tsv(self) -> str:
        return "\n".join(f"{source}\t{target}" for source, target in self.entries.items())


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(frozen=True)
class StoredGlossary:
    name: str
    dictionaries: tuple[Dictionary, ...]
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    created: str = field(default_factory=_now)

    def find(self, source: str, target: str) -> Dictionary | None:
        return next((own for own in self.dictionaries if (own.source, own.target) == (source, target)), None)


_FILE = TypeAdapter(list[StoredGlossary])


class Glossaries:
    """A change replaces the whole mapping, so readers need no lock. It writes the file, off the loop."""

    def __init__(self, file: Path | None = None) -> None:
        self._file, self._lock = file, threading.Lock()
        self._stored: dict[str, StoredGlossary] = {}
        if file is None:
            return
        check_destination(file)
        try:
            if file.exists():
                self._stored = {each.id: each for each in _FILE.validate_json(file.read_bytes())}
        except ValidationError:
            raise InputError(f"{file} is not a server's file of glossaries. Name another.") from None

    def all(self) -> list[StoredGlossary]:
        return list(self._stored.values())

    def get(self, id: str) -> StoredGlossary:
        if (glossary := self._stored.get(id)) is None:
            raise Refusal(404, "There is no such glossary.")
        return glossary

    def add(self, glossary: StoredGlossary) -> StoredGlossary:
        with self._lock:
            self._save(self._stored | {glossary.id: glossary})
        return glossary

    def change(self, id: str, edit: Callable[[StoredGlossary], StoredGlossary]) -> StoredGlossary:
        with self._lock:
            glossary = edit(self.get(id))
            self._save(self._stored | {id: glossary})
        return glossary

    def remove(self, id: str) -> None:
        with self._lock:
            removed = self.get(id)
            self._save({key: glossary for key, glossary in self._stored.items() if glossary is not removed})

    def _save(self, stored: dict[str, StoredGlossary]) -> None:
        characters = sum(len(each.tsv) for glossary in stored.values() for each in glossary.dictionaries)
        if len(stored) > MOST_GLOSSARIES or characters > MOST_CHARACTERS:
            raise Refusal(_QUOTA_EXCEEDED, "The server holds as many glossaries as it may. Delete some.")
        if self._file:
            try:
                with atomic_write(self._file) as file:
                    file.write(_FILE.dump_json(list(stored.values())))
            except (OSError, InputError) as error:
                log.error("Can't save the glossaries: %s", error)
                raise Refusal(503, "The server can't save its glossaries. Its log has the cause.") from None
        self._stored = stored


def read_entries(text: str, format: str, languages: tuple[str, str]) -> dict[str, str]:
    """TSV has no quoting. A CSV row may add two languages, and is left out if they are not these."""
    file = io.StringIO(text.removeprefix("\ufeff"), newline="")
    reader = csv.reader(file) if format == "csv" else csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
    entries: dict[str, str] = {}
    try:
        for row in reader:
            cells = [" ".join(cell.split()) for cell in row]
            if format == "csv" and len(cells) == 4:
                cells = cells[:2] if (cells[2].lower(), cells[3].lower()) in (languages, ("", "")) else []
            if not any(cells):
                continue
            if len(cells) != 2 or not all(cells):
                raise csv.Error("an entry is a term and its translation")
            if len(cells[0]) > MAX_TERM_LENGTH:
                raise csv.Error(f"a term has at most {MAX_TERM_LENGTH} characters")
            if entries.setdefault(cells[0], cells[1]) != cells[1]:
                raise csv.Error("this term already has another translation")
    except csv.Error as error:
        raise InputError(f"Line {reader.line_num} of the entries: {error}.") from None
    if not entries:
        raise InputError("The glossary has no entries for its languages.")
    return entries
