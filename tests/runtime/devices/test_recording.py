import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
import tiny_models
from onnxruntime.datasets import get_example

from seqedge import Translator
from seqedge.runtime.devices.providers import GpuSession
from seqedge.runtime.devices.recording import GATE


@pytest.mark.slow
def test_no_model_runs_while_another_records_a_step(fake_gpu, marian_float32):
    overlaps, runs = [], []

    def watch(opened, inputs):
        """The fifth run on one set of buffers is the one that CUDA records."""
        runs.append(inputs)
        if "tokens" in inputs and runs.count(inputs) == 5:
            before = len(runs)
            time.sleep(0.02)
            overlaps.append(len(runs) - before)

    def translate(beam):
        translator = Translator(marian_float32, device="cuda", batch_size=4)
        return translator.translate(tiny_models.sentences(60, 1, longest=20), raw=True, beam=beam)

    fake_gpu.before_run = watch
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(translate, (1, 2, 3)))
    assert len(overlaps) >= 3 and not any(overlaps)


def test_a_session_neither_runs_nor_closes_during_a_recording():
    graph = get_example("sigmoid.onnx")
    running, closing = (GpuSession(graph, providers=["CPUExecutionProvider"]) for _ in range(2))
    closing.marker = marker = threading.Event()
    closed = weakref.ref(marker)
    with ThreadPoolExecutor(1) as pool:
        with GATE.recording():
            result = pool.submit(running.run, None, {"x": np.zeros((3, 4, 5), np.float32)})
            del closing, marker
            assert not wait([result], timeout=0.2).done
            assert closed()
        assert not closed()
        assert result.result()[0].mean() == 0.5
