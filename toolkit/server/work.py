"""Running work: it is admitted up to a limit, runs off the event loop, and is reported on and counted."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from seqedge.runtime.engine.caller import Caller
from seqedge.server.errors import Refusal
from seqedge.translation.background import in_background
from seqedge.translation.call import Watcher

T = TypeVar("T")
_MOST_NOTICES = 100
_LONGEST_QUOTE = 120
_SECONDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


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


@dataclass
class Report(Watcher):
    """Written by the thread that translates, and read by the event loop at any time."""

    notices: list[str] = field(default_factory=list)
    more_notices: int = 0  # those that were too many to keep


_report: ContextVar[Report | None] = ContextVar("report", default=None)


@contextmanager
def notices_to(report: Report) -> Iterator[None]:
    """A format's notices name the file and may quote it, so they go to the client and not to the log."""
    logging.getLogger("seqedge").addFilter(_divert)
    token = _report.set(report)
    try:
        yield
    finally:
        _report.reset(token)


def _divert(record: logging.LogRecord) -> bool:
    report = _report.get()
    if report is not None and record.levelno >= logging.WARNING:
        if len(report.notices) < _MOST_NOTICES:
            quote = " ".join(getattr(record, "quote", "")[: 10 * _LONGEST_QUOTE].split())
            quote = quote if len(quote) <= _LONGEST_QUOTE else f"{quote[:_LONGEST_QUOTE]}…"
            report.notices.append(record.getMessage() + (quote and f": “{quote}”"))
        else:
            report.more_notices += 1
    return report is None


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.characters = 0  # since the start, in all languages
        self.failures = 0  # documents with an error, and requests with one that wasn't the client's
        ProcessCollector(registry=registry)
        self._requests = Counter("seqedge_requests", "Requests.", ["route", "status"], registry=registry)
        self._seconds = Histogram(
            "seqedge_request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, registry=registry
        )
        self._characters = Counter(
            "seqedge_characters", "Characters of source text.", ["source", "target"], registry=registry
        )
        self._flags = Counter("seqedge_flags", "Texts and documents in doubt.", ["flag"], registry=registry)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def count_translation(self, source: str, target: str, characters: int, flags: Iterable[str]) -> None:
        self.characters += characters
        self._characters.labels(source, target).inc(characters)
        for flag in flags:
            self._flags.labels(flag).inc()

    def watch(self, name: str, description: str, read: Callable[[], float]) -> None:
        Gauge(f"seqedge_{name}", description, registry=self.registry).set_function(read)
