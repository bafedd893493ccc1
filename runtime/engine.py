"""Spreads a job over the allowed cores."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from seqedge.runtime.decoder import Decoder
from seqedge.runtime.decoder_role import AnyDecoder
from seqedge.runtime.generation import Job, generate
from seqedge.runtime.scheduler import SourceQueue, limits_for
from seqedge.runtime.search.roles import Hypothesis
from seqedge.runtime.sessions import Sessions
from seqedge.runtime.spec import ModelSpec, Spec

Progress = Callable[[int], object]

_MOST_CORES_ON_ONE_STEP = 4  # a step's products are too small to split further
_FEW_SENTENCES = 8
_SMALL_JOBS_BEFORE_SWITCH = 16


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
        self._pools: dict[int, ThreadPoolExecutor] = {}
        self._lock = threading.Lock()
        self._sessions: Sessions | None = None
        self._cores_per_step = 0
        self._small_jobs = 0

    @property
    def _pool(self) -> ThreadPoolExecutor:
        """By process: a forked child inherits a pool, but none of its threads."""
        return self._pools.setdefault(os.getpid(), ThreadPoolExecutor(self._threads, "seqedge"))

    def expect(self, sentences: int) -> None:
        """Starts opening the first sessions on another core, while the caller loads its tokenizer."""
        if self._sessions is None and self._threads > 1 and sentences:
            self._pool.submit(self._sessions_for, sentences)  # `run` meets any error again

    def run(self, job: Job, on_progress: Progress | None = None) -> list[Hypothesis]:
        """One result for each source, in order. `on_progress` is told how many just finished."""
        if not job.sources:
            return []
        sessions, cores_per_step = self._sessions_for(len(job.sources))
        workers = min(self._threads // cores_per_step, len(job.sources))
        limits = limits_for(
            len(job.sources), workers, job.beam, self._batch_size, sessions.cache_type().itemsize
        )
        queue = SourceQueue([len(source) for source in job.sources])
        results: dict[int, Hypothesis] = {}
        stop, reporting = threading.Event(), threading.Lock()

        def work() -> None:
            decoder = self._decoder(sessions, job.beam, limits.positions)
            for finished in generate(job, queue, decoder, limits, self._spec.decoder.vocabulary):
                if stop.is_set():
                    return
                results.update(finished)
                if finished and on_progress:
                    with reporting:
                        on_progress(len(finished))

        futures = [self._pool.submit(work) for _ in range(workers)]
        try:
            pending = set(futures)
            while pending:  # in slices, as an endless wait can't be interrupted on Windows
                done, pending = wait(pending, 0.2, FIRST_EXCEPTION)
                for future in done:
                    future.result()
        finally:
            stop.set()
        return [results[index] for index in range(len(job.sources))]

    def _decoder(self, sessions: Sessions, beam: int, capacity: int) -> AnyDecoder:
        if isinstance(self._spec, ModelSpec):
            return Decoder(sessions, self._spec.decoder, beam, capacity)
        from seqedge.runtime.general_decoder import GeneralDecoder

        return GeneralDecoder(sessions, self._spec.longest_sequence, beam)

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
