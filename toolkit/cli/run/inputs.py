"""The command's input: texts in the groups in which they arrive, or the files of recordings or pictures."""

import logging
import mimetypes
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

from seqedge.cli.run.request import MEDIA, Order
from seqedge.files.blocks import read_blocks
from seqedge.files.charsets import decode_stream
from seqedge.files.lines import Line, split_lines
from seqedge.runner import MAX_TEXT_CHARACTERS
from seqedge.runtime.errors import InputError, UsageError
from seqedge.runtime.media.files import MediaFile

_WHOLE_BY_DEFAULT = ("summarize", "answer")
_KINDS = {"audio": "a recording", "video": "a recording", "image": "a picture"}


def media_files(order: Order, task: str) -> list[tuple[str, MediaFile]]:
    """Each with its name."""
    for argument in order.arguments:
        if not os.path.exists(argument):  # noqa: PTH110  # Path raises for a text that is too long for a name
            raise InputError(
                f"This model takes a {MEDIA[task]}, not text, and there is no file {argument[:60]!r}. "
                "Name one with -i."
            )
    if names := order.arguments or ([order.name] if order.input else []):
        return [(os.fsencode(name).decode(errors="replace"), name) for name in names]
    if sys.stdin.isatty():
        raise UsageError(f"This model takes a {MEDIA[task]}. Name its file with -i.")
    return [(order.name, sys.stdin.buffer)]


def text_groups(order: Order, task: str) -> Iterator[list[Line]]:
    if order.arguments:
        for file in order.named_files:
            _refuse_media(file, task)
            logging.getLogger("seqedge").warning(
                "%s is taken as text. To read the file, name it with -i.", file
            )
        yield [Line(number, text, "") for number, text in enumerate(order.arguments, 1)]
        return
    is_whole = task in _WHOLE_BY_DEFAULT if order.lines is None else not order.lines
    with order.input.open("rb") if order.input else nullcontext(sys.stdin.buffer) as stream:
        groups = split_lines(
            decode_stream(read_blocks(stream), name=order.name, encoding=order.encoding), order.name
        )
        try:
            yield from [[_whole(groups, order.name)]] if is_whole else groups
        except InputError:
            if order.input:
                _refuse_media(order.input, task)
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
    media_type = mimetypes.guess_type(file.name)[0] or ""
    if kind := _KINDS.get(media_type.partition("/")[0]):
        raise InputError(f"{file} is {kind}, and this model takes text, for the task {task}.")
