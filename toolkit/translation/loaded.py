"""The models behind one `Translator`: the one that was named, or those chosen for each pair."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from os import PathLike
from pathlib import Path

from seqedge.models.cache import bundle_for, first_available
from seqedge.runtime.errors import UsageError
from seqedge.runtime.models import seq2seq as runtime
from seqedge.runtime.models.direction import Direction
from seqedge.translation.call import checked_text


@dataclass(frozen=True)
class Leg:
    """One model's part of the way from the source language to the target."""

    bundle: Path
    model: runtime.Model
    source: str | None
    target: str | None

    def direction(self, on_progress: Callable[[int], object] | None = None) -> Direction:
        return self.model.direction(self.source, self.target, on_progress)


class LoadedModels:
    """Thread-safe."""

    def __init__(
        self,
        model: str | PathLike[str] | None,
        *,
        threads: int | None,
        batch_size: int | None,
        device: str,
        offline: bool,
        prefix: str | None,
    ) -> None:
        runtime.check_resources(threads, batch_size, device)  # before a download, not after it
        if prefix is not None:
            checked_text(prefix)
            if model is None:
                raise UsageError("--prefix belongs to the model that was trained with it. Name that with -m.")
        self._load = cache(
            partial(runtime.Model, threads=threads, batch_size=batch_size, device=device, prefix=prefix)
        )
        self._offline, self._device, self._lock = offline, device, threading.Lock()
        self._chosen: dict[tuple[str, str], list[Path]] = {}
        self._named = None
        if model is not None:
            self._named = bundle_for(
                model if isinstance(model, str) else Path(model), offline=offline, device=device
            )
            manifest = self._load(self._named).manifest
            if manifest.task_names[0] == "summarize" and prefix is None:
                logging.getLogger("seqedge").warning(
                    "By its config, %s writes summaries. `seqedge run` is the command for that.",
                    manifest.origin.name,
                )

    def legs(self, source: str | None, target: str | None) -> list[Leg]:
        if self._named:
            return [Leg(self._named, self._load(self._named), source, target)]
        from seqedge.models import choice

        pair = choice.pair_of(source, target)
        with self._lock:
            if pair not in self._chosen:
                choose = partial(choice.choose_bundles, pair, self._offline)
                self._chosen[pair] = first_available(self._device, choose)
            bundles = self._chosen[pair]
            # The names as they were given, as a model may tell zh-Hant from zh.
            legs = choice.legs_of((source or pair[0], target or pair[1]), len(bundles))
            return [Leg(bundle, self._load(bundle), *leg) for bundle, leg in zip(bundles, legs, strict=True)]
