"""Embedding tables, read by token or multiplied as the output layer.

    NAME.weight    float32 or float16 [vocabulary, width]
    NAME.int8      int8 [vocabulary, width], with NAME.scales [vocabulary] and NAME.smoothing [width]
    NAME.residual  int8 [vocabulary, width]: what rounding left over, in 1/254 of a step

An output layer multiplies the int8 part alone to find the best tokens, and scores those again with both.
A large one has NAME.input_scale, and NAME.offsets (int32 [vocabulary]) for a bias or for rows of padding.
"""

import numpy as np

from seqedge.exporters.graphs.graph import Graph
from seqedge.exporters.graphs.linear import linear, linear_type, quantize_rows, smooth

RESIDUAL_STEPS = 254


def look_up(graph: Graph, name: str, ids: str) -> str:
    """[rows] -> [rows, width]"""
    if f"{name}.weight" in graph.tensor_index:
        return graph.widen(graph.op("Gather", graph.weight(f"{name}.weight"), ids), linear_type(graph, name))
    scales = graph.op("Unsqueeze", graph.op("Gather", graph.weight(f"{name}.scales"), ids), graph.ints(1))
    return smooth(graph, name, graph.op("Mul", _codes(graph, name, ids), scales))


def all_logits(graph: Graph, name: str, hidden: str) -> str:
    """[rows, width] -> [rows, vocabulary]. Rough where the table is quantized."""
    if f"{name}.weight" in graph.tensor_index:
        return linear(graph, name, hidden)
    codes, row_scales, zero = quantize_rows(graph, smooth(graph, name, hidden))
    return graph.op("Mul", _table_matmul(graph, name, [codes, graph.constant(1.0), zero], []), row_scales)


def fixed_scale_logits(graph: Graph, name: str, hidden: str) -> str:
    """As `all_logits`, with the bias. One scale for all rows lets the matmul do both in its own pass."""
    step, zero = graph.weight(f"{name}.input_scale"), graph.constant(128, np.uint8)
    codes = graph.op("QuantizeLinear", smooth(graph, name, hidden), step, zero)
    offsets = [graph.weight(f"{name}.offsets")] if f"{name}.offsets" in graph.tensor_index else []
    return _table_matmul(graph, name, [codes, step, zero], offsets)


def exact_logits(graph: Graph, name: str, hidden: str, ids: str) -> str:
    """[rows, width] and [rows, candidates] -> [rows, candidates], from a quantized table."""
    query = graph.op("Unsqueeze", smooth(graph, name, hidden), graph.ints(1))  # [rows, 1, width]
    dots = graph.op("com.microsoft.FusedMatMul", query, _codes(graph, name, ids), transB=1)
    scales = graph.op("Gather", graph.weight(f"{name}.scales"), ids)
    return graph.op("Mul", graph.op("Squeeze", dots, graph.ints(1)), scales)


def _table_matmul(graph: Graph, name: str, rows: list[str], offsets: list[str]) -> str:
    """QGemm takes the table transposed, so that one copy also serves for looking up rows."""
    zeros = graph.constant(np.zeros(graph.tensor_index[f"{name}.scales"].shape), np.int8)
    table = graph.weight(f"{name}.int8"), graph.weight(f"{name}.scales"), zeros
    return graph.op("com.microsoft.QGemm", *rows, *table, *offsets, transB=1)


def _codes(graph: Graph, name: str, ids: str) -> str:
    def part(kind: str) -> str:
        return graph.cast(graph.op("Gather", graph.weight(f"{name}.{kind}"), ids), np.float32)

    if f"{name}.residual" not in graph.tensor_index:
        return part("int8")
    return graph.op("Add", part("int8"), graph.scale(part("residual"), 1 / RESIDUAL_STEPS))
