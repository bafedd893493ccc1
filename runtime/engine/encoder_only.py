"""The job of a model that has no decoder, and its one step."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnxruntime as ort

from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.tensors import Floats, Source
from seqedge.runtime.engine.scheduler import Sentence
from seqedge.runtime.errors import BundleError


@dataclass(frozen=True)
class EncoderInput:
    source: Source
    picked: Sequence[int]  # the positions whose outputs are wanted
    segments: Sequence[int] = ()  # all 0 where none are given


def output_for(task: str) -> str:
    return {"embed": tensors.STATES, "fill-mask": tensors.WORD_LOGITS}.get(task, tensors.LABEL_LOGITS)


@dataclass(frozen=True)
class EncoderJob:
    inputs: Sequence[EncoderInput]
    output: str
    finish: Callable[[Floats], object]  # reduces an input's rows of `output` as soon as they come

    @cached_property
    def sources(self) -> Sequence[Source]:
        return [item.source for item in self.inputs]

    def shape(self) -> Hashable:
        return self.output


def encode_group(session: ort.InferenceSession, group: Sequence[Sentence]) -> list[object]:
    """The inputs have one length."""
    rows = _encode(session, [sentence.job.inputs[sentence.number] for sentence in group], group[0].job.output)
    return [sentence.job.finish(own) for sentence, own in zip(group, rows, strict=True)]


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
