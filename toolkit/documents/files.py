"""Translates one file into another."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from seqedge.documents import limits
from seqedge.documents.document import size_limit, translate_document
from seqedge.documents.formats import format_of
from seqedge.files.writing import atomic_write, check_destination, refuse_overwrite
from seqedge.runtime.errors import InputError
from seqedge.translation.options import TranslateArguments, TranslateOptions

if TYPE_CHECKING:
    from seqedge.translator import Translator


@dataclass(frozen=True)
class FileReport:
    input: Path
    output: Path
    flagged: int = 0
    error: str | None = None  # set by translate_folder, which goes on to the next file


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
            data = file.read(min(input.stat().st_size or limits.ARCHIVE_BYTES, size_limit(kind)) + 1)
        document = translate_document(
            translator, data, format=kind, name=str(input), encoding=encoding, **arguments
        )
        with atomic_write(output) as file:
            file.write(document.data)
    except OSError as error:
        raise InputError(f"Can't translate {input} into {output}: {error}.") from None
    return FileReport(input, output, document.flagged)
