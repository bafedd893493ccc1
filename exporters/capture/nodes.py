"""The graph: a few primitive operations, to which all of PyTorch's are reduced.

Operations on single elements have ONNX's names, which start with a capital. The others are:

    input, constant, scalar, arange     the leaves; an arange counts from 0
    reshape, expand, permute            the first two go to the node's own shape
    slice, pad, cat, put                along one axis; `put` writes into a slice of its first input
    take, gather, scatter               by indices: ONNX's Gather, GatherElements and ScatterElements
    reduce, softmax, cumsum, top, norm  along one axis, which a reduction keeps with size 1
    linear, matmul, conv, recurrent     with weights, but for matmul
    loop, step, item, carried           a loop of Python's, rolled up: see loops.py
"""

import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

import torch

from seqedge.exporters.capture.sizes import TARGET_LENGTH, Size, plain, symbols_of
from seqedge.runtime.errors import CheckpointError

SOURCE, WRITTEN, STEP = "source", "written", "step"  # the two inputs, and a loop's counter
FLOAT, INT, BOOL = torch.float32, torch.int64, torch.bool
COMPLEX = torch.complex64  # only while recording

_PREDICATES = {"Equal", "Less", "LessOrEqual", "IsNaN", "IsInf"}
_SMALL = 64  # elements of a constant that is known by its values, and not by its memory


class CaptureError(CheckpointError):
    """Something in the model's code that no graph with a cache can do."""

    def __init__(self, place: str, fault: str) -> None:
        super().__init__(f"The model can't be exported: {f'at {place}, ' if place else ''}{fault}")


@dataclass(eq=False, repr=False)
class Node:
    op: str
    inputs: tuple["Node", ...]
    shape: tuple[Size, ...]
    dtype: torch.dtype  # FLOAT, INT or BOOL
    options: dict[str, Any] = field(default_factory=dict)
    place: str = ""  # the file and line of the model's code
    # The inputs and the symbols that its value depends on, and STEP inside a loop.
    depends: frozenset[Any] = field(init=False)

    def __post_init__(self) -> None:
        self.shape = tuple(map(plain, self.shape))
        own = [symbols_of(size) for size in (*self.shape, *self.options.values())]
        self.depends = frozenset().union(*own, *(node.depends for node in self.inputs))
        if self.op == "input":
            self.depends |= {self["name"]}
        elif self.op in ("step", "item", "carried"):
            self.depends |= {STEP}
        elif self.op == "unknown":
            self.depends |= {"unknown"}
        elif self.op == "loop":
            self.depends -= {STEP}

    def __getitem__(self, option: str) -> Any:
        return self.options[option]

    def __repr__(self) -> str:
        return f"{self.op}{list(self.shape)}"

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_elementwise(self) -> bool:
        return self.op[0].isupper()

    @property
    def reads_tokens(self) -> bool:
        return not self.depends.isdisjoint((SOURCE, WRITTEN, "unknown"))

    @property
    def is_of_decoder(self) -> bool:
        return not self.depends.isdisjoint((WRITTEN, TARGET_LENGTH, STEP))

    def axes_with(self, symbol: Any) -> list[int]:
        return [axis for axis, size in enumerate(self.shape) if symbol in symbols_of(size)]

    def resized(self, axis: int, size: Size) -> tuple[Size, ...]:
        return *self.shape[:axis], size, *self.shape[axis + 1 :]

    def on(self, inputs: Iterable["Node"], shape: Sequence[Size] | None = None) -> "Node":
        """The same operation on other inputs."""
        return replace(self, inputs=tuple(inputs), shape=self.shape if shape is None else tuple(shape))


def ancestors(roots: Iterable[Node], known: Container[Node] = ()) -> list[Node]:
    """The roots and all that they need beyond what is `known`, each after its inputs."""
    ordered: dict[Node, None] = {}
    waiting = [(root, False) for root in roots][::-1]
    while waiting:
        node, is_ready = waiting.pop()
        if is_ready:
            ordered[node] = None
        elif node not in ordered and node not in known:
            waiting += [(node, True), *((x, False) for x in reversed(node.inputs))]
    return list(ordered)


def rebuilt(
    roots: Sequence[Node],
    change: Callable[[Node], Node] = lambda node: node,
    replaced: Mapping[Node, Node] | None = None,
) -> list[Node]:
    """With `change` applied to each node, inputs first. Nodes that compute the same become one."""
    new = dict(replaced or {})
    shared: dict[Any, Node] = {}
    for node in ancestors(roots, new):
        inputs = tuple(new[x] for x in node.inputs)
        changed = change(node if inputs == node.inputs else node.on(inputs))
        new[node] = shared.setdefault(_identity(changed), changed)
    return [new[root] for root in roots]


def rearranged(node: Node) -> Node:
    """The node whose elements these are, in whatever shape or type."""
    while node.op in ("reshape", "permute", "expand", "Cast"):
        node = node.inputs[0]
    return node


def _identity(node: Node) -> Any:
    if node.op != "constant":
        return node.op, node.inputs, node.shape, node.dtype, tuple(node.options.items())
    value = node["value"]
    held = value.numpy().tobytes() if value.numel() <= _SMALL else (value.data_ptr(), value.stride())
    return node.shape, node.dtype, held


def kind_of(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        return COMPLEX
    return FLOAT if dtype.is_floating_point else BOOL if dtype == BOOL else INT


def constant(value: torch.Tensor) -> Node:
    value = value.detach().to(kind_of(value.dtype))
    return Node("constant", (), tuple(value.shape), value.dtype, {"value": value})


def scalar(value: Any, dtype: torch.dtype) -> Node:
    return Node("scalar", (), (), dtype, {"value": value})


def arange(length: Size) -> Node:
    return Node("arange", (), (length,), INT)


def full(shape: Sequence[Size], value: Any, dtype: torch.dtype) -> Node:
    return expand(cast(value, dtype), shape)


def cast(x: Any, dtype: torch.dtype) -> Node:
    """`x` may be a number."""
    if not isinstance(x, Node):
        return scalar(x, dtype)
    return x if x.dtype == dtype else Node("Cast", (x,), x.shape, dtype)


def elementwise(op: str, *operands: Any, dtype: torch.dtype | None = None, **options: Any) -> Node:
    """The operands, which may be numbers, are brought to `dtype`: by default the widest of theirs."""
    conditions = [cast(x, BOOL) for x in operands[:1] if op == "Where"]
    values = operands[len(conditions) :]
    kinds = {x.dtype if isinstance(x, Node) else {float: FLOAT, bool: BOOL}.get(type(x), INT) for x in values}
    dtype = dtype or next(kind for kind in (COMPLEX, FLOAT, INT, BOOL) if kind in kinds)
    if dtype == BOOL and op not in ("And", "Or", "Xor", "Not"):  # ONNX Runtime has no arithmetic on those
        return cast(elementwise(op, *operands, dtype=INT), BOOL)
    inputs = *conditions, *(cast(x, dtype) for x in values)
    return Node(
        op, inputs, broadcast(*(x.shape for x in inputs)), BOOL if op in _PREDICATES else dtype, options
    )


def broadcast(*shapes: Sequence[Size]) -> tuple[Size, ...]:
    columns = zip_longest(*map(reversed, shapes), fillvalue=1)
    return tuple(next((size for size in column if size != 1), 1) for column in columns)[::-1]


def reshape(x: Node, shape: Sequence[Size]) -> Node:
    return Node("reshape", (x,), tuple(shape), x.dtype)


def unsqueeze(x: Node, axis: int) -> Node:
    return reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def squeeze(x: Node, axis: int) -> Node:
    return reshape(x, (*x.shape[:axis], *x.shape[axis + 1 :]))


def expand(x: Node, shape: Sequence[Size]) -> Node:
    return Node("expand", (x,), tuple(shape), x.dtype)


def permute(x: Node, order: Iterable[int]) -> Node:
    order = tuple(axis % x.rank for axis in order)
    return Node("permute", (x,), tuple(x.shape[axis] for axis in order), x.dtype, {"order": order})


def move_axis(x: Node, origin: int, destination: int) -> Node:
    order = list(range(x.rank))
    order.insert(destination % x.rank, order.pop(origin))
    return permute(x, order)


def narrow(x: Node, axis: int, start: Size, length: Size, stride: int = 1) -> Node:
    axis %= x.rank
    options = {"axis": axis, "start": plain(start), "stride": stride}
    return Node("slice", (x,), x.resized(axis, length), x.dtype, options)


def put(x: Node, values: Node, where: Node) -> Node:
    """`x` with `values` in the place of its slice `where`."""
    return Node("put", (x, values), x.shape, x.dtype, dict(where.options))


def pad(x: Node, axis: int, before: Size, after: Size, value: Any = 0) -> Node:
    options = {"axis": axis, "before": before, "after": after, "value": value}
    return Node("pad", (x,), x.resized(axis, x.shape[axis] + before + after), x.dtype, options)


def cat(parts: Sequence[Node], axis: int) -> Node:
    axis %= parts[0].rank
    shape = parts[0].resized(axis, sum(part.shape[axis] for part in parts))
    return Node("cat", tuple(parts), shape, parts[0].dtype, {"axis": axis})


def take(x: Node, indices: Node, axis: int) -> Node:
    axis %= x.rank
    shape = *x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]
    return Node("take", (x, indices), shape, x.dtype, {"axis": axis})


def flip(x: Node, axis: int) -> Node:
    return take(x, elementwise("Sub", x.shape[axis] - 1, arange(x.shape[axis])), axis)


def along(op: str, x: Node, axis: int, **options: Any) -> Node:
    return Node(op, (x,), x.shape, x.dtype, {"axis": axis % x.rank, **options})


def reduce(kind: str, x: Node, axes: Iterable[int]) -> Node:
    """`kind` is Sum, Mean, Max, Min or Prod."""
    for axis in sorted(axis % x.rank for axis in axes)[::-1]:
        x = Node("reduce", (x,), x.resized(axis, 1), x.dtype, {"axis": axis, "kind": kind})
    return x


def linear(x: Node, weight: Node, bias: Node | None = None) -> Node:
    inputs = (x, weight) if bias is None else (x, weight, bias)
    return Node("linear", inputs, (*x.shape[:-1], weight.shape[0]), FLOAT)


def matmul(a: Node, b: Node) -> Node:
    """Both have two axes or more."""
    return Node("matmul", (a, b), (*broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]), a.dtype)


def count(shape: Iterable[Size]) -> Size:
    return plain(math.prod(shape))
