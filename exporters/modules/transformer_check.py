"""The check of a rebuilt Transformer against the user's own forward pass."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from seqedge.exporters.checks.parity import forced_scores
from seqedge.exporters.modules.comparison import MismatchError, difference, shapes_to_check
from seqedge.exporters.modules.running import call, checked_logits, longest_that_runs
from seqedge.exporters.modules.transformer_layers import OTHER_ROUTE, Stack
from seqedge.exporters.modules.vocabulary import Lexicon
from seqedge.runtime.bundle.folder import Bundle
from seqedge.runtime.bundle.spec import ModelSpec
from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.errors import CheckpointError
from seqedge.runtime.models.seq2seq import Model
from seqedge.runtime.options import Resources

_WATCHED = 500  # tokens, spread over the vocabulary
_FORWARD = "If the model takes other arguments or axes, give forward=lambda source, written: ..."


@dataclass(frozen=True)
class End:
    """The encoder or the decoder, with what makes its input."""

    stack: Stack
    lexicon: Lexicon
    table: torch.Tensor
    positions: torch.Tensor

    def embed(self, tokens: torch.Tensor, scale: float) -> torch.Tensor:
        x = self.table[tokens] * scale + self.positions[: tokens.shape[1]]
        x = x if self.stack.embedding_norm is None else self.stack.embedding_norm(x)
        return x if self.stack.module.layers[0].self_attn.batch_first else x.transpose(0, 1)


def within_reach(forward: Callable[..., Any], encoder: End, decoder: End) -> tuple[End, End]:
    """With only the positions at which the user's model runs, as no others can be checked."""

    def run(length: int, steps: int) -> None:
        _logits(forward, encoder.lexicon.draw(1, length), decoder.lexicon.draw(1, steps))

    sources = longest_that_runs(lambda length: run(length, 2), len(encoder.positions))
    targets = longest_that_runs(lambda steps: run(2, steps), len(decoder.positions))
    return replace(encoder, positions=encoder.positions[:sources]), replace(
        decoder, positions=decoder.positions[:targets]
    )


def check_transformer(
    bundle: Bundle, forward: Callable[..., Any], encoder: End, decoder: End, spec: ModelSpec
) -> None:
    model, longest = Model(bundle, Resources(threads=1, device="cpu")), len(decoder.positions)
    watched = np.unique(np.linspace(0, spec.decoder.vocabulary - 1, _WATCHED).astype(int)).tolist()
    for rows, length in shapes_to_check(len(encoder.positions)):
        steps = longest if length == len(encoder.positions) else min(length // 2 + 2, longest)
        source, written = encoder.lexicon.draw(rows, length), decoder.lexicon.draw(rows, steps)
        logits, inputs = _run(forward, source, written, (encoder, decoder))
        if logits.shape[-1] != spec.decoder.vocabulary:
            raise MismatchError("the logits", f"the model gives {logits.shape[-1]:,} for each token")
        ours, theirs = (
            _log_probabilities(model, source, written, watched),
            logits.log_softmax(-1)[..., watched],
        )
        for step in range(steps):
            if not (fault := difference(ours[:, step], theirs[:, step].numpy())):
                continue
            case = f"for a batch of {rows} with sources of {length} tokens"
            for end, tokens in ((encoder, source), (decoder, written)):
                side, rebuilt = end.stack.side, end.embed(tokens, spec.embedding_scale).numpy()
                if side in inputs and (earlier := difference(rebuilt, inputs[side].numpy())):
                    advice = "Check embeddings, embedding_scale, positions and embedding_norm."
                    raise MismatchError(f"the {side}'s input, {case}", earlier, advice)
            advice = f"Check output_layer, the causal mask and the padding token. {OTHER_ROUTE}"
            raise MismatchError(f"the logits of step {step + 1}, {case}", fault, advice)
    logging.getLogger("seqedge").info("The logits match PyTorch's.")


def _run(
    forward: Callable[..., Any], source: torch.Tensor, written: torch.Tensor, ends: tuple[End, End]
) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
    """The logits, and what each stack was fed."""
    inputs: dict[str, torch.Tensor] = {}

    def keep(side: str, _: object, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        if isinstance(fed := arguments[0] if arguments else named.get("src", named.get("tgt")), torch.Tensor):
            inputs[side] = fed

    with ExitStack() as hooks:
        for end in ends:
            hook = partial(keep, end.stack.side)
            hooks.enter_context(end.stack.module.register_forward_pre_hook(hook, with_kwargs=True))
        return _logits(forward, source, written), inputs


def _logits(forward: Callable[..., Any], source: torch.Tensor, written: torch.Tensor) -> torch.Tensor:
    try:
        logits = call("The model", forward, source.clone(), written.clone())
        expected = "The model must return logits of shape [batch, length, vocabulary]"
        return checked_logits(logits, tuple(written.shape), expected)
    except CheckpointError as error:
        raise CheckpointError(f"{error}\n{_FORWARD}") from error


def _log_probabilities(
    model: Model, source: torch.Tensor, written: torch.Tensor, watched: list[int]
) -> Floats:
    """[batch, length, watched]. A forward pass may well end in a log-softmax, so logits won't do."""
    found = forced_scores(model, source.tolist(), [[*row, 0] for row in written.tolist()], watched)
    return np.array([log_probabilities for log_probabilities, _ in found])
