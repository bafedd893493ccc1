"""Attention in two forms: plain matmuls for TensorRT and WebGPU, and one fused operator for CUDA.

TensorRT's fused operator needs a kernel for the very head size, type and mask, and WebGPU's copies a cache.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from seqedge.exporters.graphs.graph import Shape
from seqedge.exporters.graphs.layers import Layers
from seqedge.exporters.graphs.linear import linear_type

_HEADS_FIRST = [0, 2, 1, 3]  # [sentences, length, heads, head_size] <-> [sentences, heads, length, head_size]
_LENGTH_LAST = [0, 2, 3, 1]
_MOST_OUTPUTS = 7  # of a node on WebGPU, where a shader may have as few as eight buffers
_LOWEST_BIAS = -30000.0  # far below any score, and still finite in float16


def feeds_attention(linear: str) -> bool:
    return linear.endswith((".attention.in", ".cross.in")) or linear in ("source.keys", "source.values")


@dataclass(frozen=True)
class Attention:
    """Plain matmuls, with a float32 softmax between them. The caches have their heads first."""

    layers: Layers
    shape: str  # [2]: the sentences, and the rows that each has

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """Of the matmuls and the caches: float16 only if all that feeds them is."""
        graph = self.layers.graph
        linears = {name.rpartition(".")[0] for name in graph.tensor_index}
        return np.result_type(*(linear_type(graph, name) for name in linears if feeds_attention(name)))

    def split(self, x: str, parts: int) -> list[str]:
        """[rows, parts * attention_width] in equal parts"""
        graph = self.layers.graph
        x, width = graph.narrow(x, self.dtype), self.layers.stack.attention_width
        if graph.provider == "webgpu" and parts > _MOST_OUTPUTS:
            bounds = [graph.ints(part * width) for part in range(parts + 1)]
            return [graph.op("Slice", x, start, end, graph.ints(1)) for start, end in pairwise(bounds)]
        return graph.ops("Split", parts, x, axis=1, num_outputs=parts) if parts > 1 else [x]

    def cache_shape(self, capacity: str) -> Shape:
        return ["sentences", self.layers.stack.heads, capacity, self.layers.stack.head_width]

    def as_cache(self, x: str) -> str:
        """[rows, attention_width] in the caches' layout"""
        return self._by_head(x, _HEADS_FIRST)

    def among(self, fused: str, bias: str) -> str:
        """Each sentence's rows attend to each other. -> [rows, attention_width]"""
        query, keys, values = self.split(fused, 3)
        scores = self.layers.graph.op(
            "MatMul", self._by_head(query, _HEADS_FIRST), self._by_head(keys, _LENGTH_LAST)
        )
        return self._mix(scores, bias, self._by_head(values, _HEADS_FIRST))

    def to_cache(self, query: str, keys: str, values: str, bias: str) -> str:
        """The scores are transposed, and not the keys, which would be a copy of the cache."""
        graph = self.layers.graph
        scores = graph.op("MatMul", keys, self._by_head(query, _LENGTH_LAST))
        return self._mix(graph.op("Transpose", scores, perm=[0, 1, 3, 2]), bias, values)

    def _by_head(self, x: str, order: list[int]) -> str:
        """[rows, attention_width] -> [sentences, length, heads, head_size], with the axes in this order"""
        graph, stack = self.layers.graph, self.layers.stack
        shape = graph.op("Concat", self.shape, graph.ints(stack.heads, stack.head_width), axis=0)
        return graph.op("Transpose", graph.op("Reshape", x, shape), perm=order)

    def _mix(self, scores: str, bias: str, values: str) -> str:
        layers, graph = self.layers, self.layers.graph
        scores = graph.scale(graph.widen(scores, self.dtype), layers.attention_scale)
        weights = graph.op("Softmax", graph.op("Add", scores, bias) if bias else scores)
        mixed = graph.op("MatMul", graph.narrow(weights, self.dtype), values)
        mixed = graph.reshape(
            graph.op("Transpose", mixed, perm=_HEADS_FIRST), -1, layers.stack.attention_width
        )
        return graph.widen(mixed, self.dtype)


class FusedAttention(Attention):
    """The operator Attention. CUDA reads keys and values in place only where the heads lie side by side.

    MultiHeadAttention would copy the caches, as it has no fused kernel for a bias with few queries.
    """

    def cache_shape(self, capacity: str) -> Shape:
        return ["sentences", 1, capacity, self.layers.stack.attention_width]

    def as_cache(self, x: str) -> str:
        return self.layers.graph.op("Unsqueeze", self._by_sentence(x), self.layers.graph.ints(1))

    def among(self, fused: str, bias: str) -> str:
        query, keys, values = self.split(fused, 3)
        return self._attend(query, self._by_sentence(keys), self._by_sentence(values), bias)

    def to_cache(self, query: str, keys: str, values: str, bias: str) -> str:
        width = self.layers.stack.attention_width
        keys, values = (self.layers.graph.reshape(cache, 0, -1, width) for cache in (keys, values))
        return self._attend(query, keys, values, bias)

    def _by_sentence(self, x: str) -> str:
        graph = self.layers.graph
        shape = graph.op("Concat", self.shape, graph.ints(self.layers.stack.attention_width), axis=0)
        return graph.op("Reshape", x, shape)

    def _attend(self, query: str, keys: str, values: str, bias: str) -> str:
        layers, graph = self.layers, self.layers.graph
        heads = {"q_num_heads": layers.stack.heads, "kv_num_heads": layers.stack.heads}
        inputs = self._by_sentence(query), keys, values, *([self._for_each_query(bias)] if bias else [])
        mixed = graph.op("Attention", *inputs, scale=layers.attention_scale, **heads)
        return graph.widen(graph.reshape(mixed, -1, layers.stack.attention_width), self.dtype)

    def _for_each_query(self, bias: str) -> str:
        """With a row for each query, in the caches' type."""
        graph = self.layers.graph
        if self.dtype != np.float32:
            bias = graph.narrow(graph.op("Max", bias, graph.constant(_LOWEST_BIAS)), self.dtype)
        queries = graph.op("Gather", self.shape, graph.ints(1))
        return graph.op("Expand", bias, graph.op("Concat", queries, graph.ints(1), axis=0))


def attention_for(layers: Layers, shape: str) -> Attention:
    return (FusedAttention if layers.graph.provider == "cuda" else Attention)(layers, shape)
