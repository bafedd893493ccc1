"""Sends a request to the code for its kind of input."""

import sys

from seqedge.cli.translate.request import Request
from seqedge.runtime.errors import InputError, UsageError


def run_request(request: Request) -> int:
    """Returns the number of flagged lines or passages."""
    request.check_files()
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

    arguments = request.options.arguments
    if request.input and request.output:
        report = translate_file(
            request.load(),
            request.input,
            request.output,
            format=format,
            encoding=request.encoding,
            **arguments,
        )
        return report.flagged
    if format == "docx" and not request.output and sys.stdout.isatty():
        raise UsageError("A DOCX file can't be shown on a terminal. Name the output with -o.")
    with request.open_input() as file:
        data = file.read()
    document = translate_document(
        request.load(), data, format=format, name=request.name, encoding=request.encoding, **arguments
    )
    with request.open_output() as output:
        output.write(document.data)
        output.flush()
    return document.flagged


def _translate_folder(request: Request) -> int:
    from seqedge.documents import translate_folder

    if request.input is None or request.output is None:
        raise UsageError("A folder is translated into another folder. Name it with -o.")
    reports = translate_folder(
        request.load(),
        request.input,
        request.output,
        format=request.format,
        encoding=request.encoding,
        **request.options.arguments,
    )
    if failed := sum(report.error is not None for report in reports):
        raise InputError(f"{failed} of {len(reports)} files could not be translated.")
    return sum(report.flagged for report in reports)
