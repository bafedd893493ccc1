"""The queue that all callers of one model share. It says which sentences are next, and touches no tensor."""

import threading
import weakref
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Protocol

from seqedge.runtime.bundle.tensors import Source

SHORT_JOB = 8  # sentences
_JOBS_SEARCHED = 64  # for further sentences of a group's length


class AnyJob(Protocol):
    @property
    def sources(self) -> Sequence[Source]: ...

    def shape(self) -> Hashable:
        """Jobs of one shape can share a step, and no result changes for it."""


class Lane(NamedTuple):
    """Only sentences of one lane share a batch."""

    shape: Hashable
    is_short: bool  # a step of a full batch is slow, so short jobs have batches of their own
    suspect: object = None  # the future of a job that was in a batch that failed, and now runs alone


class Ticket:
    """A job in the queue. Its future gets a result for each source, in order."""

    def __init__(
        self, job: AnyJob, on_result: Callable[[int, Any], object] | None = None, of_long_call: bool = False
    ) -> None:
        """`on_result` gets each source's number and result at once, on a worker's thread."""
        self.job, self.on_result = job, on_result
        self.lane = Lane(job.shape(), len(job.sources) <= SHORT_JOB and not of_long_call)
        self.future: Future[list[Any]] = Future()
        self.results: dict[int, Any] = {}
        self.lengths = [len(source) for source in job.sources]
        # The longest sentences go first, from the end of this list, so that a job ends with its quick steps.
        self.waiting = sorted(range(len(job.sources)), key=self.lengths.__getitem__)
        self.ended = False  # finished, failed or cancelled


class Sentence(NamedTuple):
    ticket: Ticket
    number: int  # among its job's sources

    @property
    def job(self) -> Any:
        return self.ticket.job

    @property
    def source(self) -> Source:
        return self.ticket.job.sources[self.number]


class Take(Protocol):
    def __call__(self, most: int, tokens: int) -> list[Sentence]:
        """Up to `most` sentences of one length, with at most `tokens` in all unless there is only one."""


def take_nothing(most: int, tokens: int) -> list[Sentence]:
    return []


class Scheduler:
    """Within a lane, the jobs take turns. All methods may be called from any thread."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._turns: dict[Lane, deque[Ticket]] = {}  # the jobs that have waiting sentences
        self._unfinished: Counter[Lane] = Counter()

    def add(self, ticket: Ticket) -> None:
        with self.lock:
            self._enter(ticket)
        # The future refers to its ticket only weakly, or the two would keep the job's memory in a cycle.
        ticket.future.add_done_callback(partial(self._end, weakref.ref(ticket)))

    def waiting_lanes(self) -> list[Lane]:
        with self.lock:
            return list(self._turns)

    def unfinished(self, lane: Lane | None = None) -> int:
        """The sentences that wait or are in a batch, in one lane or in all."""
        with self.lock:
            return self._unfinished.total() if lane is None else self._unfinished[lane]

    def next_ticket(self, lane: Lane) -> Ticket | None:
        with self.lock:
            return self._turns[lane][0] if lane in self._turns else None

    def take(self, lane: Lane, most: int, tokens: int) -> list[Sentence]:
        """A `Take`. The job whose turn it is sets the length, and others add sentences of that length."""
        with self.lock:
            if not (turns := self._turns.get(lane)):
                return []
            length = turns[0].lengths[turns[0].waiting[-1]]
            most, group = max(1, min(most, tokens // max(length, 1))), list[Sentence]()
            searched = list(islice(turns, _JOBS_SEARCHED))
            turns.rotate(-1)
            for ticket in searched:
                while len(group) < most and ticket.waiting and ticket.lengths[ticket.waiting[-1]] == length:
                    group.append(Sentence(ticket, ticket.waiting.pop()))
                if not ticket.waiting:
                    self._stop_waiting(ticket)
            return group

    def put_back(self, sentences: Iterable[Sentence], apart: bool = False) -> None:
        """The sentences start again. With `apart`, each of their jobs goes on in a lane of its own."""
        with self.lock:
            for ticket, number in sentences:
                if not ticket.ended:
                    self._leave(ticket)
                    ticket.waiting.append(number)
                    if apart:
                        ticket.lane = ticket.lane._replace(suspect=ticket.future)
                    self._enter(ticket)

    def finish(self, sentence: Sentence, result: Any) -> None:
        ticket = sentence.ticket
        with self.lock:
            if ticket.ended:
                return
            ticket.results[sentence.number] = result
            self._unfinished[ticket.lane] -= 1
            if ticket.on_result:
                ticket.on_result(sentence.number, result)
            if len(ticket.results) < len(ticket.lengths):
                return
        with suppress(InvalidStateError):  # it was cancelled just now
            ticket.future.set_result([ticket.results[number] for number in range(len(ticket.lengths))])

    def fail(self, ticket: Ticket, error: BaseException) -> None:
        with suppress(InvalidStateError):
            ticket.future.set_exception(error)

    def _end(self, reference: "weakref.ref[Ticket]", _: object) -> None:
        with self.lock:
            if ticket := reference():
                self._leave(ticket)
                ticket.ended = True

    def _enter(self, ticket: Ticket) -> None:
        self._turns.setdefault(ticket.lane, deque()).append(ticket)
        self._unfinished[ticket.lane] += len(ticket.lengths) - len(ticket.results)

    def _leave(self, ticket: Ticket) -> None:
        if ticket.waiting:
            self._stop_waiting(ticket)
        self._unfinished[ticket.lane] -= len(ticket.lengths) - len(ticket.results)
        if not self._unfinished[ticket.lane]:
            del self._unfinished[ticket.lane]

    def _stop_waiting(self, ticket: Ticket) -> None:
        self._turns[ticket.lane].remove(ticket)
        if not self._turns[ticket.lane]:
            del self._turns[ticket.lane]
