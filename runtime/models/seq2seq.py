"""A bundle, loaded: its tokenizer and its engine, and the bare model for each direction."""

import os
from dataclasses import replace
from functools import cached_property, partial

from seqedge.runtime.bundle.folder import Bundle, open_bundle
from seqedge.runtime.bundle.manifest import Route
from seqedge.runtime.bundle.spec import ModelSpec
from seqedge.runtime.devices.cores import usable_cores
from seqedge.runtime.devices.device import CPU, choose_device, graphs_for, parse_device, require
from seqedge.runtime.devices.sessions import open_sessions
from seqedge.runtime.engine.engine import AnyEngine, Engine, Progress
from seqedge.runtime.errors import UsageError
from seqedge.runtime.languages.codes import language_code
from seqedge.runtime.languages.routes import choose_route
from seqedge.runtime.models.direction import Direction
from seqedge.runtime.tokenization import Tokenizer, open_tokenizer

_LARGEST = {"threads": 1024, "batch size": 4096}


class Model:
    """Thread-safe."""

    def __init__(
        self,
        bundle: Bundle | str | os.PathLike[str],
        *,
        threads: int | None = None,
        batch_size: int | None = None,
        device: str = "cpu",
        prefix: str | None = None,
    ) -> None:
        check_resources(threads, batch_size, device)
        self._prefix = prefix
        self.bundle = bundle if isinstance(bundle, Bundle) else open_bundle(bundle)
        self.manifest = self.bundle.manifest
        self.device = choose_device(self.manifest, device)
        cores = min(threads, usable_cores()) if threads else usable_cores()
        self.engine = self._engine(cores if self.device == CPU else 1, batch_size)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return open_tokenizer(self.bundle)

    def direction(
        self, source: str | None, target: str | None, on_progress: Progress | None = None
    ) -> Direction:
        return Direction(self, self._route(source, target), on_progress)

    def _engine(self, cores: int, batch_size: int | None) -> AnyEngine:
        spec, graphs = self.manifest.spec, graphs_for(self.manifest, self.device)
        if graphs in (None, "cpu") or not isinstance(spec, ModelSpec):
            return Engine(partial(open_sessions, self.bundle, device=self.device), spec, cores, batch_size)
        from seqedge.runtime.engine.decoders.gpu.engine import GpuEngine
        from seqedge.runtime.engine.decoders.gpu.workspace import Workspace

        files = self.manifest.graphs[str(graphs)]
        return GpuEngine(partial(Workspace, self.bundle, files, cores, self.device), spec, batch_size)

    def _route(self, source: str | None, target: str | None) -> Route:
        if self._prefix is None:
            return choose_route(self.manifest, source, target)
        if any(route.prefix for route in self.manifest.routes):
            # The prefix picks the task, and a fine-tuned model's config still lists its parent's tasks.
            source, target = (language and language_code(language) for language in (source, target))
            return Route(source, target, self._prefix)
        return replace(choose_route(self.manifest, source, target), prefix=self._prefix)


def check_resources(threads: int | None, batch_size: int | None, device: str) -> None:
    _check_range("threads", threads)
    _check_range("batch size", batch_size)
    if chosen := parse_device(device):
        require(chosen)


def _check_range(name: str, value: int | None) -> None:
    if value is not None and not (isinstance(value, int) and 1 <= value <= _LARGEST[name]):
        raise UsageError(
            f"The {name} setting must be a whole number from 1 to {_LARGEST[name]}, not {value!r}."
        )
