"""Translates a tree of files with one loaded model."""

import logging
import os
import shutil
from collections.abc import Iterator
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from seqedge.documents.files import FileReport, translate_file
from seqedge.documents.formats import format_by_extension, format_named
from seqedge.files.charsets import check_encoding
from seqedge.files.writing import atomic_write, refuse_overwrite
from seqedge.runtime.errors import InputError, UsageError
from seqedge.translation.options import TranslateArguments, TranslateOptions

if TYPE_CHECKING:
    from seqedge.translator import Translator

_log = logging.getLogger("seqedge")
_NAMED_IN_A_NOTICE = 5


def translate_folder(
    translator: "Translator",
    input: str | PathLike[str],
    output: str | PathLike[str],
    *,
    format: str | None = None,
    encoding: str | None = None,
    **arguments: Unpack[TranslateArguments],
) -> list[FileReport]:
    """One report for each file that was translated or failed. A bad file doesn't stop the rest.

    Files of no known format are copied, so that links to them still work. With `format`, only the files of
    that format are taken.
    """
    input, output = Path(input), Path(output)
    only = format_named(format) if format else None
    _check_folders(input, output)
    # A fault in the options would otherwise be reported once for every file.
    check_encoding(encoding)
    options = TranslateOptions(**arguments)
    options = options.with_files_read(*translator.languages(options.source, options.target))
    translator.translate_marked([], **options.arguments)
    translate = partial(translate_file, translator, encoding=encoding, **options.arguments)
    unreadable: list[OSError] = []
    paths = [path for path in _files(input, output, unreadable) if only in (None, format_by_extension(path))]
    if not any(map(format_by_extension, paths)):
        raise InputError(f"{input} holds no {only or 'translatable'} files.")
    originals = {path.resolve() for path in paths}
    reports = [_failure(Path(error.filename), output, error) for error in unreadable]
    copied = []
    for path in paths:
        destination = output / path.relative_to(input)
        try:
            if destination.resolve() in originals:
                raise InputError(f"{path}: its output {destination} is also an input.")
            destination.parent.mkdir(parents=True, exist_ok=True)
            if format_by_extension(path):
                reports.append(translate(path, destination))
            else:
                _copy(path, destination)
                copied.append(str(path.relative_to(input)))
        except Exception as error:  # whatever one file provokes, the others are still due
            reports.append(_failure(path, destination, error))
    if copied:
        more = f" and {len(copied) - _NAMED_IN_A_NOTICE} more" if len(copied) > _NAMED_IN_A_NOTICE else ""
        _log.warning("Copied without translation: %s%s", ", ".join(copied[:_NAMED_IN_A_NOTICE]), more)
    return reports


def _check_folders(input: Path, output: Path) -> None:
    if not input.is_dir():
        raise InputError(f"{input} is not a folder.")
    if output.exists() and not output.is_dir():
        raise UsageError(f"The output {output} is a file. A folder is translated into a folder.")
    if output.exists() and output.samefile(input):
        raise UsageError(f"The output {output} is also the input. Choose another folder.")


def _files(input: Path, output: Path, unreadable: list[OSError]) -> Iterator[Path]:
    """In a fixed order, without hidden files, Word's lock files, or an output folder inside the input."""
    root = input.resolve()
    for folder, folders, files in os.walk(input, onerror=unreadable.append):
        wanted = []
        for name in sorted([*folders, *files]):
            path = Path(folder, name)
            if name.startswith((".", "~$")) or (output.exists() and path.exists() and path.samefile(output)):
                continue
            if path.is_dir() and not path.is_symlink():
                wanted.append(name)
            elif path.is_file() and path.resolve().is_relative_to(root):
                yield path
            else:
                _log.warning("%s: skipped, as it is a link to elsewhere or not a regular file", path)
        folders[:] = wanted


def _copy(path: Path, destination: Path) -> None:
    refuse_overwrite(destination, path)
    with path.open("rb") as original, atomic_write(destination) as copy:
        shutil.copyfileobj(original, copy)


def _failure(path: Path, destination: Path, error: Exception) -> FileReport:
    message = str(error) if str(path) in str(error) else f"{path}: {error}"
    _log.error("%s", message)
    return FileReport(path, destination, error=message)
