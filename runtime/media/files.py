"""What reading a recording and reading a picture have in common: the file, and the library for it."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from seqedge.runtime.errors import InputError, MissingExtraError, UsageError

MediaFile = str | os.PathLike[str] | bytes | BinaryIO


@contextmanager
def from_extra(extra: str) -> Iterator[None]:
    """To be put around the import of a library that only an extra installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'This model needs seqedge\'s [{extra}] extra, for {error.name}: pip install ".[{extra}]"'
        ) from error


@contextmanager
def opened(file: MediaFile) -> Iterator[tuple[BinaryIO, str]]:
    """The file's content and its name for messages. Libraries get a stream, so no name is taken for a URL."""
    if isinstance(file, str | os.PathLike):
        try:
            stream = Path(file).open("rb")  # noqa: SIM115
        except OSError as error:
            raise InputError(f"Can't read {file}: {error.strerror}.") from error
        with stream:
            yield _unless_empty(stream, str(file))
    elif isinstance(file, bytes):
        yield _unless_empty(io.BytesIO(file), "The input")
    elif hasattr(file, "read") and not isinstance(file, io.TextIOBase):
        yield _unless_empty(file, "The input")
    else:
        raise UsageError(f"Expected a path, bytes or a binary file, not {type(file).__name__}.")


def can_rewind(stream: BinaryIO) -> bool:
    """Whether the stream can be read twice. `seekable` doesn't tell: on Windows, it is true of a pipe."""
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode) and stream.seekable()
    except (OSError, AttributeError):  # a stream in memory has no descriptor
        return stream.seekable()


def _unless_empty(stream: BinaryIO, name: str) -> tuple[BinaryIO, str]:
    if can_rewind(stream):
        start = stream.tell()
        if not stream.read(1):
            raise InputError(f"{name} is empty.")
        stream.seek(start)
    return stream, name
