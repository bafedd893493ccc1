"""Matrix products, in the form that the stored tensors call for.

    NAME.weight  float32 [outputs, inputs]
    NAME.int8    int8 [inputs, outputs], with NAME.scales [outputs]
    NAME.int4    uint8 [outputs, blocks, block_size / 2], with NAME.scales [outputs, blocks]

A quantized product may have NAME.smoothing [inputs], which multiplies its input. Any may have NAME.bias.
"""

import numpy as np
from onnx import numpy_helper

from seqedge.exporters.graphs.graph import Graph

_WHOLE_ROW = 1 << 20  # a block size above any row's length


def product(graph: Graph, name: str, x: str, rectify: bool = False) -> str:
    """[rows, inputs] -> [rows, outputs]. `rectify` applies ReLU to the input first."""
    bias = [graph.weight(f"{name}.bias")] if f"{name}.bias" in graph.directory else []
    if f"{name}.int8" in graph.directory:
        codes, row_scales, zero = quantize_rows(graph, smooth(graph, name, x), rectify)
        weights, scales = graph.weight(f"{name}.int8"), graph.weight(f"{name}.scales")
        y = graph.op("com.microsoft.MatMulIntegerToFloat", codes, weights, row_scales, scales, zero)
    else:
        x = graph.op("Relu", x) if rectify else x
        if f"{name}.weight" in graph.directory:
            graph.products[name] = x, graph.op("Gemm", x, graph.weight(f"{name}.weight"), *bias, transB=1)
            return graph.products[name][1]
        y = _block_product(graph, name, smooth(graph, name, x))
    # Added apart, as MatMulIntegerToFloat would apply the row's scale to its bias too.
    return graph.op("Add", y, *bias) if bias else y


def smooth(graph: Graph, name: str, x: str) -> str:
    factors = f"{name}.smoothing"
    return graph.op("Mul", x, graph.weight(factors)) if factors in graph.directory else x


def quantize_rows(graph: Graph, x: str, rectify: bool = False) -> tuple[str, str, str]:
    """uint8 codes, a scale for each row, and the zero point. A row never affects another."""
    zero, last_axis = (0 if rectify else 128), graph.ints(1)
    # With zero at the bottom of the range, saturation is the ReLU, and all eight bits go to what is left.
    peak = graph.op("ReduceMax", x if rectify else graph.op("Abs", x), last_axis)  # [rows, 1]
    scales = graph.scale(graph.op("Max", peak, graph.constant(1e-20)), 1 / (255 - zero))
    fill = numpy_helper.from_array(np.array([zero], np.uint8))
    zeros = graph.op("ConstantOfShape", graph.row_shape(scales), value=fill)
    codes = graph.op("QuantizeLinear", x, scales, zeros, axis=1, block_size=_WHOLE_ROW)
    return codes, scales, graph.constant(zero, np.uint8)


def _block_product(graph: Graph, name: str, x: str) -> str:
    outputs, blocks, block_bytes = graph.directory[f"{name}.int4"].shape
    return graph.op(
        "com.microsoft.MatMulNBits",
        x,
        graph.weight(f"{name}.int4"),
        graph.weight(f"{name}.scales"),
        K=blocks * block_bytes * 2,
        N=outputs,
        bits=4,
        block_size=block_bytes * 2,
        accuracy_level=4,  # int8 activations, with a scale for each block of each row
    )
