"""Named entities: a label for each word, and runs of words joined into whole entities."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean

import numpy as np

from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.manifest import Labelling
from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.engine.encoder_only import EncoderInput
from seqedge.runtime.models.encoder_model import EncoderModel
from seqedge.runtime.tasks.results import Entity
from seqedge.runtime.tasks.scores import softmax
from seqedge.runtime.tasks.windows import Tokenized

# The marks of the BIO, BIOES and BILOU schemes.
_MARKS, _OPENING, _CLOSING = set("BIESLU"), set("BSU"), set("ESLU")


def find_entities(model: EncoderModel, task: Labelling, texts: Sequence[str]) -> list[list[Entity]]:
    reader = model.reader
    split = [reader.split(text) for text in texts]
    windows = [list(tokens.overlapping(reader.capacity(1))) if len(tokens) else [] for tokens in split]

    def input_of(ids: Sequence[int]) -> EncoderInput:
        framed = reader.frame(ids)
        return EncoderInput(framed.ids, range(framed.last_start, framed.last_start + len(ids)))

    inputs = [
        [input_of(tokens.ids[window]) for window in own] for tokens, own in zip(split, windows, strict=True)
    ]
    return [
        list(group_words(tokens, _stitched(own, scores), task.labels)) if own else []
        for tokens, own, scores in zip(
            split, windows, model.read(inputs, tensors.LABEL_LOGITS, softmax), strict=True
        )
    ]


def group_words(tokens: Tokenized, scores: Floats, labels: Sequence[str]) -> Iterator[Entity]:
    """`scores` is [tokens, labels]. A word has the label of its first token, as in training."""
    run: list[int] = []  # each word's first token
    current, is_closed, index = "O", True, 0

    def finished() -> Iterator[Entity]:
        if current != "O":
            start, end = tokens.span(run[0], index)
            if start < end:
                yield Entity(tokens.text[start:end], current, start, end, fmean(scores[run].max(axis=1)))

    while index < len(tokens):
        label = labels[int(scores[index].argmax())]
        mark, kind = (
            (label[0], label[2:]) if label[0:1] in _MARKS and label[1:2] in ("-", "_") else ("I", label)
        )
        if is_closed or kind != current or mark in _OPENING:
            yield from finished()
            run, current = [], kind
        run.append(index)
        is_closed, index = mark in _CLOSING, tokens.word_stop(index)
    yield from finished()


def _stitched(windows: Sequence[slice], scores: Sequence[Floats]) -> Floats:
    """Where two windows overlap, each gives the half in which it has more context."""
    seams = [0, *((before.stop + after.start) // 2 for before, after in pairwise(windows)), windows[-1].stop]
    return np.concatenate(
        [
            own[start - window.start : stop - window.start]
            for window, own, (start, stop) in zip(windows, scores, pairwise(seams), strict=True)
        ]
    )
