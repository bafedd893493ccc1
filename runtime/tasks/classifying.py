"""One label for a text, a pair of texts or a picture."""

from collections.abc import Sequence

import numpy as np

from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.manifest import Labelling
from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.engine.encoder_only import EncoderInput
from seqedge.runtime.errors import InputError
from seqedge.runtime.models.encoder_model import EncoderModel
from seqedge.runtime.tasks.results import Classification
from seqedge.runtime.tasks.scores import classification
from seqedge.runtime.tasks.windows import Framed, TextReader


def classify_texts(
    model: EncoderModel, task: Labelling, texts: Sequence[Sequence[str]]
) -> list[Classification]:
    """Each item is one text or two. A long one gets the mean logits of its pieces, weighted by length."""
    pieces = [_pieces(model.reader, item) for item in texts]
    inputs = [[EncoderInput(piece.ids, [0], piece.segments) for piece in own] for own in pieces]
    return [
        classification(task, mean_by_length(logits, own), len(own))
        for logits, own in zip(model.read(inputs, tensors.LABEL_LOGITS, _first), inputs, strict=True)
    ]


def classify_pictures(
    model: EncoderModel, task: Labelling, sources: Sequence[Floats]
) -> list[Classification]:
    results = model.read([[EncoderInput(source, [0])] for source in sources], tensors.LABEL_LOGITS, _first)
    return [classification(task, logits) for (logits,) in results]


def mean_by_length(values: Sequence[Floats], inputs: Sequence[EncoderInput]) -> Floats:
    if len(values) == 1:
        return values[0]
    lengths = [len(item.source) for item in inputs]
    return np.asarray(np.average(values, axis=0, weights=lengths), np.float32)


def _first(rows: Floats) -> Floats:
    return np.asarray(rows[0])


def _pieces(reader: TextReader, item: Sequence[str]) -> list[Framed]:
    texts, capacity = [reader.split(text) for text in item], reader.capacity(len(item))
    longer = max(texts, key=len)
    beside = sum(map(len, texts)) - len(longer)
    if beside + len(longer) > capacity and beside > capacity * 3 // 4:
        raise InputError(
            f"Both texts of a pair are long. The model reads {capacity:,} tokens at once, so the shorter one "
            f"may have {capacity * 3 // 4:,}, not {beside:,}."
        )
    return [
        reader.frame(*(text.ids[piece] if text is longer else text.ids for text in texts))
        for piece in longer.pieces(capacity - beside)
    ]
