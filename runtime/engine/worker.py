"""One thread's work: choose a lane, refill its batch from the queue, take a step, hand out the results."""

import gc
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from seqedge.runtime.devices.providers import is_out_of_memory
from seqedge.runtime.engine.limits import MemoryBackoff
from seqedge.runtime.engine.protocol import Batch
from seqedge.runtime.engine.scheduler import Lane, Scheduler, Sentence, Take, take_nothing
from seqedge.runtime.engine.session_keeper import SessionKeeper
from seqedge.runtime.errors import DeviceError, lacks_memory

# Short jobs go first. Each second that long jobs run earns them this many, so neither kind can starve.
_SHORT_JOBS_SHARE = 3
_MOST_SAVED_SECONDS = 1.0
# A step reads all the weights, however few rows it has. So a lane with few sentences, such as the guards'
# retries, gets fewer turns than a full one, and more sentences gather in it.
_LEAST_WEIGHT, _MOST_WEIGHT = 4, 16
_GATHERING = 12  # a lane with nothing running, as between two scoring passes, waits so many times as long


@dataclass(frozen=True)
class Shared:
    """What all workers of one engine have in common."""

    keeper: SessionKeeper[Any]
    start_batch: Callable[[Any, Any], Batch]  # given the sessions, and any job of the lane
    reopens: bool  # whether any failed step may have spoiled the sessions
    scheduler: Scheduler = field(default_factory=Scheduler)
    backoff: MemoryBackoff = field(default_factory=MemoryBackoff)


class Worker:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._batches: dict[Lane, tuple[Batch, object]] = {}  # each with the sessions that it runs on
        self._credit: dict[Lane, float] = {}  # grows while a lane waits for its turn
        self._short_seconds = _MOST_SAVED_SECONDS
        self._last_try: Sentence | None = None  # it ran out of memory, and the other lanes wait for it

    def lanes(self, takes_more: bool) -> list[Lane]:
        """The lanes in which this worker has something to do."""
        waiting = self._shared.scheduler.waiting_lanes() if takes_more else ()
        lanes = {**self._batches, **dict.fromkeys(waiting)}
        if self._last_try:
            ticket, number = self._last_try
            if ticket.lane in lanes and number not in ticket.results:
                return [ticket.lane]
            self._last_try = None
        return list(lanes)

    def take_turn(self, lanes: list[Lane], workers: int | None) -> None:
        """One step in one of the lanes. `workers` share the queue; with None, nothing new is taken."""
        lane = self._choose(lanes)
        started, out_of_memory = time.perf_counter(), False
        try:
            self._step(lane, workers)
        except BaseException as error:  # a worker that died would leave its callers waiting for ever
            out_of_memory = lacks_memory(error) or is_out_of_memory(error)
            self._recover(lane, error, out_of_memory)
        if out_of_memory:
            gc.collect()  # the error's frames held what was allocated
        seconds = time.perf_counter() - started
        if not lane.is_short:
            self._short_seconds = min(self._short_seconds + _SHORT_JOBS_SHARE * seconds, _MOST_SAVED_SECONDS)
        elif not all(other.is_short for other in lanes):
            self._short_seconds -= seconds

    def _choose(self, lanes: list[Lane]) -> Lane:
        """Weighted round robin, among the lanes of short jobs or among those of long ones."""
        if len(lanes) == 1:
            return lanes[0]
        rivals = [lane for lane in lanes if lane.is_short == (self._short_seconds > 0)] or lanes
        credit = {lane: self._credit.get(lane, 0) for lane in lanes}
        for lane in rivals:
            weight = max(self._shared.scheduler.unfinished(lane), _LEAST_WEIGHT)
            is_running = lane.is_short or (lane in self._batches and self._batches[lane][0].sentences)
            credit[lane] += min(weight if is_running else weight / _GATHERING, _MOST_WEIGHT)
        chosen = max(rivals, key=credit.__getitem__)
        self._credit = credit | {chosen: 0}
        return chosen

    def _step(self, lane: Lane, workers: int | None) -> None:
        keeper, scheduler, backoff = self._shared.keeper, self._shared.scheduler, self._shared.backoff
        if lane not in self._batches:
            if (ticket := scheduler.next_ticket(lane)) is None:
                return
            opened = keeper.current()
            self._batches[lane] = self._shared.start_batch(opened, ticket.job), opened
        batch, sessions = self._batches[lane]
        limits = backoff.apply(batch.limits)
        take: Take = take_nothing  # a batch on sessions that are being replaced runs out
        if workers and keeper.is_current(sessions):
            limits = limits.at_most(max(1, math.ceil(scheduler.unfinished(lane) / workers)))
            take = partial(scheduler.take, lane)
        batch.refill(take, limits)
        finished = batch.step()
        if not batch.sentences and (take is take_nothing or not scheduler.next_ticket(lane)):
            del self._batches[lane]  # which lets go of its caches
        backoff.finished(len(finished) * batch.limits.beam)
        for sentence, result in finished:
            if isinstance(result, Exception):
                scheduler.fail(sentence.ticket, result)
            else:
                scheduler.finish(sentence, result)

    def _recover(self, lane: Lane, error: BaseException, out_of_memory: bool) -> None:
        """A whole step failed. Its sentences start again, unless it is plain which job is to blame."""
        scheduler = self._shared.scheduler
        batch, _ = self._batches.pop(lane, (None, None))
        sentences = list(batch.sentences) if batch else []
        if out_of_memory or self._shared.reopens:
            # A recording may be half made, an arena full, or a cache overflowed: all starts afresh.
            self._shared.keeper.close()
            while self._batches:
                scheduler.put_back(self._batches.popitem()[1][0].sentences)
        tickets = {sentence.ticket for sentence in sentences} or {
            *filter(None, [scheduler.next_ticket(lane)])
        }
        if batch and out_of_memory and len(sentences) > 1:
            logging.getLogger("seqedge").info("Out of memory, so going on with smaller batches.")
            self._shared.backoff.failed(len(sentences), batch.limits)
            scheduler.put_back(sentences)
        elif out_of_memory and sentences and not self._last_try:
            # Other lanes' caches may have taken the memory, so the sentence gets a try with all of it.
            self._last_try = sentences[0]
            scheduler.put_back(sentences, apart=True)
        elif len(tickets) > 1:
            scheduler.put_back(sentences, apart=True)
        elif tickets:
            scheduler.fail(tickets.pop(), _too_small(error) if is_out_of_memory(error) else error)


def _too_small(cause: BaseException) -> DeviceError:
    error = DeviceError(
        "The device's memory is too small even for one sentence. "
        "Free some, or use a smaller bundle, a smaller beam or another device."
    )
    error.__cause__ = cause
    return error
