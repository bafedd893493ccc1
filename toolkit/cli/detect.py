"""`seqedge detect`"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

import seqedge
from seqedge.cli import options
from seqedge.runtime.errors import InputError

_UNKNOWN = "und"  # ISO 639's code for a language that can't be told
_SAMPLE_CHARACTERS = 100_000


def detect(
    texts: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]...", show_default=False)] = None,
    input: Annotated[
        Path | None,
        typer.Option(
            "--input", "-i", metavar="FILE", help="A text file or a document.", show_default="stdin"
        ),
    ] = None,
    each_line: Annotated[bool, typer.Option("--each-line", help="Answer for each line or passage.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One object a line.")] = False,
    encoding: options.Encoding = None,
) -> None:
    """Name the language of each text, or of a file.

    Each line of the output has the language's code, a confidence from 0 to 1, and its name.

    Example: seqedge detect "Il pacco non è mai arrivato."
    """
    from seqedge.cli.endpoints import input_of
    from seqedge.formats.registry import format_of
    from seqedge.io.writing import json_line
    from seqedge.jobs.job import FileOptions
    from seqedge.jobs.run import read_prose
    from seqedge.runtime.languages.codes import language_name

    read, output = input_of(texts, input), sys.stdout.buffer
    read.check(output)
    if read.is_folder:
        raise InputError(f"{read.path} is a folder. Name one file.")
    kind = format_of(read.path) or "text"
    passages = read_prose(read, kind, FileOptions(format=kind, encoding=encoding, join_lines=False))
    for text in passages if texts or each_line else [_start_of(passages)]:
        found = seqedge.detect(text)
        name = language_name(found.language) if found.language else None
        record = {"language": found.language, "confidence": round(found.confidence, 4), "name": name}
        row = f"{found.language or _UNKNOWN}\t{found.confidence:.2f}\t{name or 'unknown'}\n"
        output.write(json_line(record) if as_json else row.encode())
        output.flush()


def _start_of(passages: Iterable[str]) -> str:
    from seqedge.translation.texts import windows

    return "\n".join(next(windows(filter(str.strip, passages), len, most_characters=_SAMPLE_CHARACTERS), []))
