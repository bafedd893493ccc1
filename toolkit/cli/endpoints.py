"""Where a command reads and writes."""

import logging
import os
import sys
from pathlib import Path
from typing import BinaryIO

from seqedge.io.writing import is_open_as
from seqedge.jobs.job import Input
from seqedge.runtime.errors import UsageError


def input_of(arguments: list[str] | None, path: Path | None) -> Input:
    """The arguments, else the file, else stdin."""
    path = None if path == Path("-") else path
    if arguments and path:
        raise UsageError("Give the input as arguments or as a file with -i, not both.")
    if arguments or path:
        return Input.at(path) if path else Input("arguments", texts=arguments or ())
    if sys.stdin is None:
        raise UsageError("There is no input. Give arguments, -i FILE or stdin.")
    return Input("<stdin>", stream=sys.stdin.buffer)


def output_of(path: Path | None) -> Path | BinaryIO:
    """The file, else stdout. Renaming a new file over /dev/stdout's target would lose what it held."""
    return sys.stdout.buffer if path is None or path == Path("-") or is_open_as(path, sys.stdout) else path


def hint_at_input_option(input: Input) -> None:
    for argument in filter(os.path.exists, input.texts):
        if any(map(str.isalnum, argument)):
            logging.getLogger("seqedge").warning(
                "%s is taken as text. To read the %s, name it with -i.",
                argument,
                "folder" if Path(argument).is_dir() else "file",
            )
