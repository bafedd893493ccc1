"""How closely a quantized model follows its original."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seqedge.runtime.bare import SearchOptions
from seqedge.runtime.engine import Engine, Progress
from seqedge.runtime.generation import Job
from seqedge.runtime.manifest import Manifest
from seqedge.runtime.model import search_job
from seqedge.runtime.search.forced import ForcedSearch
from seqedge.runtime.search.roles import Candidates, Tokens


@dataclass(frozen=True)
class Reference:
    """The original's greedy outputs, and its likeliest tokens at each of their steps."""

    manifest: Manifest
    sources: Sequence[Sequence[int]]
    outputs: list[Tokens]
    steps: list[list[Candidates]]


@dataclass(frozen=True)
class Agreement:
    tokens: float  # the share of steps with the same likeliest token
    divergence: float  # Kullback-Leibler, for each step, over the original's likeliest tokens


def reference_of(engine: Engine, manifest: Manifest, sources: Sequence[Sequence[int]]) -> Reference:
    outputs = greedy_outputs(engine, manifest, sources)
    searches = [ForcedSearch(manifest.generation.start_token, output) for output in outputs]
    engine.run(Job(sources, searches.__getitem__))
    return Reference(manifest, sources, outputs, [search.steps for search in searches])


def greedy_outputs(
    engine: Engine, manifest: Manifest, sources: Sequence[Sequence[int]], on_progress: Progress | None = None
) -> list[Tokens]:
    results = engine.run(search_job(manifest, sources, SearchOptions(beam=1)), on_progress)
    return [result.tokens for result in results]


def agreement(engine: Engine, reference: Reference) -> Agreement:
    """Teacher-forced, so that one early difference doesn't count again at every later step."""
    start = reference.manifest.generation.start_token
    searches = [
        ForcedSearch(start, output, [list(step) for step in steps])
        for output, steps in zip(reference.outputs, reference.steps, strict=True)
    ]
    engine.run(Job(reference.sources, searches.__getitem__))
    same, divergences = [], []
    for search, steps in zip(searches, reference.steps, strict=True):
        for ours, theirs in zip(search.steps, steps, strict=True):
            expected, actual = np.array([(theirs[token], ours[token]) for token in theirs]).T
            expected, actual = expected - np.logaddexp.reduce(expected), actual - np.logaddexp.reduce(actual)
            divergences.append(np.exp(expected) @ (expected - actual))
            same.append(max(ours, key=ours.__getitem__) == max(theirs, key=theirs.__getitem__))
    return Agreement(float(np.mean(same)), float(np.mean(divergences)))
