"""Plain text, from arguments, a file or a pipe."""

import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from seqedge.cli.translate.request import Request
from seqedge.files.blocks import count_lines, read_blocks
from seqedge.files.compression import decompressed
from seqedge.files.lines import Line
from seqedge.files.table_signs import refusing_tables
from seqedge.files.text_file import TextJob
from seqedge.runtime.progress import progress_bar
from seqedge.runtime.results import Translation
from seqedge.runtime.text.split.wrapping import unwrap
from seqedge.translation.texts import checked_text
from seqedge.translator import LONG_INPUT


def translate_lines(request: Request) -> int:
    """Returns the number of flagged lines."""
    texts = list(map(checked_text, request.arguments))
    join_lines = request.job.joining(request.input)
    with ExitStack() as stack:
        if texts:
            total, is_long = len(texts), len(texts) >= LONG_INPUT
        else:
            stream = stack.enter_context(request.open_input())
            total = count_lines(stream, request.name) if sys.stderr.isatty() and not join_lines else 0
            # A pipe's length is unknown. Its bar would get between a terminal's lines, so it needs a file.
            is_long = total >= LONG_INPUT or not (
                total or stream.isatty() or (sys.stdout.isatty() and not request.output)
            )
            blocks = decompressed(read_blocks(stream), request.name)
            if (
                request.job.files.format is None
                and not stream.isatty()
                and not (request.input and request.input.is_file())
            ):
                blocks = refusing_tables(blocks, request.name)
        translator, options = request.job.started
        advance = None
        if is_long and not request.stream:
            advance = stack.enter_context(progress_bar("Translating", total or None, "lines"))
        job = TextJob(translator.start(options, advance), request.name, request.job.files.as_json)
        if texts:
            lines = [
                Line(number, unwrap(text) if join_lines else text, "\n")
                for number, text in enumerate(texts, 1)
            ]
            groups = iter([lines])
        else:
            groups = job.read(blocks, encoding=request.encoding, join_lines=join_lines)
        if request.explain:
            return _write_explained(request, job, groups, request.explain)
        if request.output:
            from seqedge.files.outputs.record import Entry

            return job.to_file(groups, stack.enter_context(request.claim_output(request.output)), Entry())
        return (job.to_stream_live if request.stream else job.to_stream)(groups, sys.stdout.buffer)


def _write_explained(request: Request, job: TextJob, groups: Iterable[list[Line]], page: Path) -> int:
    """Never resumes, as the page needs every line to pass through the model."""
    from seqedge.explaining import check_size
    from seqedge.explaining.page import render_page

    lines: list[Line] = []
    for group in groups:
        lines += group
        check_size([line.text for line in lines])
    translations: list[Translation] = []
    job = replace(job, on_translation=translations.append)
    job.call.keep_history()
    with request.claim_output(page) as claimed, claimed.write() as file, request.open_output() as output:
        flagged = (job.to_stream_live if request.stream else job.to_stream)([lines], output)
        file.write(render_page(translations, job.call.explanations()).encode())
    return flagged
