"""The two exporters behind `torch.onnx.export`, with axes of any size and nothing printed."""

import io
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import onnx
import torch

from seqedge.exporters.modules.state import Rows

_OPSET = 18

Axes = dict[str, dict[int, str]]  # tensor -> axis -> its name, for the axes whose size varies


class Traceable(torch.nn.Module):  # type: ignore[misc]
    """A function of named tensors, as a module that holds those whose weights the function uses."""

    def __init__(
        self,
        function: Callable[[Rows], Rows],
        modules: Sequence[torch.nn.Module],
        inputs: Rows,
        outputs: Rows,
    ) -> None:
        super().__init__()
        self.function, self.held = function, torch.nn.ModuleList(dict.fromkeys(modules))
        self.example = tuple(x.clone(memory_format=torch.contiguous_format) for x in inputs.values())
        self.names = list(inputs)
        self.options = {"input_names": self.names, "output_names": list(outputs), "opset_version": _OPSET}
        self.eval()

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = self.function(dict(zip(self.names, tensors, strict=True)))
        return tuple(x.clone() for x in results.values())


def by_torchscript(module: Traceable, axes: Axes) -> onnx.ModelProto:
    """Takes recurrent layers at any length, and is done in a moment, but freezes some shapes."""
    file = io.BytesIO()
    # The exporter always turns on a log of its own, which prints the whole graph where it fails.
    silence = module.register_forward_pre_hook(lambda *_: torch._C._jit_set_onnx_log_enabled(False))
    torch.onnx.register_custom_op_symbolic("aten::unflatten", _unflatten, _OPSET)
    try:
        with _quiet():
            torch.onnx.export(module, module.example, file, dynamic_axes=axes, dynamo=False, **module.options)
    finally:
        silence.remove()
        torch.onnx.unregister_custom_op_symbolic("aten::unflatten", _OPSET)
    return onnx.load_from_string(file.getvalue())


def by_torch_export(module: Traceable, axes: Axes) -> onnx.ModelProto:
    """Knows more operators, and follows arithmetic on shapes."""
    shapes = tuple(dict.fromkeys(axes[name], torch.export.Dim.AUTO) for name in module.names)
    with _quiet():
        program = torch.onnx.export(
            module, module.example, dynamic_shapes=(shapes,), dynamo=True, **module.options
        )
    model: onnx.ModelProto = program.model_proto
    return model


def _unflatten(graph: Any, x: Any, axis: Any, sizes: Any) -> Any:
    """PyTorch's own loses track of the shape, so that nn.MultiheadAttention keeps the example's length."""
    at = int(axis.node().t("value")) % x.type().dim()
    before, after = graph.op("Shape", x, end_i=at), graph.op("Shape", x, start_i=at + 1)
    result = graph.op("Reshape", x, graph.op("Concat", before, sizes, after, axis_i=0))
    listed = sizes.node().kind() == "prim::ListConstruct"
    rank = x.type().dim() - 1 + (sizes.node().inputsSize() if listed else sizes.type().sizes()[0])
    return result.setType(x.type().with_sizes([None] * rank))


@contextmanager
def _quiet() -> Iterator[None]:
    """An exporter that fails prints pages, though the other may yet succeed."""
    disabled = logging.root.manager.disable
    logging.disable()
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(disabled)
