"""Recordings of one call at several sizes, merged into one graph whose sizes are formulas."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from seqedge.exporters.capture import nodes
from seqedge.exporters.capture.evaluation import evaluate
from seqedge.exporters.capture.nodes import CaptureError, Node
from seqedge.exporters.capture.sizes import BATCH, Sizes, fitted, symbols_of

_DIFFERS = (
    "it runs other operations for other lengths or tokens, as an `if` on a size or a loop over "
    "the rows does. Write that part on whole tensors."
)
_NO_FORMULA = (
    "it uses a Python number that follows from no size, such as one from .item(). Compute it with tensors."
)
_FROM_OUTSIDE = (
    "it uses a tensor that changes from call to call, and that no operator of PyTorch made from the tokens, "
    "as after .tolist() or .numpy(). Compute it with tensors."
)


class OtherOperationsError(CaptureError):
    """The recordings differ in more than their sizes."""


def merged(logits: Sequence[Node], samples: Sequence[Sizes]) -> Node:
    return nodes.rebuilt([_Merger(tuple(samples)).merge(tuple(logits))], simplified)[0]


@dataclass
class _Merger:
    samples: tuple[Sizes, ...]
    _merged: dict[tuple[Node, ...], Node] = field(default_factory=dict)

    def merge(self, twins: tuple[Node, ...]) -> Node:
        """`twins` are the same node of each recording."""
        if twins not in self._merged:
            self._merged[twins] = self._new(_aligned(twins))
        return self._merged[twins]

    def _new(self, twins: Sequence[Node]) -> Node:
        first = twins[0]
        for other in twins:
            if (other.op, other.rank, len(other.inputs)) != (first.op, first.rank, len(first.inputs)):
                raise OtherOperationsError(first.place or other.place, _DIFFERS)
        inputs = [self.merge(each) for each in zip(*(x.inputs for x in twins), strict=True)]
        shape = [self._formula(sizes, first) for sizes in zip(*(x.shape for x in twins), strict=True)]
        if first.op == "constant":
            return self._constant([x["value"] for x in twins], shape, first)
        if first.op == "scalar":
            return self._scalar([x["value"] for x in twins], first)
        options = {name: self._formula([x[name] for x in twins], first) for name in first.options}
        return Node(first.op, tuple(inputs), tuple(shape), first.dtype, options, first.place)

    def _formula(self, values: Sequence[Any], node: Node) -> Any:
        if len(set(map(repr, values))) == 1:
            return values[0]
        formula = fitted(tuple(map(round, values)), self.samples) if all(map(_is_whole, values)) else None
        if formula is None:
            raise CaptureError(node.place, _NO_FORMULA)
        return formula

    def _scalar(self, values: Sequence[Any], node: Node) -> Node:
        """A factor such as 1 / sqrt(length) is a whole number once it is raised to some power."""
        if len(set(values)) > 1 and min(values) > 0 and not all(map(_is_whole, values)):
            for power in (-1, 2, -2):
                if all(map(_is_whole, raised := [value**power for value in values])):
                    return nodes.elementwise("Pow", self._scalar(raised, node), 1 / power)
        return nodes.scalar(self._formula(values, node), node.dtype)

    def _constant(self, values: list[torch.Tensor], shape: list[Any], node: Node) -> Node:
        """One that Python or NumPy makes for each call, such as a mask, is cut from its largest version."""
        if all(_same(value, values[0]) for value in values):
            return node
        if all(value.numel() and (value == value.flatten()[0]).all() for value in values):
            return nodes.expand(self._scalar([value.flatten()[0].item() for value in values], node), shape)
        table = max(values, key=torch.numel)
        by_row = [axis for axis, size in enumerate(shape) if BATCH in symbols_of(size)]
        for axis in by_row:
            table = table.narrow(axis, 0, 1)
        for value in values:
            part = table[tuple(map(slice, value.shape))]
            if (
                nodes.broadcast(part.shape, value.shape) != value.shape
                or part.numel() * math.prod(value.shape[axis] for axis in by_row) != value.numel()
                or not _same(part.expand_as(value), value)
            ):
                raise CaptureError(node.place, _FROM_OUTSIDE)
        result = nodes.constant(table)
        for axis, size in enumerate(shape):
            result = result if axis in by_row else nodes.narrow(result, axis, 0, size)
        return nodes.expand(result, shape)


def _is_whole(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value) and math.isclose(value, round(value))


def _same(a: torch.Tensor, b: torch.Tensor) -> bool:
    return bool(a.shape == b.shape and (a.data_ptr() == b.data_ptr() or torch.equal(a, b)))


def _aligned(twins: Sequence[Node]) -> Sequence[Node]:
    """PyTorch skips a slice that happens to take everything, and models skip padding by nothing."""
    steps = Counter((x.op, x["axis"]) for x in twins if x.op in ("slice", "pad"))
    if not steps:
        return twins
    op, axis = steps.most_common(1)[0][0]
    usual = next(x for x in twins if x.op == op and x["axis"] == axis)

    def with_step(x: Node) -> Node:
        if (x.op == op and x["axis"] == axis) or x.rank != usual.rank:
            return x
        return (
            nodes.narrow(x, axis, 0, x.shape[axis])
            if op == "slice"
            else nodes.pad(x, axis, 0, 0, usual["value"])
        )

    return list(map(with_step, twins))


def simplified(node: Node) -> Node:
    """One node, whose inputs are simplified already."""
    result = _simplified(node)
    result.place = result.place or node.place
    return result


def _simplified(node: Node) -> Node:
    if not node.depends and node.op != "constant":
        return nodes.constant(evaluate([node], Sizes(0, 0, 0), {})[node])
    x = node.inputs[0] if node.inputs else node
    match node.op:
        case "reshape" if x.op == "reshape":
            return simplified(node.on(x.inputs))
        case "permute" if x.op == "permute":
            return simplified(nodes.permute(x.inputs[0], [x["order"][axis] for axis in node["order"]]))
        case "permute" if (moved := [a for a in node["order"] if x.shape[a] != 1]) == sorted(moved):
            return simplified(nodes.reshape(x, node.shape))
        case "expand" if nodes.count(x.shape) == nodes.count(node.shape) and x.shape != node.shape:
            return simplified(nodes.reshape(x, node.shape))
        case "reshape" | "expand" | "slice" | "cat" if x.shape == node.shape:
            return x
        case "slice" if x.op == "put" and x.options == node.options and x.inputs[1].shape == node.shape:
            return x.inputs[1]
        case "matmul" if (
            node.inputs[1].op == "constant" and node.inputs[1].rank == 2 and x.dtype == nodes.FLOAT
        ):
            return nodes.linear(x, nodes.constant(node.inputs[1]["value"].T))
        case "Add" if x.op == "linear" and len(x.inputs) == 2 and node.inputs[1].op == "constant":
            if node.inputs[1].shape == x.shape[-1:]:
                return nodes.linear(x.inputs[0], x.inputs[1], node.inputs[1])
    return node
