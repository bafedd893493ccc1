"""`seqedge translate`."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, TextIO

import typer

from seqedge.runtime.errors import InputError, UsageError

if TYPE_CHECKING:
    from seqedge.translator import Translator

logger = logging.getLogger("seqedge")


@dataclass(frozen=True)
class _Request:
    load: Callable[[], "Translator"]
    input: Path | None
    output: Path | None
    source: str | None
    target: str | None
    beam: int | None
    glossary: Path | None
    encoding: str | None

    @property
    def name(self) -> str:
        return str(self.input or "<stdin>")


def translate(
    texts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEXT]...", help="Texts to translate. Without any, -i or stdin is read."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option("--model", "-m", help="A bundle, checkpoint folder or hub id.", show_default="t5-small"),
    ] = None,
    source: Annotated[
        str | None,
        typer.Option("--from", help="Source language, if the model has several."),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option("--to", help="Target language: de, de-DE, deu or German."),
    ] = None,
    input: Annotated[
        Path | None, typer.Option("--input", "-i", help="A file or folder to translate.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="Where to write. A killed text job resumes when it is run again."
        ),
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(
            help="text, srt, vtt, markdown, html, po, xliff, json or docx.", show_default="by extension"
        ),
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The input's encoding.", show_default="detected")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="One object a line, with source, text, confidence and flags.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 if any line is flagged.")] = False,
    glossary: Annotated[
        Path | None,
        typer.Option(help="A CSV or TSV file of terms and their translations."),
    ] = None,
    join_lines: Annotated[
        bool,
        typer.Option("--join-lines", help="Join hard-wrapped lines into paragraphs."),
    ] = False,
    raw: Annotated[
        bool,
        typer.Option("--raw", help="The bare model: no splitting, protection or retry."),
    ] = False,
    beam: Annotated[
        int | None,
        typer.Option(min=1, help="Beam size; 1 is greedy.", show_default="4"),
    ] = None,
    batch_size: Annotated[int | None, typer.Option(min=1, help="Sentences decoded together.")] = None,
    threads: Annotated[int | None, typer.Option(min=1, help="Cores to use.", show_default="all")] = None,
    device: Annotated[str, typer.Option(help="auto or cpu.")] = "auto",
    offline: Annotated[bool, typer.Option("--offline", help="Never use the network.")] = False,
) -> None:
    """Translate text, a document or a folder.

    Example: seqedge translate --to de "We have 5 dogs."

    Example: seqedge translate --to fr -i manual.md -o manuel.md --glossary terms.csv
    """
    from seqedge.translator import Translator

    def load() -> Translator:
        return Translator(model, threads=threads, batch_size=batch_size, device=device, offline=offline)

    input, output = (None if path == Path("-") else path for path in (input, output))
    request = _Request(load, input, output, source, target, beam, glossary, encoding)
    _check(request, texts)
    if _is_open_as(output, sys.stdout):
        # Renaming a new file over /dev/stdout's target would lose what was written there before.
        request = replace(request, output=None)
    if raw and (glossary or join_lines):
        raise UsageError("--raw is the bare model, so it takes neither --glossary nor --join-lines.")
    is_folder = input is not None and input.is_dir()
    document = None if is_folder else _document_format(input, format)
    if not is_folder and not document:
        flagged = _translate_lines(request, texts, raw=raw, as_json=as_json, join_lines=join_lines)
    elif texts or raw or as_json or join_lines:
        raise UsageError(
            "Text arguments, --raw, --json and --join-lines are for plain text, not documents or folders. "
            "To read a file as plain text, add --format text."
        )
    elif document:
        flagged = _translate_document(request, document)
    else:
        flagged = _translate_folder(request, format)
    if strict and flagged:
        logger.error("%d flagged, and --strict was given.", flagged)
        raise typer.Exit(1)


def _check(request: _Request, texts: list[str] | None) -> None:
    """Refuse what can be refused before a model is loaded."""
    from seqedge.plaintext.decoding import check_encoding
    from seqedge.plaintext.writing import check_destination, refuse_overwrite

    check_encoding(request.encoding)
    if texts and request.input:
        raise UsageError("Give texts as arguments or a file with -i, not both.")
    for path in filter(None, (request.input, request.glossary)):
        if not path.exists():
            raise InputError(f"Can't read {path}: there is no such file.")
    if not texts and not request.input and sys.stdin is None:
        raise UsageError("There is nothing to translate. Give texts, -i FILE or stdin.")
    if _is_open_as(request.input, sys.stdout):
        raise UsageError(f"The output is redirected to the input, {request.input}. Choose another output.")
    if request.output is None or (request.input and request.input.is_dir()):
        return
    check_destination(request.output)
    refuse_overwrite(request.output, *filter(None, (request.input, request.glossary)))
    if not texts and not request.input and _is_open_as(request.output, sys.stdin):
        raise UsageError(f"The output {request.output} is also the input. Choose another output.")


def _is_open_as(path: Path | None, stream: TextIO | None) -> bool:
    try:
        return bool(
            path and stream and path.is_file() and os.path.samestat(path.stat(), os.fstat(stream.fileno()))
        )
    except OSError:
        return False


def _document_format(input: Path | None, format: str | None) -> str | None:
    if input is None and format is None:
        return None
    from seqedge.documents import format_of

    return format_of(input, format)


def _open(request: _Request, stack: ExitStack) -> BinaryIO:
    return stack.enter_context(request.input.open("rb")) if request.input else sys.stdin.buffer


def _translate_lines(
    request: _Request, texts: list[str] | None, *, raw: bool, as_json: bool, join_lines: bool
) -> int:
    from seqedge.plaintext.blocks import count_lines, read_blocks
    from seqedge.plaintext.job import Job
    from seqedge.plaintext.lines import Line
    from seqedge.runtime.progress import progress_bar
    from seqedge.runtime.text.wrapping import unwrap
    from seqedge.translator import LONG_INPUT

    with ExitStack() as stack:
        if texts:
            total, is_long = len(texts), len(texts) >= LONG_INPUT
        else:
            stream = _open(request, stack)
            total = count_lines(stream) if sys.stderr.isatty() and not join_lines else 0
            # A pipe's length is unknown. Its bar would get between a terminal's lines, so it needs a file.
            is_long = total >= LONG_INPUT or not (
                total or stream.isatty() or (sys.stdout.isatty() and not request.output)
            )
            blocks = read_blocks(stream)
        translator = request.load()
        advance = (
            stack.enter_context(progress_bar("Translating", total or None, "lines")) if is_long else None
        )
        task = translator.task(
            source=request.source,
            target=request.target,
            beam=request.beam,
            raw=raw,
            glossary=request.glossary,
            on_progress=advance,
        )
        job = Job(task, "arguments" if texts else request.name, as_json)
        if texts:
            lines = [
                Line(number, unwrap(text) if join_lines else text, "\n")
                for number, text in enumerate(texts, 1)
            ]
            groups = iter([lines])
        else:
            groups = job.read(blocks, encoding=request.encoding, join_lines=join_lines)
        if request.output:
            return job.to_file(groups, request.output)
        return job.to_stream(groups, sys.stdout.buffer)


def _translate_document(request: _Request, format: str) -> int:
    from seqedge.documents import translate_document, translate_file
    from seqedge.plaintext.writing import atomic_write

    options = _document_options(request)
    if request.input and request.output:
        return translate_file(request.load(), request.input, request.output, format=format, **options).flagged
    if format == "docx" and not request.output and sys.stdout.isatty():
        raise UsageError("A DOCX file can't be shown on a terminal. Name the output with -o.")
    with ExitStack() as stack:
        data = _open(request, stack).read()
        document = translate_document(request.load(), data, format=format, name=request.name, **options)
        output = stack.enter_context(atomic_write(request.output)) if request.output else sys.stdout.buffer
        output.write(document.data)
        output.flush()
    return document.flagged


def _translate_folder(request: _Request, format: str | None) -> int:
    from seqedge.documents import translate_folder

    if request.input is None or request.output is None:
        raise UsageError("A folder is translated into another folder. Name it with -o.")
    reports = translate_folder(
        request.load(), request.input, request.output, format=format, **_document_options(request)
    )
    if failed := sum(report.error is not None for report in reports):
        raise InputError(f"{failed} of {len(reports)} files could not be translated.")
    return sum(report.flagged for report in reports)


def _document_options(request: _Request) -> dict[str, Any]:
    return {name: getattr(request, name) for name in ("source", "target", "encoding", "beam", "glossary")}
