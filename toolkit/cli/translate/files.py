"""Requests that name a file, a folder or a format."""

import logging
import sys
from pathlib import Path

from seqedge.cli.translate.request import Request
from seqedge.documents.files import check_file, input_format, new_folders, update_file
from seqedge.documents.folders import check_folders, update_folder
from seqedge.documents.updating import entry_language, read_document, translated_document, update_document
from seqedge.files.compression import without_compression
from seqedge.files.outputs.output import claim
from seqedge.files.outputs.record import Entry
from seqedge.formats.registry import REGISTRY, TABLES, table_named
from seqedge.runtime.errors import UsageError


def checked_format(request: Request) -> str | None:
    """The input's format, after all that can be refused without a model."""
    kind = _format(request)
    request.check_for(kind)
    if request.is_folder and request.input:
        if request.output is None:
            raise UsageError("A folder is translated into another folder. Name it with -o.")
        check_folders(request.input, request.output)
        return None
    if kind and kind in TABLES and request.input:
        from seqedge.tables.updating import check_table

        check_table(request.job, request.input, kind)
    if request.output:
        check_file(request.job, request.input, request.output, kind)
    elif kind and sys.stdout.isatty():
        format = (REGISTRY | TABLES)[kind]
        if format.is_package or kind == "parquet":
            raise UsageError(f"{format.title} can't be shown on a terminal. Name the output with -o.")
    return kind


def translate_files(request: Request, kind: str | None) -> tuple[int, int]:
    """Returns the numbers of flagged lines, passages or cells, and of a folder's files that failed."""
    if request.is_folder and request.input and request.output:
        reports = update_folder(request.job, request.input, request.output)
        return sum(report.flagged for report in reports), sum(report.status == "failed" for report in reports)
    with new_folders(request.output.parent if request.output else Path()):
        return _translate(request, kind), 0


def _format(request: Request) -> str | None:
    files = request.job.files
    if request.is_folder:
        return None
    # A pipe has no name, so the output's says what kind of table it holds.
    named = request.output and table_named(without_compression(request.output).suffix)
    if named and files.column and not (request.input or files.format):
        return named
    return input_format(request.input, files.format, bool(files.column))


def _translate(request: Request, kind: str | None) -> int:
    if request.input and request.output and not request.explain:
        report = update_file(request.job, request.input, request.output, kind)
        if report.status == "unchanged":
            logging.getLogger("seqedge").info("%s is up to date.", request.output)
        return report.flagged
    if kind is None:
        from seqedge.cli.translate.lines import translate_lines

        return translate_lines(request)
    return _translate_table(request, kind) if kind in TABLES else _translate_document(request, kind)


def _translate_table(request: Request, kind: str) -> int:
    from seqedge.tables.updating import table_to_file, table_to_stream

    with request.open_input() as file:
        if request.output is None:
            return table_to_stream(request.job, file, request.input, kind, sys.stdout.buffer)
        with request.claim_output(request.output) as output:
            return table_to_file(request.job, file, request.input, kind, output, Entry())


def _translate_document(request: Request, kind: str) -> int:
    with request.open_input() as file:
        document = read_document(file, Path(request.name), kind)
    if request.output:
        with claim(request.output, request.input_files, language=entry_language(request.job, kind)) as output:
            return update_document(request.job, document, output).flagged
    translated = translated_document(request.job, document)
    sys.stdout.buffer.write(translated.data)
    sys.stdout.buffer.flush()
    return translated.flagged
