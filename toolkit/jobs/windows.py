"""Takes windows of lines or cells to the model, in this process or in a cluster's actor."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from seqedge.runtime.engine.caller import Progress
from seqedge.runtime.errors import LanguageError, SourceTooLongError, UnavailableModelError
from seqedge.runtime.languages.codes import language_name
from seqedge.runtime.results import Alternative, Translation
from seqedge.runtime.text.check.flags import LENGTH_LIMIT, OTHER_LANGUAGE, SOURCE_KEPT
from seqedge.translation.call import TranslationCall
from seqedge.translation.options import TranslateOptions, is_auto
from seqedge.translator import Translator, start_call


class Window(NamedTuple):
    """Texts that go to the model together. They come out the same whichever process takes them, and when."""

    texts: list[str]
    opening: list[str]  # the file's first texts with letters, which settle its language where none is named
    are_cells: bool
    foreign: Sequence[
        str
    ] = ()  # if the opening is in the target language, the first earlier window that isn't


TranslateWindow = Callable[[Window], list[Translation]]


class WindowTranslator:
    """Remembers recent sentences, so it belongs to one thread."""

    def __init__(
        self, translator: Translator, options: TranslateOptions, on_progress: Progress | None = None
    ) -> None:
        self._translator, self._options, self._on_progress = translator, options, on_progress
        self.call, self._opening = start_call(translator, options, on_progress), list[str]()
        self._by_language: dict[str, TranslationCall | None] = {}

    def __call__(self, window: Window) -> list[Translation]:
        """With `source="auto"`, each cell has its own language, and a plain text has one."""
        if window.are_cells and is_auto(self._options.source):
            return self._translate_by_language(window.texts)
        if window.opening != self._opening:
            if self._opening:  # another file has begun
                self.call = start_call(self._translator, self._options, self._on_progress)
            self.call.settle(window.opening)
            self._opening = window.opening
        self.call.settle(window.foreign)
        return self._cells(self.call, window.texts) if window.are_cells else self.call.translate(window.texts)

    def _cells(self, call: TranslationCall, texts: Sequence[str]) -> list[Translation]:
        call.settle(texts)
        if call.is_raw:
            return _whole_cells(call, texts)
        from seqedge.formats.tables.cells import translate_cells

        return translate_cells(texts, partial(_whole_cells, call), call.translate_marked, call.target)

    def _translate_by_language(self, texts: list[str]) -> list[Translation]:
        from seqedge.translation.languages import cell_languages

        positions: dict[str, list[int]] = defaultdict(list)
        for index, language in enumerate(cell_languages(texts, self.call.usual_source, self.call.target)):
            if language is not None and language != self.call.target:
                positions[language].append(index)
        results = [Translation(text, text) for text in texts]
        for language, indexes in positions.items():
            chosen = [texts[index] for index in indexes]
            call = self._call_from(language)
            found = self._cells(call, chosen) if call else [_kept(text, OTHER_LANGUAGE) for text in chosen]
            for index, result in zip(indexes, found, strict=True):
                results[index] = result
        return results

    def _call_from(self, language: str) -> TranslationCall | None:
        """None for a language that there is no model for."""
        if language not in self._by_language:
            try:
                options = replace(self._options, source=language)
                self._by_language[language] = start_call(self._translator, options, self._on_progress)
            except (LanguageError, UnavailableModelError) as error:
                logging.getLogger("seqedge").warning(
                    "Rows in %s are kept. %s", language_name(language), error
                )
                self._by_language[language] = None
        return self._by_language[language]


def packed(results: Iterable[Translation]) -> list[Any]:
    """A window's results as JSON, for a journal or from an actor. Their sources are left out."""
    return [
        (
            each.text,
            each.confidence,
            each.flags,
            [(one.text, one.score) for one in each.alternatives],
            each.from_memory,
        )
        for each in results
    ]


def unpacked(window: Window, stored: Iterable[Any]) -> list[Translation]:
    return [
        Translation(
            source, text, confidence, tuple(flags), tuple(Alternative(*one) for one in listed), is_approved
        )
        for source, (text, confidence, flags, listed, is_approved) in zip(window.texts, stored, strict=True)
    ]


def _whole_cells(call: TranslationCall, texts: Sequence[str]) -> list[Translation]:
    """A cell that is too long for the bare model is kept."""
    remaining, too_long = list(texts), set[str]()
    while True:
        try:
            translations = iter(call.translate(remaining))
            break
        except SourceTooLongError as error:
            too_long.add(remaining[error.index])
            remaining = [text for text in remaining if text not in too_long]
    return [_kept(text, LENGTH_LIMIT) if text in too_long else next(translations) for text in texts]


def _kept(text: str, flag: str) -> Translation:
    return Translation(text, text, flags=(flag, SOURCE_KEPT))
