"""The engine of one model: callers submit jobs to its queue, and its workers share them out."""

import os
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeVar

from seqedge.runtime.engine.caller import Caller
from seqedge.runtime.engine.protocol import Batch
from seqedge.runtime.engine.scheduler import SHORT_JOB, AnyJob, Ticket
from seqedge.runtime.engine.session_keeper import CoresPerStep, SessionKeeper
from seqedge.runtime.engine.worker import Shared, Worker

S = TypeVar("S")
OnResult = Callable[[int, Any], object]  # given a source's number in its job, and its result
# A result with its callback and whether it counts as progress, or the future of a job that ended.
_Arrival = tuple[OnResult, bool, int, Any] | Future[list[Any]]

_PLENTY = 128  # unfinished sentences
_LONGEST_WAIT = 0.1  # seconds: a wait without an end can't be interrupted on Windows


class Engine:
    """Lives as long as its model. Any number of threads may use it at once, and so may a forked child."""

    def __init__(
        self,
        open_sessions: Callable[[int], S],
        start_batch: Callable[[S, Any], Batch],
        threads: int,
        reopens: bool = False,
        cores_per_step: CoresPerStep | None = None,
    ) -> None:
        """`open_sessions` is given the cores for each step, and `start_batch` those sessions and a job.

        With `reopens`, the sessions are opened afresh after any failed step. `cores_per_step` replaces the
        usual rule for how many cores share a step.
        """
        self._keeper, self._start_batch, self._threads = (
            SessionKeeper(open_sessions, threads, cores_per_step),
            start_batch,
            threads,
        )
        self._reopens = reopens
        self._start_empty()
        _engines.add(self)

    def expect(self, sentences: int) -> None:
        """Starts to open the sessions, while the caller loads its tokenizer."""
        with self._shared.scheduler.lock:
            if sentences and not self._keeper.cores_per_step:
                self._keeper.adapt(sentences)
                self._pool.submit(self._keeper.current)  # a worker meets any error again

    def submit(self, ticket: Ticket, is_follow_up: bool = False) -> None:
        """Cancelling the ticket's future takes the job's sentences out of the queue and the batches."""
        scheduler = self._shared.scheduler
        with scheduler.lock:
            scheduler.add(ticket)
            sentences = scheduler.unfinished()
            if not is_follow_up:  # a long call ends in many small jobs, which are no reason to change mode
                self._keeper.adapt(sentences)
            for number in range(min(self._workers, sentences)):
                if number not in self._running:
                    self._pool.submit(self._work, number)
                    self._running.add(number)

    def run(self, job: AnyJob, caller: Caller | None = None) -> list[Any]:
        """Submits the job, and waits for a result for each of its sources."""
        results: list[Any] = [None] * len(job.sources)
        with Jobs(self, caller) as jobs:
            jobs.submit(job, results.__setitem__)
        return results

    def after_fork(self) -> None:
        """A child has none of the parent's threads, and the parent's jobs are not its own."""
        self._keeper.after_fork(was_running=bool(self._running))
        self._start_empty()

    def _start_empty(self) -> None:
        self._shared = Shared(self._keeper, self._start_batch, self._reopens)
        # A pool keeps its threads between jobs, which CUDA's recordings need, and ends them with the engine.
        self._pool = ThreadPoolExecutor(self._threads, "seqedge")
        self._running: set[int] = set()

    @property
    def _workers(self) -> int:
        return self._threads // self._keeper.cores_per_step

    def _work(self, number: int) -> None:
        """Runs until the queue has nothing for this worker."""
        worker = Worker(self._shared)
        while True:
            with self._shared.scheduler.lock:
                workers = self._workers
                if not (lanes := worker.lanes(takes_more=number < workers)):
                    self._running.remove(number)
                    return
            worker.take_turn(lanes, workers if number < workers else None)


class Jobs:
    """One caller's jobs, whose results come back sentence by sentence, and may lead to further jobs.

    Leaving the `with` block waits for them all, or after an error cancels them.
    """

    def __init__(self, engine: Engine, caller: Caller | None = None) -> None:
        self._engine, self._caller = engine, caller or Caller()
        self._futures: set[Future[list[Any]]] = set()  # of the jobs that have not ended
        self._arrivals: SimpleQueue[_Arrival] = SimpleQueue()
        self._is_long = self._has_waited = False
        self.unfinished = 0  # sentences

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            while kind is None and self.unfinished:
                self.wait()
        finally:
            for future in self._futures:
                future.cancel()  # after Ctrl-C, say, nobody waits for the rest

    def submit(self, job: AnyJob, on_result: OnResult) -> None:
        """`wait` calls `on_result`. A job that follows a long one joins its batches, however small it is."""
        if not job.sources:
            return
        self.unfinished += len(job.sources)
        self._is_long |= self.unfinished > SHORT_JOB
        arrive = partial(_arrive, self._arrivals, on_result, not self._has_waited)
        ticket = Ticket(job, arrive, self._is_long)
        self._futures.add(ticket.future)
        self._engine.submit(ticket, is_follow_up=self._has_waited)
        ticket.future.add_done_callback(self._arrivals.put)
        self._caller.watch(ticket.future)

    def wait(self) -> None:
        """Hands out the results that have arrived, and at least one. Raises the error of a failed job."""
        self._has_waited, before, progress = True, self.unfinished, 0
        while self.unfinished == before:
            for arrival in self._gather():
                if isinstance(arrival, Future):
                    self._futures.remove(arrival)
                    arrival.result()
                else:
                    on_result, counts, number, result = arrival
                    self.unfinished -= 1
                    progress += counts
                    on_result(number, result)
        if progress and self._caller.on_progress:
            self._caller.on_progress(progress)

    def _gather(self) -> list[_Arrival]:
        """What arrives in one wait. That ends at the first arrival, unless the workers have plenty to do.

        Results in a row take a caller half the time, as its code then stays in the processor's cache.
        """
        arrivals, deadline = list[_Arrival](), time.monotonic() + _LONGEST_WAIT
        wanted = max(1, (self.unfinished - _PLENTY) // 8)
        with suppress(Empty):
            while len(arrivals) < wanted or not self._arrivals.empty():
                arrivals.append(self._arrivals.get(timeout=max(deadline - time.monotonic(), 0)))
        return arrivals


def _arrive(arrivals: "SimpleQueue[Any]", *arrival: object) -> None:
    arrivals.put(arrival)


def _after_fork() -> None:
    for engine in _engines:
        engine.after_fork()


_engines: "weakref.WeakSet[Engine]" = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
