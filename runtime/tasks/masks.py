"""The likeliest words for each mask in a text."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.engine.encoder_only import EncoderInput
from seqedge.runtime.errors import BundleError, InputError
from seqedge.runtime.models.encoder_model import EncoderModel
from seqedge.runtime.tasks.results import Filled, Guess, Mask
from seqedge.runtime.tasks.scores import softmax
from seqedge.runtime.tasks.windows import TextReader

_MASK = re.compile(r"\[MASK\]|<mask>")  # either serves for any model


def fill_masks(model: EncoderModel, texts: Sequence[str], count: int) -> list[Filled]:
    reader = model.reader

    def guesses(logits: Floats) -> list[tuple[Guess, ...]]:
        return [
            tuple(
                Guess(reader.tokenizer.decode([token]).strip(), token, float(scores[token]))
                for token in np.argsort(-scores, kind="stable")[:count].tolist()
            )
            for scores in softmax(logits)
        ]

    mask = mask_of(reader)
    inputs = [_inputs(reader, text, *mask) for text in texts]
    return [
        _filled(text, [mask for window in windows for mask in window])
        for text, windows in zip(texts, model.read(inputs, tensors.WORD_LOGITS, guesses), strict=True)
    ]


def mask_of(reader: TextReader) -> tuple[str, int]:
    """The model's own mask, and its token."""
    name = next(filter(_MASK.fullmatch, reader.tokenizer.special_tokens), None)
    if name is None:
        raise BundleError("The model's tokenizer has neither [MASK] nor <mask>.")
    return name, reader.split(name).ids[0]


def _inputs(reader: TextReader, text: str, own_mask: str, mask: int) -> list[EncoderInput]:
    if not _MASK.search(text):
        raise InputError(f"{text[:40]!r} has no mask. Write {own_mask} in the place of the word to guess.")
    ids, capacity = reader.split(_MASK.sub(own_mask, text)).ids, reader.capacity(1)
    # A long text is read in windows around its masks, and masks that lie close together share one.
    by_start, step = defaultdict(list), max(1, capacity // 4)
    for place in (place for place, token in enumerate(ids) if token == mask):
        by_start[max(0, min(place // step * step - (capacity - step) // 2, len(ids) - capacity))].append(
            place
        )
    inputs = []
    for start, places in by_start.items():
        framed = reader.frame(ids[start : start + capacity])
        inputs.append(EncoderInput(framed.ids, [framed.last_start + place - start for place in places]))
    return inputs


def _filled(text: str, guesses: Sequence[tuple[Guess, ...]]) -> Filled:
    masks = tuple(Mask(*match.span(), own) for match, own in zip(_MASK.finditer(text), guesses, strict=True))
    best = (mask.guesses[0].text.removeprefix("##") for mask in masks)
    return Filled(_MASK.sub(lambda _: next(best), text), masks)
