"""`seqedge detect`"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import seqedge
from seqedge.cli import options
from seqedge.runtime.errors import InputError

if TYPE_CHECKING:
    from seqedge.cli.endpoints import Endpoints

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
    from seqedge.cli.endpoints import Endpoints, input_path
    from seqedge.files.writing import json_line
    from seqedge.runtime.languages.codes import language_name

    endpoints = Endpoints(arguments=texts or [], input=input_path(input), output=None, encoding=encoding)
    endpoints.check()
    with endpoints.open_output() as output:
        for text in texts or (_passages(endpoints) if each_line else [_start_of(endpoints)]):
            found = seqedge.detect(text)
            name = language_name(found.language) if found.language else None
            record = {"language": found.language, "confidence": round(found.confidence, 4), "name": name}
            row = f"{found.language or _UNKNOWN}\t{found.confidence:.2f}\t{name or 'unknown'}\n"
            output.write(json_line(record) if as_json else row.encode())
            output.flush()


def _passages(endpoints: "Endpoints") -> Iterable[str]:
    from seqedge.documents.prose import prose_of_file

    path = endpoints.input
    if path and path.is_dir():
        raise InputError(f"{path} is a folder. Name one file.")
    passages = prose_of_file(path, endpoints.encoding) if path else None
    return _lines(endpoints) if passages is None else passages


def _lines(endpoints: "Endpoints") -> Iterator[str]:
    from seqedge.files.blocks import read_blocks
    from seqedge.files.charsets import decode_stream
    from seqedge.files.lines import split_lines

    with endpoints.open_input() as file:
        chunks = decode_stream(read_blocks(file), name=endpoints.name, encoding=endpoints.encoding)
        for group in split_lines(chunks, endpoints.name):
            yield from (line.text for line in group)


def _start_of(endpoints: "Endpoints") -> str:
    lines, length = [], 0
    for line in filter(str.strip, _passages(endpoints)):
        lines.append(line)
        length += len(line)
        if length >= _SAMPLE_CHARACTERS:
            break
    return "\n".join(lines)
