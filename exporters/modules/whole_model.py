"""A model that is known only by its training-time call."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from seqedge.exporters.bundle.staging import staged
from seqedge.exporters.capture.export import call_within_reach, write_model
from seqedge.exporters.capture.nodes import SOURCE, WRITTEN
from seqedge.exporters.capture.recording import Forward
from seqedge.exporters.modules.running import SHORTEST_LIMIT, call, checked_logits, evaluating
from seqedge.exporters.modules.text_side import require_start_and_end, stepwise_settings, write_text_side
from seqedge.exporters.modules.vocabulary import Vocabulary, read_vocabulary
from seqedge.runtime.bundle.manifest import Defaults, Manifest, Origin
from seqedge.runtime.bundle.spec import LONGEST_UNBOUNDED, Spec
from seqedge.runtime.errors import CheckpointError, UsageError
from seqedge.runtime.options import check_range

_LEAST_PROBABILITY = 1e-30
_ADAPT = "If the model takes other arguments or axes, adapt its call with `forward`."


def export_module(
    model: torch.nn.Module,
    folder: str | os.PathLike[str],
    *,
    source: Vocabulary,
    target: Vocabulary,
    forward: Callable[[torch.Tensor, torch.Tensor], Any] | None = None,
    max_length: int = 512,
    beam: int | None = None,
    raw: bool = False,
) -> Path:
    """Writes a float32 bundle with a KV cache for any encoder-decoder, and returns its folder.

    `forward(source, written)`, by default the model itself, is the call that training made. It takes token
    ids of shape [batch, length], with no padding. `written` is the target from its start token on. It returns
    logits of shape [batch, length written, vocabulary]: at each place, those of the next token.

    `max_length` bounds both sides, in tokens. `beam` and `raw` are stored as the bundle's defaults.
    """
    if not isinstance(model, torch.nn.Module):
        raise UsageError(f"model must be a torch.nn.Module, not {type(model).__name__}.")
    check_range("max_length", max_length, SHORTEST_LIMIT, LONGEST_UNBOUNDED)
    defaults = Defaults(beam, bool(raw))
    read, written = read_vocabulary(source, "source"), read_vocabulary(target, "target")
    require_start_and_end(written)
    with evaluating(model), staged(folder) as stage:
        logits = _as_logits(
            partial(_logits, forward or model), read.draw(2, SHORTEST_LIMIT), written.draw(2, SHORTEST_LIMIT)
        )
        known = call_within_reach(logits, read.draw, written.draw, (max_length, max_length))

        def describe(spec: Spec) -> Manifest:
            written.refuse_fewer_rows(spec.decoder.vocabulary, "the model's output")
            origin = Origin(type(model).__name__, "PyTorch module")
            manifest = write_text_side(stage.folder, origin, spec, read, written, stepwise_settings(written))
            return replace(manifest, defaults=defaults)

        in_texts = {SOURCE: read.in_texts, WRITTEN: written.in_texts}
        return stage.publish(write_model(known, stage.folder, describe, read.size, in_texts)).folder


def export_transformer(
    model: torch.nn.Module,
    output: str | os.PathLike[str],
    *,
    embeddings: Any = None,
    positions: Any = None,
    output_layer: Any = None,
    embedding_scale: Any = None,
    embedding_norm: Any = None,
    **others: Any,
) -> Path:
    """`export_module`, which finds the parts that this lets you name."""
    return export_module(model, output, **others)


def _as_logits(forward: Forward, *tokens: torch.Tensor) -> Forward:
    """Some models, such as those that copy from their source, return probabilities."""
    scores = forward(*tokens)
    if (scores >= 0).all() and ((scores.sum(-1) - 1).abs() < 1e-3).all():
        return lambda source, written: (forward(source, written) + _LEAST_PROBABILITY).log()
    return forward


def _logits(forward: Callable[..., Any], source: torch.Tensor, written: torch.Tensor) -> torch.Tensor:
    try:
        result = call("The model", forward, source.clone(), written.clone())
        result = result.get("logits", result) if isinstance(result, Mapping) else result
        result = result[0] if isinstance(result, tuple | list) and result else result
        expected = "The model must return logits of shape [batch, length, vocabulary]"
        return checked_logits(result, tuple(written.shape), expected)
    except CheckpointError as error:
        if isinstance(error.__cause__, IndexError):
            raise CheckpointError(f"{error}\nGive the tokenizers that it was trained with.") from error
        raise CheckpointError(f"{error}\n{_ADAPT}") from error
