"""One step, with each sentence at its own position. No size depends on a value, so a GPU can replay it.

A sentence's beams all write into its one cache, and nothing there ever moves. Reordering the beams only
reorders the cache indirection, which says what each of them may see.
"""

from functools import partial

import numpy as np

from seqedge.exporters.bundle.weights import TensorIndex
from seqedge.exporters.graphs.gpu.attention import Attention, attention_for
from seqedge.exporters.graphs.gpu.candidates import add_candidates
from seqedge.exporters.graphs.graph import Graph, Shape
from seqedge.exporters.graphs.layers import Layers
from seqedge.exporters.graphs.recurrence import recurrent_block
from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.spec import ModelSpec

_ROWS: Shape = ["sentences", "beam"]


def build_decoder(spec: ModelSpec, tensor_index: TensorIndex, provider: str) -> Graph:
    graph = Graph("decoder", tensor_index, provider)
    layers = Layers(graph, spec, "decoder")
    tokens = graph.input(tensors.TOKENS, np.int64, _ROWS)
    positions = graph.input(tensors.POSITIONS, np.int32, _ROWS)
    parents = graph.input(tensors.PARENTS, np.int32, _ROWS)
    ends = graph.input(tensors.SOURCE_ENDS, np.int32, ["sentences"])
    asked = graph.input(tensors.ASKED, np.int64, [*_ROWS, "asked_count"])
    # WebGPU would bring an int64 tensor to the host to read its shape.
    attention, flat_positions = (
        attention_for(layers, graph.op("Shape", positions)),
        graph.reshape(positions, -1),
    )
    source_bias = layers.padding_mask(layers.count_to(graph.length(tensors.cross_cache(0)[0], 2)), ends)
    if not spec.decoder.recurrent:
        entries = graph.input(tensors.ENTRIES, np.int32, _ROWS)
        first_entry = graph.op("Gather", entries, graph.constant(0, np.int64), axis=1)
        indirection = _next_indirection(layers, first_entry)

    x = layers.embed(graph.reshape(tokens, -1), lambda: flat_positions)
    for layer in range(spec.decoder.layers):
        if spec.decoder.recurrent:
            x = recurrent_block(layers, layer, x, flat_positions, _parent_rows(layers, parents))
        else:
            past_bias = _past_bias(attention, layer, indirection)
            to_past = partial(_attend_to_past, attention, layer, first_entry, past_bias)
            x = layers.block(f"decoder.{layer}.attention", x, to_past)
        x = layers.block(
            f"decoder.{layer}.cross", x, partial(_attend_to_source, attention, layer, source_bias)
        )
        x = layers.feed_forward(layer, x)
    add_candidates(graph, spec, graph.scale(layers.finish(x), spec.output_scale), _by_row(graph, asked))
    return graph


def _by_row(graph: Graph, x: str) -> str:
    """[sentences, beam, any] -> [rows, any]. WebGPU has no Flatten."""
    rows = graph.op("Shape", graph.reshape(tensors.POSITIONS, -1))
    return graph.op("Reshape", x, graph.op("Concat", rows, graph.ints(-1), axis=0))


def _parent_rows(layers: Layers, parents: str) -> str:
    """[sentences, beam] -> [rows], counted through all sentences"""
    graph = layers.graph
    # A length lies on the host, and CUDA can't record a step that copies it over to multiply by it.
    rows = layers.count_to(graph.length(graph.reshape(parents, -1), 0))
    first = graph.op("Gather", graph.op("Reshape", rows, graph.op("Shape", parents)), graph.ints(0), axis=1)
    return graph.reshape(graph.op("Add", parents, first), -1)


def _next_indirection(layers: Layers, first_entry: str) -> str:
    """Each row sees what its parent saw, and the entry that it writes now."""
    graph, shape = layers.graph, [*_ROWS, "target_entries"]
    indirection = graph.input(tensors.CACHE_INDIRECTION, np.int32, shape)
    parents, entries, positions = (
        graph.op("Unsqueeze", name, graph.ints(2))
        for name in (tensors.PARENTS, tensors.ENTRIES, tensors.POSITIONS)
    )
    parents = graph.op("Expand", parents, graph.op("Shape", indirection))
    if graph.provider == "webgpu":  # whose GatherElements takes only floats
        inherited = graph.op("GatherElements", graph.cast(indirection, np.float32), parents, axis=1)
        inherited = graph.cast(inherited, np.int32)
    else:
        inherited = graph.op("GatherElements", indirection, parents, axis=1)
    every = layers.count_to(graph.length(indirection, 2))
    written = graph.op("Less", every, graph.reshape(first_entry, -1, 1, 1))
    earlier = graph.op("Where", written, inherited, graph.constant(-1, np.int32))
    following = graph.op("Where", graph.op("Equal", every, entries), positions, earlier)
    graph.output(tensors.NEXT_CACHE_INDIRECTION, following, np.int32, shape)
    return tensors.NEXT_CACHE_INDIRECTION


def _past_bias(attention: Attention, layer: int, indirection: str) -> str:
    """-> [sentences, heads or 1, beam, target_entries]"""
    layers, graph = attention.layers, attention.layers.graph
    unseen = graph.op("Less", indirection, graph.constant(0, np.int32))
    bias = graph.op("Unsqueeze", layers.mask(unseen), graph.ints(1))
    if layers.spec.positions != "relative":
        return bias
    relative = layers.relative_bias(layer, graph.reshape(tensors.POSITIONS, -1), _by_row(graph, indirection))
    shape = graph.op("Concat", graph.op("Shape", indirection), graph.ints(layers.stack.heads), axis=0)
    return graph.op(
        "Add", bias, graph.op("Transpose", graph.op("Reshape", relative, shape), perm=[0, 3, 1, 2])
    )


def _attend_to_past(attention: Attention, layer: int, first_entry: str, bias: str, fused: str) -> str:
    graph, shape = attention.layers.graph, attention.cache_shape("target_entries")
    query, *new = attention.split(fused, 3)
    for name, part in zip(tensors.past_cache(layer), new, strict=True):
        cache = graph.input(name, attention.dtype, shape)
        updated = _write(attention, cache, attention.as_cache(part), first_entry)
        graph.output(tensors.updated(name), updated, attention.dtype, shape)
    keys, values = map(tensors.updated, tensors.past_cache(layer))
    return attention.to_cache(query, keys, values, bias)


def _write(attention: Attention, cache: str, new: str, first_entry: str) -> str:
    """Both operators work in place, as the runtime binds their input and their output to one buffer."""
    graph, stack = attention.layers.graph, attention.layers.stack
    if graph.provider != "webgpu":
        return graph.op("TensorScatter", cache, new, graph.cast(first_entry, np.int64), axis=-2)
    entries = graph.op("Unsqueeze", tensors.ENTRIES, graph.ints(1, 3))
    indices = graph.op("Expand", entries, graph.ints(1, stack.heads, 1, stack.head_width))
    return graph.op("ScatterElements", cache, indices, new, axis=2)


def _attend_to_source(attention: Attention, layer: int, bias: str, query: str) -> str:
    graph, shape = attention.layers.graph, attention.cache_shape(tensors.SOURCE_CAPACITY)
    keys, values = (graph.input(name, attention.dtype, shape) for name in tensors.cross_cache(layer))
    return attention.to_cache(graph.narrow(query, attention.dtype), keys, values, bias)
