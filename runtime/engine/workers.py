"""The threads that work through a job, and its second try where a GPU's memory runs out."""

import gc
import logging
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from seqedge.runtime.devices.providers import is_out_of_memory
from seqedge.runtime.engine.loop import Finished, Job
from seqedge.runtime.engine.scheduler import Limits, SourceQueue
from seqedge.runtime.errors import DeviceError
from seqedge.runtime.search.protocol import Hypothesis

T = TypeVar("T")
Progress = Callable[[int], object]

_MOST_CORES_ON_ONE_STEP = 4  # a step's matmuls are too small to split further
_FEW_SENTENCES = 8
_SMALL_JOBS_BEFORE_SWITCH = 16


@dataclass(frozen=True)
class Plan:
    workers: int
    limits: Limits
    loop: Callable[[Job, SourceQueue, Limits], Finished]  # called on the worker's own thread, as is the next
    after_failure: Callable[[], object] = lambda: None


class Workers:
    """Thread-safe."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._pools: dict[int, ThreadPoolExecutor] = {}
        self._too_much: Limits | None = None  # the last batch that didn't fit

    @property
    def pool(self) -> ThreadPoolExecutor:
        """By process: a forked child inherits a pool, but none of its threads."""
        pools, process = self._pools, os.getpid()
        return pools.get(process) or pools.setdefault(process, ThreadPoolExecutor(self._threads, "seqedge"))

    def run(self, job: Job, plan: Plan, on_progress: Progress | None) -> list[Hypothesis]:
        results: dict[int, Hypothesis] = {}
        while len(results) < len(job.sources):
            limits = plan.limits.half_of(self._too_much) if self._too_much else plan.limits
            try:
                self._attempt(job, replace(plan, limits=limits), results, on_progress)
            except Exception as error:  # ONNX Runtime's exceptions have no narrower common base
                if not is_out_of_memory(error):
                    raise
                self._too_much = limits = replace(
                    limits, sentences=min(limits.sentences, len(job.sources) - len(results))
                )
                if limits.sentences == 1:
                    self._too_much = None
                    raise DeviceError(
                        "The device's memory is too small even for one sentence. "
                        "Free some, or use a smaller bundle, a smaller beam or another device."
                    ) from error
                logging.getLogger("seqedge").info("Out of memory, so going on with smaller batches.")
            else:
                break
            gc.collect()  # the error's frames hold what was allocated
        return [results[index] for index in range(len(job.sources))]

    def _attempt(
        self, job: Job, plan: Plan, results: dict[int, Hypothesis], on_progress: Progress | None
    ) -> None:
        queue = SourceQueue([len(source) for source in job.sources], done=results)

        def work() -> Finished:
            try:
                yield from plan.loop(job, queue, plan.limits)
            except Exception:
                plan.after_failure()
                raise

        self.spread(work, plan.workers, results, on_progress)

    def spread(
        self,
        work: Callable[[], Iterator[list[tuple[int, T]]]],
        workers: int,
        results: dict[int, T],
        on_progress: Progress | None,
    ) -> None:
        """Each worker goes through a `work` of its own, which yields results by index."""
        stop, reporting = threading.Event(), threading.Lock()

        def collect() -> None:
            for finished in work():
                with reporting:
                    if stop.is_set():
                        return
                    results.update(finished)
                    if finished and on_progress:
                        on_progress(len(finished))

        try:
            pending = {self.pool.submit(collect) for _ in range(workers)}
            while pending:  # in slices, as an endless wait can't be interrupted on Windows
                done, pending = wait(pending, 0.2, FIRST_EXCEPTION)
                for future in done:
                    future.result()
        finally:
            stop.set()


class SessionKeeper(Generic[T]):
    """Thread-safe.

    Many sentences go fastest with one single-threaded worker a core, and a few with one worker whose steps
    are split among cores. A session is made for one or the other, and holds its own packed weights, so
    only one kind is kept open.
    """

    def __init__(self, open_sessions: Callable[[int], T], threads: int) -> None:
        self._open_sessions, self._threads = open_sessions, threads
        self._lock = threading.Lock()
        self._cores_per_step = 0
        self._small_jobs = 0
        self.opened: T | None = None

    def sessions_for(self, sentences: int) -> tuple[T, int]:
        """Also the number of cores that share each step."""
        with self._lock:
            few = sentences <= _FEW_SENTENCES
            self._small_jobs = self._small_jobs + 1 if few else 0
            wanted = min(self._threads, _MOST_CORES_ON_ONE_STEP) if few else 1
            # Opening takes as long as several sentences do, so it waits until it will pay.
            pays = self._small_jobs >= _SMALL_JOBS_BEFORE_SWITCH or sentences > 8 * _FEW_SENTENCES
            if self.opened is None or (wanted != self._cores_per_step and pays):
                self.opened = None  # frees the old weights first
                self.opened, self._cores_per_step = self._open_sessions(wanted), wanted
            return self.opened, self._cores_per_step
