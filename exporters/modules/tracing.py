"""One function of a user's modules, through `torch.onnx.export`, to a graph that matches it."""

import logging
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper

from seqedge.exporters.modules.comparison import MismatchError, difference
from seqedge.exporters.modules.onnx_export import Axes, Traceable, by_torch_export, by_torchscript
from seqedge.exporters.modules.running import named_error
from seqedge.exporters.modules.state import Rows
from seqedge.exporters.traced.body import Cut, body_of, cut, write_cuts
from seqedge.exporters.traced.tidying import drop_notes, fold_weights, split_gemms
from seqedge.runtime.devices.sessions import open_session, session_options
from seqedge.runtime.engine.decoders.traced import run_graph
from seqedge.runtime.errors import BundleError, CheckpointError

_FROZEN = "Tracing freezes len() and any branch on a size. Compute with .shape and tensors."
_READS_A_VALUE = {"__bool__", "__float__", "__index__", "__int__", "__array__", "item", "numpy", "tolist"}


@dataclass(frozen=True)
class Part:
    name: str  # for messages
    function: Callable[[Rows], Rows]
    cases: dict[str, Rows]  # inputs, by their description; the first is the one that is traced


def write_parts(folder: Path, modules: Sequence[torch.nn.Module], parts: dict[str, Part]) -> None:
    """`parts` are by file."""
    write_cuts(folder, ((file, _matching_graph(part, modules)) for file, part in parts.items()))
    logging.getLogger("seqedge").info("Every output matches PyTorch's.")


class _ValueWatch(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """A branch on a value is frozen by tracing, and no set of checks is sure to take its other side."""

    place: str | None = None

    def __torch_function__(self, function: Any, _: Any, arguments: Any = (), named: Any = None) -> Any:
        if getattr(function, "__name__", "") in _READS_A_VALUE:
            caller = traceback.extract_stack(limit=2)[0]
            if not Path(caller.filename).is_relative_to(Path(torch.__file__).parent):
                self.place = self.place or f"{Path(caller.filename).name}:{caller.lineno}"
        return function(*arguments, **(named or {}))


def _matching_graph(part: Part, modules: Sequence[torch.nn.Module]) -> Cut:
    expected = _run_in_pytorch(part)
    inputs, outputs = next(iter(part.cases.values())), next(iter(expected.values()))
    axes = _varying(list(part.cases.values())) | _varying(list(expected.values()))
    failures: list[CheckpointError] = []
    module = Traceable(part.function, modules, inputs, outputs)
    for exporter in (by_torchscript, by_torch_export):
        try:
            body = body_of(_export(exporter, module, axes, part.name), Path(), {})
            fold_weights(body)
            split_gemms(body)
            model, drawn = cut(body, _types(inputs, axes), _types(outputs, axes))
            drop_notes(model)
            weights = list(drawn)
            _check(part, (model, weights), expected)
            return model, weights
        except CheckpointError as error:
            failures.append(error)
    raise next((error for error in failures[::-1] if isinstance(error, MismatchError)), failures[-1])


def _run_in_pytorch(part: Part) -> dict[str, Rows]:
    with _ValueWatch() as watch:
        expected = {case: part.function(inputs) for case, inputs in part.cases.items()}
    if watch.place:
        raise CheckpointError(
            f"{part.name.capitalize()} turns a tensor into a Python value at {watch.place}, and a graph "
            "would keep that one value for ever. Compute with tensors, such as by torch.where."
        )
    for case, inputs in part.cases.items():
        for name, alone in part.function({name: x[-1:] for name, x in inputs.items()}).items():
            together = expected[case][name][-1:].numpy()
            if together.dtype.kind == "f" and (together != together).any():
                raise CheckpointError(f"In PyTorch, {name} of {part.name} holds NaN {case}.")
            if fault := difference(alone.numpy(), together):
                raise CheckpointError(
                    f"In PyTorch, {name} of {part.name} changes when a row is run again by itself, {case}: "
                    f"{fault}. A row must depend on its own inputs alone, and not on chance or earlier calls."
                )
    return expected


def _varying(cases: list[Rows]) -> Axes:
    return {
        name: {
            axis: f"{name}.{axis}" if axis else "rows"
            for axis in range(tensor.ndim)
            if len({case[name].shape[axis] for case in cases}) > 1
        }
        for name, tensor in cases[0].items()
    }


def _types(tensors: Rows, axes: Axes) -> dict[str, onnx.TypeProto]:
    return {
        name: helper.make_tensor_type_proto(
            helper.np_dtype_to_tensor_dtype(tensor.numpy().dtype),
            [axes[name].get(axis, size) for axis, size in enumerate(tensor.shape)],
        )
        for name, tensor in tensors.items()
    }


def _export(
    exporter: Callable[..., onnx.ModelProto], module: Traceable, axes: Axes, name: str
) -> onnx.ModelProto:
    try:
        return exporter(module, axes)
    except ModuleNotFoundError as error:
        raise CheckpointError(
            f"Exporting {name} needs {error.name}. Install seqedge's [torch] extra."
        ) from error
    except Exception as error:  # the exporters raise all kinds
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise CheckpointError(f"torch.onnx.export can't export {name}: {named_error(cause)}") from error


def _check(part: Part, graph: Cut, expected: dict[str, Rows]) -> None:
    whole = onnx.ModelProto()
    whole.CopyFrom(graph[0])
    whole.graph.initializer.extend(numpy_helper.from_array(tensor, name) for name, tensor in graph[1])
    try:
        session = open_session(whole.SerializeToString(), session_options(threads=1, traced=True))
    except Exception as error:  # ONNX Runtime's exceptions have no narrower common base
        raise CheckpointError(
            f"ONNX Runtime can't load the graph of {part.name}: {named_error(error)}"
        ) from error
    for case, inputs in part.cases.items():
        try:
            results = run_graph(session, {name: x.contiguous().numpy() for name, x in inputs.items()})
        except BundleError as error:
            raise CheckpointError(
                f"The graph of {part.name} fails {case}: {named_error(error.__cause__ or error)}"
            ) from error
        for (name, ours), theirs in zip(results.items(), expected[case].values(), strict=True):
            if fault := difference(ours, theirs.numpy()):
                raise MismatchError(f"{name} of {part.name}, {case}", fault, _FROZEN)
