"""Running an encoder that has no decoder: the scheduler's groups of one length, each in a single step."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import onnxruntime as ort

from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.tensors import Floats, Source
from seqedge.runtime.engine.scheduler import SourceQueue
from seqedge.runtime.engine.workers import Progress, SessionKeeper, Workers
from seqedge.runtime.errors import BundleError

T = TypeVar("T")

_SENTENCES = 256


@dataclass(frozen=True)
class EncoderInput:
    source: Source
    picked: Sequence[int]  # the positions whose outputs are wanted
    segments: Sequence[int] = ()  # all 0 where none are given


def output_for(task: str) -> str:
    return {"embed": tensors.STATES, "fill-mask": tensors.WORD_LOGITS}.get(task, tensors.LABEL_LOGITS)


class Encoder:
    """Thread-safe."""

    def __init__(
        self,
        open_session: Callable[[int], ort.InferenceSession],
        threads: int,
        batch_size: int | None = None,
        tokens_at_once: int = 512,
    ) -> None:
        self._sessions, self._workers = SessionKeeper(open_session, threads), Workers(threads)
        self._threads, self._batch = threads, (batch_size or _SENTENCES, tokens_at_once)

    def run(
        self,
        inputs: Sequence[EncoderInput],
        output: str,
        finish: Callable[[Floats], T],
        on_progress: Progress | None = None,
    ) -> list[T]:
        """`finish` is given a input's rows of `output` as soon as they come, so that it can reduce them."""
        if not inputs:
            return []
        session, cores_per_step = self._sessions.sessions_for(len(inputs))
        queue = SourceQueue([len(item.source) for item in inputs])

        def work() -> Iterator[list[tuple[int, T]]]:
            for indices in iter(partial(queue.take, *self._batch), []):
                rows = _encode(session, [inputs[index] for index in indices], output)
                yield list(zip(indices, map(finish, rows), strict=True))

        results: dict[int, T] = {}
        self._workers.spread(work, self._threads // cores_per_step, results, on_progress)
        return [results[index] for index in range(len(inputs))]


def _encode(session: ort.InferenceSession, group: Sequence[EncoderInput], output: str) -> list[Floats]:
    sources = np.array([item.source for item in group])
    length = sources.shape[1] + (sources.ndim == 3)  # patches follow a position of their own
    picked = [row * length + np.asarray(item.picked, np.int64) for row, item in enumerate(group)]
    feeds = {tensors.SOURCE: sources, tensors.PICKED: np.concatenate(picked)}
    if any(tensor.name == tensors.SEGMENTS for tensor in session.get_inputs()):
        feeds[tensors.SEGMENTS] = np.array([item.segments or [0] * length for item in group])
    (rows,) = session.run([output], feeds)
    if not np.isfinite(rows).all():
        raise BundleError("The model's numbers overflow on this input. Use the float32 bundle for it.")
    return np.split(rows, np.cumsum(list(map(len, picked)))[:-1])
