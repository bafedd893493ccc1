"""The encoder for padded sentences. Its outputs are the decoder's cross caches, in their very layout."""

import numpy as np

from seqedge.exporters.bundle.weights import TensorIndex
from seqedge.exporters.graphs.frontends import embed_source
from seqedge.exporters.graphs.gpu.attention import Attention, attention_for
from seqedge.exporters.graphs.graph import Graph
from seqedge.exporters.graphs.layers import Layers
from seqedge.exporters.graphs.linear import linear
from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.spec import ModelSpec


def build_encoder(spec: ModelSpec, tensor_index: TensorIndex, provider: str) -> Graph:
    graph = Graph("encoder", tensor_index, provider)
    layers = Layers(graph, spec.encoder_spec, "encoder")
    source = embed_source(layers, tensors.SOURCE_CAPACITY)
    attention, bias = attention_for(layers, source.shape), ""
    if spec.frontend is None:  # recordings and pictures come in one size
        bias = layers.padding_mask(
            source.positions, graph.input(tensors.SOURCE_ENDS, np.int32, ["sentences"])
        )

    def attend(layer: int, fused: str) -> str:
        if layers.spec.positions != "relative":
            return attention.among(fused, bias)
        return attention.among(fused, graph.op("Add", bias, layers.encoder_bias(layer, source.positions)))

    encoded = layers.encode(source.rows, attend)
    _add_cross_caches(attention_for(Layers(graph, spec, "decoder"), attention.shape), encoded)
    return graph


def _add_cross_caches(attention: Attention, encoded: str) -> None:
    graph, stack = attention.layers.graph, attention.layers.stack
    shape = attention.cache_shape(tensors.SOURCE_CAPACITY)
    for index, name in enumerate(("source.keys", "source.values")):
        for layer, part in enumerate(attention.split(linear(graph, name, encoded), stack.layers)):
            cache = tensors.cross_cache(layer)[index]
            graph.output(cache, attention.as_cache(part), attention.dtype, shape)
