"""Sends a request to the code for its kind of input."""

import sys
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from seqedge.cli.redirection import is_open_as
from seqedge.cli.translate.request import Request
from seqedge.files.writing import atomic_write
from seqedge.runtime.errors import InputError, UsageError


def run_request(request: Request) -> int:
    """Returns the number of flagged lines or passages."""
    request.check_files()
    if is_open_as(request.output, sys.stdout):
        # Renaming a new file over /dev/stdout's target would lose what was written there before.
        request = replace(request, output=None)
    is_folder = request.input is not None and request.input.is_dir()
    document = None if is_folder else _document_format(request)
    if is_folder or document:
        request.check_for_documents()
        return _translate_document(request, document) if document else _translate_folder(request)
    from seqedge.cli.translate.lines import translate_lines

    request.check_for_text()
    return translate_lines(request)


def _document_format(request: Request) -> str | None:
    if request.input is None and request.format is None:
        return None
    from seqedge.documents import format_of

    return format_of(request.input, request.format)


def _translate_document(request: Request, format: str) -> int:
    from seqedge.documents import translate_document, translate_file

    options = _document_options(request)
    if request.input and request.output:
        return translate_file(request.load(), request.input, request.output, format=format, **options).flagged
    if format == "docx" and not request.output and sys.stdout.isatty():
        raise UsageError("A DOCX file can't be shown on a terminal. Name the output with -o.")
    with ExitStack() as stack:
        data = request.open(stack).read()
        document = translate_document(request.load(), data, format=format, name=request.name, **options)
        output = stack.enter_context(atomic_write(request.output)) if request.output else sys.stdout.buffer
        output.write(document.data)
        output.flush()
    return document.flagged


def _translate_folder(request: Request) -> int:
    from seqedge.documents import translate_folder

    if request.input is None or request.output is None:
        raise UsageError("A folder is translated into another folder. Name it with -o.")
    reports = translate_folder(
        request.load(), request.input, request.output, format=request.format, **_document_options(request)
    )
    if failed := sum(report.error is not None for report in reports):
        raise InputError(f"{failed} of {len(reports)} files could not be translated.")
    return sum(report.flagged for report in reports)


def _document_options(request: Request) -> dict[str, Any]:
    names = ("source", "target", "encoding", "beam", "decoding", "glossary")
    return {name: getattr(request, name) for name in names}
