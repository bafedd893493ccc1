"""Gathers the passages of a whole file, so that the translator gets them in one call."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from seqedge.formats.passages.cutting import cut, cut_apart
from seqedge.formats.passages.pieces import Piece, merged
from seqedge.formats.passages.stretch import Stretch
from seqedge.formats.source import MalformedError
from seqedge.runtime.results import MarkedTranslation, Segment
from seqedge.runtime.text.check.flags import describe

Translate = Callable[[Sequence[Segment]], list[MarkedTranslation]]

_log = logging.getLogger("seqedge")


@dataclass(eq=False)
class Passage:
    """A paragraph, cue or message. `result` is its translation once the batch has run."""

    pieces: list[Piece]
    line: int | None
    place: str
    result: list[Piece]

    @property
    def changed(self) -> bool:
        return self.result != self.pieces


class Batch:
    def __init__(self, translate: Translate, name: str) -> None:
        self._translate = translate
        self._name = name
        self._cuts: dict[Passage, list[Piece | Stretch]] = {}
        self._flagged: set[Passage] = set()

    @property
    def flagged(self) -> int:
        return len(self._flagged)

    def add(self, pieces: Iterable[Piece], line: int | None = None, place: str = "") -> Passage:
        joined = merged(pieces)
        passage = Passage(joined, line, place, joined)
        try:
            self._cuts[passage] = list(cut(joined))
        except MalformedError as error:
            raise MalformedError(str(error), line) from None
        return passage

    def run(self) -> None:
        pending = [
            (passage, s) for passage, items in self._cuts.items() for s in items if isinstance(s, Stretch)
        ]
        retries = []
        for passage, stretch in self._attempt(pending):
            stretch.result = list(cut_apart(stretch))
            retries += [(passage, item) for item in stretch.result if isinstance(item, Stretch)]
        for passage, _ in self._attempt(retries):
            self.flag(passage, "the translation held markup of its own; the source text is kept")
        for passage, items in self._cuts.items():
            passage.result = merged(_flatten(items))
        self._cuts = {}

    def flag(self, passage: Passage, cause: str) -> None:
        self._flagged.add(passage)
        self.notify(f"{passage.place}: {cause}" if passage.place else cause, passage.line)

    def notify(self, notice: str, line: int | None = None) -> None:
        _log.warning("%s: %s", f"{self._name}:{line}" if line else self._name, notice)

    def _attempt(self, pending: Sequence[tuple[Passage, Stretch]]) -> list[tuple[Passage, Stretch]]:
        """Translates the stretches, and returns those whose tags couldn't be put back."""
        segments = {stretch.key: stretch.segment for _, stretch in pending}
        results = self._translate(list(segments.values())) if segments else []
        translations = dict(zip(segments, results, strict=True))
        failed = []
        for passage, stretch in pending:
            translation = translations[stretch.key]
            parts = stretch.cleaned(translation.parts)
            if not any(isinstance(part, str) and part.strip() for part in parts):
                self.flag(passage, "the translation was empty; the source text is kept")
            elif (pieces := stretch.restore(parts)) is None:
                failed.append((passage, stretch))
            else:
                stretch.result = list(pieces)
                if translation.flags:
                    self.flag(passage, describe(translation.flags))
        return failed


def _flatten(items: Iterable[Piece | Stretch]) -> Iterator[Piece]:
    for item in items:
        yield from _flatten(item.result) if isinstance(item, Stretch) else [item]
