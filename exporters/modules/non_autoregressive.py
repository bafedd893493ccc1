"""An encoder and a decoder that writes all its tokens at once, traced for parallel decoding."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from seqedge.exporters.bundle.staging import staged
from seqedge.exporters.modules.comparison import shapes_to_check
from seqedge.exporters.modules.running import (
    SHORTEST_LIMIT,
    call,
    checked_logits,
    described,
    evaluating,
    longest_that_runs,
    module_of,
    runs,
)
from seqedge.exporters.modules.state import BATCHES, Rows, learn_layout
from seqedge.exporters.modules.text_side import write_text_side
from seqedge.exporters.modules.tracing import Part, write_parts
from seqedge.exporters.modules.vocabulary import Lexicon, Token, Vocabulary, read_vocabulary, token_id
from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.manifest import GenerationSettings, GraphFiles, Origin
from seqedge.runtime.bundle.spec import LONGEST_UNBOUNDED, ParallelSpec, TracedSpec, TracedStack
from seqedge.runtime.errors import CheckpointError, UsageError
from seqedge.runtime.options import check_range

_MOST_ROUNDS = 100
_CERTAIN = 1000.0  # the fall in score for each token away from a length that the encoder states outright


def export_non_autoregressive(
    encoder: Callable[[torch.Tensor], Any],
    decoder: Callable[[torch.Tensor, Any], torch.Tensor],
    output: str | os.PathLike[str],
    *,
    source: Vocabulary,
    target: Vocabulary,
    mask: Token,
    rounds: int = 0,
    fixed_length: int | None = None,
    max_length: int = 256,
) -> Path:
    """Writes a float32 bundle for two modules, or two methods of one.

    `encoder(source)` takes token ids of shape [batch, length], never padded, and returns `(state, lengths)`.
    `lengths` has shape [batch], or [batch, n] with a logit for each length from 0 on. With `fixed_length`,
    it returns the state alone, and the output is cut at the target's end token.

    `decoder(tokens, state)` takes ids of shape [batch, length], at first all `mask`, and returns logits of
    shape [batch, length, vocabulary]. Each of `rounds` more passes predicts the least certain tokens again.
    """
    modules = module_of(encoder, "encoder"), module_of(decoder, "decoder")
    check_range("max_length", max_length, SHORTEST_LIMIT, LONGEST_UNBOUNDED)
    check_range("rounds", rounds, 0, _MOST_ROUNDS)
    lexicons = read_vocabulary(source, "source"), read_vocabulary(target, "target", mask)
    mask_token, end = token_id(mask, lexicons[1].ids, "The mask"), lexicons[1].end
    if mask_token is None:
        raise UsageError("mask must be the token that the decoder reads where it is to write one.")
    if fixed_length is not None:
        check_range("fixed_length", fixed_length, 1, LONGEST_UNBOUNDED)
        if end is None:
            raise UsageError("With fixed_length, the target vocabulary needs end, which stops the output.")
    model = _Model(encoder, decoder, *lexicons, mask_token, fixed_length, max_length)
    with evaluating(*modules), staged(output) as stage:
        vocabulary = model.write(1, SHORTEST_LIMIT).shape[-1]
        # A decoder that reads its source position by position writes no length but its own.
        free = fixed_length is None and all(runs(model.write, 1, SHORTEST_LIMIT, size) for size in (2, 3))
        longest = longest_that_runs(lambda length: model.write(1, length, 2 if free else None), max_length)
        longest_output = fixed_length or model.most_predicted()
        if free:
            longest_output = longest_that_runs(
                lambda size: model.write(1, SHORTEST_LIMIT, size), longest_output
            )
        write_parts(stage.folder, modules, _parts(model, longest, longest_output if free else None))
        parallel = ParallelSpec(mask_token, end, rounds, longest_output, predicts_length=fixed_length is None)
        spec = TracedSpec(TracedStack(model.source.size), TracedStack(vocabulary), longest, parallel=parallel)
        origin = Origin(type(modules[1]).__name__, "non-autoregressive PyTorch modules")
        generation = GenerationSettings(mask_token, () if end is None else (end,))
        return stage.publish(write_text_side(stage.folder, origin, spec, *lexicons, generation)).folder


@dataclass(frozen=True)
class _Model:
    encoder: Callable[..., Any]
    decoder: Callable[..., Any]
    source: Lexicon
    target: Lexicon
    mask: int
    fixed_length: int | None
    max_length: int

    def encode(self, source: torch.Tensor) -> tuple[Any, torch.Tensor | None]:
        """The state, and a score for each length."""
        result = call("The encoder", self.encoder, source.clone())
        if self.fixed_length:
            return result, None
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise CheckpointError(
                f"The encoder must return (state, lengths), not {described(result)}. "
                "If the model predicts no length, give fixed_length."
            )
        state, lengths = result
        if (
            not isinstance(lengths, torch.Tensor)
            or lengths.ndim not in (1, 2)
            or lengths.shape[0] != source.shape[0]
        ):
            raise CheckpointError(
                f"The encoder's lengths must have shape [batch] or [batch, n], not {described(lengths)}."
            )
        if lengths.ndim == 2 and lengths.shape[1] > 1:
            return state, lengths.float()
        return state, -_CERTAIN * (torch.arange(self.max_length + 1.0) - lengths.float().reshape(-1, 1)).abs()

    def decode(self, tokens: torch.Tensor, state: Any) -> torch.Tensor:
        logits = call("The decoder", self.decoder, tokens.clone(), state)
        expected = "The decoder must return logits of shape [batch, length, vocabulary]"
        return checked_logits(logits, tuple(tokens.shape), expected).float()

    def blank(self, rows: int, length: int, size: int | None) -> tuple[torch.Tensor, Any]:
        """The first pass's input for random sources: `size` masks, or as many as the model asks for."""
        state, scores = self.encode(self.source.draw(rows, length))
        size = size or (
            self.fixed_length if scores is None else int(scores[0, 1 : self.max_length + 1].argmax()) + 1
        )
        return torch.full((rows, size), self.mask), state

    def write(self, rows: int, length: int, size: int | None = None) -> torch.Tensor:
        return self.decode(*self.blank(rows, length, size))

    def most_predicted(self) -> int:
        scores = self.encode(self.source.draw(1, SHORTEST_LIMIT))[1]
        assert scores is not None
        return min(int(scores.shape[1]) - 1, self.max_length)


def _parts(model: _Model, longest: int, longest_output: int | None) -> dict[str, Part]:
    """`longest_output` is None for a decoder that takes no length but its own."""
    layout = learn_layout(*(model.blank(rows, SHORTEST_LIMIT, None)[1] for rows in BATCHES))
    sources: dict[str, Rows] = {}
    passes: dict[str, Rows] = {}
    for rows, length in shapes_to_check(longest):
        case = f"for a batch of {rows} with sources of {length} tokens"
        sources[case] = {tensors.SOURCE: model.source.draw(rows, length)}
        sizes = (length + 2, 1, longest_output if length == longest else length) if longest_output else (0,)
        for size in sizes:
            masks, state = model.blank(rows, length, min(size, longest_output or 0))
            partly = model.target.draw(*masks.shape)
            partly[:, 1::3] = model.mask
            for name, tokens in (("partly masked", partly), ("masked", masks)):
                fed = {tensors.TOKENS: tokens} | layout.to_rows(state, rows)
                passes[f"on {tokens.shape[1]} {name} tokens, {case}"] = fed

    def encode(inputs: Rows) -> Rows:
        state, scores = model.encode(inputs[tensors.SOURCE])
        rows = layout.to_rows(state, inputs[tensors.SOURCE].shape[0])
        return rows if scores is None else rows | {tensors.LENGTH_SCORES: scores}

    def decode(inputs: Rows) -> Rows:
        return {tensors.ALL_LOGITS: model.decode(inputs[tensors.TOKENS], layout.from_rows(inputs))}

    files = GraphFiles()
    return {
        files.encoder: Part("the encoder", encode, sources),
        files.decoder: Part("the decoder", decode, passes),
    }
