"""Text files with a sentence on each line, read whole, for calibration and evaluation."""

import re
from pathlib import Path

from seqedge.files.charsets import decode
from seqedge.runtime.errors import InputError

_LARGEST_FILE = 500_000_000


def read_lines(file: Path, language: str | None, encoding: str | None = None) -> list[str]:
    try:
        with file.open("rb") as stream:
            data = stream.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"Can't read {file}: {error.strerror}.") from error
    if len(data) > _LARGEST_FILE:
        raise InputError(f"{file} is larger than {_LARGEST_FILE // 10**6} MB. Use a part of it.")
    text = decode(data, name=str(file), language=language, encoding=encoding).rstrip()
    # str.splitlines would also break at separators that sentences do hold, such as U+2028.
    return re.split(r"\r\n|\r|\n", text) if text else []
