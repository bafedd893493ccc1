"""Whoever waits for the engine: one call of the public API, with all its retries."""

from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any

Progress = Callable[[int], object]


class Caller:
    """Any thread may cancel a caller. Its sentences then leave the engine at the next step."""

    def __init__(self, on_progress: Progress | None = None) -> None:
        """`on_progress` is told how many sequences just finished, on the thread that waits for them."""
        self.on_progress = on_progress
        self._cancelled = False
        self._awaited: set[Future[Any]] = set()

    def cancel(self) -> None:
        self._cancelled = True
        for future in self._awaited.copy():
            future.cancel()

    def watch(self, future: Future[Any]) -> None:
        """From now on, cancelling the caller cancels this future."""
        self._awaited.add(future)
        future.add_done_callback(self._awaited.discard)
        if self._cancelled:
            future.cancel()
            raise CancelledError
