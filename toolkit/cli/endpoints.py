"""Where a command reads and writes, and what can be refused about that before a model is loaded."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TextIO

from seqedge.files.charsets import check_encoding
from seqedge.files.writing import atomic_write, check_destination, refuse_overwrite
from seqedge.runtime.errors import InputError, UsageError


@dataclass(frozen=True, kw_only=True)
class Endpoints:
    """The input is the arguments, else a file, else stdin. The output is a file, else stdout."""

    arguments: list[str]
    input: Path | None
    output: Path | None
    encoding: str | None

    @property
    def name(self) -> str:
        """What messages call the input."""
        return "arguments" if self.arguments else str(self.input or "<stdin>")

    @property
    def reads_stdin(self) -> bool:
        return not self.arguments and not self.input

    @property
    def named_files(self) -> list[Path]:
        """The arguments that are the names of files."""
        # Path.is_file raises for a text that is too long for a name.
        return [Path(argument) for argument in self.arguments if os.path.isfile(argument)]  # noqa: PTH113

    def check(self, *other_inputs: Path | None) -> None:
        check_encoding(self.encoding)
        if self.arguments and self.input:
            raise UsageError("Give the input as arguments or as a file with -i, not both.")
        if self.reads_stdin and sys.stdin is None:
            raise UsageError("There is no input. Give arguments, -i FILE or stdin.")
        for path in filter(None, (self.input, *other_inputs)):
            if not path.exists():
                raise InputError(f"Can't read {path}: there is no such file.")
            if is_open_as(path, sys.stdout):
                raise UsageError(f"The output is redirected to the input, {path}. Choose another output.")
        if self.output and not (self.input and self.input.is_dir()):
            self.check_output(self.output, other_inputs)

    def check_output(self, path: Path, other_inputs: Iterable[Path | None]) -> None:
        check_destination(path)
        refuse_overwrite(path, *filter(None, (self.input, *other_inputs)))
        if self.reads_stdin and is_open_as(path, sys.stdin):
            raise UsageError(f"The output {path} is also the input. Choose another output.")

    @contextmanager
    def open_input(self) -> Iterator[BinaryIO]:
        if self.input is None:
            yield sys.stdin.buffer
            return
        with self.input.open("rb") as file:
            yield file

    @contextmanager
    def open_output(self) -> Iterator[BinaryIO]:
        """A file appears only when the block ends without an error."""
        if self.output is None:
            yield sys.stdout.buffer
            return
        with atomic_write(self.output) as file:
            yield file


def input_path(given: Path | None) -> Path | None:
    """None stands for stdin."""
    return None if given == Path("-") else given


def output_path(given: Path | None) -> Path | None:
    """None stands for stdout. Renaming a new file over /dev/stdout's target would lose what it held."""
    return None if given == Path("-") or is_open_as(given, sys.stdout) else given


def is_open_as(path: Path | None, stream: TextIO | None) -> bool:
    """Whether `path` is the file behind a standard stream."""
    try:
        return bool(
            path and stream and path.is_file() and os.path.samestat(path.stat(), os.fstat(stream.fileno()))
        )
    except OSError:
        return False
