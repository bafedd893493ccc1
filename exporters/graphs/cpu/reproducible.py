"""int8 graphs that give the same text in WebAssembly as in Python.

Integer matmuls and plain arithmetic agree to the bit everywhere. Sums of floats and exponentials don't: their
order and their use of fused multiply-add depend on the platform. A last bit then flips a rounding to int8,
and that grows through the layers. So norms, attention and smooth activations are worked out in float64 here.
Platforms still differ in its last bits, but rounding the result to float32 drops those.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from seqedge.exporters.graphs.frontends import EmbeddedSource
from seqedge.exporters.graphs.layers import Layers

_HEADS_FIRST = [0, 2, 1, 3]


class ReproducibleLayers(Layers):
    def norm(self, name: str, x: str) -> str:
        graph = self.graph
        kind, parts = ("RMS", ["gain"]) if self.spec.norm == "rms" else ("Layer", ["gain", "bias"])
        inputs = list(map(self._wide, [x, *(graph.weight(f"{name}.{part}") for part in parts)]))
        if self.spec.norm == "deviation":
            return self._rounded(self.deviation_norm(inputs[0], inputs[1], inputs[2], np.float64))
        return self._rounded(graph.op(f"{kind}Normalization", *inputs, epsilon=self.spec.norm_epsilon))

    def sigmoid(self, x: str) -> str:
        return self._rounded(self.graph.op("Sigmoid", self._wide(x)))

    def activate(self, x: str) -> str:
        graph = self.graph
        if self.activation == "relu":
            return super().activate(x)
        if self.activation == "swish":
            return graph.op("Mul", x, self.sigmoid(x))
        # GELU in its form with tanh, as Erf takes no float64. That errs by far less than the rounding.
        cube = graph.op("Mul", graph.op("Mul", x, x), x)
        gate = graph.scale(graph.op("Add", x, graph.scale(cube, 0.044715)), math.sqrt(8 / math.pi))
        return graph.op("Mul", x, self.sigmoid(gate))

    def attention_among(self, source: EmbeddedSource) -> Callable[[int, str], str]:
        """The encoder's attention, among the rows of each sentence."""
        graph, stack = self.graph, self.stack
        shape = graph.op("Concat", source.shape, graph.ints(3 * stack.heads, stack.head_width), axis=0)

        def attend(layer: int, fused: str) -> str:
            bias = self.encoder_bias(layer, source.positions) if self.spec.positions == "relative" else ""
            by_head = graph.op("Transpose", graph.op("Reshape", fused, shape), perm=_HEADS_FIRST)
            query, keys, values = graph.ops("Split", 3, by_head, axis=1, num_outputs=3)
            mixed = self._attend(graph.scale(query, self.attention_scale), keys, values, bias)
            return graph.reshape(graph.op("Transpose", mixed, perm=_HEADS_FIRST), -1, stack.attention_width)

        return attend

    def attend_to_cache(
        self, query: str, caches: Sequence[str], scales: Sequence[str], ends: str, longest: str, bias: str
    ) -> str:
        """Each row reads its int8 keys and values up to its position in `ends`, which is below `longest`."""
        graph, stack = self.graph, self.stack
        stop = graph.reshape(graph.cast(longest, np.int64), 1)
        keys, values = (graph.op("Slice", cache, graph.ints(0), stop, graph.ints(2)) for cache in caches)
        # The scales go on the query and on the result, which are far smaller than the caches.
        query = graph.reshape(query, -1, stack.heads, 1, stack.head_width)
        query = graph.op("Mul", query, graph.scale(scales[0], self.attention_scale))
        mask = self.padding_mask(self.count_to(longest), ends)
        mixed = self._attend(query, keys, values, graph.op("Add", bias, mask) if bias else mask)
        return graph.reshape(graph.op("Mul", mixed, scales[1]), -1, stack.attention_width)

    def _attend(self, query: str, keys: str, values: str, bias: str) -> str:
        """The query, the keys, the values and the result are [rows, heads, positions, head_width]."""
        graph = self.graph
        keys = graph.op("Transpose", keys, perm=[0, 1, 3, 2])
        scores = graph.op("MatMul", self._wide(query), self._wide(keys))
        weights = graph.op("Softmax", graph.op("Add", scores, self._wide(bias)) if bias else scores)
        return self._rounded(graph.op("MatMul", weights, self._wide(values)))

    def _wide(self, x: str) -> str:
        return self.graph.cast(x, np.float64)

    def _rounded(self, x: str) -> str:
        return self.graph.cast(x, np.float32)
