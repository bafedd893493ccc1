"""Spreads a job over the allowed cores."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from seqedge.runtime.bundle.spec import Spec
from seqedge.runtime.devices.sessions import Sessions
from seqedge.runtime.engine.decoders.cpu import CpuDecoder
from seqedge.runtime.engine.decoders.protocol import Decoder
from seqedge.runtime.engine.loop import Finished, Job, generate
from seqedge.runtime.engine.scheduler import Limits, SourceQueue, limits_for
from seqedge.runtime.engine.workers import Plan, SessionKeeper, Workers
from seqedge.runtime.engine.workers import Progress as Progress
from seqedge.runtime.search.protocol import Hypothesis


class AnyEngine(Protocol):
    def expect(self, sentences: int) -> None:
        """May start opening sessions, while the caller loads its tokenizer."""

    def run(self, job: Job, on_progress: Progress | None = None) -> list[Hypothesis]:
        """One result for each source, in order. `on_progress` is told how many just finished."""


class Engine:
    """Thread-safe."""

    def __init__(
        self,
        open_sessions: Callable[[int], Sessions],
        spec: Spec,
        threads: int,
        batch_size: int | None = None,
    ) -> None:
        self._sessions, self._spec = SessionKeeper(open_sessions, threads), spec
        self._threads, self._batch_size = threads, batch_size
        self._workers = Workers(threads)

    def expect(self, sentences: int) -> None:
        if self._sessions.opened is None and self._threads > 1 and sentences:
            self._workers.pool.submit(self._sessions.sessions_for, sentences)  # `run` meets any error again

    def run(self, job: Job, on_progress: Progress | None = None) -> list[Hypothesis]:
        if not job.sources:
            return []
        sessions, cores_per_step = self._sessions.sessions_for(len(job.sources))
        workers = min(self._threads // cores_per_step, len(job.sources))
        limits = limits_for(
            len(job.sources), workers, job.beam, self._batch_size, sessions.cache_type().itemsize
        )
        plan = Plan(workers, limits, partial(self._loop, sessions))
        return self._workers.run(job, plan, on_progress)

    def _loop(self, sessions: Sessions, job: Job, queue: SourceQueue, limits: Limits) -> Finished:
        if self._spec.kind == "traced" and (parallel := self._spec.parallel):
            from seqedge.runtime.engine.non_autoregressive import fill

            return fill(job, queue, sessions, limits, parallel)
        return generate(job, queue, self._decoder(sessions, limits), limits, self._spec.decoder.vocabulary)

    def _decoder(self, sessions: Sessions, limits: Limits) -> Decoder:
        if self._spec.kind == "seq2seq":
            return CpuDecoder(sessions, self._spec.decoder, limits.beam, limits.positions)
        from seqedge.runtime.engine.decoders.traced import TracedDecoder

        return TracedDecoder(sessions, self._spec.longest_sequence, limits.beam)
