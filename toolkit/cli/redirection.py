"""Telling when a path is the file behind a standard stream."""

import os
from pathlib import Path
from typing import TextIO


def is_open_as(path: Path | None, stream: TextIO | None) -> bool:
    try:
        return bool(
            path and stream and path.is_file() and os.path.samestat(path.stat(), os.fstat(stream.fileno()))
        )
    except OSError:
        return False
