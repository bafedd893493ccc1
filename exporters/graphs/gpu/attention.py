"""Attention from plain matmuls, with a float32 softmax between them.

The fused operators don't serve: CUDA's copy a cache that is heads-first, and TensorRT's need a kernel for
the very head size, type and mask.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from seqedge.exporters.graphs.layers import Layers
from seqedge.exporters.graphs.linear import linear_type

HEADS_FIRST = [0, 2, 1, 3]  # [sentences, length, heads, head_size] <-> [sentences, heads, length, head_size]
LENGTH_LAST = [0, 2, 3, 1]


def feeds_attention(linear: str) -> bool:
    return linear.endswith((".attention.in", ".cross.in")) or linear in ("source.keys", "source.values")


@dataclass(frozen=True)
class Attention:
    layers: Layers
    shape: str  # [2]: the sentences, and the rows that each has

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """Of the matmuls and the caches: float16 only if all that feeds them is."""
        graph = self.layers.graph
        linears = {name.rpartition(".")[0] for name in graph.tensor_index}
        return np.result_type(*(linear_type(graph, name) for name in linears if feeds_attention(name)))

    def split(self, x: str, parts: int) -> list[str]:
        graph = self.layers.graph
        x = graph.narrow(x, self.dtype)
        return graph.ops("Split", parts, x, axis=1, num_outputs=parts) if parts > 1 else [x]

    def by_head(self, x: str, order: list[int]) -> str:
        """[rows, attention_width] -> [sentences, length, heads, head_size], with the axes in this order"""
        graph, stack = self.layers.graph, self.layers.stack
        shape = graph.op("Concat", self.shape, graph.ints(stack.heads, stack.head_width), axis=0)
        return graph.op("Transpose", graph.op("Reshape", x, shape), perm=order)

    def among(self, fused: str, bias: str) -> str:
        """Each sentence's rows attend to each other. -> [rows, attention_width]"""
        query, keys, values = self.split(fused, 3)
        scores = self.layers.graph.op(
            "MatMul", self.by_head(query, HEADS_FIRST), self.by_head(keys, LENGTH_LAST)
        )
        return self._mix(scores, bias, self.by_head(values, HEADS_FIRST))

    def to_cache(self, query: str, keys: str, values: str, bias: str) -> str:
        """The scores are transposed, and not the keys, which would be a copy of the cache."""
        graph = self.layers.graph
        scores = graph.op("MatMul", keys, self.by_head(query, LENGTH_LAST))
        return self._mix(graph.op("Transpose", scores, perm=[0, 1, 3, 2]), bias, values)

    def _mix(self, scores: str, bias: str, values: str) -> str:
        layers, graph = self.layers, self.layers.graph
        scores = graph.scale(graph.widen(scores, self.dtype), layers.attention_scale)
        weights = graph.op("Softmax", graph.op("Add", scores, bias) if bias else scores)
        mixed = graph.op("MatMul", graph.narrow(weights, self.dtype), values)
        mixed = graph.reshape(
            graph.op("Transpose", mixed, perm=HEADS_FIRST), -1, layers.stack.attention_width
        )
        return graph.widen(mixed, self.dtype)
