"""Translates a folder's next small documents side by side, as each alone leaves the batches nearly empty.

Nothing else happens early: outputs, records and notices are still written one file at a time, in order.
"""

import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from seqedge.formats.document import TranslatedDocument
from seqedge.formats.registry import STREAMED, is_catalogue
from seqedge.jobs.job import FileJob, Input
from seqedge.jobs.updating import read_document, translated_document
from seqedge.runtime.errors import InputError

_SMALL = 4096  # bytes; a larger document fills the batches by itself
_MOST_FILES, _MOST_BYTES = 16, 16_384  # at once. After Ctrl-C, these are still finished

_log = logging.getLogger("seqedge")
_held = threading.local()


class _Started(NamedTuple):
    data: bytes
    result: Future[TranslatedDocument]
    notices: list[logging.LogRecord]


class ReadAhead:
    def __init__(
        self, job: FileJob, kinds: Mapping[Path, str | None], is_due: Callable[[Path], bool]
    ) -> None:
        """`kinds` has the files in their order. `is_due` says whether one is sure to be translated."""
        self._job, self._kinds, self._is_due = job, kinds, is_due
        self._paths, self._next = list(kinds), 0  # the first that has not been looked at
        self._places = {path: place for place, path in enumerate(kinds)}
        self._started: dict[int, _Started] = {}  # by place
        self._pool = ThreadPoolExecutor(_MOST_FILES, "seqedge-ahead")

    def __enter__(self) -> Self:
        _log.addFilter(_is_not_held)
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def translated_document(self, job: FileJob, input: Input, kind: str, data: bytes) -> TranslatedDocument:
        """Takes the place of the function of this name, for the files in their order."""
        _ = job.started  # the model is loaded here, once
        place = self._places[Path(input.name)]
        own, self._next = self._started.get(place), max(self._next, place + 1)
        self._started = {later: each for later, each in self._started.items() if later > place}
        self._start_more()
        if own is None or own.data != data:
            return translated_document(job, input, kind, data)
        try:
            return own.result.result()
        finally:
            for notice in own.notices:
                _log.handle(notice)

    def _start_more(self) -> None:
        started = self._started
        while len(started) < _MOST_FILES and sum(len(each.data) for each in started.values()) < _MOST_BYTES:
            if self._next == len(self._paths):
                return
            path, self._next = self._paths[self._next], self._next + 1
            kind, input, notices = self._kinds[path], Input.at(path), list[logging.LogRecord]()
            if not kind or kind in STREAMED or is_catalogue(kind):
                continue
            with suppress(OSError, InputError):  # reported when the file's turn comes
                if path.stat().st_size <= _SMALL and self._is_due(path):
                    data = read_document(input, kind)
                    result = self._pool.submit(self._translate, input, kind, data, notices)
                    started[self._places[path]] = _Started(data, result, notices)

    def _translate(
        self, input: Input, kind: str, data: bytes, notices: list[logging.LogRecord]
    ) -> TranslatedDocument:
        _held.notices = notices
        return translated_document(self._job, input, kind, data)


def _is_not_held(record: logging.LogRecord) -> bool:
    if (notices := getattr(_held, "notices", None)) is not None:
        notices.append(record)
    return notices is None
