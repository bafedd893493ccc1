import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
import tiny_models
from hypothesis import given, settings
from hypothesis import strategies as st

from seqedge.runtime.devices.graph_files import open_sessions
from seqedge.runtime.engine.assembly import seq2seq_engine
from seqedge.runtime.engine.caller import Caller
from seqedge.runtime.engine.decoders.cpu.decoder import CpuDecoder
from seqedge.runtime.errors import SourceTooLongError, UsageError
from seqedge.runtime.models.direction import direction_of
from seqedge.runtime.models.seq2seq import Model
from seqedge.runtime.options import Decoding, Resources, SearchOptions
from seqedge.runtime.search.planning import plain_job

TEXTS = tiny_models.sentences(40, seed=5)
ENGLISH = [
    "Yes.",
    "The ferry leaves at seven, but only if the wind drops.",
    "Our neighbours painted their house green and nobody in the street has forgiven them since then.",
    "Where did you put the keys?",
    "Rents have risen faster than wages.",
    "He plays the cello.",
    "Neither of the two reports mentions the cost of moving the hospital.",
    "Close the door, please.",
    "It was raining when we arrived.",
]


def run(model, texts, beam, threads=1, batch_size=None, opened=None):
    engine = seq2seq_engine(
        opened or partial(open_sessions, model.bundle), model.manifest.spec, threads, batch_size
    )
    prompts = [direction_of(model, None, "de").prompt(text) for text in texts]
    return engine.run(plain_job(model.manifest.spec, prompts, beam))


@pytest.mark.parametrize("bundle", ["marian_float32", "marian_int8"])
@settings(max_examples=20)
@given(
    texts=st.lists(st.sampled_from([*TEXTS, "", "cat " * 40]), max_size=25),
    beam=st.integers(1, 5),
    threads=st.sampled_from([1, 2, 16]),
    batch_size=st.sampled_from([None, 1, 2, 5]),
)
def test_a_result_does_not_depend_on_its_company(request, bundle, texts, beam, threads, batch_size):
    model = Model(request.getfixturevalue(bundle))
    together, alone = run(model, texts, beam, threads, batch_size), run(model, texts, beam, batch_size=1)
    assert [result.tokens for result in together] == [result.tokens for result in alone]


@pytest.mark.parametrize("beam", [1, 4])
def test_int8_scores_are_the_same_alone_and_in_a_batch(t5_int8, beam):
    """One rounding that went another way would move a score a thousand times further than this allows."""
    model, texts = Model(t5_int8), ENGLISH
    alone = [result.log_probability for result in run(model, texts, beam, batch_size=1)]
    for count, threads, batch_size in ((9, 2, None), (9, 1, 3), (5, 2, None)):
        scores = [result.log_probability for result in run(model, texts[:count], beam, threads, batch_size)]
        assert scores == pytest.approx(alone[:count], abs=2e-5)


def test_finished_rows_are_refilled_at_once(marian_float32, monkeypatch):
    rows, step = [], CpuDecoder.start_step
    monkeypatch.setattr(
        CpuDecoder,
        "start_step",
        lambda self, feed, count: rows.append(len(feed.tokens)) or step(self, feed, count),
    )
    results = run(Model(marian_float32), TEXTS, 1, batch_size=4)
    assert sum(rows) == sum(len(result.tokens) for result in results)
    assert rows == sorted(rows, reverse=True)
    assert rows[0] == 4


@pytest.mark.parametrize("beam", [2, 5])
def test_dropped_beams_leave_the_step_and_every_score_stays_the_outputs_own(marian_int8, beam, monkeypatch):
    """A beam that read another's cache would get another score than its tokens have."""
    rows, step = [], CpuDecoder.start_step
    monkeypatch.setattr(
        CpuDecoder, "start_step", lambda self, feed, count: rows.append(feed.live) or step(self, feed, count)
    )
    direction = direction_of(Model(marian_int8))
    outputs = direction.generate(TEXTS, SearchOptions(beam))
    assert sum(live.sum() for live in rows) < 0.8 * sum(live.size for live in rows)
    requests, answers = list(zip(TEXTS, outputs, strict=True)), {}
    direction.answer(requests, lambda arrived: answers.update(arrived) or [])
    expected = [answers[request].log_probability for request in requests]
    assert [output.log_probability for output in outputs] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(("bundle", "n_best"), [("marian_float32", None), ("marian_int8", 2)])
def test_float32_and_lists_keep_every_beam(request, bundle, n_best, monkeypatch):
    rows, step = [], CpuDecoder.start_step
    monkeypatch.setattr(
        CpuDecoder,
        "start_step",
        lambda self, feed, count: rows.append(feed.live.sum()) or step(self, feed, count),
    )
    direction_of(Model(request.getfixturevalue(bundle))).generate(
        ["red cat"], SearchOptions(4, Decoding(n_best=n_best))
    )
    assert rows[0] == 1 and set(rows[1:]) == {4}


def test_workers_share_one_copy_of_the_weights(marian_float32):
    model, opened = Model(marian_float32), []
    run(
        model,
        TEXTS,
        1,
        threads=16,
        opened=lambda cores: opened.append(cores) or open_sessions(model.bundle, cores),
    )
    assert opened == [1]


@pytest.mark.parametrize(("quantized", "cores"), [(True, 1), (False, 2)])
def test_a_small_quantized_model_keeps_a_step_on_one_core(marian_int8, quantized, cores):
    model, opened = Model(marian_int8), []
    model.engine = seq2seq_engine(
        lambda cores: opened.append(cores) or open_sessions(model.bundle, cores),
        model.manifest.spec,
        threads=2,
        quantized=quantized,
    )
    direction_of(model).generate(["red cat"], SearchOptions())
    assert opened == [cores]


def test_one_model_serves_several_threads(marian_int8):
    direction = direction_of(Model(marian_int8))
    jobs = [TEXTS[start : start + size] for start in range(20) for size in (1, 12)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda texts: direction.generate(texts, SearchOptions()), jobs))
    expected = dict(zip(TEXTS, direction.generate(TEXTS, SearchOptions()), strict=True))
    for texts, found in zip(jobs, results, strict=True):
        assert [result.text for result in found] == [expected[text].text for text in texts]


def test_a_workers_error_reaches_the_caller_and_the_model_goes_on(marian_float32):
    def fail(_):
        raise RuntimeError("from the callback")

    model = Model(marian_float32)
    with pytest.raises(RuntimeError, match="from the callback"):
        direction_of(model, None, None, Caller(fail)).generate(TEXTS, SearchOptions())
    assert direction_of(model).generate(["red cat"], SearchOptions())[0].text == "blue dog"


def test_a_text_past_the_models_positions_is_refused_not_cut(marian_float32):
    with pytest.raises(SourceTooLongError, match="at most 64") as refusal:
        direction_of(Model(marian_float32)).generate(["cat", "cat " * 64], SearchOptions())
    assert refusal.value.index == 1


@pytest.mark.parametrize(
    "options", [{"threads": 0}, {"batch_size": -1}, {"threads": 1.5}, {"device": "abacus"}]
)
def test_impossible_options_are_refused(marian_float32, options):
    with pytest.raises(UsageError):
        Model(marian_float32, Resources(**options))


FORKING = """
import os, signal, sys, seqedge.runtime.engine.assembly
seqedge.runtime.engine.assembly.SMALLEST_SPLIT_STEP = 0
translator = seqedge.Translator(sys.argv[1], threads=2)
translator.submit(["cat"] * int(sys.argv[2]), raw=True).result()
if os.fork() == 0:
    signal.alarm(60)
    for count in map(int, sys.argv[3:]):
        print(*{result.text for result in translator.submit(["red cat"] * count, raw=True).result()})
    sys.exit(0)
print(os.wait()[1], translator.translate("red cat", raw=True)[0].text)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forking is usual on Linux only")
@pytest.mark.parametrize("counts", [[1], [1, 1, 65], [65, 65, 1]], ids=str)
def test_a_forked_child_works_and_exits(counts):
    """The first count is the parent's call, which decides the kind of session that the child inherits."""
    bundle = Path(__file__).parents[2] / "bundles" / "format-2-int8"
    command = [sys.executable, "-c", FORKING, bundle, *map(str, counts)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "blue dog\n" * len(counts[1:]) + "0 blue dog\n", done.stderr


def test_the_history_keeps_the_order_of_the_requests(marian_float32):
    direction, texts = direction_of(Model(marian_float32)), ["red cat red cat red cat", "cat", "red cat"]
    expected, direction.history = direction.generate(texts, SearchOptions()), []
    direction.answer([(text, SearchOptions()) for text in texts], lambda _: [])
    assert direction.history == list(zip(map(direction.prompt, texts), expected, strict=True))
