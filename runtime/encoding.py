"""Running an encoder that has no decoder: the scheduler's groups of one length, each in a single step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import onnxruntime as ort

from seqedge.runtime import tensors
from seqedge.runtime.scheduler import SourceQueue
from seqedge.runtime.tensors import Floats, Source

_SENTENCES = 64


@dataclass(frozen=True)
class Reading:
    source: Source
    picked: Sequence[int]  # the positions whose outputs are wanted
    segments: Sequence[int] = ()  # all 0 where none are given


def encode(
    session: ort.InferenceSession,
    readings: Sequence[Reading],
    queue: SourceQueue,
    output: str,
    most: int | None,
) -> Iterator[list[tuple[int, Floats]]]:
    """Yields for each group, by index, the rows of `output` for a reading's picked positions."""
    has_segments = any(tensor.name == tensors.SEGMENTS for tensor in session.get_inputs())
    while indices := queue.take(most or _SENTENCES):
        group = [readings[index] for index in indices]
        sources = np.array([reading.source for reading in group])
        length = sources.shape[1] + (sources.ndim == 3)  # patches follow a position of their own
        picked = [row * length + np.asarray(reading.picked, np.int64) for row, reading in enumerate(group)]
        feeds = {tensors.SOURCE: sources, tensors.PICKED: np.concatenate(picked)}
        if has_segments:
            feeds[tensors.SEGMENTS] = np.array([reading.segments or [0] * length for reading in group])
        (rows,) = session.run([output], feeds)
        yield list(zip(indices, np.split(rows, np.cumsum(list(map(len, picked)))[:-1]), strict=True))
