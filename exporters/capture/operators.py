"""PyTorch's operators in the graph's primitives. PyTorch itself decomposes any that are not here.

Each function takes the operator's real result, for its shape and type, and then the operator's arguments
in the order of its schema, with nodes for tensors.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from seqedge.exporters.capture import nodes, recurrence
from seqedge.exporters.capture.nodes import (
    BOOL,
    FLOAT,
    INT,
    Node,
    along,
    arange,
    cast,
    cat,
    count,
    elementwise,
    expand,
    full,
    kind_of,
    move_axis,
    narrow,
    permute,
    reshape,
    take,
    unsqueeze,
)

_Function = TypeVar("_Function", bound=Callable[..., Any])

_UNARY = "Abs Neg Exp Log Sqrt Reciprocal Sin Cos Tan Atan Tanh Sigmoid Erf Relu Sign Floor Ceil"
OPERATORS: dict[str, Callable[..., Any]] = {}


def _operator(names: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        OPERATORS.update(dict.fromkeys(names.split(), function))
        return function

    return register


# Elements


def _elementwise(op: str, operands: int, out: Any, *arguments: Any) -> Node:
    return elementwise(op, *arguments[:operands], dtype=kind_of(out.dtype))


def _logical(op: str, out: Any, *operands: Any) -> Node:
    return elementwise(op if out.dtype == BOOL else f"Bitwise{op}", *operands, dtype=kind_of(out.dtype))


@_operator("div")
def _divide(_: Any, a: Any, b: Any, rounding: str | None = None) -> Node:
    quotient = elementwise("Div", a, b, dtype=FLOAT)
    if rounding is None:
        return quotient
    return elementwise("Floor", quotient) if rounding == "floor" else cast(quotient, INT)


@_operator("clamp")
def _clamp(_: Any, x: Node, low: Any, high: Any) -> Node:
    x = x if low is None else elementwise("Max", x, low)
    return x if high is None else elementwise("Min", x, high)


for _op in _UNARY.split():
    OPERATORS[_op.lower()] = partial(_elementwise, _op, 1)
for _name, _op in {"mul": "Mul", "maximum": "Max", "minimum": "Min", "true_divide": "Div"}.items():
    OPERATORS[_name] = partial(_elementwise, _op, 2)
for _op in ("And", "Or", "Xor", "Not"):
    _names = f"logical_{_op} bitwise_{_op} __{_op}__ __i{_op}__".lower()
    _operator(_names)(partial(_logical, _op))

OPERATORS |= {
    "where": partial(_elementwise, "Where", 3),
    "pow": partial(_elementwise, "Pow", 2),
    "round": partial(_elementwise, "Round", 1),
    "eq": lambda _, a, b: elementwise("Equal", a, b),
    "ne": lambda _, a, b: elementwise("Not", elementwise("Equal", a, b)),
    "lt": lambda _, a, b: elementwise("Less", a, b),
    "le": lambda _, a, b: elementwise("LessOrEqual", a, b),
    "gt": lambda _, a, b: elementwise("Less", b, a),
    "ge": lambda _, a, b: elementwise("LessOrEqual", b, a),
    "isnan": lambda _, x: elementwise("IsNaN", x, dtype=FLOAT),
    "isinf": lambda _, x: elementwise("IsInf", x, dtype=FLOAT),
    "rsqrt": lambda _, x: elementwise("Reciprocal", elementwise("Sqrt", x, dtype=FLOAT)),
    "log1p": lambda _, x: elementwise("Log", elementwise("Add", x, 1.0)),
    "log2": lambda _, x: elementwise("Div", elementwise("Log", x, dtype=FLOAT), math.log(2)),
    "expm1": lambda _, x: elementwise("Sub", elementwise("Exp", x), 1.0),
    "exp2": lambda _, x: elementwise("Pow", 2.0, x),
    "silu": lambda _, x: elementwise("Mul", x, elementwise("Sigmoid", x)),
    "gelu": lambda _, x, approximate: elementwise("Gelu", x, approximate=approximate),
    "masked_fill": lambda _, x, mask, value: elementwise("Where", mask, value, x, dtype=x.dtype),
    "rsub": lambda out, a, b, alpha: _sum("Sub", out, b, a, alpha),
    "floor_divide": lambda out, a, b: _divide(out, a, b, "floor"),
    "remainder": lambda out, a, b: _sum("Sub", out, a, _divide(out, a, b, "floor"), b),
    "fmod": lambda out, a, b: _sum("Sub", out, a, _divide(out, a, b, "trunc"), b),
    "clamp_min": lambda out, x, low: _clamp(out, x, low, None),
    "clamp_max": lambda out, x, high: _clamp(out, x, None, high),
}


def _sum(op: str, out: Any, a: Any, b: Any, alpha: Any = 1) -> Node:
    b = b if alpha == 1 else elementwise("Mul", b, alpha)
    return elementwise(op, a, b, dtype=kind_of(out.dtype))


OPERATORS |= {"add": partial(_sum, "Add"), "sub": partial(_sum, "Sub")}


@_operator(
    "alias detach clone contiguous lift_fresh lift_fresh_copy to _to_copy type_as requires_grad view_of"
)
def _same(_: Any, x: Node, *__: Any) -> Node:
    return x


@_operator("dropout feature_dropout alpha_dropout")
def _dropout(_: Any, x: Node, share: float, training: bool) -> Node:
    if training and share:
        raise NotImplementedError("dropout that stays on in eval mode (pass training=self.training)")
    return x


# New tensors


def _filled(value: Any, out: Any, *_: Any) -> Node:
    return full(out.shape, value, kind_of(out.dtype))


_operator("zeros zeros_like new_zeros zero empty empty_like new_empty empty_strided")(partial(_filled, 0))
_operator("ones ones_like new_ones")(partial(_filled, 1))
_operator("full full_like fill copy")(lambda out, _, value, *__: _filled(value, out))
OPERATORS |= {
    "new_full": lambda out, _, __, value, *___: _filled(value, out),
    "scalar_tensor": lambda out, value, *_: _filled(value, out),
}


@_operator("arange")
def _arange(out: Any, *arguments: Any) -> Node:
    bounds = arguments[:-4]  # the type, the layout, the device and the pinning follow
    if len(bounds) == 1:
        return arange(len(out))
    return elementwise("Add", elementwise("Mul", arange(len(out)), (*bounds, 1)[2]), bounds[0])


def _triangle(lower: bool, _: Any, x: Node, diagonal: int) -> Node:
    rows, columns = elementwise("Add", unsqueeze(arange(x.shape[-2]), 1), diagonal), arange(x.shape[-1])
    kept = elementwise("LessOrEqual", *((columns, rows) if lower else (rows, columns)))
    return elementwise("Where", kept, x, 0, dtype=x.dtype)


OPERATORS |= {
    "tril": partial(_triangle, True),
    "triu": partial(_triangle, False),
    "one_hot": lambda out, x, _: elementwise("Equal", unsqueeze(x, x.rank), arange(out.shape[-1])),
}


# Rearranging

_operator("view reshape _unsafe_view view_as reshape_as flatten unflatten squeeze unsqueeze")(
    lambda out, x, *_: reshape(x, out.shape)
)
_operator("expand expand_as broadcast_to")(lambda out, x, *_: expand(x, out.shape))
OPERATORS |= {
    "permute": lambda _, x, order: permute(x, order),
    "select": lambda out, x, axis, index: reshape(narrow(x, axis, index % x.shape[axis], 1), out.shape),
    "embedding": lambda _, table, ids, *__: take(table, ids, 0),
    "index_select": lambda _, x, axis, indices: take(x, reshape(indices, [count(indices.shape)]), axis),
    "gather": lambda out, x, axis, indices, _: Node(
        "gather", (x, indices), indices.shape, x.dtype, {"axis": axis % x.rank}
    ),
}


@_operator("broadcast_in_dim")
def _broadcast(out: Any, x: Node, _: Any, axes: Sequence[int]) -> Node:
    sizes = dict(zip(axes, x.shape, strict=True))
    return expand(reshape(x, [sizes.get(axis, 1) for axis in range(out.ndim)]), out.shape)


@_operator("transpose")
def _transpose(_: Any, x: Node, first: int, second: int) -> Node:
    order = list(range(x.rank))
    order[first], order[second] = order[second], order[first]
    return permute(x, order)


@_operator("slice")
def _slice(out: Any, x: Node, axis: int, start: int | None, stop: int | None, stride: int) -> Node:
    return narrow(x, axis, slice(start, stop).indices(x.shape[axis])[0], out.shape[axis], stride)


@_operator("split split_with_sizes unsafe_split chunk unsafe_chunk")
def _split(outs: Sequence[Any], x: Node, _: Any, axis: int) -> list[Node]:
    lengths = [out.shape[axis] for out in outs]
    return [narrow(x, axis, sum(lengths[:index]), length) for index, length in enumerate(lengths)]


@_operator("unbind")
def _unbind(outs: Sequence[Any], x: Node, axis: int) -> list[Node]:
    return [reshape(narrow(x, axis, index, 1), out.shape) for index, out in enumerate(outs)]


@_operator("cat")
def _cat(out: Any, parts: Sequence[Node], axis: int) -> Node:
    return cat([cast(part, kind_of(out.dtype)) for part in parts if part.rank == out.ndim], axis)


@_operator("stack")
def _stack(out: Any, parts: Sequence[Node], axis: int) -> Node:
    return _cat(out, [unsqueeze(part, axis % out.ndim) for part in parts], axis)


@_operator("repeat")
def _repeat(out: Any, x: Node, times: Sequence[int]) -> Node:
    shape = (1,) * (len(times) - x.rank) + x.shape
    apart = reshape(x, [size for own in shape for size in (1, own)])
    return reshape(
        expand(apart, [size for pair in zip(times, shape, strict=True) for size in pair]), out.shape
    )


@_operator("constant_pad_nd")
def _pad(_: Any, x: Node, amounts: Sequence[int], value: Any) -> Node:
    for index, (before, after) in enumerate(zip(amounts[::2], amounts[1::2], strict=True)):
        x = nodes.pad(x, x.rank - 1 - index, before, after, value) if before or after else x
    return x


@_operator("flip")
def _flip(_: Any, x: Node, axes: Sequence[int]) -> Node:
    for axis in axes:
        x = nodes.flip(x, axis)
    return x


@_operator("unfold")
def _unfold(out: Any, x: Node, axis: int, size: int, stride: int) -> Node:
    axis %= x.rank
    starts = unsqueeze(elementwise("Mul", arange(out.shape[axis]), stride), 1)
    return move_axis(take(x, elementwise("Add", starts, arange(size)), axis), axis + 1, -1)


@_operator("as_strided")
def _as_strided(out: Any, x: Node, shape: Any, strides: Any, offset: int | None, real: Any) -> Node:
    """Overlapping windows, as for local attention. `real` is the tensor of `x`, which knows its layout."""
    order = sorted(range(x.rank), key=lambda axis: -real.stride(axis))
    if not real.permute(order).is_contiguous() or offset not in (None, real.storage_offset()):
        raise NotImplementedError
    index: Any = 0
    for axis, (size, stride) in enumerate(zip(shape, strides, strict=True)):
        steps = reshape(elementwise("Mul", arange(size), stride), [size] + [1] * (len(shape) - 1 - axis))
        index = elementwise("Add", index, steps)
    return take(reshape(permute(x, order), [count(x.shape)]), index, 0)


@_operator("index _unsafe_index")
def _index(_: Any, x: Node, indices: Sequence[Node | None]) -> Node:
    """The indexed axes are joined into one, so that one index reaches each of their elements."""
    used = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(index.dtype == BOOL for index in used.values()):
        raise NotImplementedError("indexing by a mask, whose result has no fixed size (use torch.where)")
    axes, first = list(used), min(used)
    if len(axes) == 1:
        return take(x, used[first], first)
    joined: Any = 0
    for axis, index in used.items():
        index = elementwise(
            "Where", elementwise("Less", index, 0), elementwise("Add", index, x.shape[axis]), index
        )
        joined = elementwise("Add", elementwise("Mul", joined, x.shape[axis]), index)
    others = [axis for axis in range(x.rank) if axis not in used]
    found = reshape(
        permute(x, axes + others), [count(x.shape[a] for a in axes), *(x.shape[a] for a in others)]
    )
    found = take(found, joined, 0)
    for axis in range(first if axes[-1] - first == len(axes) - 1 else 0):  # adjacent axes keep their place
        found = move_axis(found, joined.rank + axis, axis)
    return found


@_operator("index_put")
def _index_put(_: Any, x: Node, indices: Sequence[Node | None], value: Node, accumulate: bool) -> Node:
    *skipped, mask = indices
    if mask is None or mask.dtype != BOOL or any(skipped) or accumulate or value.rank:
        raise NotImplementedError("an assignment to indexed elements (use torch.where or scatter)")
    mask = reshape(mask, mask.shape + (1,) * (x.rank - len(skipped) - mask.rank))
    return elementwise("Where", mask, value, x, dtype=x.dtype)


def _scatter(reduction: str, _: Any, x: Node, axis: int, indices: Node, values: Any) -> Node:
    values = cast(values, x.dtype)
    for each in range(values.rank):
        values = narrow(values, each, 0, indices.shape[each])
    inputs = x, indices, expand(values, indices.shape)
    return Node("scatter", inputs, x.shape, x.dtype, {"axis": axis % x.rank, "reduction": reduction})


OPERATORS |= {"scatter": partial(_scatter, "none"), "scatter_add": partial(_scatter, "add")}


# Complex numbers, as for rotary positions. They are taken apart when they become real again.


def _parts(z: Node) -> list[Node]:
    if z.op == "Complex":
        return [expand(part, z.shape) for part in z.inputs]
    if z.op == "constant":
        return [nodes.constant(z["value"].real), nodes.constant(z["value"].imag)]
    if z.op == "Cast":
        return [cast(z.inputs[0], FLOAT), full(z.shape, 0.0, FLOAT)]
    if z.op in ("reshape", "permute", "expand", "slice", "take"):
        return [replace(z, inputs=(part, *z.inputs[1:]), dtype=FLOAT) for part in _parts(z.inputs[0])]
    if z.op not in ("Add", "Mul"):
        raise NotImplementedError("more of complex numbers than their products and sums")
    (a, b), (c, d), times = *map(_parts, z.inputs), partial(elementwise, "Mul")
    if z.op == "Add":
        return [elementwise("Add", a, c), elementwise("Add", b, d)]
    return [elementwise("Sub", times(a, c), times(b, d)), elementwise("Add", times(a, d), times(b, c))]


def _complex(out: Any, *parts: Node) -> Node:
    return Node("Complex", parts, tuple(out.shape), nodes.COMPLEX)


OPERATORS |= {
    "complex": _complex,
    "polar": lambda out, r, angle: _complex(
        out, *(elementwise("Mul", r, elementwise(op, angle)) for op in ("Cos", "Sin"))
    ),
    "view_as_complex": lambda out, x: _complex(out, *_unbind([out, out], x, -1)),
    "view_as_real": lambda out, z: _stack(out, _parts(z), -1),
    "real": lambda _, z: _parts(z)[0],
    "imag": lambda _, z: _parts(z)[1],
}


# Along an axis


def _axes(x: Node, axes: Any) -> Sequence[int]:
    return [axes] if isinstance(axes, int) else axes if isinstance(axes, list) and axes else range(x.rank)


def _reduce(kind: str, out: Any, x: Node, axes: Any = None, *_: Any) -> Node:
    x = cast(x, FLOAT if out.is_floating_point() else INT)
    return reshape(nodes.reduce(kind, x, _axes(x, axes)), out.shape)


def _top(x: Node, axis: int, size: int, largest: bool) -> list[Node]:
    options = {"axis": axis % x.rank, "largest": largest}
    indices = Node("top", (x,), x.resized(axis % x.rank, size), INT, options)
    return [Node("gather", (x, indices), indices.shape, x.dtype, {"axis": axis % x.rank}), indices]


def _extreme(kind: str, out: Any, x: Node, other: Any = None, *_: Any) -> Any:
    if isinstance(other, Node):
        return elementwise(kind, x, other)
    if other is None:
        return _reduce(kind, out, x)
    return [_reduce(kind, out[0], x, other), _position(kind, out[1], x, other)]


def _position(kind: str, out: Any, x: Node, axis: int | None, *_: Any) -> Node:
    x = reshape(x, [count(x.shape)]) if axis is None else x
    return reshape(_top(x, axis or 0, 1, kind == "Max")[1], out.shape)


for _name, _op in {"sum": "Sum", "mean": "Mean", "prod": "Prod", "amax": "Max", "amin": "Min"}.items():
    OPERATORS[_name] = partial(_reduce, _op)
for _op in ("Max", "Min"):
    OPERATORS |= {_op.lower(): partial(_extreme, _op), f"arg{_op.lower()}": partial(_position, _op)}
OPERATORS |= {
    "any": lambda out, x, *axes: _reduce("Max", out, cast(x, BOOL), *axes),
    "all": lambda out, x, *axes: _reduce("Min", out, cast(x, BOOL), *axes),
    "topk": lambda _, x, size, axis, largest, __: _top(x, axis, size, largest),
    "cumsum": lambda out, x, axis, _: along("cumsum", cast(x, kind_of(out.dtype)), axis),
}
_operator("softmax _softmax _safe_softmax")(lambda _, x, axis, __: along("softmax", x, axis, log=False))
_operator("log_softmax _log_softmax")(lambda _, x, axis, __: along("softmax", x, axis, log=True))


@_operator("logsumexp")
def _log_sum_exp(out: Any, x: Node, axes: Any, _: bool) -> Node:
    peak = nodes.reduce("Max", x, axes)
    total = nodes.reduce("Sum", elementwise("Exp", elementwise("Sub", x, peak)), axes)
    return reshape(elementwise("Add", elementwise("Log", total), peak), out.shape)


@_operator("sort")
def _sort(_: Any, x: Node, *arguments: Any) -> list[Node]:
    axis, descending = arguments[-2:]
    return _top(x, axis, x.shape[axis], descending)


@_operator("var")
def _variance(out: Any, x: Node, axes: Any = None, correction: Any = None, *_: Any) -> Node:
    """`correction` is `unbiased` in the older form, which may also have no axes."""
    axes, correction = (None, axes) if isinstance(axes, bool) else (axes, correction)
    centred = elementwise("Sub", x, nodes.reduce("Mean", x, _axes(x, axes)))
    size = count(x.shape[axis] for axis in _axes(x, axes)) - (1 if correction is None else correction)
    return elementwise("Div", _reduce("Sum", out, elementwise("Mul", centred, centred), axes), size)


OPERATORS["var_mean"] = lambda outs, x, axes, *others: [
    _variance(outs[0], x, axes, *others),
    _reduce("Mean", outs[1], x, axes),
]
OPERATORS["std"] = lambda *arguments: elementwise("Sqrt", _variance(*arguments))


@_operator("layer_norm")
def _layer_norm(_: Any, x: Node, shape: Sequence[int], gain: Any, bias: Any, epsilon: float, __: Any) -> Node:
    size = count(shape)
    parts = [reshape(given or full(shape, usual, FLOAT), [size]) for given, usual in ((gain, 1), (bias, 0))]
    rows = reshape(x, (*x.shape[: -len(shape)], size))
    options = {"axis": rows.rank - 1, "epsilon": epsilon}
    return reshape(Node("norm", (rows, *parts), rows.shape, FLOAT, options), x.shape)


# Products


@_operator("linear")
def _linear(_: Any, x: Node, weight: Node, bias: Node | None) -> Node:
    if weight.reads_tokens or weight.rank != 2:
        raise NotImplementedError
    return nodes.linear(x, weight, bias)


@_operator("bilinear")
def _bilinear(out: Any, a: Node, b: Node, weight: Node, bias: Node | None) -> Node:
    rows = nodes.linear(b, reshape(weight, (count(weight.shape[:2]), weight.shape[2])))
    product = _matmul(out, reshape(rows, (*b.shape[:-1], *weight.shape[:2])), unsqueeze(a, a.rank))
    return product if bias is None else elementwise("Add", product, bias)


@_operator("matmul mm bmm mv dot")
def _matmul(out: Any, a: Node, b: Node) -> Node:
    a, b = unsqueeze(a, 0) if a.rank == 1 else a, unsqueeze(b, 1) if b.rank == 1 else b
    return reshape(nodes.matmul(a, b), out.shape)


@_operator("addmm baddbmm")
def _add_matmul(out: Any, added: Node, a: Node, b: Node, beta: Any, alpha: Any) -> Node:
    product = nodes.matmul(a, b) if alpha == 1 else elementwise("Mul", nodes.matmul(a, b), alpha)
    return _sum("Add", out, product, added, beta) if beta else product


@_operator("einsum")
def _einsum(_: Any, equation: str, operands: Sequence[Node], __: Any) -> Node:
    """As matmuls, from left to right."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    unnamed = [
        x.rank - len(term) + 3 if "..." in term else 0 for term, x in zip(terms, operands, strict=True)
    ]
    digits = "0123456789"[: max(unnamed)]
    terms = [term.replace("...", digits[len(digits) - n :]) for term, n in zip(terms, unnamed, strict=True)]
    once = "".join(sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1))
    result = result.replace("...", digits) if arrow else digits + once
    if any(len(set(term)) < len(term) for term in terms):
        raise NotImplementedError("an einsum that takes a diagonal")
    x, own = operands[0], terms[0]
    for index, (y, other) in enumerate(zip(operands[1:], terms[1:], strict=True), 2):
        x, own = _contract(x, own, y, other, result + "".join(terms[index:]))
    summed = [axis for axis, letter in enumerate(own) if letter not in result]
    x = permute(nodes.reduce("Sum", x, summed), [*map(own.index, result), *summed])
    return reshape(x, x.shape[: len(result)])


def _contract(a: Node, of_a: str, b: Node, of_b: str, needed: str) -> tuple[Node, str]:
    shared = [letter for letter in of_a if letter in of_b and letter in needed]
    summed = [letter for letter in of_a if letter in of_b and letter not in needed]
    rows, columns = [x for x in of_a if x not in of_b], [x for x in of_b if x not in of_a]

    def grouped(x: Node, letters: str, *groups: list[str]) -> Node:
        groups = *([letter] for letter in shared), *groups
        sizes = [count(x.shape[letters.index(letter)] for letter in group) for group in groups]
        return reshape(permute(x, [letters.index(letter) for group in groups for letter in group]), sizes)

    product = nodes.matmul(grouped(a, of_a, rows, summed), grouped(b, of_b, summed, columns))
    sizes = [a.shape[of_a.index(x)] for x in rows] + [b.shape[of_b.index(x)] for x in columns]
    return reshape(product, [*product.shape[:-2], *sizes]), "".join(shared + rows + columns)


@_operator("scaled_dot_product_attention")
def _attention(out: Any, query: Node, keys: Node, values: Node, mask: Node | None, *options: Any) -> Node:
    dropout, is_causal, scale, is_grouped = options
    if is_grouped:
        keys, values = (_for_each_head(x, query.shape[-3]) for x in (keys, values))
    query = elementwise("Mul", query, query.shape[-1] ** -0.5 if scale is None else scale)
    scores = nodes.matmul(query, move_axis(keys, -1, -2))
    if is_causal:
        mask = elementwise("LessOrEqual", arange(scores.shape[-1]), unsqueeze(arange(scores.shape[-2]), 1))
    if mask is not None:
        mask = elementwise("Where", mask, 0.0, -math.inf) if mask.dtype == BOOL else mask
        scores = elementwise("Add", scores, mask)
    return nodes.matmul(_dropout(out, along("softmax", scores, -1, log=False), dropout, True), values)


def _for_each_head(x: Node, heads: int) -> Node:
    *batch, groups, length, size = x.shape
    copies = expand(unsqueeze(x, x.rank - 2), (*batch, groups, heads // groups, length, size))
    return reshape(copies, (*batch, heads, length, size))


@_operator("conv1d conv2d")
def _convolution(out: Any, x: Node, weight: Node, bias: Node | None, *options: Any) -> Node:
    axes, (strides, padding, dilations, groups) = weight.rank - 2, options
    strides, dilations = (tuple(values * axes)[:axes] for values in (strides, dilations))
    for axis in range(axes):
        reach = dilations[axis] * (weight.shape[2 + axis] - 1)
        before = (
            {"same": reach // 2, "valid": 0}[padding] if isinstance(padding, str) else (padding * axes)[axis]
        )
        after = reach - before if padding == "same" else before
        x = nodes.pad(x, 2 + axis, before, after) if before or after else x
    if count(weight.shape[2:]) == count(strides) == groups == 1:
        return move_axis(nodes.linear(move_axis(x, 1, -1), reshape(weight, weight.shape[:2]), bias), -1, 1)
    inputs = x, weight, bias or full(weight.shape[:1], 0, FLOAT)
    return Node(
        "conv",
        inputs,
        tuple(out.shape),
        FLOAT,
        {"strides": strides, "dilations": dilations, "groups": groups},
    )


def _pool(kind: str, out: Any, x: Node, size: Any, stride: Any, padding: Any, *options: Any) -> Node:
    """`options` are a maximum's dilation and rounding, or a mean's rounding and whether padding counts."""
    if options not in (([1], False), (False, True)):
        raise NotImplementedError("pooling with other than its usual options")
    x = _pad(out, x, padding * 2, -math.inf if kind == "Max" else 0.0)
    return _reduce(kind, out, _unfold(out, x, x.rank - 1, size[0], (stride or size)[0]), -1)


OPERATORS |= {"max_pool1d": partial(_pool, "Max"), "avg_pool1d": partial(_pool, "Mean")}


# Recurrent layers. The rows of a batch have one length, so packing them only joins two axes.


def _recurrent(kind: str, outs: Any, x: Node, *arguments: Any) -> list[Node]:
    is_packed = x.rank == 2
    arguments = (*arguments[1:], False) if is_packed else arguments
    first, weights, has_biases, _, __, ___, both_ways, batch_first = arguments
    first = first if kind == "LSTM" else [first]
    rows = first[0].shape[1]
    x = reshape(x, (x.shape[0] // rows, rows, x.shape[1])) if is_packed else x
    output, *last = recurrence.layers(kind, x, first, weights, has_biases, 1 + both_ways, batch_first)
    return [reshape(output, outs[0].shape), *last]


for _name, _op in {"lstm": "LSTM", "gru": "GRU", "rnn_tanh": "Tanh", "rnn_relu": "Relu"}.items():
    OPERATORS[_name] = partial(_recurrent, _op)
for _name, _op in {"lstm_cell": "LSTM", "gru_cell": "GRU"}.items():
    OPERATORS[_name] = partial(lambda kind, *arguments: _cell(kind, *arguments), _op)


def _cell(kind: str, _: Any, x: Node, state: Any, *weights: Any) -> Any:
    complete = [weight or full(weights[0].shape[:1], 0, FLOAT) for weight in weights]
    return recurrence.cell(kind, x, complete, state if kind == "LSTM" else [state])


@_operator("_pack_padded_sequence")
def _pack(outs: Any, x: Node, _: Node, batch_first: bool) -> list[Node]:
    x = move_axis(x, 0, 1) if batch_first else x
    if count(x.shape[:2]) != len(outs[0]):
        raise NotImplementedError("packing with lengths that are shorter than the rows")
    return [reshape(x, outs[0].shape), full(x.shape[:1], x.shape[1], INT)]


@_operator("_pad_packed_sequence")
def _unpack(outs: Any, x: Node, steps: Node, batch_first: bool, *_: Any) -> list[Node]:
    length, rows = steps.shape[0], len(outs[1])
    x = reshape(x, (length, rows, *x.shape[1:]))
    return [move_axis(x, 0, 1) if batch_first else x, full([rows], length, INT)]
