"""Spreads a job over the allowed cores."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Protocol

from seqedge.runtime.decoder import Decoder
from seqedge.runtime.decoder_role import AnyDecoder
from seqedge.runtime.generation import Job
from seqedge.runtime.scheduler import Limits, limits_for
from seqedge.runtime.search.roles import Hypothesis
from seqedge.runtime.sessions import Sessions
from seqedge.runtime.spec import ModelSpec, Spec
from seqedge.runtime.workers import Plan, Workers
from seqedge.runtime.workers import Progress as Progress

_MOST_CORES_ON_ONE_STEP = 4  # a step's products are too small to split further
_FEW_SENTENCES = 8
_SMALL_JOBS_BEFORE_SWITCH = 16


class AnyEngine(Protocol):
    def expect(self, sentences: int) -> None:
        """May start opening sessions, while the caller loads its tokenizer."""

    def run(self, job: Job, on_progress: Progress | None = None) -> list[Hypothesis]:
        """One result for each source, in order. `on_progress` is told how many just finished."""


class Engine:
    """Thread-safe.

    Many sentences go fastest with one single-threaded worker a core, and a few with one worker whose steps
    are split among cores. A session is made for one or the other, and holds its own packed weights, so
    only one kind is kept open.
    """

    def __init__(
        self,
        open_sessions: Callable[[int], Sessions],
        spec: Spec,
        threads: int,
        batch_size: int | None = None,
    ) -> None:
        self._open_sessions, self._spec = open_sessions, spec
        self._threads, self._batch_size = threads, batch_size
        self._workers = Workers(threads)
        self._lock = threading.Lock()
        self._sessions: Sessions | None = None
        self._cores_per_step = 0
        self._small_jobs = 0

    def expect(self, sentences: int) -> None:
        if self._sessions is None and self._threads > 1 and sentences:
            self._workers.pool.submit(self._sessions_for, sentences)  # `run` meets any error again

    def run(self, job: Job, on_progress: Progress | None = None) -> list[Hypothesis]:
        if not job.sources:
            return []
        sessions, cores_per_step = self._sessions_for(len(job.sources))
        workers = min(self._threads // cores_per_step, len(job.sources))
        limits = limits_for(
            len(job.sources), workers, job.beam, self._batch_size, sessions.cache_type().itemsize
        )
        plan = Plan(workers, limits, self._spec.decoder.vocabulary, partial(self._decoder, sessions))
        return self._workers.run(job, plan, on_progress)

    def _decoder(self, sessions: Sessions, limits: Limits) -> AnyDecoder:
        if isinstance(self._spec, ModelSpec):
            return Decoder(sessions, self._spec.decoder, limits.beam, limits.positions)
        from seqedge.runtime.general_decoder import GeneralDecoder

        return GeneralDecoder(sessions, self._spec.longest_sequence, limits.beam)

    def _sessions_for(self, sentences: int) -> tuple[Sessions, int]:
        with self._lock:
            few = sentences <= _FEW_SENTENCES
            self._small_jobs = self._small_jobs + 1 if few else 0
            wanted = min(self._threads, _MOST_CORES_ON_ONE_STEP) if few else 1
            # Opening takes as long as several sentences do, so it waits until it will pay.
            pays = self._small_jobs >= _SMALL_JOBS_BEFORE_SWITCH or sentences > 8 * _FEW_SENTENCES
            if self._sessions is None or (wanted != self._cores_per_step and pays):
                self._sessions = None  # frees the old weights first
                self._sessions, self._cores_per_step = self._open_sessions(wanted), wanted
            return self._sessions, self._cores_per_step
