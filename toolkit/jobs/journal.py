"""A job's finished windows, kept beside its output so that the job can carry on after a kill or an error.

Each line has a key, and then a window's results as JSON. The key is a hash of the job and of the window's
texts. So a window is found wherever it lies in the input, and a run with other options or another encoding
only adds lines: nothing is lost until the output is whole.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from seqedge.io.streams import hash_values
from seqedge.io.writing import short_name
from seqedge.jobs.job import FileJob
from seqedge.jobs.windows import Window, packed, unpacked
from seqedge.runtime.results import Translation

JOURNAL_SUFFIX = ".seqedge-resume"

_OWNER_ONLY = 0o600
_KEY_BYTES = len(hash_values())


class Journal:
    def __init__(self, file: BinaryIO, job: FileJob) -> None:
        from importlib.metadata import version

        self._file, self._job = file, hash_values(version("seqedge"), job.fingerprint, job.options.source)
        self._offsets: dict[bytes, int] = {}
        self.size = 0  # up to the end of the last whole line, as a kill may have cut one off
        for line in file:
            if line.endswith(b"\n"):
                self._offsets[line[:_KEY_BYTES]] = self.size + _KEY_BYTES
                self.size += len(line)

    def find(self, window: Window) -> list[Translation] | None:
        """What an earlier run made of the window."""
        with suppress(KeyError, ValueError, TypeError):
            self._file.seek(self._offsets[self._key(window)])
            return unpacked(window, json.loads(self._file.readline()))
        return None

    def save(self, window: Window, results: list[Translation]) -> None:
        self._file.seek(self.size)
        line = self._key(window) + json.dumps(packed(results), ensure_ascii=False).encode() + b"\n"
        self.size += self._file.write(line)
        self._file.flush()

    def _key(self, window: Window) -> bytes:
        return hash_values(self._job, window.are_cells, window.texts).encode()


@contextmanager
def open_journal(output: Path, job: FileJob) -> Iterator[Journal]:
    """Only its owner can read the journal. The caller holds the output's lock."""
    path, journal = journal_path(output), None
    flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)
    try:
        with os.fdopen(os.open(path, flags, _OWNER_ONLY), "r+b") as file:
            path.chmod(_OWNER_ONLY)
            yield (journal := Journal(file, job))
    except BaseException:
        if journal and not journal.size:
            path.unlink()
        raise
    path.unlink()


def journal_path(output: Path) -> Path:
    output = output.resolve()
    return output.with_name(short_name(output) + JOURNAL_SUFFIX)
