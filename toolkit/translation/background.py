"""Runs a call on another thread: behind a future that can be cancelled, or behind an iterator."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import TypeVar

from seqedge.runtime.engine.caller import Caller

T = TypeVar("T")

_MOST_CALLS = 256  # at once; their threads mostly wait for the engine, and further calls wait for a thread


def in_background(work: Callable[[Caller], T]) -> Future[T]:
    """The future stays pending while `work` runs, since a running future can't be cancelled."""
    future: Future[T] = Future()
    caller = Caller()
    future.add_done_callback(lambda done: caller.cancel() if done.cancelled() else None)

    def run() -> None:
        try:
            if not future.cancelled():
                future.set_result(work(caller))
        except BaseException as error:
            with suppress(InvalidStateError):
                future.set_exception(error)
        if future.cancelled():
            future.set_running_or_notify_cancel()  # wakes `wait` and `as_completed`

    _pool(os.getpid()).submit(run)
    return future


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, as a forked child inherits a pool but none of its threads."""
    return ThreadPoolExecutor(_MOST_CALLS, "seqedge-call")


def written_by(work: Callable[[Callable[[str], object]], object]) -> Iterator[str]:
    """`work` runs on a thread and is given a function to write with. Closing the iterator stops it."""
    pieces: SimpleQueue[str | None] = SimpleQueue()
    closed = threading.Event()

    def write(piece: str) -> None:
        if closed.is_set():
            raise CancelledError
        pieces.put(piece)

    with ThreadPoolExecutor(1, "seqedge-live") as pool:
        future = pool.submit(work, write)
        future.add_done_callback(lambda _: pieces.put(None))
        try:
            yield from iter(pieces.get, None)
            future.result()
        finally:
            closed.set()
