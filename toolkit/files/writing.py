"""Output files that appear whole or not at all."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from seqedge.runtime.errors import InputError, UsageError

_LINE_END_ESCAPES = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}  # to some readers


def json_line(record: object) -> bytes:
    return json.dumps(record, ensure_ascii=False).translate(_LINE_END_ESCAPES).encode() + b"\n"


def refuse_overwrite(output: Path, *inputs: Path) -> None:
    """Stop if `output` is one of the inputs, under any name."""
    if output.is_file() and any(path.exists() and output.samefile(path) for path in inputs):
        raise UsageError(f"The output {output} is also an input. Choose another output.")


def check_destination(path: Path) -> None:
    """Stop before any work if a file can't be put at `path`."""
    if path.is_dir():
        raise UsageError(f"The output {path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise InputError(f"Can't write {path}: the folder {path.parent} doesn't exist.")


def is_device(path: Path) -> bool:
    """Whether `path` is a pipe or a device, which a rename would destroy."""
    return path.exists() and not path.is_file() and not path.is_dir()


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Write under a temporary name beside `path`, and rename when the block ends without an error."""
    check_destination(path)
    if is_device(path):
        with path.open("wb") as device:
            yield device
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
