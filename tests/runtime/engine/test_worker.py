import errno
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_engine import Toy, outputs, toy_job

from seqedge.runtime.engine.caller import Caller
from seqedge.runtime.engine.engine import Jobs
from seqedge.runtime.errors import DeviceError
from seqedge.runtime.search.forced import ForcedSearch

POISON = 13


def test_concurrent_calls_share_their_steps():
    toy = Toy()
    futures = [toy.submit([[token] * 5]) for token in range(1, 9)]
    toy.gate.set()
    assert [outputs(future) for future in futures] == [[[token] * 5] for token in range(1, 9)]
    assert toy.steps == [list(range(1, 9))] * 5


def test_a_job_is_shared_among_the_workers():
    toy, both = Toy(threads=2), threading.Barrier(2)
    toy.on_step = lambda _: both.wait(60)
    future = toy.submit([[1, 2, 3]] * 20)
    toy.gate.set()
    assert outputs(future) == [[1, 2, 3]] * 20
    assert list(map(len, toy.steps)) == [10] * 6


@pytest.mark.parametrize("refills", [True, False])
def test_a_short_call_does_not_wait_for_a_long_one(refills):
    toy, short = Toy(refills=refills), []
    toy.on_step = lambda _: len(toy.steps) == 3 and short.append(toy.submit([[2] * 4]))
    long = toy.submit([[1] * 20] * 400)
    toy.gate.set()
    assert len(outputs(long)) == 400
    assert outputs(short[0]) == [[2] * 4]
    assert toy.steps[3:7] == [[2]] * 4


def test_a_lane_with_few_sentences_gets_fewer_turns_than_a_full_one():
    class Wider(ForcedSearch):
        def asked(self):
            return [[*super().asked()[0], 0]]

    toy = Toy()
    futures = [*(toy.submit([[1] * 60]) for _ in range(16)), toy.submit([[2] * 10], Wider)]
    toy.gate.set()
    assert outputs(futures[-1]) == [[2] * 10]
    turns = [number for number, step in enumerate(toy.steps) if step == [2]]
    assert [later - turn for turn, later in pairwise(turns)] == [5] * 9


def test_short_calls_without_end_do_not_starve_a_long_one():
    toy = Toy()
    long = toy.submit([[1] * 5] * 100)
    toy.on_step = lambda slots: (
        long.done() or toy.engine._shared.scheduler.unfinished() > 110 or toy.submit([[2] * 9])
    )
    toy.submit([[2] * 9])
    toy.gate.set()
    assert len(outputs(long)) == 100


def test_a_cancelled_call_stops_and_the_others_go_on():
    toy, caller = Toy(), Caller()
    toy.on_step = lambda slots: slots.count(1) and caller.cancel()
    other = toy.submit([[2] * 9] * 50)
    toy.gate.set()
    with pytest.raises(CancelledError):
        toy.engine.run(toy_job([[1] * 9] * 5000), caller)
    assert outputs(other) == [[2] * 9] * 50
    assert outputs(toy.submit([[3]] * 9)) == [[3]] * 9
    assert sum(step.count(1) for step in toy.steps) < 5000


class Failing(ForcedSearch):
    def advance(self, *arguments):
        raise ValueError("in the search")


def fail_on_poison(slots):
    if POISON in slots:
        raise ValueError("in the step")


@pytest.mark.parametrize("refills", [True, False])
def test_a_sentences_error_fails_only_its_own_call(refills):
    toy = Toy(refills=refills)
    toy.on_step = fail_on_poison
    good, in_search, in_step = (
        toy.submit([[1, 2]]),
        toy.submit([[3, 4]], Failing),
        toy.submit([[POISON, 5], [6]]),
    )
    toy.gate.set()
    assert outputs(good) == [[1, 2]]
    assert [str(future.exception(60)) for future in (in_search, in_step)] == ["in the search", "in the step"]
    assert {1, 3, POISON} <= set(toy.steps[0])


@pytest.mark.parametrize(
    "error",
    [RuntimeError("CUDA failure 2: out of memory"), MemoryError(), OSError(errno.ENOMEM, "from mmap")],
)
def test_batches_shrink_when_memory_runs_out_and_grow_back(error):
    def run_out(slots):
        if len(toy.steps) < 3 and len(slots) > 4:
            raise error

    toy = Toy()
    toy.on_step = run_out
    toy.gate.set()
    assert outputs(toy.submit([[1]] * 160)) == [[1]] * 160
    assert list(map(len, toy.steps)) == [16, 8, *[4] * 8, *[8] * 8, *[16] * 4]


def test_memory_that_is_too_small_for_one_sentence_is_named():
    def run_out(slots):
        raise RuntimeError("out of memory")

    toy = Toy()
    toy.on_step = run_out
    toy.gate.set()
    assert isinstance(toy.submit([[1]] * 20).exception(60), DeviceError)


sentences = st.lists(st.integers(10, 16), min_size=1, max_size=6)


@settings(max_examples=60)
@given(
    calls=st.lists(st.tuples(st.lists(sentences, min_size=1, max_size=80), st.booleans()), max_size=12),
    threads=st.sampled_from([1, 2, 8]),
    refills=st.booleans(),
)
def test_every_call_gets_its_own_results_or_its_own_error(calls, threads, refills):
    toy = Toy(threads, sentences=4, refills=refills)
    toy.on_step = fail_on_poison
    toy.gate.set()

    def call(sources, cancels):
        future = toy.submit(sources)
        if cancels and future.cancel():
            return
        if any(source[0] == POISON for source in sources):
            assert str(future.exception(60)) == "in the step"
        else:
            assert outputs(future) == sources

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda arguments: call(*arguments), calls))
    assert outputs(toy.submit([[1]])) == [[1]]


def test_a_sentence_does_not_fail_for_the_memory_that_another_lane_holds():
    toy, short, holders = Toy(), [], []

    def run_out(slots):
        if len(toy.steps) == 3:
            short.append(toy.submit([[2] * 4]))
        if slots != [2]:
            holders.append("the long job's batch")
        elif holders:
            holders.clear()  # every batch is dropped
            raise RuntimeError("out of memory")

    toy.on_step = run_out
    long = toy.submit([[1] * 20] * 100)
    toy.gate.set()
    assert outputs(long) == [[1] * 20] * 100
    assert outputs(short[0]) == [[2] * 4]
    assert toy.steps[3:8] == [[2]] * 5


def test_a_job_that_follows_a_result_joins_the_running_batch():
    toy, submitted = Toy(), threading.Event()
    toy.on_step = lambda slots: len(toy.steps) < 2 or submitted.wait(60)
    toy.gate.set()
    with Jobs(toy.engine) as jobs:
        jobs.submit(toy_job([[1], *[[2] * 9] * 9]), lambda *_: None)
        jobs.wait()
        jobs.submit(toy_job([[3]]), lambda *_: None)
        submitted.set()
    assert [2] * 9 + [3] in toy.steps and len(toy.steps) == 9


def test_a_long_job_hands_out_a_result_although_no_more_come_to_gather():
    toy, handed_out, results = Toy(), threading.Event(), []
    toy.on_step = lambda slots: len(toy.steps) == 1 or handed_out.wait(60)
    with Jobs(toy.engine) as jobs:
        jobs.submit(toy_job([[2]]), lambda *result: results.append(result))
        jobs.submit(toy_job([[1] * 3] * 400), lambda *result: results.append(result))
        toy.gate.set()
        jobs.wait()
        first = len(results)
        handed_out.set()
    assert (first, len(results)) == (1, 401)
