"""What a client is told of the work on its document, or on its text with markup."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from seqedge.translation.call import Watcher

_MOST_NOTICES = 100


@dataclass
class Report(Watcher):
    """Written by the thread that translates, and read by the event loop at any time."""

    notices: list[str] = field(default_factory=list)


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
    if report is not None and record.levelno >= logging.WARNING and len(report.notices) < _MOST_NOTICES:
        report.notices.append(record.getMessage())
    return report is None
