"""The span of a context that answers a question."""

from collections.abc import Sequence

import numpy as np

from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.engine.encoder_only import EncoderInput
from seqedge.runtime.errors import InputError, UsageError
from seqedge.runtime.models.encoder_model import EncoderModel
from seqedge.runtime.tasks.results import Answer
from seqedge.runtime.tasks.scores import softmax
from seqedge.runtime.tasks.windows import Tokenized

_LONGEST_ANSWER = 30  # tokens
_TRAINED_WINDOW = 384  # SQuAD's usual one; models are less sure of the positions past it


def find_answers(model: EncoderModel, question: str, contexts: Sequence[str]) -> list[Answer]:
    reader = model.reader
    asked = reader.split(question).ids
    if not asked:
        raise UsageError("The question is empty.")
    if len(asked) > reader.capacity(2) // 2:
        raise InputError(f"The question has {len(asked):,} tokens, and may have {reader.capacity(2) // 2:,}.")
    capacity = reader.capacity(2) - len(asked)
    sliding_capacity = capacity - min(max(0, reader.window - _TRAINED_WINDOW), capacity // 2)

    def windows_in(context: Tokenized) -> list[slice]:
        return (
            list(context.overlapping(capacity if len(context) <= capacity else sliding_capacity))
            if len(context)
            else []
        )

    def input_of(ids: Sequence[int]) -> EncoderInput:
        framed = reader.frame(asked, ids)
        # The first token stands for "no answer", and takes its share of the probability.
        return EncoderInput(
            framed.ids, [0, *range(framed.last_start, framed.last_start + len(ids))], framed.segments
        )

    split = [reader.split(context) for context in contexts]
    windows = [windows_in(tokens) for tokens in split]
    inputs = [
        [input_of(tokens.ids[window]) for window in own] for tokens, own in zip(split, windows, strict=True)
    ]
    return [
        _best(*found)
        for found in zip(split, windows, model.read(inputs, tensors.LABEL_LOGITS, np.copy), strict=True)
    ]


def _best(tokens: Tokenized, windows: Sequence[slice], logits: Sequence[Floats]) -> Answer:
    """Windows compete by their logits. Probabilities would let one without an answer be sure of its best."""
    answer, highest = Answer("", 0, 0, 0.0), -np.inf
    for window, own in zip(windows, logits, strict=True):
        sums = own[1:, 0, None] + own[1:, 1]  # [first token, last token]
        spans = np.tri(len(sums), k=_LONGEST_ANSWER - 1, dtype=bool) & ~np.tri(len(sums), k=-1, dtype=bool)
        first, last = divmod(int(np.where(spans, sums, -np.inf).argmax()), len(sums))
        if sums[first, last] > highest:
            starts, ends = softmax(own.T)[:, 1:]
            start, end = tokens.span(
                tokens.word_start(window.start + first), tokens.word_stop(window.start + last)
            )
            answer = Answer(tokens.text[start:end], start, end, float(starts[first] * ends[last]))
            highest = sums[first, last]
    return answer
