"""A bundle, loaded: its tokenizer and its engine, and the bare model for each direction."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from seqedge.runtime.bare import Generation, SearchOptions
from seqedge.runtime.bundle import Bundle, open_bundle
from seqedge.runtime.cores import usable_cores
from seqedge.runtime.engine import Engine, Progress
from seqedge.runtime.errors import DeviceError, SourceTooLongError, UsageError
from seqedge.runtime.generation import Job
from seqedge.runtime.manifest import Route
from seqedge.runtime.prompts import Prompt, prompt_for
from seqedge.runtime.routes import choose_route
from seqedge.runtime.search.beam import BeamSearch
from seqedge.runtime.search.greedy import GreedySearch
from seqedge.runtime.search.roles import Search
from seqedge.runtime.search.rules import Rules
from seqedge.runtime.sessions import open_sessions
from seqedge.runtime.spec import ModelSpec
from seqedge.runtime.tokenization import Tokenizer, clean_up_spaces, open_tokenizer

_LARGEST = {"beam": 64, "threads": 1024, "batch size": 4096}


class Model:
    """Thread-safe."""

    def __init__(
        self,
        bundle: Bundle | str | os.PathLike[str],
        *,
        threads: int | None = None,
        batch_size: int | None = None,
        device: str = "auto",
    ) -> None:
        _check_range("threads", threads)
        _check_range("batch size", batch_size)
        _check_device(device)
        self.bundle = bundle if isinstance(bundle, Bundle) else open_bundle(bundle)
        self.manifest = self.bundle.manifest
        cores = min(threads, usable_cores()) if threads else usable_cores()
        self.engine = Engine(partial(open_sessions, self.bundle), self.manifest.spec, cores, batch_size)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return open_tokenizer(self.bundle)

    def direction(
        self, source: str | None, target: str | None, on_progress: Progress | None = None
    ) -> "Direction":
        return Direction(self, choose_route(self.manifest, source, target), on_progress)


class Direction:
    """A `BareModel`."""

    def __init__(self, model: Model, route: Route, on_progress: Progress | None = None) -> None:
        self._model, self._route, self._on_progress = model, route, on_progress
        self.source, self.target = route.source, route.target

    @property
    def special_tokens(self) -> Sequence[str]:
        return self._model.tokenizer.special_tokens

    @property
    def max_source_tokens(self) -> int:
        return self._model.manifest.tokenizer.trained_length - self._overhead

    @cached_property
    def _overhead(self) -> int:
        return len(self.prompt("").source)

    def prompt(self, text: str) -> Prompt:
        return prompt_for(self._model.manifest, self._model.tokenizer, self._route, text)

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return [len(self.prompt(text).source) - self._overhead for text in texts]

    def can_spell(self, text: str) -> bool:
        return self._model.tokenizer.can_spell(text)

    def can_write(self, text: str) -> bool:
        return self._model.tokenizer.rewrite(text).split() == text.split()

    def generate(self, texts: Sequence[str], options: SearchOptions) -> list[Generation]:
        self._model.engine.expect(len(texts))
        spec, prompts = self._model.manifest.spec, [self.prompt(text) for text in texts]
        for index, prompt in enumerate(prompts):
            if len(prompt.source) > spec.longest_sequence:
                raise SourceTooLongError(index, len(prompt.source), spec.longest_sequence)
        results = self._model.engine.run(search_job(spec, prompts, options), self._on_progress)
        return [
            Generation(
                self._decode(result.tokens),
                len(prompt.source) - self._overhead,
                len(result.tokens),
                result.log_probability,
                result.reached_limit,
                self._model.tokenizer.decode_with_gaps(result.tokens),
            )
            for prompt, result in zip(prompts, results, strict=True)
        ]

    def _decode(self, tokens: Sequence[int]) -> str:
        text = self._model.tokenizer.decode(tokens)
        return clean_up_spaces(text) if self._model.manifest.tokenizer.clean_up_spaces else text


def search_job(spec: ModelSpec, prompts: Sequence[Prompt], options: SearchOptions) -> Job:
    _check_range("beam", options.beam)

    def search_for(index: int) -> Search:
        settings = prompts[index].settings
        if options.no_repeat_ngram_size is not None:
            settings = replace(settings, no_repeat_ngram_size=options.no_repeat_ngram_size)
        if options.repetition_penalty is not None:
            settings = replace(settings, repetition_penalty=options.repetition_penalty)
        limit = 3 * len(prompts[index].source) + 16 + settings.min_new_tokens
        rules = Rules(settings, min(limit, spec.longest_sequence))
        return GreedySearch(rules) if options.beam == 1 else BeamSearch(rules, options.beam)

    return Job([prompt.source for prompt in prompts], search_for, options.beam)


def _check_range(name: str, value: int | None) -> None:
    if value is not None and not (isinstance(value, int) and 1 <= value <= _LARGEST[name]):
        raise UsageError(
            f"The {name} setting must be a whole number from 1 to {_LARGEST[name]}, not {value!r}."
        )


def _check_device(device: str) -> None:
    kind = device.lower().partition(":")[0]
    if kind in ("cuda", "tensorrt"):
        raise DeviceError(f"This seqedge runs on the CPU only, not on {device}. Use the device cpu.")
    if kind not in ("auto", "cpu"):
        raise UsageError(f"Unknown device {device!r}. Use auto or cpu.")
