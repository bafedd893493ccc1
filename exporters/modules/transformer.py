"""A model around `torch.nn.Transformer`, rebuilt as our own graphs, which have a cache."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any, Literal, TypeAlias

import torch
from torch import nn

from seqedge.exporters.bundle.staging import staged
from seqedge.exporters.bundle.weights import write_weights
from seqedge.exporters.graphs import write_graphs
from seqedge.exporters.modules.running import SHORTEST_LIMIT, described, evaluating
from seqedge.exporters.modules.text_side import require_start_and_end, stepwise_settings, write_text_side
from seqedge.exporters.modules.transformer_check import End, check_transformer, within_reach
from seqedge.exporters.modules.transformer_layers import (
    Stack,
    alike,
    find_stack,
    has_biases,
    stack_weights,
)
from seqedge.exporters.modules.vocabulary import Lexicon, Vocabulary, read_vocabulary
from seqedge.runtime.bundle.folder import Bundle
from seqedge.runtime.bundle.manifest import Origin
from seqedge.runtime.bundle.spec import LONGEST_UNBOUNDED, ModelSpec
from seqedge.runtime.errors import UsageError
from seqedge.runtime.options import check_range

Table: TypeAlias = "nn.Embedding | torch.Tensor"
Positions: TypeAlias = "Table | Literal['sinusoidal'] | None"


def export_transformer(
    model: nn.Module,
    output: str | os.PathLike[str],
    *,
    source: Vocabulary,
    target: Vocabulary,
    embeddings: "Table | tuple[Table, Table]",
    positions: "Positions | tuple[Positions, Positions]",
    output_layer: "nn.Linear | Table",
    embedding_scale: float = 1.0,
    embedding_norm: "nn.LayerNorm | tuple[nn.LayerNorm, nn.LayerNorm] | None" = None,
    forward: Callable[[torch.Tensor, torch.Tensor], torch.Tensor] | None = None,
    max_length: int = 512,
) -> Path:
    """Writes a float32 bundle for a model that holds one nn.TransformerEncoder and one nn.TransformerDecoder.

    A stack reads `embeddings[token] * embedding_scale + positions[position]`, after `embedding_norm` if there
    is one. Where the source and the target have different ones, give a pair.

    The bundle must match `forward(source, written)`, by default the model itself. It takes token ids of shape
    [batch, length], with no padding, and returns logits of shape [batch, length written, vocabulary].
    """
    if not isinstance(model, nn.Module):
        raise UsageError(f"model must be a torch.nn.Module, not {type(model).__name__}.")
    check_range("max_length", max_length, SHORTEST_LIMIT, LONGEST_UNBOUNDED)
    if not isinstance(embedding_scale, Real | torch.Tensor) or not math.isfinite(embedding_scale):
        raise UsageError(f"embedding_scale must be a number, not {embedding_scale!r}.")
    lexicons = read_vocabulary(source, "source"), read_vocabulary(target, "target")
    require_start_and_end(lexicons[1])
    with evaluating(model), staged(output) as stage:
        tables, places, norms = map(_pair, (embeddings, positions, embedding_norm))
        encoder, decoder = (
            _end(find_stack(model, side, norms[i]), lexicons[i], tables[i], places[i], max_length)
            for i, side in enumerate(("encoder", "decoder"))
        )
        encoder, decoder = within_reach(forward or model, encoder, decoder)
        last = _output_layer(output_layer, decoder)
        spec = _spec(encoder, decoder, last, float(embedding_scale))
        tensors = {
            f"{spec.encoder.table}.weight": encoder.table,
            f"{spec.decoder.table}.weight": decoder.table,
            f"{spec.output_table}.weight": last["weight"],
            "encoder.positions": encoder.positions,
            "decoder.positions": decoder.positions,
        } | ({"output.bias": last["bias"]} if spec.output_bias else {})
        ends = ((name, tensor.detach().float().numpy()) for name, tensor in tensors.items())
        weights = write_weights(
            stage.folder, chain(ends, stack_weights((encoder.stack, decoder.stack), spec))
        )
        graphs = write_graphs(stage.folder, spec, weights.tensor_index)
        generation = stepwise_settings(decoder.lexicon)
        origin = Origin(type(model).__name__, "torch.nn.Transformer")
        manifest = replace(write_text_side(stage.folder, origin, spec, *lexicons, generation), graphs=graphs)
        check_transformer(Bundle(stage.folder, manifest), forward or model, encoder, decoder, spec)
        return stage.publish(manifest).folder


def _pair(value: Any) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list):
        return value, value
    if len(value) != 2:
        raise UsageError(f"A pair holds the source's part and the target's, and this is {described(value)}.")
    return value[0], value[1]


def _end(stack: Stack, lexicon: Lexicon, embedding: Any, positions: Any, max_length: int) -> End:
    width, role = stack.module.layers[0].self_attn.embed_dim, lexicon.role
    table = _table(embedding, f"The {role}'s embeddings", "an nn.Embedding or a tensor", width)
    lexicon.refuse_fewer_rows(len(table), "its embedding")
    if positions is None:
        places = torch.zeros(max_length, width)
    elif isinstance(positions, str) and positions == "sinusoidal":
        places = _sinusoids(max_length, width)
    else:
        places = _table(
            positions, f"The {role}'s positions", '"sinusoidal", an nn.Embedding or a tensor', width
        )
    return End(stack, lexicon, table, places[:max_length])


def _table(given: Any, name: str, forms: str, width: int) -> torch.Tensor:
    table = given.weight if isinstance(given, nn.Embedding | nn.Linear) else given
    if isinstance(table, torch.Tensor) and table.ndim == 3 and 1 in table.shape[:2]:  # with a batch axis
        table = table.flatten(0, 1)
    if not isinstance(table, torch.Tensor) or table.ndim != 2 or table.shape[1] != width:
        raise UsageError(f"{name} must be {forms} of shape [rows, {width}], not {described(table)}.")
    return table


def _sinusoids(length: int, width: int) -> torch.Tensor:
    angles = torch.arange(length)[:, None] * torch.exp(
        torch.arange(0, width, 2) * (-math.log(10_000) / width)
    )
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]


def _output_layer(layer: Any, decoder: End) -> dict[str, torch.Tensor]:
    weight = _table(
        layer, "output_layer", "an nn.Linear, an nn.Embedding or a tensor", decoder.table.shape[1]
    )
    if len(weight) != len(decoder.table):
        raise UsageError(
            f"output_layer has {len(weight):,} tokens, and the target's embedding has {len(decoder.table):,}."
        )
    bias = getattr(layer, "bias", None)
    return {"weight": weight} | ({} if bias is None else {"bias": bias})


def _spec(encoder: End, decoder: End, last: dict[str, torch.Tensor], embedding_scale: float) -> ModelSpec:
    stacks = encoder.stack, decoder.stack
    tables = {"source_table": encoder.table, "target_table": decoder.table, "output_table": last["weight"]}
    source, target, output = (
        next(name for name, other in tables.items() if torch.equal(table, other)) for table in tables.values()
    )
    layers = [layer for stack in stacks for layer in stack.module.layers]
    decoder_spec = decoder.stack.spec(len(decoder.table), target)
    assert decoder_spec.activation
    return ModelSpec(
        width=alike("The stacks", "d_model", (end.table.shape[1] for end in (encoder, decoder))),
        encoder=encoder.stack.spec(len(encoder.table), source),
        decoder=decoder_spec,
        output_table=output,
        norm="layer",
        norm_epsilon=alike("The norms", "eps", (x.eps for stack in stacks for x in stack.norms().values())),
        norm_first=alike("The layers", "norm_first", (bool(layer.norm_first) for layer in layers)),
        activation=decoder_spec.activation,
        positions="absolute",
        position_range=len(encoder.positions),
        decoder_positions=len(decoder.positions),
        final_norm=any(stack.module.norm is not None for stack in stacks),
        embedding_norm=alike("The stacks", "embedding_norm", (s.embedding_norm is not None for s in stacks)),
        biases=has_biases(stacks),
        embedding_scale=embedding_scale,
        output_bias="bias" in last,
    )
