"""int8 for traced graphs: the same rounding as for built ones, put in place of each matmul and table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from seqedge.exporters.bundle.weights import (
    WEIGHTS_FILE,
    Stored,
    TensorIndex,
    Tensors,
    WeightFile,
    stored_in,
    write_weights,
)
from seqedge.exporters.quantization.calibration.statistics import RowFile, SecondMoment, row_file
from seqedge.exporters.quantization.recipes import cpu
from seqedge.exporters.traced.body import names_read, point_at
from seqedge.runtime.bundle.folder import Bundle
from seqedge.runtime.devices.sessions import Sessions, open_session, session_options
from seqedge.runtime.engine.assembly import seq2seq_engine
from seqedge.runtime.engine.caller import Caller
from seqedge.runtime.models.prompts import Prompt
from seqedge.runtime.progress import progress_bar
from seqedge.runtime.search.planning import plain_job


@dataclass(frozen=True)
class _Graph:
    model: onnx.ModelProto
    stored: TensorIndex
    linears: dict[str, Stored]  # by the node's result; graphs that share a weight have equal records
    lookups: dict[str, Stored]
    rectified: set[str]  # values that come from a ReLU
    recurrent: dict[str, Stored]  # the weights of LSTM, GRU and RNN nodes, by name


def quantize_graphs(original: Bundle, prompts: Sequence[Prompt], folder: Path) -> None:
    spec = original.manifest.spec
    fewest_rows = min(spec.encoder.vocabulary, spec.decoder.vocabulary)
    graphs = {file: _read(original, file, fewest_rows) for file in original.manifest.graphs["cpu"].names}
    with row_file(folder) as rows:
        moments = _calibrate(original, list(graphs.values()), prompts, rows)
        written = write_weights(folder, _tensors(original.folder, list(graphs.values()), moments))
    for file, graph in graphs.items():
        (folder / file).write_bytes(_Rewrite(graph).finish(written.tensor_index))


def _read(bundle: Bundle, file: str, fewest_rows: int) -> _Graph:
    model = onnx.load(bundle.folder / file, load_external_data=False)
    stored = stored_in(bundle, file)
    graph = _Graph(model, stored, {}, {}, set(), {})
    matrices = {name: s for name, s in stored.items() if len(s.shape) == 2 and s.dtype == np.float32}
    for node in model.graph.node:
        kind, result = node.op_type, node.output[0]
        if kind == "MatMul" and node.input[1] in matrices:
            graph.linears[result] = matrices[node.input[1]]
        elif kind == "Gather" and node.input[0] in matrices and not any(axis.i for axis in node.attribute):
            if matrices[node.input[0]].shape[0] >= fewest_rows:
                graph.lookups[result] = matrices[node.input[0]]
        elif kind == "Relu" or (kind in ("Cast", "Identity") and node.input[0] in graph.rectified):
            graph.rectified.add(result)
        elif kind in ("LSTM", "GRU", "RNN"):
            graph.recurrent.update({name: stored[name] for name in node.input[1:3] if name in stored})
    return graph


class _TappedSession:
    """Stands in for a session, and also fetches what goes into its graph's matmuls."""

    def __init__(self, graph: _Graph, folder: Path, moments: Mapping[Stored, SecondMoment]) -> None:
        self._taps: dict[str, list[SecondMoment]] = defaultdict(list)
        model = onnx.ModelProto()
        model.CopyFrom(graph.model)
        for node in graph.model.graph.node:
            if stored := graph.linears.get(node.output[0]):
                self._taps[node.input[0]].append(moments[stored])
        for index, fed in enumerate(self._taps):
            model.graph.node.append(helper.make_node("Identity", [fed], [f"seqedge.tap{index}"]))
            model.graph.output.append(
                helper.make_tensor_value_info(f"seqedge.tap{index}", TensorProto.FLOAT, None)
            )
        options = session_options(threads=1)
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder))
        self._session = open_session(model.SerializeToString(), options)
        self.get_inputs, self._own = self._session.get_inputs, len(graph.model.graph.output)

    def get_outputs(self) -> Sequence[Any]:
        return list(self._session.get_outputs()[: self._own])

    def run(self, outputs: list[str], feeds: Mapping[str, Any]) -> Sequence[Any]:
        results = list(self._session.run(None, feeds))
        for moments, fed in zip(self._taps.values(), results[self._own :], strict=True):
            for moment in moments:
                moment.add(fed.reshape(-1, fed.shape[-1]))
        return results[: self._own]


def _calibrate(
    original: Bundle, graphs: list[_Graph], prompts: Sequence[Prompt], rows: RowFile
) -> dict[Stored, SecondMoment]:
    spec = original.manifest.spec
    moments = {stored: SecondMoment(rows) for graph in graphs for stored in graph.linears.values()}
    sessions = Sessions(*(_TappedSession(graph, original.folder, moments) for graph in graphs))
    with progress_bar("Calibrating", len(prompts), "sentences") as advance:
        seq2seq_engine(lambda _: sessions, spec, threads=1).run(plain_job(spec, prompts), Caller(advance))
    return moments


def _tensors(folder: Path, graphs: list[_Graph], moments: dict[Stored, SecondMoment]) -> Tensors:
    def read(stored: Stored) -> NDArray[Any]:
        return WeightFile(folder, {WEIGHTS_FILE: stored})[WEIGHTS_FILE]

    sparse = {
        graph.linears[node.output[0]]
        for graph in graphs
        for node in graph.model.graph.node
        if node.output[0] in graph.linears and node.input[0] in graph.rectified
    }
    with progress_bar("Quantizing", len(moments), "matrices") as advance:
        for stored in list(moments):
            parts = cpu.int8_linear(read(stored).T, moments.pop(stored).mean(), stored not in sparse)
            yield from ((_name("product", stored, part), tensor) for part, tensor in parts.items())
            advance(1)
    for stored in dict.fromkeys(stored for graph in graphs for stored in graph.lookups.values()):
        parts = cpu.table(read(stored), None, residual=False)
        parts["scales"] = parts["scales"][:, None]
        yield from ((_name("table", stored, part), tensor) for part, tensor in parts.items())
    for stored in dict.fromkeys(stored for graph in graphs for stored in graph.recurrent.values()):
        weights = read(stored)
        scales = np.abs(weights).max(axis=-1, keepdims=True) / 127 + np.float32(1e-20)
        yield _name("recurrent", stored, "int8"), np.rint(weights / scales).astype(np.int8)
        yield _name("recurrent", stored, "scales"), scales
    for graph in graphs:
        for stored in _still_float(graph).values():
            yield _name("kept", stored, "weight"), read(stored)


def _still_float(graph: _Graph) -> dict[str, Stored]:
    used: set[str] = set()
    for node in graph.model.graph.node:
        if node.output[0] in graph.linears:
            used.add(node.input[0])
        else:
            used.update(node.input[1:] if node.output[0] in graph.lookups else names_read(node))
    return {name: stored for name, stored in graph.stored.items() if name in used - graph.recurrent.keys()}


def _name(role: str, stored: Stored, part: str) -> str:
    return f"seqedge.{role}.{stored.offset}.{'x'.join(map(str, stored.shape))}.{stored.dtype}.{part}"


class _Rewrite:
    """Uses only operators that every opset since 11 has, as the graph keeps the one that it came with."""

    def __init__(self, graph: _Graph) -> None:
        self._graph = graph
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, onnx.TensorProto] = {}
        self._opset = max(
            opset.version for opset in graph.model.opset_import if opset.domain in ("", "ai.onnx")
        )

    def finish(self, tensor_index: TensorIndex) -> bytes:
        graph, model = self._graph, onnx.ModelProto()
        for name, stored in graph.recurrent.items():
            self._widen(stored, name)
        for node in graph.model.graph.node:
            result = node.output[0]
            if result in graph.linears:
                self._linear(node.input[0], graph.linears[result], result, tensor_index)
            elif result in graph.lookups:
                self._lookup(node.input[1], graph.lookups[result], result)
            else:
                self._nodes.append(node)
        model.CopyFrom(graph.model)
        del model.graph.node[:], model.graph.initializer[:]
        model.graph.node.extend(self._nodes)
        inline = (tensor for tensor in graph.model.graph.initializer if tensor.name not in graph.stored)
        model.graph.initializer.extend([*inline, *self._constants.values()])
        for name in sorted({name for node in self._nodes for name in node.input}.intersection(tensor_index)):
            point_at(model, name, tensor_index[name])
        for name, stored in _still_float(graph).items():
            point_at(model, name, tensor_index[_name("kept", stored, "weight")])
        if all(opset.domain != "com.microsoft" for opset in model.opset_import):
            model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        return bytes(model.SerializeToString(deterministic=True))

    def _linear(self, x: str, stored: Stored, result: str, tensor_index: TensorIndex) -> None:
        """Each row has a scale of its own, so that no sentence affects another."""
        part, op, constant = partial(_name, "product", stored), self._op, self._constant
        zero = 0 if x in self._graph.rectified else 128
        x = op("Mul", x, part("smoothing")) if part("smoothing") in tensor_index else x
        size = op("Abs", x) if zero else x
        if self._opset >= 18:
            peak = op("ReduceMax", size, constant([-1], np.int64))
        else:
            peak = op("ReduceMax", size, axes=[-1])
        scales = op("Mul", op("Max", peak, constant(1e-20)), constant(1 / (255 - zero)))
        unit, offset = constant(1.0), constant(zero, np.uint8)
        codes = op("QuantizeLinear", op("Div", x, scales), unit, offset)
        y = op(
            "MatMulIntegerToFloat", codes, part("int8"), unit, part("scales"), offset, domain="com.microsoft"
        )
        self._nodes.append(helper.make_node("Mul", [y, scales], [result]))

    def _lookup(self, ids: str, stored: Stored, result: str) -> None:
        part, op = partial(_name, "table", stored), self._op
        codes = op("Cast", op("Gather", part("int8"), ids), to=TensorProto.FLOAT)
        rows = op("Mul", codes, op("Gather", part("scales"), ids))
        self._nodes.append(helper.make_node("Mul", [rows, part("smoothing")], [result]))

    def _widen(self, stored: Stored, name: str) -> None:
        """Once, as the session opens. The one integer LSTM has a single scale for the whole batch."""
        codes = self._op("Cast", _name("recurrent", stored, "int8"), to=TensorProto.FLOAT)
        self._nodes.append(helper.make_node("Mul", [codes, _name("recurrent", stored, "scales")], [name]))

    def _op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        result = f"seqedge.{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [result], **attributes))
        return result

    def _constant(self, value: object, dtype: type[np.generic] = np.float32) -> str:
        name = f"seqedge.{dtype.__name__}.{value}"
        self._constants.setdefault(name, numpy_helper.from_array(np.array(value, dtype), name))
        return name
