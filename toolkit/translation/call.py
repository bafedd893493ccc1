"""One translation call: it settles the source language, and passes its texts to the model for that."""

import hashlib
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from seqedge.runtime.engine.caller import Caller, Progress
from seqedge.runtime.errors import LanguageError, UnavailableModelError
from seqedge.runtime.languages.codes import language_name
from seqedge.runtime.results import MarkedTranslation, Segment, Translation
from seqedge.translation.meter import LineMeter
from seqedge.translation.model_call import ModelCall, start_model_call
from seqedge.translation.models import Models, is_auto
from seqedge.translation.options import TranslateOptions
from seqedge.translation.texts import text_of

if TYPE_CHECKING:
    from seqedge.explaining import Explanation


class TranslationCall:
    """Takes window after window of texts. It remembers recent sentences, so it belongs to one thread.

    Unless the source language is named, the first window with letters in it decides that language.
    """

    def __init__(
        self,
        models: Models,
        options: TranslateOptions,
        on_progress: Progress | None = None,
        caller: Caller | None = None,
    ) -> None:
        """`on_progress` counts texts. Cancelling the `caller` ends the call, from any thread."""
        options.search()
        self._models, self._options, self._caller = models, options, caller or Caller()
        self.meter, self.has_memory = LineMeter(on_progress), options.memory is not None
        self._caller.on_progress = self.meter.count
        self._call: ModelCall | None = None
        self._keeps_history = self._has_warned = False
        self._is_auto = is_auto(options.source)
        self._is_settled = not self._is_auto and (options.source is not None or options.raw)
        self.source: str | None  # with "auto", None until there has been text
        self.source, self.target = models.languages(options.source, options.target)
        if not self._is_auto and (self._is_settled or models.is_loaded):
            self._start(options.source)
            # A model that corrects or rewords text, or names no languages, reads whatever it is given.
            self._is_settled |= None in (self.source, self.target) or self.source == self.target

    def translate(self, texts: Sequence[str]) -> list[Translation]:
        """The texts must be valid Unicode: decoded from a file, or passed by `checked_text`."""
        call = self._call_for(texts)
        return call.translate(texts) if call else [Translation(text, text) for text in texts]

    def translate_live(self, text: str, write: Callable[[str], object]) -> Translation:
        """`write` gets the bare model's translation piece by piece, from another thread."""
        if call := self._call_for([text]):
            return call.translate_live(text, write)
        write(text)
        return Translation(text, text)

    def translate_marked(self, segments: Sequence[Segment]) -> list[MarkedTranslation]:
        texts = [] if self._is_settled else list(map(text_of, segments))
        call = self._call_for(texts)
        return call.translate_marked(segments) if call else list(map(MarkedTranslation, segments))

    def settle(self, texts: Sequence[str]) -> None:
        """Decides the source language by these texts, as translating them first would."""
        if not self._is_settled and any(character.isalpha() for text in texts for character in text):
            self._settle(texts)

    def keep_history(self) -> None:
        """From now on, remember each sequence that goes through a model, for `explanations`."""
        self._keeps_history = True
        if self._call:
            self._call.keep_history()

    def explanations(self) -> list["Explanation"]:
        return self._call.explanations() if self._call else []

    def fingerprint(self) -> str:
        """Changes with anything that changes a translation, apart from the text."""
        from importlib.metadata import version

        options = self._options
        if self._call:
            facts: list[object] = [options.source, self._call.facts()]
        else:
            files = [_contents(options.glossary), _contents(options.memory)]
            search = asdict(options.search())
            facts = [options.source, options.target, self._models.identity, search, options.raw, files]
        return hashlib.sha256(json.dumps([version("seqedge"), facts]).encode()).hexdigest()

    def _call_for(self, texts: Sequence[str]) -> ModelCall | None:
        """None where the texts stay as they are: they have no letters, or are in the target language."""
        if self._is_settled:
            return self._call
        if any(character.isalpha() for text in texts for character in text):
            self._settle(texts)
        elif not (texts or self._call or self._is_auto) and self.source != self.target:
            self._start(None)  # a call without texts is how options are checked
        if self._call is None:
            self.meter.skip(len(texts))
        return self._call

    def _settle(self, texts: Sequence[str]) -> None:
        from seqedge.translation.source_language import guessed_source, unexpected_source

        usual = self._models.usual_source(self._options.target) if self._is_auto else self.source
        if self._is_auto or usual == self.target:
            found = guessed_source(texts, usual, self.target)
        else:
            found = unexpected_source(texts, str(usual)) or str(usual)
        if found == self.target and (self._is_auto or usual != self.target):
            if not self._has_warned:
                logging.getLogger("seqedge").warning("The text is already in %s.", language_name(found))
            self._has_warned = True
            if usual in (None, self.target):
                self.source = found
                return
            found = str(usual)  # it keeps what is in the target language, and translates any rest
        if found != usual or self._call is None:
            self._start_detected(found, usual)
        self._is_settled = True

    def _start_detected(self, language: str, usual: str | None) -> None:
        if language == usual:
            return self._start(None)
        try:
            self._models.directions(language, self._options.target, self._caller)
        except (LanguageError, UnavailableModelError) as error:
            raise type(error)(
                f"The text is in {language_name(language)}. {error} "
                "If the text is in another language, name that with `source`."
            ) from None
        self._start(language)

    def _start(self, source: str | None) -> None:
        options = replace(self._options, source=source)
        self._call = start_model_call(self._models, options, self.meter, self._caller)
        self.source, self.target = self._call.source, self._call.target
        if self._keeps_history:
            self._call.keep_history()


def _contents(table: object) -> object:
    """A glossary or a memory as JSON, before the languages are known that pick its entries."""
    if isinstance(table, str | PathLike):
        return hashlib.sha256(Path(table).read_bytes()).hexdigest()
    return (
        dict(table)
        if isinstance(table, Mapping)
        else getattr(table, "terms", getattr(table, "translations", None))
    )
