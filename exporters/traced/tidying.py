"""Bringing a freshly traced graph into the form that a bundle keeps."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

from seqedge.exporters.traced.body import Body, transposed

_REARRANGING = {"Concat", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"}


def fold_weights(body: Body) -> None:
    """A part of a weight, such as one of attention's three projections, becomes a weight of its own."""
    opsets, nodes = {opset.domain: opset.version for opset in body.model.opset_import}, []
    for node in body.nodes:
        if node.op_type in _REARRANGING and all(name in body.constants for name in node.input):
            fed = {name: body.constants[name]() for name in node.input}
            graph = helper.make_graph([node], "folded", _untyped(fed), _untyped(node.output))
            results = ReferenceEvaluator(graph, opsets).run(None, fed)
            body.constants.update(
                {name: partial(np.array, x) for name, x in zip(node.output, results, strict=True)}
            )
        else:
            nodes.append(node)
    body.nodes[:] = nodes


def split_gemms(body: Body) -> None:
    """A Gemm with a weight becomes a MatMul and an Add, which is the form that the quantizer knows."""
    nodes = []
    for node in body.nodes:
        options: dict[str, Any] = {option.name: option.i or option.f for option in node.attribute}
        plain = not options.get("transA") and options.get("alpha", 1) == options.get("beta", 1) == 1
        if node.op_type != "Gemm" or node.input[1] not in body.constants or not plain:
            nodes.append(node)
            continue
        (x, weight, *bias), result = filter(None, node.input), node.output[0]
        if options.get("transB"):
            body.constants[f"{weight}.transposed"] = partial(transposed, body.constants[weight], None)
            weight = f"{weight}.transposed"
        product = f"{result}.product" if bias else result
        nodes.append(helper.make_node("MatMul", [x, weight], [product]))
        nodes += [helper.make_node("Add", [product, *bias], [result])] if bias else []
    body.nodes[:] = nodes


def drop_notes(model: onnx.ModelProto) -> None:
    """PyTorch notes each node's origin, with the user's paths and lines of source code."""
    nodes = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    while nodes:
        node = nodes.pop()
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
        nodes += (inner for attribute in node.attribute for inner in attribute.g.node)


def _untyped(names: Iterable[str]) -> list[onnx.ValueInfoProto]:
    return list(map(helper.make_empty_tensor_value_info, names))
