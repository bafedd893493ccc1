"""The decoder for the GPU graphs: a batch starts together, and each sentence keeps its place."""

from collections.abc import Sequence

import numpy as np

from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.tensors import Ids, Source
from seqedge.runtime.engine.decoders.gpu.binding import BoundGraph
from seqedge.runtime.engine.decoders.gpu.shapes import Shapes
from seqedge.runtime.engine.decoders.gpu.workspace import Workspace
from seqedge.runtime.engine.decoders.protocol import Scores, beam_rows
from seqedge.runtime.errors import BundleError
from seqedge.runtime.search.protocol import Fork


class GpuDecoder:
    """A `Decoder`. Sources come longest first, so the last places fall idle first and the steps shrink."""

    refills = pausable = False  # a batch has one position, and its caches are the workspace's

    def __init__(self, workspace: Workspace, shapes: Shapes) -> None:
        self._workspace, self._shapes = workspace, shapes
        self._sources: list[Source] = []  # by place
        self._places: list[int] = []  # by slot
        self._history: list[tuple[Ids, Ids]] = []  # each step's tokens and parents, [places, beam]
        self._parents = self._ends = np.zeros(0, np.int64)
        self._source_capacity = self._target_capacity = 0

    def encode(self, sources: Sequence[Source]) -> Sequence[Source]:
        """The encoder waits for the whole batch."""
        return sources

    def add(self, encoded: Source) -> None:
        self._places.append(len(self._sources))
        self._sources.append(encoded)
        self._source_capacity = max(self._source_capacity, self._shapes.source_capacity(len(encoded)))
        self._target_capacity = max(self._target_capacity, self._shapes.first_target_capacity(len(encoded)))

    def remove(self, slot: int) -> None:
        self._places[slot] = self._places[-1]
        self._places.pop()
        if not self._places:
            self._sources, self._history, self._source_capacity, self._target_capacity = [], [], 0, 0

    def fork(self, slot: int, fork: Fork) -> None:
        self._parents[self._places[slot], fork.child] = fork.parent

    def step(self, tokens: Sequence[int], count: int, asked: Ids) -> Scores:
        """The candidates are the `count` highest-scoring tokens outside `asked`, and then those ids."""
        beam, places, (_, width) = self._shapes.beam, self._places, asked.shape
        sizes = self._shapes.step(max(places) + 1, self._source_capacity, self._target_capacity, count, width)
        if not self._history:
            self._workspace.reserve(sizes)
            self._start(sizes["sentences"])
        elif len(self._history) == self._target_capacity:
            self._grow(count)
            return self.step(tokens, count, asked)
        fed = np.zeros((sizes["sentences"], beam), np.int64)
        fed[places] = np.reshape(tokens, (-1, beam))
        wanted = np.zeros((*fed.shape, sizes["asked_count"]), np.int64)
        wanted[places, :, :width] = asked.reshape(len(places), beam, width)
        self._history.append((fed, self._parents.copy()))
        self._parents[:] = np.arange(beam)
        call = self._workspace.step(self._shapes, sizes)
        self._run(call, len(fed), len(self._history) - 1, wanted)
        rows = beam_rows(places, beam)
        outputs = tensors.CANDIDATES, tensors.LOGITS, tensors.LOG_NORMALIZER
        scores = Scores(*(call.fetch(name)[rows] for name in outputs))
        if not np.isfinite(scores.log_normalizer).all():
            raise BundleError("The model's numbers overflow on this text. Use the float32 bundle for it.")
        return scores

    @property
    def positions_per_sentence(self) -> int:
        return self._source_capacity + self._shapes.beam * self._target_capacity

    def _start(self, places: int) -> None:
        capacity, sources = self._source_capacity, self._sources
        self._parents = np.tile(np.arange(self._shapes.beam), (places, 1))
        self._ends = np.full(places, capacity - 1)
        together = self._shapes.encoded_together(capacity)
        for first in range(0, len(sources), together):
            group = sources[first : first + together]
            call = self._workspace.encoding(
                self._shapes, {"sentences": len(group), tensors.SOURCE_CAPACITY: capacity}, first
            )
            if self._shapes.spec.frontend:
                call.run({tensors.SOURCE: np.array(group)})
                continue
            ends = self._ends[first : first + len(group)] = [len(source) - 1 for source in group]
            # Padded with the last token, whose numbers are known to fit in float16.
            padded = [[*source, *[source[-1]] * (capacity - len(source))] for source in group]
            call.run({tensors.SOURCE: np.array(padded), tensors.SOURCE_ENDS: ends})

    def _grow(self, count: int) -> None:
        """An output that outgrows its cache is rare, so the steps are just taken again in a larger one."""
        self._target_capacity = self._shapes.target_capacity(self._target_capacity + 1)
        sizes = self._shapes.step(
            max(self._places) + 1, self._source_capacity, self._target_capacity, count, 0
        )
        self._workspace.reserve(sizes)
        call = self._workspace.step(self._shapes, sizes)
        for position in range(len(self._history)):
            self._run(call, sizes["sentences"], position, np.zeros(1, np.int64))

    def _run(self, call: BoundGraph, places: int, position: int, asked: Ids) -> None:
        beam, (tokens, parents) = self._shapes.beam, self._history[position]
        call.run(
            {
                tensors.TOKENS: tokens[:places],
                tensors.PARENTS: parents[:places],
                tensors.POSITIONS: position,
                tensors.ENTRIES: position * beam + np.arange(beam),
                tensors.SOURCE_ENDS: self._ends[:places],
                tensors.ASKED: asked,
            }
        )
        self._workspace.adopt_indirection()
