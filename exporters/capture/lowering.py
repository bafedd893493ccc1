"""The encoder and the decoder's step as ONNX graphs."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import sympy
import torch
from numpy.typing import NDArray

from seqedge.exporters.bundle.weights import write_weights
from seqedge.exporters.capture import nodes
from seqedge.exporters.capture.incremental import HISTORY, Split
from seqedge.exporters.capture.merging import simplified
from seqedge.exporters.capture.nodes import BOOL, FLOAT, INT, STEP, CaptureError, Node
from seqedge.exporters.capture.sizes import BATCH, SOURCE_LENGTH, TARGET_LENGTH, Quotient, Size, plain
from seqedge.exporters.graphs.graph import Graph, Shape
from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.manifest import GraphFiles

_TYPES = {FLOAT: np.float32, INT: np.int64, BOOL: np.bool_}
_INLINE_BYTES = 1024
# ONNX's gates, in PyTorch's numbers.
_GATES = {"LSTM": (0, 3, 1, 2), "GRU": (1, 0, 2)}


def write_split(folder: Path, split: Split) -> GraphFiles:
    files = GraphFiles()
    graphs = {
        file: dict(zip(outputs, nodes.rebuilt(list(outputs.values()), _in_onnx_layout), strict=True))
        for file, outputs in ((files.encoder, split.encoder), (files.decoder, split.decoder))
    }
    large = [
        node
        for outputs in graphs.values()
        for node in nodes.ancestors(outputs.values())
        if node.op == "constant" and node["value"].nbytes >= _INLINE_BYTES
    ]
    names = {node: f"weight.{index}" for index, node in enumerate(large)}
    weights = write_weights(folder, ((name, _array(node)) for node, name in names.items()))
    for file, outputs in graphs.items():
        lowering = _Lowering(Graph(Path(file).stem, weights.tensor_index), names, file == files.decoder)
        (folder / file).write_bytes(lowering.serialize(outputs))
    return files


def _array(node: Node) -> NDArray[Any]:
    array: NDArray[Any] = node["value"].numpy()
    return array


def _in_onnx_layout(node: Node) -> Node:
    """Rearranges constants as ONNX's operators take them."""
    if node.op == "linear":
        x, weight, *bias = node.inputs
        product = Node("matmul", (x, simplified(nodes.permute(weight, (1, 0)))), node.shape, FLOAT)
        return nodes.elementwise("Add", product, *bias) if bias else product
    if node.op in ("Mul", "Div") and node.dtype == FLOAT and node.rank and isinstance(node.shape[-1], int):
        # ONNX Runtime fuses a single factor into a matmul, and loses it for the matmul's neighbours.
        return node.on(
            simplified(nodes.expand(x, node.shape[-1:])) if x.op == "constant" and not x.rank else x
            for x in node.inputs
        )
    if node.op == "recurrent":
        x, *weights = node.inputs[:5]
        if any(weight.op != "constant" for weight in weights):
            raise CaptureError(node.place, "a recurrent layer's weights change from call to call.")
        order = _GATES.get(node["kind"], (0,))
        parts = [torch.cat([y["value"].chunk(len(order))[gate] for gate in order]) for y in weights]
        laid_out = [nodes.constant(y[None]) for y in (*parts[:2], torch.cat(parts[2:]))]
        return node.on([x, *laid_out, *(nodes.unsqueeze(y, 0) for y in node.inputs[5:])])
    return node


@dataclass
class _Lowering:
    graph: Graph
    weights: dict[Node, str]
    is_decoder: bool
    around: "_Lowering | None" = None  # of a loop's body
    _inputs: set[str] = field(default_factory=set)

    def serialize(self, outputs: dict[str, Node]) -> bytes:
        values: dict[Node, str] = {}
        for node in nodes.ancestors(outputs.values()):
            if node.op == "loop":
                values[node] = self._loop(node, values)
            elif STEP not in node.depends:
                values[node] = self._lowered(node, [values[x] for x in node.inputs])
        # A step hands on its caches as they are. Other values may be inputs, weights or several outputs.
        caches = {node for node in outputs.values() if node.op == "cat" and self.is_decoder}
        for name, node in outputs.items():
            value = values[node]
            if node in caches and [values[x] for x in outputs.values()].count(value) == 1:
                self.graph.output(name, value, _TYPES[node.dtype], _declared(node.shape))
            else:
                self._output(name, value, node.dtype, _declared(node.shape))
        return self.graph.serialize()

    def _output(self, name: str, value: str, dtype: torch.dtype, shape: Shape) -> None:
        """A copy of the value."""
        self.graph.output(name, self.graph.op("Identity", value, doc_string=name), _TYPES[dtype], shape)

    def _loop(self, loop: Node, outside: dict[Node, str]) -> str:
        """The body reads the values around it by their names."""
        prefix, axis = f"loop{len(outside)}.", loop["axis"]
        body = _Lowering(Graph(prefix, {}, prefix=prefix), self.weights, self.is_decoder, around=self)
        graph, carried, values = body.graph, loop.inputs[1::2], dict(outside)
        step, goes_on = graph.input(f"{prefix}step", np.int64, []), graph.input(f"{prefix}on", np.bool_, [])
        for index, node in enumerate(carried):
            values[node] = graph.input(f"{prefix}in{index}", _TYPES[node.dtype], [None] * node.rank)
        for node in nodes.ancestors(loop.inputs, values):
            inputs = [values[x] for x in node.inputs]
            if node.op == "item":
                place = graph.op(
                    "Add", self._size(node["start"]), graph.op("Mul", step, graph.ints(node["stride"]))
                )
                values[node] = graph.op("Gather", inputs[0], place, axis=node["axis"])
            else:
                values[node] = step if node.op == "step" else body._lowered(node, inputs)
        body._output(f"{prefix}still_on", goes_on, BOOL, [])
        for index, node in enumerate((*loop.inputs[2::2], loop.inputs[0])):
            body._output(f"{prefix}out{index}", values[node], node.dtype, [None] * node.rank)
        inputs = [self._scalar(loop.shape[axis]), "", *(outside[node.inputs[0]] for node in carried)]
        definition = onnx.load_from_string(graph.serialize()).graph
        stacked = self.graph.ops("Loop", len(carried) + 1, *inputs, body=definition)[-1]
        order = [axis + 1, *range(1, axis + 1), 0, *range(axis + 2, loop.rank + 1)]
        return self.graph.op("Squeeze", self.graph.op("Transpose", stacked, perm=order), self.graph.ints(0))

    def _input(self, name: str, dtype: torch.dtype, shape: Sequence[Size]) -> str:
        if name not in self._inputs:
            self._inputs.add(name)
            self.graph.input(name, _TYPES[dtype], _declared(shape))
        return name

    def _size(self, size: Size) -> str:
        """As int64 [1]."""
        graph = self.graph
        if isinstance(size, int | sympy.Integer):
            return graph.ints(int(size))
        if self.around:
            return self.around._size(size)
        if size == TARGET_LENGTH:
            history = self._input(HISTORY, INT, (BATCH, plain(TARGET_LENGTH - 1)))
            return graph.op("Add", graph.op("Shape", history, start=1), graph.ints(1))
        if size == BATCH and self.is_decoder:
            return graph.op("Shape", self._input(tensors.TOKENS, INT, (BATCH,)))
        if size.is_Symbol:
            axis = int(size == SOURCE_LENGTH)
            return graph.op(
                "Shape", self._input(tensors.SOURCE, INT, (BATCH, SOURCE_LENGTH)), start=axis, end=axis + 1
            )
        op = {sympy.Add: "Add", sympy.Mul: "Mul", sympy.Pow: "Pow", Quotient: "Div"}[size.func]
        return functools.reduce(functools.partial(graph.op, op), map(self._size, size.args))

    def _sizes(self, sizes: Sequence[Size]) -> str:
        if all(isinstance(size, int) for size in sizes):
            return self.graph.ints(*sizes)
        return self.graph.op("Concat", *map(self._size, sizes), axis=0)

    def _scalar(self, size: Size) -> str:
        return self.graph.reshape(self._size(size))

    def _bounds(self, node: Node, length: Size) -> Iterator[Size]:
        yield from (node["start"], plain(node["start"] + length * node["stride"]), node["stride"])

    def _lowered(self, node: Node, inputs: list[str]) -> str:
        graph, dtype, axis = self.graph, _TYPES[node.dtype], node.options.get("axis", 0)
        match node.op:
            case "input":
                return self._input(node["name"], node.dtype, node.shape)
            case "constant":
                return (
                    graph.weight(self.weights[node])
                    if node in self.weights
                    else graph.constant(_array(node), dtype)
                )
            case "scalar":
                return graph.cast(self._scalar(node["value"]), dtype)
            case "arange":
                return graph.op("Range", *map(self._scalar, (0, node.shape[0], 1)))
            case "Cast":
                return graph.cast(inputs[0], dtype)
            case "reshape":
                varying = [size for size in node.shape if not isinstance(size, int)]
                if len(varying) == 1 and 0 not in node.shape:
                    return graph.reshape(inputs[0], *(-1 if size in varying else size for size in node.shape))
                return graph.op("Reshape", inputs[0], self._sizes(node.shape), allowzero=1)
            case "expand":
                return graph.op("Expand", inputs[0], self._sizes(node.shape))
            case "permute":
                return graph.op("Transpose", inputs[0], perm=node["order"])
            case "slice":
                start, stop, stride = map(self._size, self._bounds(node, node.shape[axis]))
                return graph.op("Slice", inputs[0], start, stop, graph.ints(axis), stride)
            case "put":
                shape = node.inputs[1].shape
                places = graph.op("Range", *map(self._scalar, self._bounds(node, shape[axis])))
                places = graph.op(
                    "Expand", graph.reshape(places, -1, *[1] * (node.rank - 1 - axis)), self._sizes(shape)
                )
                return graph.op("ScatterElements", inputs[0], places, inputs[1], axis=axis)
            case "pad":
                amounts = [
                    node[end] * int(each == axis) for end in ("before", "after") for each in range(node.rank)
                ]
                return graph.op(
                    "Pad",
                    inputs[0],
                    self._sizes(list(map(plain, amounts))),
                    graph.constant(node["value"], dtype),
                )
            case "cat":
                return graph.op("Concat", *inputs, axis=axis)
            case "take" | "gather":
                return graph.op("Gather" if node.op == "take" else "GatherElements", *inputs, axis=axis)
            case "scatter":
                return graph.op("ScatterElements", *inputs, **node.options)
            case "reduce":
                return graph.op(f"Reduce{node['kind']}", inputs[0], graph.ints(axis))
            case "softmax":
                return graph.op("LogSoftmax" if node["log"] else "Softmax", inputs[0], axis=axis)
            case "cumsum":
                return graph.op("CumSum", inputs[0], graph.constant(axis, np.int64))
            case "top":
                size = self._size(node.shape[axis])
                return graph.ops("TopK", 2, inputs[0], size, axis=axis, largest=int(node["largest"]))[1]
            case "norm":
                return graph.op("LayerNormalization", *inputs, epsilon=float(node["epsilon"]))
            case "matmul":
                return graph.op("MatMul", *inputs)
            case "conv":
                return graph.op(
                    "Conv",
                    *inputs,
                    strides=node["strides"],
                    dilations=node["dilations"],
                    group=node["groups"],
                )
            case "recurrent":
                return self._recurrent(node, inputs)
        assert node.is_elementwise, node
        return graph.op(node.op, *inputs, **node.options)

    def _recurrent(self, node: Node, inputs: list[str]) -> str:
        kind = node["kind"]
        options = {"LSTM": {}, "GRU": {"linear_before_reset": 1}}.get(kind, {"activations": [kind]})
        results = self.graph.ops(
            kind if kind in _GATES else "RNN",
            3 if kind == "LSTM" else 1,
            *inputs[:4],
            "",
            *inputs[4:],
            hidden_size=node.shape[2],
            direction="reverse" if node["backwards"] else "forward",
            **options,
        )
        return results[2] if node["last_cell"] else self.graph.op("Squeeze", results[0], self.graph.ints(1))


def _declared(shape: Sequence[Size]) -> list[int | str]:
    return [size if isinstance(size, int) else "rows" if size == BATCH else str(size) for size in shape]
