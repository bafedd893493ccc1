"""Whoever waits for the engine: one call of the public API, through all its rounds of retries."""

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
        self._awaited: Future[Any] | None = None

    def cancel(self) -> None:
        self._cancelled = True
        if awaited := self._awaited:
            awaited.cancel()

    def wait_for(self, future: Future[Any]) -> None:
        """From now on, cancelling the caller cancels this future."""
        self._awaited = future
        if self._cancelled:
            future.cancel()
            raise CancelledError
