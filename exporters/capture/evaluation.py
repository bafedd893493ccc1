"""Running a part of the graph in PyTorch, in float64, to learn what it computes."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch.nn import functional

from seqedge.exporters.capture.nodes import FLOAT, INT, STEP, Node, ancestors
from seqedge.exporters.capture.recurrence import cell
from seqedge.exporters.capture.sizes import Sizes, value_at

Values = dict[Node, torch.Tensor]

_FUNCTIONS: dict[str, Callable[..., torch.Tensor]] = {
    "Max": torch.maximum,
    "Min": torch.minimum,
    "Equal": torch.eq,
    "LessOrEqual": torch.le,
    "And": torch.logical_and,
    "Or": torch.logical_or,
    "Xor": torch.logical_xor,
    "Not": torch.logical_not,
    **{f"Bitwise{op}": getattr(torch, f"bitwise_{op.lower()}") for op in ("And", "Or", "Xor", "Not")},
    "Gelu": functional.gelu,
    "linear": functional.linear,
}
_REDUCTIONS = {"Max": torch.amax, "Min": torch.amin}


def evaluate(roots: Iterable[Node], sizes: Sizes, given: Mapping[Node, torch.Tensor]) -> Values:
    """The values of the roots and of all that they need, where those in `given` are taken as known."""
    values = dict(given)
    for node in ancestors(roots, given):
        if node.op == "loop":
            values[node] = _loop(node, sizes, values)
        elif STEP not in node.depends:
            values[node] = _compute(node, sizes, [values[x] for x in node.inputs])
    return values


def shape_at(node: Node, sizes: Sizes) -> list[int]:
    return [value_at(size, sizes) for size in node.shape]


def _wide(x: torch.Tensor) -> torch.Tensor:
    return x.double() if x.is_floating_point() else x


def _compute(node: Node, sizes: Sizes, inputs: list[torch.Tensor]) -> torch.Tensor:
    shape, options = shape_at(node, sizes), {k: value_at(v, sizes) for k, v in node.options.items()}
    dtype, axis = torch.float64 if node.dtype == FLOAT else node.dtype, options.get("axis", 0)
    # Weights stay as they are until they take part in arithmetic.
    moves = node.op in ("reshape", "permute", "slice", "take")
    x, *others = (inputs if moves else list(map(_wide, inputs))) or [torch.empty(0)]
    match node.op:
        case "constant":
            return options["value"]
        case "scalar":
            return torch.tensor(options["value"], dtype=dtype)
        case "arange":
            return torch.arange(shape[0])
        case "Cast":
            return x.to(dtype)
        case "reshape":
            return x.reshape(shape)
        case "expand":
            return x.expand(shape)
        case "permute":
            return x.permute(options["order"])
        case "slice":
            return x[_slice(options, shape[axis])]
        case "put":
            x = x.clone(memory_format=torch.contiguous_format)
            x[_slice(options, others[0].shape[axis])] = others[0]
            return x
        case "pad":
            amounts = [0, 0] * (node.rank - 1 - axis) + [options["before"], options["after"]]
            return functional.pad(x, amounts, value=options["value"])
        case "cat":
            return torch.cat([x, *others], axis)
        case "take":
            return x[(slice(None),) * axis + (others[0],)]
        case "gather":
            return x.gather(axis, others[0])
        case "scatter":
            return (torch.scatter_add if options["reduction"] == "add" else torch.scatter)(x, axis, *others)
        case "reduce":
            kind = options["kind"]
            return (_REDUCTIONS.get(kind) or getattr(torch, kind.lower()))(x, axis, keepdim=True)
        case "softmax":
            return x.log_softmax(axis) if options["log"] else x.softmax(axis)
        case "cumsum":
            return x.cumsum(axis)
        case "top":
            return x.argsort(dim=axis, descending=options["largest"], stable=True).narrow(
                axis, 0, shape[axis]
            )
        case "norm":
            return functional.layer_norm(x, shape[-1:], *others, options["epsilon"])
        case "conv":
            convolve = functional.conv1d if node.rank == 3 else functional.conv2d
            return convolve(x, *others, options["strides"], 0, options["dilations"], options["groups"])
        case "recurrent":
            return _recurrent(node, sizes, x, others)
    return (_FUNCTIONS.get(node.op) or getattr(torch, node.op.lower()))(x, *others, **options)


def _slice(options: dict[str, Any], length: int) -> tuple[slice, ...]:
    start, stride = options["start"], options["stride"]
    return *[slice(None)] * options["axis"], slice(start, start + length * stride, stride)


def _recurrent(node: Node, sizes: Sizes, x: torch.Tensor, others: list[torch.Tensor]) -> torch.Tensor:
    token, *parts = leaves = [Node("given", (), tuple(y.shape), FLOAT) for y in (x[0], *others)]
    after, outputs = cell(node["kind"], token, parts[:4], parts[4:]), []
    for row in x.flip(0) if node["backwards"] else x:
        values = evaluate(after, sizes, dict(zip(leaves, (row, *others), strict=True)))
        others = [*others[:4], *(values[part] for part in after)]
        outputs.append(others[4])
    return others[5][None] if node["last_cell"] else torch.stack(outputs[:: -1 if node["backwards"] else 1])


def _loop(loop: Node, sizes: Sizes, outside: Values) -> torch.Tensor:
    output, carried, following = loop.inputs[0], loop.inputs[1::2], loop.inputs[2::2]
    body = [node for node in ancestors(loop.inputs, outside) if node.op != "carried"]
    state, outputs = [outside[node.inputs[0]] for node in carried], []
    for step in range(shape_at(loop, sizes)[loop["axis"]]):
        values = outside | dict(zip(carried, state, strict=True))
        for node in body:
            inputs = [values[x] for x in node.inputs]
            if node.op == "step":
                values[node] = torch.tensor(step, dtype=INT)
            elif node.op == "item":
                values[node] = inputs[0].narrow(
                    node["axis"], value_at(node["start"], sizes) + step * node["stride"], 1
                )
            else:
                values[node] = _compute(node, sizes, inputs)
        state = [values[node] for node in following]
        outputs.append(values[output])
    return torch.cat(outputs, loop["axis"])
