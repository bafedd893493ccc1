"""Sends each request to the code for its kind of input."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seqedge.cli.translate.request import Request
from seqedge.documents.files import check_file, input_format, new_folders, update_file
from seqedge.documents.folders import check_folders, update_folder
from seqedge.documents.formats import REGISTRY
from seqedge.documents.updating import entry_language, read_document, translated_document, update_document
from seqedge.files.outputs.output import claim
from seqedge.runtime.errors import UsageError


@dataclass
class Outcome:
    flagged: int = 0  # lines or passages
    failed: int = 0  # files of a folder; each has been logged


def run_requests(requests: Sequence[Request]) -> Outcome:
    """Checks them all before a model is loaded for any."""
    kinds = list(map(_checked_format, requests))
    requests[0].hint_at_input_option()
    outcome = Outcome()
    for request, kind in zip(requests, kinds, strict=True):
        if request.is_folder and request.input and request.output:
            reports = update_folder(request.job, request.input, request.output)
            outcome.flagged += sum(report.flagged for report in reports)
            outcome.failed += sum(report.status == "failed" for report in reports)
        else:
            with new_folders(request.output.parent if request.output else Path()):
                outcome.flagged += _translate(request, kind)
    return outcome


def _checked_format(request: Request) -> str | None:
    request.check_inputs(*request.other_inputs)
    kind = None if request.is_folder else input_format(request.input, request.job.files.format)
    request.check_patterns(kind)
    if request.is_folder or kind:
        request.check_for_documents()
    else:
        request.check_for_text()
    request.check_explain()
    if request.is_folder and request.input:
        if request.output is None:
            raise UsageError("A folder is translated into another folder. Name it with -o.")
        check_folders(request.input, request.output)
    elif request.output:
        check_file(request.job, request.input, request.output, kind)
    elif kind and REGISTRY[kind].is_package and sys.stdout.isatty():
        raise UsageError(f"{REGISTRY[kind].title} can't be shown on a terminal. Name the output with -o.")
    return kind


def _translate(request: Request, kind: str | None) -> int:
    """Returns the number of flagged lines or passages."""
    if request.input and request.output and not request.explain:
        report = update_file(request.job, request.input, request.output, kind)
        if report.status == "unchanged":
            logging.getLogger("seqedge").info("%s is up to date.", request.output)
        return report.flagged
    if kind is None:
        from seqedge.cli.translate.lines import translate_lines

        return translate_lines(request)
    with request.open_input() as file:
        document = read_document(file, Path(request.name), kind)
    if request.output:
        with claim(request.output, request.input_files, language=entry_language(request.job, kind)) as output:
            return update_document(request.job, document, output).flagged
    translated = translated_document(request.job, document)
    sys.stdout.buffer.write(translated.data)
    sys.stdout.buffer.flush()
    return translated.flagged
