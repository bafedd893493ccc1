"""The engine for a bundle's GPU graphs: one worker, with large batches."""

from collections.abc import Callable
from dataclasses import replace

from seqedge.runtime.bundle.spec import ModelSpec
from seqedge.runtime.engine.decoders.gpu.decoder import GpuDecoder
from seqedge.runtime.engine.decoders.gpu.shapes import Shapes, gpu_limits
from seqedge.runtime.engine.decoders.gpu.workspace import Workspace
from seqedge.runtime.engine.loop import Finished, Job, generate
from seqedge.runtime.engine.scheduler import Limits, SourceQueue
from seqedge.runtime.engine.workers import Plan, Progress, Workers
from seqedge.runtime.search.protocol import Hypothesis


class GpuEngine:
    """Thread-safe. Calls take turns on the one thread that touches the workspace."""

    def __init__(
        self, open_workspace: Callable[[], Workspace], spec: ModelSpec, batch_size: int | None
    ) -> None:
        self._open_workspace, self._spec, self._batch_size = open_workspace, spec, batch_size
        self._workers = Workers(1)
        self._workspace: Workspace | None = None

    def expect(self, sentences: int) -> None:
        if self._workspace is None and sentences:
            self._workers.pool.submit(self._opened)  # `run` meets any error again

    def run(self, job: Job, on_progress: Progress | None = None) -> list[Hypothesis]:
        plan = Plan(1, gpu_limits(job.beam, self._batch_size), self._loop, self._close)
        # These graphs set the asked tokens aside, so no further candidates need stand in for them.
        return self._workers.run(replace(job, reserve=0), plan, on_progress)

    def _loop(self, job: Job, queue: SourceQueue, limits: Limits) -> Finished:
        decoder = GpuDecoder(self._opened(), Shapes(self._spec, limits.beam, limits.sentences))
        return generate(job, queue, decoder, limits, self._spec.decoder.vocabulary)

    def _opened(self) -> Workspace:
        self._workspace = self._workspace or self._open_workspace()
        return self._workspace

    def _close(self) -> None:
        """A failure may leave a recording half made, an arena full, or an overflow in the caches."""
        self._workspace = None
