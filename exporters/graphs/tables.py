"""Embedding tables, read by token or multiplied as the output layer.

    NAME.weight    float32 or float16 [vocabulary, width]
    NAME.int8      int8 [vocabulary, width], with NAME.scales [vocabulary] and NAME.smoothing [width]
    NAME.residual  int8 [vocabulary, width]: what rounding left over, in 1/254 of a step

WebGPU's int8 has NAME.blocks and NAME.scales, as in linear.py. An output layer adds NAME.rest in that form.

An output layer multiplies the int8 part alone to find the best tokens, and scores those again with both.
A large one has NAME.input_scale, and NAME.offsets (int32 [vocabulary]) for a bias or for rows of padding.

A screened output layer has its exact logits from NAME.weight, and finds the best tokens with:

    NAME.head        a large output layer for NAME.head.tokens, with .columns (int8 [width, head]) for .int8
    NAME.projection  .columns [width, rank], .scales and .offsets: from the head's input to `rank` uint8 codes
    NAME.tail        .columns [rank, tail]: from those codes to a score for each of NAME.tail.tokens

It may also have a head for each target language: see cpu/target_heads.py. NAME.coarse is an output layer in
int4, in a form of linear.py, that finds the best tokens in the place of NAME.int8.
"""

from collections.abc import Callable

import numpy as np

from seqedge.exporters.graphs.graph import Graph
from seqedge.exporters.graphs.linear import linear, linear_type, quantize_rows, smooth

RESIDUAL_STEPS = 254


def look_up(graph: Graph, name: str, ids: str) -> str:
    """[rows] -> [rows, width]"""
    if f"{name}.weight" in graph.tensor_index:
        return graph.widen(graph.op("Gather", graph.weight(f"{name}.weight"), ids), linear_type(graph, name))
    if f"{name}.blocks" in graph.tensor_index:
        return _with_rest(graph, name, lambda part: _rows_of_blocks(graph, part, ids))
    scales = graph.op("Unsqueeze", graph.op("Gather", graph.weight(f"{name}.scales"), ids), graph.ints(1))
    return smooth(graph, name, graph.op("Mul", _codes(graph, name, ids), scales))


def all_logits(graph: Graph, name: str, hidden: str) -> str:
    """[rows, width] -> [rows, vocabulary]. Rough where the table is quantized."""
    if f"{name}.int8" not in graph.tensor_index:
        return _with_rest(graph, name, lambda part: linear(graph, part, hidden))
    width = graph.tensor_index[f"{name}.int8"].shape[1]
    codes, row_scales, zero = quantize_rows(graph, smooth(graph, name, hidden), width)
    return graph.op("Mul", _table_matmul(graph, name, [codes, graph.constant(1.0), zero], []), row_scales)


def fixed_scale_logits(graph: Graph, name: str, hidden: str) -> str:
    """As `all_logits`, with the bias. One scale for all rows lets the matmul do both in its own pass."""
    offsets = [graph.weight(f"{name}.offsets")] if f"{name}.offsets" in graph.tensor_index else []
    return _table_matmul(graph, name, fixed_scale_rows(graph, name, hidden), offsets)


def screen_scores(graph: Graph, name: str, hidden: str) -> str:
    """[rows, width] -> int32 [rows, tail]: low-rank estimates of the tail's logits, in NAME.tail.step."""
    rows, zero = fixed_scale_rows(graph, f"{name}.head", hidden), graph.constant(128, np.uint8)
    to_codes = [graph.weight(f"{name}.projection.offsets"), graph.constant(1.0), zero]
    codes = _table_matmul(graph, f"{name}.projection", rows, to_codes)
    # Turning so wide a result into floats would take a third as long as the matmul.
    return graph.op("MatMulInteger", codes, graph.weight(f"{name}.tail.columns"), zero)


def exact_logits(graph: Graph, name: str, hidden: str, ids: str) -> str:
    """[rows, width] and [rows, candidates] -> [rows, candidates], in float32."""
    is_float = f"{name}.weight" in graph.tensor_index
    rows = look_up(graph, name, ids) if is_float else _codes(graph, name, ids)
    query = graph.op("Unsqueeze", smooth(graph, name, hidden), graph.ints(1))  # [rows, 1, width]
    dots = graph.op("Squeeze", graph.op("com.microsoft.FusedMatMul", query, rows, transB=1), graph.ints(1))
    return (
        dots if is_float else graph.op("Mul", dots, graph.op("Gather", graph.weight(f"{name}.scales"), ids))
    )


def _with_rest(graph: Graph, name: str, use: Callable[[str], str]) -> str:
    has_rest = f"{name}.rest.blocks" in graph.tensor_index
    return graph.op("Add", use(name), use(f"{name}.rest")) if has_rest else use(name)


def _rows_of_blocks(graph: Graph, name: str, ids: str) -> str:
    codes, scales = (graph.op("Gather", graph.weight(f"{name}.{part}"), ids) for part in ("blocks", "scales"))
    steps = graph.op("Sub", graph.cast(codes, np.float32), graph.constant(128))
    return graph.reshape(graph.op("Mul", steps, graph.op("Unsqueeze", scales, graph.ints(2))), 0, -1)


def fixed_scale_rows(graph: Graph, name: str, hidden: str) -> list[str]:
    step, zero = graph.weight(f"{name}.input_scale"), graph.constant(128, np.uint8)
    return [graph.op("QuantizeLinear", smooth(graph, name, hidden), step, zero), step, zero]


def _table_matmul(graph: Graph, name: str, rows: list[str], optional: list[str]) -> str:
    """QGemm can take a table transposed, so that one copy also serves for looking up rows.

    WebAssembly then transposes it at every step, so a matrix that is only multiplied is stored in columns.
    """
    kind = "columns" if f"{name}.columns" in graph.tensor_index else "int8"
    zeros = graph.constant(np.zeros(graph.tensor_index[f"{name}.scales"].shape), np.int8)
    table = graph.weight(f"{name}.{kind}"), graph.weight(f"{name}.scales"), zeros
    return graph.op("com.microsoft.QGemm", *rows, *table, *optional, transB=int(kind == "int8"))


def _codes(graph: Graph, name: str, ids: str) -> str:
    def part(kind: str) -> str:
        return graph.cast(graph.op("Gather", graph.weight(f"{name}.{kind}"), ids), np.float32)

    if f"{name}.residual" not in graph.tensor_index:
        return part("int8")
    return graph.op("Add", part("int8"), graph.scale(part("residual"), 1 / RESIDUAL_STEPS))
