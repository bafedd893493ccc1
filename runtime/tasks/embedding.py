"""One vector for each text."""

from collections.abc import Sequence

import numpy as np

from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.manifest import Embedding
from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.engine.encoder_only import EncoderInput
from seqedge.runtime.errors import UsageError
from seqedge.runtime.models.encoder_model import EncoderModel
from seqedge.runtime.tasks.classifying import mean_by_length
from seqedge.runtime.tasks.windows import TextReader


def embed(model: EncoderModel, task: Embedding, texts: Sequence[str]) -> list[tuple[Floats, int]]:
    """Each vector, with the number of pieces that it is the mean of."""
    inputs = [_inputs(model.reader, task, text) for text in texts]
    pooled = model.read(inputs, tensors.STATES, lambda states: states.mean(axis=0))
    vectors = [mean_by_length(*pair) for pair in zip(pooled, inputs, strict=True)]
    if task.normalize:
        vectors = [vector / max(np.sqrt(np.square(vector).sum()), 1e-12) for vector in vectors]
    return list(zip(vectors, map(len, inputs), strict=True))


def _inputs(reader: TextReader, task: Embedding, text: str) -> list[EncoderInput]:
    whole = (task.prefix + text).strip()
    tokens = reader.split(whole.lower() if task.lower_case else whole)
    # Every piece starts with the prefix.
    leading = min(len(reader.split(task.prefix.strip())), len(tokens))
    if leading > reader.capacity(1) // 2:
        raise UsageError(
            f"The prefix takes more than half of the {reader.window:,} tokens that the model reads."
        )
    pieces = tokens.pieces(reader.capacity(1) - leading, start=leading)
    framed = [reader.frame(tokens.ids[:leading] + tokens.ids[piece]) for piece in pieces]
    return [EncoderInput(each.ids, range(len(each.ids) if task.pooling == "mean" else 1)) for each in framed]
