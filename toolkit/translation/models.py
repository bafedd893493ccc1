"""The models behind one `Translator`: the one that was named, or those chosen for each pair."""

import logging
import threading
from functools import cache, partial
from typing import Protocol

from seqedge.models.cache import first_available
from seqedge.models.loading import LoadOptions, ModelName, load_translating_model
from seqedge.runtime.engine.caller import Caller
from seqedge.runtime.errors import UsageError
from seqedge.runtime.models.direction import Direction, direction_of
from seqedge.runtime.models.seq2seq import Model


class Models(Protocol):
    def directions(self, source: str | None, target: str | None, caller: Caller) -> list[Direction]:
        """One direction from the source language to the target, or two that meet in English."""


def models_for(name: ModelName | None, options: LoadOptions) -> Models:
    if name is None:
        return ChosenModels(options)
    return NamedModel(load_translating_model(name, options), options.prefix)


class NamedModel:
    """One model, whatever the languages."""

    def __init__(self, model: Model, prefix: str | None = None) -> None:
        self._model, self._prefix = model, prefix
        if model.manifest.task_names[0] == "summarize" and prefix is None:
            logging.getLogger("seqedge").warning(
                "By its config, %s writes summaries. `seqedge run` is the command for that.",
                model.manifest.origin.name,
            )

    def directions(self, source: str | None, target: str | None, caller: Caller) -> list[Direction]:
        return [direction_of(self._model, source, target, caller, self._prefix)]


class ChosenModels:
    """Chooses and loads the models for a pair of languages when that pair is first asked for."""

    def __init__(self, options: LoadOptions) -> None:
        if options.prefix is not None:
            raise UsageError(
                "`prefix` belongs to the model that was trained with it. Name that with `model`."
            )
        self._options, self._lock = options, threading.Lock()
        self._load = cache(partial(Model, resources=options))
        self._chosen: dict[tuple[str, str], list[Model]] = {}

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
