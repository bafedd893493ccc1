"""Runs a call's text stages on a thread, behind a future that can be cancelled at any time."""

import os
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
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
