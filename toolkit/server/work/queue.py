"""Admits requests up to a limit, and runs their work off the event loop."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from seqedge.runtime.engine.caller import Caller
from seqedge.server.errors import Refusal
from seqedge.translation.background import in_background

T = TypeVar("T")


class Queue:
    """Only counts. The order of the work is the engine's business."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.length = 0
        self.is_closed = False

    def check(self) -> None:
        if self.is_closed:
            raise Refusal(503, "The server is stopping.")
        if self.length >= self._limit:
            raise Refusal(429, "The server's queue is full. Try again shortly.")

    @contextmanager
    def place(self) -> Iterator[None]:
        self.check()
        self.length += 1
        try:
            yield
        finally:
            self.length -= 1


async def off_loop(work: Callable[[Caller], T]) -> T:
    """Cancelling the task cancels the caller, whose sentences then leave the engine."""
    return await asyncio.wrap_future(in_background(work))
