"""Translates one document held in memory."""

import logging
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from seqedge.formats import limits
from seqedge.formats.catalogues.update import BILINGUAL, Counts, Update
from seqedge.formats.registry import REGISTRY, format_of
from seqedge.runtime.errors import InputError, UsageError
from seqedge.translation.options import TranslateArguments, TranslateOptions

if TYPE_CHECKING:
    from seqedge.translator import Translator

_log = logging.getLogger("seqedge")


@dataclass(frozen=True)
class TranslatedDocument:
    data: bytes
    flagged: int = 0  # passages whose translation is in doubt; each has been logged
    # The rest is for catalogues. A record holds hashes of the messages, for the next run's `Update`.
    record: dict[str, str] = field(default_factory=dict)
    interim_record: dict[str, str] = field(default_factory=dict)  # fits both the old output and `data`
    counts: Counts = field(default_factory=Counts)


def translate_document(
    translator: "Translator",
    data: bytes,
    *,
    format: str,
    name: str = "<stdin>",
    path: Path | None = None,
    encoding: str | None = None,
    update: Update | None = None,
    **arguments: Unpack[TranslateArguments],
) -> TranslatedDocument:
    """The same document in another language. `name` is for errors and notices.

    With `path`, a Markdown page follows the settings of the site that it lies in. Without, no file is read
    for it. With `update`, a catalogue is merged with its existing translation.
    """
    from seqedge.formats.catalogues.catalogue import Catalogue
    from seqedge.formats.passages.batch import Batch
    from seqedge.formats.source import MalformedError, Source, language_tag

    kind = format_of(None, format)
    if kind is None:
        raise UsageError("Plain text isn't a document format. Use Translator.translate or translate_file.")
    if update and update.in_place and kind not in BILINGUAL:
        raise UsageError(
            f"{name} holds one language, so translating it in place would lose it. Choose another output."
        )
    if len(data) > size_limit(kind):
        raise InputError(f"{name}: larger than {size_limit(kind) // limits.MEGABYTE} MB, which is the limit.")
    options = TranslateOptions(**arguments)
    source_code, target_code = translator.languages(options.source, options.target)
    document = Source(data, name, source_code, language_tag(target_code, options.target), encoding, path)
    module, _, function = REGISTRY[kind].module.partition(":")
    translate = getattr(import_module(f"seqedge.formats.{module}"), function or "translate")
    if REGISTRY[kind].is_catalogue:
        options = replace(options, memory=options.load_memory(source_code, target_code))
    batch = Batch(partial(translator.translate_marked, **options.arguments), name)
    try:
        if not REGISTRY[kind].is_catalogue:
            return TranslatedDocument(translate(document, batch), batch.flagged)
        job = Catalogue(document, batch, update or Update(), options.load_memory(source_code, target_code))
        translated = translate(job)
    except MalformedError as error:
        raise InputError(f"{name}{f':{error.line}' if error.line else ''}: {error}.") from None
    for notice in job.notices():
        _log.warning("%s", notice)
    record = job.merge.record
    return TranslatedDocument(translated, batch.flagged, record.final(), record.interim(), job.merge.counts)


def size_limit(kind: str) -> int:
    return limits.ARCHIVE_BYTES if REGISTRY[kind].is_package else limits.TEXT_BYTES
