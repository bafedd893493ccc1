"""The threads that work through a job, and its second try where a GPU's memory runs out."""

import gc
import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

from seqedge.runtime.decoder_role import AnyDecoder
from seqedge.runtime.errors import DeviceError
from seqedge.runtime.generation import Job, generate
from seqedge.runtime.gpu.providers import is_out_of_memory
from seqedge.runtime.scheduler import Limits, SourceQueue
from seqedge.runtime.search.roles import Hypothesis

Progress = Callable[[int], object]


@dataclass(frozen=True)
class Plan:
    workers: int
    limits: Limits
    vocabulary: int
    decoder_for: Callable[[Limits], AnyDecoder]  # called on the worker's own thread, as is the next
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
        stop, reporting = threading.Event(), threading.Lock()

        def work() -> None:
            try:
                for finished in generate(
                    job, queue, plan.decoder_for(plan.limits), plan.limits, plan.vocabulary
                ):
                    with reporting:
                        if stop.is_set():
                            return
                        results.update(finished)
                        if finished and on_progress:
                            on_progress(len(finished))
            except Exception:
                plan.after_failure()
                raise

        try:
            pending = {self.pool.submit(work) for _ in range(plan.workers)}
            while pending:  # in slices, as an endless wait can't be interrupted on Windows
                done, pending = wait(pending, 0.2, FIRST_EXCEPTION)
                for future in done:
                    future.result()
        finally:
            stop.set()
