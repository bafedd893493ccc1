"""One translation call: it settles the source language, and passes its texts to the model for that."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from seqedge.runtime.engine.caller import Caller, Progress
from seqedge.runtime.errors import LanguageError, UnavailableModelError
from seqedge.runtime.languages.codes import language_name
from seqedge.runtime.results import MarkedTranslation, Segment, Translation
from seqedge.translation.model_call import ModelCall, start_model_call
from seqedge.translation.models import Models
from seqedge.translation.options import TranslateOptions, is_auto
from seqedge.translation.texts import LineMeter, has_letters, text_of

if TYPE_CHECKING:
    from seqedge.explaining import Explanation


@dataclass
class Watcher:
    """Follows a call, or all the calls for one file. Any thread may read it, or cancel its `caller`."""

    caller: Caller = field(default_factory=Caller)
    total: int = 0  # segments with markup that were asked for. Whoever streams lines sets it beforehand
    done: int = 0
    characters: int = 0
    flags: dict[str, None] = field(default_factory=dict)  # an ordered set

    def note(self, characters: int, results: Iterable[Translation | MarkedTranslation]) -> None:
        self.characters += characters
        self.flags = self.flags | dict.fromkeys(flag for result in results for flag in result.flags)


class TranslationCall:
    """Takes window after window of texts. It remembers recent sentences, so it belongs to one thread.

    Unless the source language is named, the first window with letters in it decides that language.
    """

    def __init__(
        self,
        models: Models,
        options: TranslateOptions,
        on_progress: Progress | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        """`on_progress` counts texts."""
        options.search()
        self._models, self._options, self._watcher = models, options, watcher or Watcher()
        self._caller, self._on_progress, self._meter = (
            self._watcher.caller,
            on_progress,
            LineMeter(self._advance),
        )
        self._caller.on_progress = self._meter.count
        self._call: ModelCall | None = None
        self._keeps_history = self._has_warned = False
        self._is_auto = is_auto(options.source)
        self._is_settled = not self._is_auto and (options.source is not None or bool(options.raw))
        self.source: str | None  # with "auto", None until there has been text
        self.source, self.target = models.languages(options.source, options.target)
        if not self._is_auto and (self._is_settled or models.is_loaded):
            self._start(options.source)
            # A model that corrects or rewords text, or names no languages, reads whatever it is given.
            self._is_settled |= None in (self.source, self.target) or self.source == self.target
            self._is_settled |= bool(self._call and self._call.is_raw)

    @property
    def usual_source(self) -> str | None:
        """The language that a text is taken to be in when none is named."""
        return self._models.usual_source(self._options.target)

    @property
    def is_raw(self) -> bool:
        return self._call.is_raw if self._call else bool(self._options.raw)

    def translate(self, texts: Sequence[str]) -> list[Translation]:
        """The texts must be valid Unicode: decoded from a file, or passed by `checked_text`."""
        call = self._call_for(texts)
        results = call.translate(texts) if call else [Translation(text, text) for text in texts]
        self._watcher.note(sum(map(len, texts)), results)
        return results

    def translate_live(self, text: str, write: Callable[[str], object]) -> Translation:
        """`write` gets the bare model's translation piece by piece, from another thread."""
        if call := self._call_for([text]):
            return call.translate_live(text, write)
        write(text)
        return Translation(text, text)

    def translate_marked(self, segments: Sequence[Segment]) -> list[MarkedTranslation]:
        texts = [] if self._is_settled else list(map(text_of, segments))
        call = self._call_for(texts)
        self._watcher.total += len(segments)
        results = call.translate_marked(segments) if call else list(map(MarkedTranslation, segments))
        self._watcher.note(
            sum(len(part) for parts in segments for part in parts if isinstance(part, str)), results
        )
        return results

    def settle(self, texts: Sequence[str]) -> None:
        """Decides the source language by these texts, as translating them first would."""
        if not self._is_settled and has_letters(texts):
            self._settle(texts)

    def keep_history(self) -> None:
        """From now on, remember each sequence that goes through a model, for `explanations`."""
        self._keeps_history = True
        if self._call:
            self._call.keep_history()

    def explanations(self) -> list["Explanation"]:
        return self._call.explanations() if self._call else []

    def _advance(self, texts: int) -> None:
        self._watcher.done += texts
        if self._on_progress:
            self._on_progress(texts)

    def _call_for(self, texts: Sequence[str]) -> ModelCall | None:
        """None where the texts stay as they are: they have no letters, or are in the target language."""
        if self._is_settled:
            return self._call
        if has_letters(texts):
            self._settle(texts)
        elif not (texts or self._call or self._is_auto) and self.source != self.target:
            self._start(None)  # a call without texts is how options are checked
        if self._call is None:
            self._meter.skip(len(texts))
        return self._call

    def _settle(self, texts: Sequence[str]) -> None:
        from seqedge.translation.languages import guessed_source, unexpected_source

        usual = self.usual_source if self._is_auto else self.source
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
            self._start_detected(found, usual, texts)
        self._is_settled = True

    def _start_detected(self, language: str, usual: str | None, texts: Sequence[str]) -> None:
        """Without a model for `language`, the texts' other languages are tried. The rest is then flagged."""
        from seqedge.translation.languages import languages_in

        if language == usual:
            return self._start(None)
        try:
            self._models.directions(language, self._options.target, self._caller)
        except (LanguageError, UnavailableModelError) as error:
            others = [other for other in languages_in(texts, usual) if other != language]
            if usual not in (None, self.target) and (usual in others or self.target in others):
                return self._start(None)
            for other in others:
                with suppress(LanguageError, UnavailableModelError):
                    return self._start(other)
            raise type(error)(
                f"The text is in {language_name(language)}. {error} "
                "If the text is in another language, name that with `source`."
            ) from None
        self._start(language)

    def _start(self, source: str | None) -> None:
        options = replace(self._options, source=source)
        self._call = start_model_call(self._models, options, self._meter, self._caller)
        self.source, self.target = self._call.source, self._call.target
        if self._keeps_history:
            self._call.keep_history()
