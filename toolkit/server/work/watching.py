"""A translator for one document or one text with markup, which reports to its request."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Unpack

from seqedge.runtime.engine.caller import Caller, Progress
from seqedge.runtime.results import MarkedTranslation, Segment
from seqedge.translation.call import TranslationCall
from seqedge.translation.models import Models
from seqedge.translation.options import TranslateArguments, TranslateOptions
from seqedge.translator import Translator

_MOST_NOTICES = 100


@dataclass
class Report:
    """Written by the thread that translates, and read by the event loop at any time."""

    total: int = 0  # passages or lines that are known so far
    done: int = 0
    characters: int = 0
    flags: dict[str, None] = field(default_factory=dict)  # an ordered set
    notices: list[str] = field(default_factory=list)

    def advance(self, count: int) -> None:
        self.done += count

    def add_flags(self, flags: Sequence[str]) -> None:
        self.flags = self.flags | dict.fromkeys(flags)


class WatchedTranslator(Translator):
    """All its calls belong to one caller, so that one cancellation ends them."""

    def __init__(self, models: Models, caller: Caller, report: Report) -> None:
        self._models, self._caller, self._report = models, caller, report

    def start(
        self, options: TranslateOptions, on_progress: Progress | None = None, caller: Caller | None = None
    ) -> TranslationCall:
        return super().start(options, self._report.advance, self._caller)

    def translate_marked(
        self, segments: Sequence[Segment], **options: Unpack[TranslateArguments]
    ) -> list[MarkedTranslation]:
        report = self._report
        report.total += len(segments)
        report.characters += sum(len(part) for parts in segments for part in parts if isinstance(part, str))
        translations = super().translate_marked(segments, **options)
        report.add_flags([flag for translation in translations for flag in translation.flags])
        return translations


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
