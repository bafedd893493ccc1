"""Progress in lines, from a model that reports finished sequences."""

import threading
from collections.abc import Callable


class LineMeter:
    """Spreads a window's lines over the sequences that they became. Retries don't move it."""

    def __init__(self, advance: Callable[[int], object] | None = None) -> None:
        self._advance = advance or (lambda lines: None)
        self._lock = threading.Lock()
        self._lines = self._shown = self._expected = self._finished = 0

    def begin(self, lines: int) -> None:
        self._lines, self._expected, self._shown, self._finished = lines, lines, 0, 0

    def expect(self, sequences: int) -> None:
        self._expected = sequences

    def count(self, sequences: int) -> None:
        with self._lock:
            self._finished += sequences
            self._show(min(self._lines, self._lines * self._finished // max(self._expected, 1)))

    def end(self) -> None:
        self._show(self._lines)

    def skip(self, lines: int) -> None:
        self._advance(lines)

    def _show(self, lines: int) -> None:
        if lines > self._shown:
            self._advance(lines - self._shown)
            self._shown = lines
