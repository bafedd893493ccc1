"""The streaming job, for plain text and tables alike.

A format gives chunks of rows. Their cells are cut into windows, and each window is translated or found in
the journal. A chunk is written before the next is read, so memory doesn't grow with the input.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from seqedge.formats.source import known_language
from seqedge.formats.streamed import CHUNK_ROWS, Chunk, Rows, in_chunks
from seqedge.formats.text import PlainText, join_wrapped, whole_sentences
from seqedge.io.encodings import Language, decode_stream
from seqedge.io.lines import Line, split_lines
from seqedge.io.streams import (
    MAGIC_BYTES,
    compressing,
    compression_by_name,
    compression_in,
    count_lines,
    decompressing,
)
from seqedge.jobs.detect_format import refusing_data, table_by_content
from seqedge.jobs.job import FileJob, FileOptions, Input
from seqedge.jobs.journal import Journal, open_journal
from seqedge.jobs.outputs import Output, open_output
from seqedge.jobs.record import OutputEntry
from seqedge.jobs.windows import TranslateWindow, Window, WindowTranslator
from seqedge.runtime.errors import InputError, SourceTooLongError, UsageError, needing_extra
from seqedge.runtime.media.files import can_rewind
from seqedge.runtime.progress import progress_bar, progress_bars_shown
from seqedge.runtime.results import Translation
from seqedge.runtime.text.check.flags import describe
from seqedge.runtime.text.split.wrapping import unwrap
from seqedge.translation.options import is_auto
from seqedge.translation.texts import LONG_INPUT, WINDOW_TEXTS, LineMeter, checked_text, has_letters, windows

_FIRST_WINDOW = 128  # texts. Windows then double, so a kill loses little, early or late
_log = logging.getLogger("seqedge")


def translate_stream(
    job: FileJob, input: Input, kind: str, output: Output | BinaryIO, entry: OutputEntry | None = None
) -> int:
    """Returns the number of flagged cells and bad rows. `entry` is what the record will say of the output."""
    is_saved = isinstance(output, Output) and not (output.is_device or job.explain)
    with input.open() as file, ExitStack() as stack:
        counts_lines = progress_bars_shown() and kind != "parquet" and not job.options.join_lines
        total = len(input.texts) or (count_lines(file, input.name) if counts_lines else 0)
        # pandas' users write rows.parquet.gz for a Parquet file that is compressed inside.
        is_bare = kind == "parquet" and compression_by_name(input.path or Path()) and not compression_in(file)
        rows = stack.enter_context(open_rows(job, input, file, kind, is_saved))
        meter, total = LineMeter(), getattr(rows, "rows", total)
        translate = job.actors or WindowTranslator(*job.started, meter.count)
        # A bar would get between the lines on a terminal.
        is_watched = file.isatty() or (not isinstance(output, Output) and output.isatty())
        if not (is_watched or job.stream or 0 < total < LONG_INPUT):
            unit = "lines" if kind == "text" else "rows"
            meter.advance = stack.enter_context(progress_bar("Translating", total or None, unit))
        if job.explain or job.stream:
            translate = stack.enter_context(_showing_the_model(job, input, translate, output))
        run = _Run(input.name, translate, meter)
        if isinstance(output, Output):
            run.journal = stack.enter_context(open_journal(output.path, job)) if is_saved else None
            sink = stack.enter_context(output.write(entry, count_flagged=lambda: run.flagged))
            written = stack.enter_context(compressing(sink, Path() if is_bare else output.path))
        else:
            sink = written = output
        rows.write(run.filled(in_windows(rows, kind, job.options, is_saved), sink.flush), written)
        sink.flush()
    return run.flagged


@contextmanager
def open_rows(job: FileJob, input: Input, file: BinaryIO, kind: str, is_saved: bool) -> Iterator[Rows]:
    """Refuses a table that lacks the job's columns."""
    options = job.options
    if kind != "text":
        with open_table(options, input, file, kind, job.source_language) as table:
            yield table
        return
    groups: Iterable[list[Line]] = read_text(options, input, file, job.source_language)
    if job.explain:
        groups = _within_limit_of_a_page(groups)
    if job.stream:
        groups = ([line] for group in groups for line in group)
    elif is_saved:  # a resumed job must find the same windows, however a pipe delivers the lines
        groups = in_chunks(chain.from_iterable(groups), lambda line: len(line.text))
    yield PlainText(
        groups, "endings" if job.stream else "json" if options.as_json else "text", options.memory is not None
    )


def read_text(options: FileOptions, input: Input, file: BinaryIO, language: Language) -> Iterator[list[Line]]:
    """The lines, in the groups in which they arrive."""
    joining = options.joining(input)
    if input.texts:
        texts = (unwrap(text) if joining else text for text in map(checked_text, input.texts))
        return iter([[Line(number, text, "\n") for number, text in enumerate(texts, 1)]])
    blocks = input.blocks(file)
    if options.format is None and not (input.is_file or file.isatty()):
        blocks = refusing_data(blocks, input.name)
    chunks = decode_stream(blocks, name=input.name, language=language, encoding=options.encoding)
    groups = split_lines(chunks, input.name)
    return (
        whole_sentences(groups)
        if joining is None
        else join_wrapped(groups, input.name)
        if joining
        else groups
    )


@contextmanager
def open_table(
    options: FileOptions, input: Input, file: BinaryIO, kind: str, language: Language
) -> Iterator[Rows]:
    from seqedge.formats.tables.csv import CsvTable
    from seqedge.formats.tables.json_lines import JsonLinesTable
    from seqedge.formats.tables.table import Columns, TextInput

    columns = Columns.of(options.column, options.add_columns, options.target)
    if kind == "parquet":
        with needing_extra("parquet", "Parquet"):
            from seqedge.formats.tables.parquet import ParquetTable
        if not can_rewind(file):
            raise InputError(
                "Parquet is read from its end, which a pipe doesn't allow. Name a file as `input`."
            )
        with ExitStack() as stack:
            if codec := input.data is None and compression_in(file):
                file = stack.enter_context(decompressing(file, codec, input.name))
            yield ParquetTable(file, input.name, columns, is_compressed=bool(codec))
        return
    blocks, start = input.blocks(file), b""
    while len(start) < MAGIC_BYTES and (block := next(blocks, b"")):  # enough for a byte-order mark
        start += block
    if table_by_content(start) == "parquet":
        raise InputError(f"{input.name} holds Parquet. Read it as that with `format='parquet'`.")
    text = TextInput(chain([start], blocks), input.name, language, options.encoding)
    if kind == "jsonl" or (options.format is None and text.starts_with(r'\s*(?:\[\s*)?\{\s*"')):
        yield JsonLinesTable(text, columns)
    else:
        yield CsvTable(text, columns, "\t" if kind == "tsv" else ",")


def in_windows(
    rows: Rows, kind: str, options: FileOptions, is_saved: bool
) -> Iterator[tuple[Chunk, list[Window]]]:
    """Each chunk with its windows, which depend on nothing but the input and the options."""
    opening: list[str] = []
    foreign: list[str] = []
    latest: list[str] = []
    done = 0

    def size() -> int:
        return min(_FIRST_WINDOW + done, CHUNK_ROWS) if is_saved or kind != "text" else WINDOW_TEXTS

    for chunk in rows.chunks():
        cut = []
        for texts in windows((cell.text for cell in chunk.cells), len, size):
            if not foreign and has_letters(texts):
                if is_saved and latest and not _is_in_target_language(latest, options):
                    foreign = latest
                opening, latest = opening or texts, texts
            cut.append(Window(texts, opening, kind != "text", [] if foreign is opening else foreign))
            done += len(texts)
        yield chunk, cut


def _is_in_target_language(texts: list[str], options: FileOptions) -> bool:
    """Such texts settle no source language. A job that is resumed after them must know which texts did."""
    target = known_language(options.target)
    if not target or not (is_auto(options.source) or (options.source is None and not options.raw)):
        return False
    from seqedge.translation.languages import guessed_source

    with suppress(UsageError):  # too short to tell, which the model's call will say
        return guessed_source(texts, None, target) == target
    return False


@dataclass
class _Run:
    name: str  # of the input, for messages
    translate: TranslateWindow
    meter: LineMeter
    journal: Journal | None = None
    flagged: int = 0
    _resumed: int = 0  # texts since the last notice

    def filled(
        self, chunks: Iterable[tuple[Chunk, list[Window]]], flush: Callable[[], object]
    ) -> Iterator[Any]:
        """What the format's `write` takes."""
        for chunk, cut in chunks:
            self.meter.begin(chunk.rows)
            self.meter.expect(len(chunk.cells))
            results: list[Translation] = []
            try:
                for window in cut:
                    results += self._results(window)
            except SourceTooLongError as error:
                raise InputError(
                    f"{self.name}:{chunk.cells[len(results) + error.index].row}: {error}"
                ) from None
            self.meter.end()
            yield chunk.fill(results)
            flush()  # a pipe's next line may wait for this answer
            self._report(chunk, results)

    def _results(self, window: Window) -> list[Translation]:
        if self.journal and (saved := self.journal.find(window)):
            self._resumed += len(saved)
            self.meter.count(len(saved))
            return saved
        if self._resumed:
            _log.warning("Resuming %s after %d finished texts.", self.name, self._resumed)
            self._resumed = 0
        results = self.translate(window)
        if self.journal:
            self.journal.save(window, results)
        return results

    def _report(self, chunk: Chunk, results: list[Translation]) -> None:
        notes = [(row, f"row {row} is kept as it is: {fault}", "") for row, fault in chunk.bad_rows]
        for cell, result in zip(chunk.cells, results, strict=True):
            if result.flags:
                place = f"row {cell.row}, {cell.column}" if cell.column else f"line {cell.row}"
                notes.append((cell.row, f"{place}: {describe(result.flags)}", cell.text))
        for _, note, quote in sorted(notes):
            _log.warning("%s: %s", self.name, note, extra={"quote": quote})  # for the server's client
        self.flagged += len(notes)


@contextmanager
def _showing_the_model(
    job: FileJob, input: Input, translate: TranslateWindow, output: Output | BinaryIO
) -> Iterator[TranslateWindow]:
    """Translates so that each token is written as it comes, or a page of attention maps at the end."""
    assert isinstance(translate, WindowTranslator)
    call, translations = translate.call, list[Translation]()

    def write(piece: str) -> None:
        assert not isinstance(output, Output)
        output.write(piece.encode())
        output.flush()

    def watched(window: Window) -> list[Translation]:
        results = [call.translate_live(window.texts[0], write)] if job.stream else translate(window)
        translations.extend(results if job.explain else ())
        return results

    if job.explain is None:
        yield watched
        return
    from seqedge.explaining.page import render_page

    call.keep_history()
    with open_output(job.explain, input, job.options.force) as page:
        yield watched
        page.write(render_page(translations, call.explanations()).encode())


def _within_limit_of_a_page(groups: Iterable[list[Line]]) -> list[list[Line]]:
    from seqedge.explaining import check_size

    lines: list[Line] = []
    for group in groups:
        lines += group
        check_size([line.text for line in lines])
    return [lines]
