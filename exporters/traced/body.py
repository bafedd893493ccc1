"""A traced graph as nodes and constants, from which a bundle's graph is cut."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from seqedge.exporters.bundle.weights import WEIGHTS_FILE, Stored, Tensors, write_weights
from seqedge.exporters.graphs.graph import element
from seqedge.runtime.errors import CheckpointError

Constant = Callable[[], NDArray[Any]]
Cut = tuple[onnx.ModelProto, Tensors]

_INLINE_BYTES = 1024  # shape inference reads small constants, and can't reach them in another file


@dataclass(frozen=True)
class Body:
    model: onnx.ModelProto
    nodes: list[onnx.NodeProto]
    constants: dict[str, Constant]  # read when asked for

    @property
    def inputs(self) -> dict[str, onnx.TypeProto]:
        return {
            value.name: value.type for value in self.model.graph.input if value.name not in self.constants
        }

    @property
    def outputs(self) -> dict[str, onnx.TypeProto]:
        return {value.name: value.type for value in self.model.graph.output}


def read_model(file: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(file, load_external_data=False)
    except Exception as error:  # protobuf's and the system's
        raise CheckpointError(f"{file} can't be read: {error}.") from error
    if not model.graph.node:
        raise CheckpointError(f"{file} holds no graph.")
    return model


def body_of(model: onnx.ModelProto, folder: Path, switches: Mapping[str, bool]) -> Body:
    """An `If` on one of the `switches` gives way to its branch, and copies of weights become weights."""
    body = Body(model, [], {})

    def add(graph: onnx.GraphProto) -> None:
        body.constants.update({tensor.name: partial(_read, tensor, folder) for tensor in graph.initializer})
        for node in graph.node:
            attributes = {attribute.name: attribute for attribute in node.attribute}
            constant = body.constants.get(node.input[0]) if node.input else None
            if node.op_type == "If" and node.input[0] in switches:
                branch = attributes["then_branch" if switches[node.input[0]] else "else_branch"].g
                add(branch)
                pairs = zip(branch.output, node.output, strict=True)
                body.nodes.extend(copy(inner.name, outer) for inner, outer in pairs if inner.name != outer)
            elif node.op_type == "Constant" and "value" in attributes:
                body.constants[node.output[0]] = partial(_read, attributes["value"].t, folder)
            elif node.op_type == "Identity" and constant:
                body.constants[node.output[0]] = constant
            elif node.op_type == "Transpose" and constant:
                order = list(attributes["perm"].ints) if attributes else None
                body.constants[node.output[0]] = partial(transposed, constant, order)
            else:
                body.nodes.append(node)

    add(model.graph)
    return body


def copy(value: str, name: str) -> onnx.NodeProto:
    return helper.make_node("Identity", [value], [name])


def cut(body: Body, inputs: Mapping[str, onnx.TypeProto], outputs: Mapping[str, onnx.TypeProto]) -> Cut:
    """What the outputs need, with those of the inputs that they use.

    The model gets its small constants as the large ones are drawn, and those are for `write_cuts`.
    """
    needed, kept = set(outputs), []
    for node in reversed(body.nodes):
        if needed.intersection(node.output):
            needed.update(_reads([node]))
            kept.append(node)
    if unknown := sorted(needed.intersection(body.inputs).difference(inputs, *(n.output for n in kept))):
        raise CheckpointError(f"The ONNX graph has the input {unknown[0]!r}, which is not supported.")
    graph = helper.make_graph(
        kept[::-1],
        "traced",
        [helper.make_value_info(name, kind) for name, kind in inputs.items() if name in needed],
        [helper.make_value_info(name, kind) for name, kind in outputs.items()],
    )
    model = helper.make_model(
        graph,
        opset_imports=body.model.opset_import,
        functions=body.model.functions,
        ir_version=max(body.model.ir_version, 7),
        producer_name="seqedge",
    )

    def weights() -> Tensors:
        for name in filter(needed.__contains__, body.constants):
            tensor = body.constants[name]()
            if tensor.nbytes >= _INLINE_BYTES:
                yield name, tensor
            else:
                model.graph.initializer.append(numpy_helper.from_array(tensor, name))

    return model, weights()


def write_cuts(folder: Path, cuts: Iterable[tuple[str, Cut]]) -> dict[str, onnx.ModelProto]:
    """By file. A weight that several graphs hold is stored once."""
    models: dict[str, onnx.ModelProto] = {}

    def weights() -> Tensors:
        for file, (model, large) in cuts:
            models[file] = model
            for name, tensor in large:
                if tensor.dtype.itemsize == 2 and tensor.dtype.kind not in "iu":
                    raise CheckpointError(f"The ONNX model is in {tensor.dtype}. Export it in float32.")
                yield f"{file}:{name}", tensor

    for key, stored in write_weights(folder, weights()).tensor_index.items():
        file, _, name = key.partition(":")
        point_at(models[file], name, stored)
    for file, model in models.items():
        (folder / file).write_bytes(model.SerializeToString(deterministic=True))
    return models


def point_at(model: onnx.ModelProto, name: str, stored: Stored) -> None:
    tensor = model.graph.initializer.add(name=name, dims=stored.shape, data_type=element(stored.dtype))
    tensor.data_location = onnx.TensorProto.EXTERNAL
    place = {"location": WEIGHTS_FILE, "offset": stored.offset, "length": stored.size}
    tensor.external_data.extend(onnx.StringStringEntryProto(key=k, value=str(v)) for k, v in place.items())


def names_read(node: onnx.NodeProto) -> set[str]:
    return set(_reads([node]))


def _reads(nodes: Iterable[onnx.NodeProto]) -> Iterator[str]:
    """A subgraph may read any value around it."""
    for node in nodes:
        yield from filter(None, node.input)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _reads(attribute.g.node)
                yield from (value.name for value in attribute.g.output)


def transposed(constant: Constant, order: list[int] | None) -> NDArray[Any]:
    return constant().transpose(order)


def _read(tensor: onnx.TensorProto, folder: Path) -> NDArray[Any]:
    """onnx's own reader refuses links, and the hub's cache is made of them."""
    place = {entry.key: entry.value for entry in tensor.external_data}
    name = place.get("location", "")
    if Path(name).name != name:
        raise CheckpointError(f"The ONNX graph points outside its folder, at {name!r}.")
    try:
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            return numpy_helper.to_array(tensor)
        dtype, count = helper.tensor_dtype_to_np_dtype(tensor.data_type), math.prod(tensor.dims)
        return np.fromfile(folder / name, dtype, count, offset=int(place.get("offset", 0))).reshape(
            tensor.dims
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise CheckpointError(
            f"The weight {tensor.name} can't be read from {folder / name}: {error}."
        ) from error
