"""The decoder graph: one step for every row, each at its own position."""

from functools import partial

import numpy as np

from seqedge.exporters.graphs.candidates import add_candidates
from seqedge.exporters.graphs.graph import Graph
from seqedge.exporters.graphs.layers import Layers
from seqedge.exporters.weights import Directory
from seqedge.runtime import tensors
from seqedge.runtime.spec import ModelSpec


def build_decoder(spec: ModelSpec, directory: Directory) -> Graph:
    graph = Graph("decoder", directory)
    layers = Layers(graph, spec, "decoder")
    tokens = graph.input(tensors.TOKENS, np.int64, ["rows"])
    positions = graph.input(tensors.POSITIONS, np.int32, ["rows"])
    graph.input(tensors.SOURCE_MASK, np.float32, ["sentences", 1, 1, "source_room"])
    longest = graph.op("Add", graph.op("ReduceMax", positions, keepdims=0), graph.constant(1, np.int32))

    bias = ""
    if spec.positions == "relative":
        by_head = graph.op(
            "Transpose", layers.relative_bias(positions, layers.count_to(longest)), perm=[0, 2, 1]
        )
        bias = graph.op("Unsqueeze", by_head, graph.ints(2))  # [rows, heads, 1, longest]

    x = layers.embed(tokens, lambda: positions)
    for layer in range(spec.decoder.layers):
        x = layers.block(
            f"decoder.{layer}.attention", x, partial(_attend_to_past, layers, layer, longest, bias)
        )
        x = layers.block(f"decoder.{layer}.cross", x, partial(_attend_to_source, layers, layer))
        x = layers.feed_forward(layer, x)
    add_candidates(graph, spec, graph.scale(layers.finish(x), spec.output_scale))
    return graph


def _attend_to_past(layers: Layers, layer: int, longest: str, bias: str, fused: str) -> str:
    """GroupQueryAttention appends to the cache in place, and reads each row only as far as it has come."""
    graph, stack = layers.graph, layers.stack
    shape: list[int | str] = ["rows", stack.heads, "target_room", stack.head_size]
    past = [graph.input(name, np.float32, shape) for name in tensors.past_cache(layer)]
    packed = graph.reshape(fused, -1, 1, 3 * stack.attention_width)
    inputs = [packed, "", "", *past, tensors.POSITIONS, longest, *(["", "", "", bias] if bias else [])]
    heads = {"num_heads": stack.heads, "kv_num_heads": stack.heads}
    mixed, *present = graph.ops(
        "com.microsoft.GroupQueryAttention", 3, *inputs, scale=layers.attention_scale, **heads
    )
    for name, value in zip(tensors.present_cache(layer), present, strict=True):
        graph.output(name, value, np.float32, shape)
    return graph.reshape(mixed, -1, stack.attention_width)


def _attend_to_source(layers: Layers, layer: int, query: str) -> str:
    """A sentence's beams become the length of one query, so they share its keys and values."""
    graph, stack = layers.graph, layers.stack
    shape: list[int | str] = ["sentences", stack.heads, "source_room", stack.head_size]
    keys, values = (graph.input(name, np.float32, shape) for name in tensors.cross_cache(layer))
    sentences = graph.op("Shape", tensors.SOURCE_MASK, end=1)
    by_beam = graph.op("Concat", sentences, graph.ints(-1, stack.heads, stack.head_size), axis=0)
    query = graph.op("Transpose", graph.op("Reshape", query, by_beam), perm=[0, 2, 1, 3])
    scores = graph.op("com.microsoft.FusedMatMul", query, keys, transB=1, alpha=layers.attention_scale)
    weights = graph.op(
        "Softmax", graph.op("Add", scores, tensors.SOURCE_MASK)
    )  # [sentences, heads, beam, room]
    mixed = graph.op("Transpose", graph.op("MatMul", weights, values), perm=[0, 2, 1, 3])
    return graph.reshape(mixed, -1, stack.attention_width)
