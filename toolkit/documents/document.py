"""Translates one document held in memory."""

from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Unpack

from seqedge.documents import limits
from seqedge.documents.catalogues.update import Counts, Update
from seqedge.documents.formats import REGISTRY, format_of
from seqedge.runtime.errors import InputError, UsageError
from seqedge.translation.options import TranslateArguments, TranslateOptions

if TYPE_CHECKING:
    from seqedge.translator import Translator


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
    encoding: str | None = None,
    update: Update | None = None,
    **arguments: Unpack[TranslateArguments],
) -> TranslatedDocument:
    """The same document in another language. `name` is for errors and notices."""
    from seqedge.documents.passages.batch import Batch
    from seqedge.documents.source import MalformedError, Source, language_tag

    kind = format_of(None, format)
    if kind is None:
        raise UsageError("Plain text isn't a document format. Use Translator.translate or translate_file.")
    if len(data) > size_limit(kind):
        raise InputError(f"{name}: larger than {size_limit(kind) // limits.MEGABYTE} MB, which is the limit.")
    options = TranslateOptions(**arguments)
    source_code, target_code = translator.languages(options.source, options.target)
    batch = Batch(partial(translator.translate_marked, **arguments), name)
    document = Source(data, name, source_code, language_tag(target_code, options.target), encoding)
    try:
        translated = import_module(f"seqedge.documents.formats.{kind}").translate(document, batch)
    except MalformedError as error:
        raise InputError(f"{name}{f':{error.line}' if error.line else ''}: {error}.") from None
    return TranslatedDocument(translated, batch.flagged)


def size_limit(kind: str) -> int:
    return limits.ARCHIVE_BYTES if REGISTRY[kind].is_package else limits.TEXT_BYTES
