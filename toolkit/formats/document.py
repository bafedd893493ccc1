"""Takes one document, held in memory, through its format's module."""

import logging
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING

from seqedge.formats import limits
from seqedge.formats.catalogues.merge import Counts, Update
from seqedge.formats.registry import REGISTRY
from seqedge.formats.source import MalformedError, Source, known_language
from seqedge.runtime.errors import InputError
from seqedge.runtime.languages.codes import ENGLISH

if TYPE_CHECKING:
    from seqedge.translation.memory import Memory, Translate


@dataclass(frozen=True)
class TranslatedDocument:
    """The result of `translate_document`.

    Attributes:
        data: The translated file.
        flagged: The number of passages whose translation is in doubt. Each has been logged.
        record: For a catalogue, the hashes of its messages, which the next run's `Update` takes.
        interim_record: Hashes that fit both the old catalogue and `data`.
        counts: What became of a catalogue's messages.
    """

    data: bytes
    flagged: int = 0
    record: dict[str, str] = field(default_factory=dict)
    interim_record: dict[str, str] = field(default_factory=dict)
    counts: Counts = field(default_factory=Counts)


def translate_source(
    source: Source,
    kind: str,
    translate: "Translate",
    update: Update | None = None,
    memory: "Memory | None" = None,
) -> TranslatedDocument:
    """`translate` gets the passages. A catalogue is merged by `update`, and looks in `memory` first."""
    from seqedge.formats.passages.batch import Batch

    # Before a language is detected, only English labels are known.
    languages = source.language or ENGLISH, known_language(source.target)
    format, batch = REGISTRY[kind], Batch(translate, source.name, source.is_cell, languages)
    module, _, function = format.module.partition(":")
    rewrite = getattr(import_module(f"seqedge.formats.{module}"), function or "translate")
    try:
        if not format.is_catalogue:
            return TranslatedDocument(rewrite(source, batch), batch.flagged)
        from seqedge.formats.catalogues.catalogue import Catalogue

        catalogue = Catalogue(source, batch, update or Update(), memory)
        translated = rewrite(catalogue)
    except MalformedError as error:
        raise InputError(f"{error.located(source.name)}.") from None
    for notice in catalogue.notices():
        logging.getLogger("seqedge").warning("%s", notice)
    record = catalogue.merge.record
    return TranslatedDocument(
        translated, batch.flagged, record.final(), record.interim(), catalogue.merge.counts
    )


def size_limit(kind: str) -> int:
    return limits.ARCHIVE_BYTES if REGISTRY[kind].is_package else limits.TEXT_BYTES
