"""The real engine and loop around a decoder without a model, whose steps a test can watch and hold up."""

import threading
from itertools import compress

import numpy as np

from seqedge.runtime.engine.engine import Engine
from seqedge.runtime.engine.limits import Limits
from seqedge.runtime.engine.loop import SearchBatch
from seqedge.runtime.engine.scheduler import Ticket
from seqedge.runtime.search.forced import ForcedSearch
from seqedge.runtime.search.job import Job
from seqedge.runtime.search.protocol import Scores


def toy_job(sources, search=ForcedSearch):
    """Each output is its source, and takes a step for each token. Tokens lie below 100."""
    return Job(sources, lambda index: search(0, tuple(sources[index])))


class ToyDecoder:
    positions_per_sentence = 0

    def __init__(self, toy):
        self.refill_share = float(toy.refills)
        self._toy, self._slots = toy, []

    def encode(self, sources):
        return sources

    def add(self, source):
        self._slots.append(source[0])

    def keep(self, kept):
        self._slots = list(compress(self._slots, kept))

    def start_step(self, feed, count):
        self._toy.steps.append(list(self._slots))
        self._toy.on_step(self._slots)
        self._asked = feed.asked

    def scores(self):
        return Scores(self._asked, np.zeros(self._asked.shape), np.zeros((len(self._asked), 1, 1)))


class Toy:
    """No step is taken until `gate` is set. `steps` lists the first token of each sentence in each step."""

    def __init__(self, threads=1, sentences=16, refills=True):
        self.refills, self.steps, self.gate = refills, [], threading.Event()
        self.on_step = lambda slots: None
        limits = Limits(sentences, 1, 10**6)
        self.engine = Engine(self._open, lambda _, job: SearchBatch(ToyDecoder(self), job, limits), threads)

    def submit(self, sources, search=ForcedSearch):
        ticket = Ticket(toy_job(sources, search))
        self.engine.submit(ticket)
        return ticket.future

    def _open(self, cores):
        assert self.gate.wait(60)
        return object()


def outputs(future):
    return [list(result.tokens) for result in future.result(60)]
