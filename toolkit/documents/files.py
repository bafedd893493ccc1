"""Translates one file, or one document held in memory."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from seqedge.documents import limits
from seqedge.documents.formats import format_of
from seqedge.files.writing import atomic_write, check_destination, refuse_overwrite
from seqedge.runtime.errors import InputError, UsageError
from seqedge.translation.options import TranslateArguments, TranslateOptions

if TYPE_CHECKING:
    from seqedge.translator import Translator


@dataclass(frozen=True)
class TranslatedDocument:
    data: bytes
    flagged: int = 0  # passages whose translation is in doubt; each has been logged


@dataclass(frozen=True)
class FileReport:
    input: Path
    output: Path
    flagged: int = 0
    error: str | None = None  # set by translate_folder, which goes on to the next file


def translate_document(
    translator: "Translator",
    data: bytes,
    *,
    format: str,
    name: str = "<stdin>",
    encoding: str | None = None,
    **arguments: Unpack[TranslateArguments],
) -> TranslatedDocument:
    """The same document in another language. `name` is for errors and notices."""
    from seqedge.documents.passages.batch import Batch
    from seqedge.documents.source import MalformedError, Source, language_tag

    kind = format_of(None, format)
    if kind is None:
        raise UsageError("Plain text isn't a document format. Use Translator.translate or translate_file.")
    if len(data) > _size_limit(kind):
        raise InputError(
            f"{name}: larger than {_size_limit(kind) // limits.MEGABYTE} MB, which is the limit."
        )
    options = TranslateOptions(**arguments)
    source_code, target_code = translator.languages(options.source, options.target)
    batch = Batch(partial(translator.translate_marked, **arguments), name)
    document = Source(data, name, source_code, language_tag(target_code, options.target), encoding)
    try:
        translated = import_module(f"seqedge.documents.formats.{kind}").translate(document, batch)
    except MalformedError as error:
        raise InputError(f"{name}{f':{error.line}' if error.line else ''}: {error}.") from None
    return TranslatedDocument(translated, batch.flagged)


def translate_file(
    translator: "Translator",
    input: str | PathLike[str],
    output: str | PathLike[str],
    *,
    format: str | None = None,
    encoding: str | None = None,
    **arguments: Unpack[TranslateArguments],
) -> FileReport:
    """Writes the whole translation or nothing. A file of no known format is read as plain text."""
    input, output = Path(input), Path(output)
    kind = format_of(input, format)
    refuse_overwrite(output, input)
    check_destination(output)
    try:
        if kind is None:
            from seqedge.files.text_file import translate_text_file

            flagged = translate_text_file(
                translator, input, output, TranslateOptions(**arguments), encoding=encoding
            )
            return FileReport(input, output, flagged)
        with input.open("rb") as file:
            data = file.read(min(input.stat().st_size or limits.ARCHIVE_BYTES, _size_limit(kind)) + 1)
        document = translate_document(
            translator, data, format=kind, name=str(input), encoding=encoding, **arguments
        )
        with atomic_write(output) as file:
            file.write(document.data)
    except OSError as error:
        raise InputError(f"Can't translate {input} into {output}: {error}.") from None
    return FileReport(input, output, document.flagged)


def _size_limit(kind: str) -> int:
    return limits.ARCHIVE_BYTES if kind == "docx" else limits.TEXT_BYTES
