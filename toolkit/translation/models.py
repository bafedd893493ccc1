"""The models behind one `Translator`: the one that was named, or those chosen for each pair."""

import logging
import threading
from contextlib import suppress
from functools import cache, partial
from typing import Protocol

from seqedge.models.cache import first_available
from seqedge.models.loading import LoadOptions, ModelName, load_translating_model
from seqedge.runtime.bundle.schema import to_json
from seqedge.runtime.engine.caller import Caller
from seqedge.runtime.errors import LanguageError, UsageError
from seqedge.runtime.languages.codes import ENGLISH, language_code
from seqedge.runtime.languages.variants import everyday_code
from seqedge.runtime.models.direction import Direction, direction_of
from seqedge.runtime.models.seq2seq import Model


def is_auto(source: str | None) -> bool:
    return isinstance(source, str) and source.strip().casefold() == "auto"


class Models(Protocol):
    @property
    def is_loaded(self) -> bool:
        """Whether `directions` costs nothing, whatever the languages."""

    @property
    def identity(self) -> object:
        """As JSON, all that can change a translation and is known before the languages are."""

    def usual_source(self, target: str | None) -> str | None:
        """The language that a text is taken to be in when none is named."""

    def languages(self, source: str | None, target: str | None) -> tuple[str | None, str | None]:
        """The codes that the arguments select. "auto" gives None, as only a text can tell."""

    def directions(self, source: str | None, target: str | None, caller: Caller) -> list[Direction]:
        """One direction from the source language to the target, or two that meet in English."""


def models_for(name: ModelName | None, options: LoadOptions) -> Models:
    if name is None:
        return ChosenModels(options)
    return NamedModel(load_translating_model(name, options), options.prefix)


class NamedModel:
    """One model, whatever the languages."""

    is_loaded = True

    def __init__(self, model: Model, prefix: str | None = None) -> None:
        self._model, self._prefix = model, prefix
        if model.manifest.task_names[0] == "summarize" and prefix is None:
            logging.getLogger("seqedge").warning(
                "By its config, %s writes summaries. `seqedge run` is the command for that.",
                model.manifest.origin.name,
            )

    @property
    def identity(self) -> object:
        return [to_json(self._model.manifest), self._prefix]

    def usual_source(self, target: str | None) -> str | None:
        with suppress(LanguageError):
            return self.languages(None, target)[0]
        return None

    def languages(self, source: str | None, target: str | None) -> tuple[str | None, str | None]:
        if is_auto(source):
            manifest = self._model.manifest
            tokens = manifest.language_tokens
            return None, self.languages(
                tokens.languages[0].name if tokens else manifest.routes[0].source, target
            )[1]
        (direction,) = self.directions(source, target, Caller())
        return direction.source, direction.target

    def directions(self, source: str | None, target: str | None, caller: Caller) -> list[Direction]:
        return [direction_of(self._model, source, target, caller, self._prefix)]


class ChosenModels:
    """Chooses and loads the models for a pair of languages when that pair is first asked for."""

    is_loaded = False
    identity = None  # the choice for a pair stands for as long as its model is cached

    def __init__(self, options: LoadOptions) -> None:
        if options.prefix is not None:
            raise UsageError(
                "`prefix` belongs to the model that was trained with it. Name that with `model`."
            )
        self._options, self._lock = options, threading.Lock()
        self._load = cache(partial(Model, resources=options))
        self._chosen: dict[tuple[str, str], list[Model]] = {}

    def usual_source(self, target: str | None) -> str | None:
        return ENGLISH

    def languages(self, source: str | None, target: str | None) -> tuple[str | None, str | None]:
        if target is not None and (source is None or is_auto(source)):
            # No model is chosen yet, as the text may turn out to need another.
            return None if source else ENGLISH, everyday_code(language_code(target))
        directions = self.directions(None if is_auto(source) else source, target, Caller())
        return directions[0].source, directions[-1].target

    def directions(self, source: str | None, target: str | None, caller: Caller) -> list[Direction]:
        from seqedge.models import choice

        pair = choice.pair_of(source, target)
        if pair not in self._chosen:  # asked outside the lock too, so that a download holds up no other pair
            with self._lock:
                if pair not in self._chosen:
                    choose = partial(choice.choose_bundles, pair, self._options.offline)
                    self._chosen[pair] = list(map(self._load, first_available(self._options.device, choose)))
        models = self._chosen[pair]
        # The names as they were given, as a model may tell zh-Hant from zh.
        legs = choice.legs_of((source or pair[0], target or pair[1]), len(models))
        return [direction_of(model, *leg, caller) for model, leg in zip(models, legs, strict=True)]
