"""Matmuls, in the form that the stored tensors call for.

    NAME.weight  float [outputs, inputs]
    NAME.int8    int8 [inputs, outputs], with NAME.scales [outputs]
    NAME.int4    uint8 [outputs, blocks, block_size / 2], with NAME.scales [outputs, blocks]
    NAME.blocks  uint8 [outputs, blocks, block_size], with NAME.scales [outputs, blocks]: CUDA's and WebGPU's
    NAME.codes   int8 or int4 [inputs, outputs], with NAME.scales [outputs] or [blocks, outputs]: TensorRT's

A quantized matmul may have NAME.smoothing [inputs], which multiplies its input. Any may have NAME.bias.
One in int8 may have NAME.rotation [block, block], which then multiplies each block of its input.
A matmul is worked out in float16 where its weight or its scales are, and takes and gives float32 anyway.
"""

from typing import Any

import numpy as np
from onnx import numpy_helper

from seqedge.exporters.graphs.graph import Graph


def linear(graph: Graph, name: str, x: str, rectify: bool = False) -> str:
    """[rows, inputs] -> [rows, outputs]. `rectify` applies ReLU to the input first."""
    dtype = linear_type(graph, name)
    bias = [graph.weight(f"{name}.bias")] if f"{name}.bias" in graph.tensor_index else []
    if f"{name}.int8" in graph.tensor_index:
        x, width = _rotate(graph, name, smooth(graph, name, x)), graph.tensor_index[f"{name}.int8"].shape[0]
        codes, row_scales, zero = quantize_rows(graph, x, width, rectify)
        weights, scales = graph.weight(f"{name}.int8"), graph.weight(f"{name}.scales")
        y = graph.op("com.microsoft.MatMulIntegerToFloat", codes, weights, row_scales, scales, zero)
    else:
        x = graph.narrow(smooth(graph, name, x), dtype)
        x = graph.op("Relu", x) if rectify else x  # last, which spares float16 two casts
        if f"{name}.weight" in graph.tensor_index:
            graph.linears[name] = x, graph.op("Gemm", x, graph.weight(f"{name}.weight"), *bias, transB=1)
            return graph.widen(graph.linears[name][1], dtype)
        if f"{name}.codes" in graph.tensor_index:
            y = _dequantized_matmul(graph, name, x)
        else:
            y = (_block_matmul if graph.gpu else _block_matmul_in_pairs)(graph, name, x)
    # Added apart, as MatMulIntegerToFloat would apply the row's scale to its bias too.
    return graph.widen(graph.op("Add", y, *bias) if bias else y, dtype)


def linear_type(graph: Graph, name: str) -> np.dtype[Any]:
    return (graph.tensor_index.get(f"{name}.weight") or graph.tensor_index[f"{name}.scales"]).dtype


def smooth(graph: Graph, name: str, x: str) -> str:
    factors = f"{name}.smoothing"
    return graph.op("Mul", x, graph.weight(factors)) if factors in graph.tensor_index else x


def _rotate(graph: Graph, name: str, x: str) -> str:
    if not (rotation := graph.tensor_index.get(f"{name}.rotation")):
        return x
    turned = graph.op("MatMul", graph.reshape(x, -1, rotation.shape[0]), graph.weight(f"{name}.rotation"))
    return graph.reshape(turned, -1, graph.tensor_index[f"{name}.int8"].shape[0])


def quantize_rows(graph: Graph, x: str, width: int, rectify: bool = False) -> tuple[str, str, str]:
    """uint8 codes, a scale for each row, and the zero point. A row never affects another."""
    zero, last_axis = (0 if rectify else 128), graph.ints(1)
    # With zero at the bottom of the range, saturation is the ReLU, and all eight bits go to what is left.
    peak = graph.op("ReduceMax", x if rectify else graph.op("Abs", x), last_axis)  # [rows, 1]
    # A row of zeros gets the scale 0 and arbitrary codes, so the matmul's result is still 0.
    scales = graph.scale(graph.op("Relu", peak) if rectify else peak, 1 / (255 - zero))
    fill = numpy_helper.from_array(np.array([zero], np.uint8))
    zeros = graph.op("ConstantOfShape", graph.row_shape(scales), value=fill)
    # ONNX Runtime takes the block's size for its cost. A larger one would split a few rows among the cores.
    codes = graph.op("QuantizeLinear", x, scales, zeros, axis=1, block_size=width)
    return codes, scales, graph.constant(zero, np.uint8)


def _block_matmul_in_pairs(graph: Graph, name: str, x: str) -> str:
    """x86 sums an odd last row in another order than a pair, so a row's result would depend on its batch."""
    start, one = graph.ints(0), graph.ints(1)
    shape = graph.row_shape(graph.op("Slice", x, start, one, one))
    padding = graph.op("Concat", graph.ints(0, 0), graph.op("Mod", shape, graph.ints(2, 1)), axis=0)
    y = _block_matmul(graph, name, graph.op("Pad", x, padding))
    return graph.op("Slice", y, start, graph.op("Slice", shape, start, one), start)


def _block_matmul(graph: Graph, name: str, x: str) -> str:
    codes, bits = (f"{name}.int4", 4) if f"{name}.int4" in graph.tensor_index else (f"{name}.blocks", 8)
    outputs, blocks, block_bytes = graph.tensor_index[codes].shape
    return graph.op(
        "com.microsoft.MatMulNBits",
        x,
        graph.weight(codes),
        graph.weight(f"{name}.scales"),
        K=blocks * block_bytes * 8 // bits,
        N=outputs,
        bits=bits,
        block_size=block_bytes * 8 // bits,
        # 4 is for int8 activations, with a scale for each block of each row. A GPU leaves them in float.
        accuracy_level=0 if graph.gpu else 4,
    )


def _dequantized_matmul(graph: Graph, name: str, x: str) -> str:
    codes, scales = f"{name}.codes", f"{name}.scales"
    *blocks, _ = graph.tensor_index[scales].shape
    layout = (
        {"axis": 0, "block_size": graph.tensor_index[codes].shape[0] // blocks[0]} if blocks else {"axis": 1}
    )
    return graph.op(
        "MatMul", x, graph.op("DequantizeLinear", graph.weight(codes), graph.weight(scales), **layout)
    )
