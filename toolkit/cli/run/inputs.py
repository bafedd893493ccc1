"""The command's input: texts in the groups in which they arrive, or the files of recordings or pictures."""

import os
import sys
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path

from seqedge.cli.run.options import MEDIA, RunOptions
from seqedge.documents.selection.unreadable import PICTURE, RECORDING, media_kind
from seqedge.files.blocks import read_blocks
from seqedge.files.charsets import decode_stream
from seqedge.files.lines import Line, split_lines
from seqedge.runner import MAX_TEXT_CHARACTERS
from seqedge.runtime.errors import InputError, UsageError
from seqedge.runtime.media.files import MediaFile

_WHOLE_BY_DEFAULT = ("summarize", "answer")
_READERS = {RECORDING: "seqedge.runtime.media.audio", PICTURE: "seqedge.runtime.media.pictures"}


def require_extras(request: RunOptions) -> None:
    """Imports the reader of a recording or picture, so that a missing extra is found before a download."""
    for file in filter(None, [request.input, *request.named_files]):
        if kind := media_kind(file):
            import_module(_READERS[kind])


def media_files(request: RunOptions, task: str) -> list[tuple[str, MediaFile]]:
    """Each with its name."""
    for argument in request.arguments:
        if not os.path.exists(argument):  # noqa: PTH110  # Path raises for a text that is too long for a name
            raise InputError(
                f"This model takes a {MEDIA[task]}, not text, and there is no file {argument[:60]!r}. "
                "Name one with -i."
            )
    if names := request.arguments or ([request.name] if request.input else []):
        return [(os.fsencode(name).decode(errors="replace"), name) for name in names]
    if sys.stdin.isatty():
        raise UsageError(f"This model takes a {MEDIA[task]}. Name its file with -i.")
    return [(request.name, sys.stdin.buffer)]


def text_groups(request: RunOptions, task: str) -> Iterator[list[Line]]:
    if request.arguments:
        for file in request.named_files:
            _refuse_media(file, task)
        request.hint_at_input_option()
        yield [Line(number, text, "") for number, text in enumerate(request.arguments, 1)]
        return
    is_whole = task in _WHOLE_BY_DEFAULT if request.lines is None else not request.lines
    with request.open_input() as stream:
        groups = split_lines(
            decode_stream(read_blocks(stream), name=request.name, encoding=request.encoding), request.name
        )
        try:
            yield from [[_whole(groups, request.name)]] if is_whole else groups
        except InputError:
            if request.input:
                _refuse_media(request.input, task)
            raise


def halves(line: Line, name: str) -> tuple[str, str]:
    first, *others = line.text.split("\t")
    if len(others) != 1:
        raise InputError(f"{name}:{line.number}: a pair needs two texts with one tab between them.")
    return first, others[0]


def _whole(groups: Iterable[list[Line]], name: str) -> Line:
    """With its line ends as they are, so that offsets count the file's own characters."""
    parts, length = [], 0
    for group in groups:
        parts.append("".join(line.text + line.ending for line in group))
        if (length := length + len(parts[-1])) > MAX_TEXT_CHARACTERS:
            raise InputError(
                f"{name} is longer than {MAX_TEXT_CHARACTERS:,} characters. Divide it, or add --lines."
            )
    return Line(1, "".join(parts).rstrip(), "")


def _refuse_media(file: Path, task: str) -> None:
    if kind := media_kind(file):
        raise InputError(f"{file} is {kind}, and this model takes text, for the task {task}.")
