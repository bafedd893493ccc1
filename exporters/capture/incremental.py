"""The encoder and one step of the decoder, derived from the graph of the whole call.

A step needs the logits at the newest position alone. That need is passed back through the graph: each
operation says which position of which input it reads, or that it reads an input whole, as attention reads
its keys. An input that is read whole, and whose earlier positions never change, becomes a cache. One that
doesn't depend on the target comes from the encoder.
"""

from dataclasses import dataclass, field, replace

from seqedge.exporters.capture import nodes
from seqedge.exporters.capture.graph import MIXES_ROWS, ModelGraph, deep_recursion
from seqedge.exporters.capture.merging import simplified
from seqedge.exporters.capture.nodes import FLOAT, INT, SOURCE, STEP, WRITTEN, CaptureError, Node, count
from seqedge.exporters.capture.recurrence import cell
from seqedge.exporters.capture.sizes import BATCH, TARGET_LENGTH, Size, divided, plain, symbols_of
from seqedge.runtime.bundle import tensors

HISTORY = "history"  # the state that holds the tokens so far, and so tells the target's length

_NEWEST = plain(TARGET_LENGTH - 1)
_PRODUCTS = "linear", "matmul", "conv", "recurrent"
_ALONG_ONE_AXIS = (
    "slice",
    "pad",
    "cat",
    "put",
    "gather",
    "scatter",
    "reduce",
    "softmax",
    "cumsum",
    "top",
    "norm",
)


@dataclass(frozen=True)
class Split:
    """The outputs of two graphs by name, as the traced interface wants them."""

    encoder: dict[str, Node]
    decoder: dict[str, Node]
    repeated: list[str]  # the places of products that each step works out for all tokens so far


def split(graph: ModelGraph) -> Split:
    step = _Step(graph)
    with deep_recursion():
        logits = nodes.squeeze(step.at(graph.logits, _Position(1)), 1)
        while step.waiting:
            carried, following = step.waiting.pop()
            step.advance(carried, step.whole(following))
    encoder, decoder = (
        dict(zip(outputs, nodes.rebuilt(list(outputs.values()), simplified), strict=True))
        for outputs in (step.encoder, {tensors.ALL_LOGITS: logits} | step.updates)
    )
    return Split(encoder, decoder, list(dict.fromkeys(step.repeated)))


@dataclass(frozen=True)
class _Position:
    """One of `length` positions on an axis. The axis may join them with others, such as the batch."""

    axis: int
    index: Size = _NEWEST
    length: Size = TARGET_LENGTH
    apart: Size = 1  # elements of the axis from one position to the next

    def shape_of(self, node: Node) -> tuple[Size, ...]:
        return node.resized(self.axis, divided(node.shape[self.axis], self.length))

    def is_alone_in(self, node: Node) -> bool:
        return bool(node.shape[self.axis] == self.length)

    def cut_from(self, node: Node) -> Node:
        if self.is_alone_in(node):
            return nodes.narrow(node, self.axis, self.index, 1)
        outer = divided(node.shape[self.axis], self.length * self.apart)
        shape = *node.shape[: self.axis], outer, self.length, self.apart, *node.shape[self.axis + 1 :]
        cut = nodes.narrow(nodes.reshape(node, shape), self.axis + 1, self.index, 1)
        return nodes.reshape(cut, self.shape_of(node))


@dataclass
class _Step:
    graph: ModelGraph
    encoder: dict[str, Node] = field(default_factory=dict)
    updates: dict[str, Node] = field(default_factory=dict)
    waiting: list[tuple[Node, Node]] = field(default_factory=list)  # what loops carry, and its next value
    repeated: list[str] = field(default_factory=list)
    _known: dict[tuple[Node, _Position | None], Node] = field(default_factory=dict)
    _states: dict[Node, tuple[str, int]] = field(default_factory=dict)  # with its rows' distance

    def __post_init__(self) -> None:
        self._token = nodes.unsqueeze(Node("input", (), (BATCH,), INT, {"name": tensors.TOKENS}), 1)
        self.encoder[HISTORY] = nodes.full((BATCH, 0), 0, INT)
        earlier = Node("input", (), (BATCH, _NEWEST), INT, {"name": HISTORY})
        self._written = self.updates[tensors.updated(HISTORY)] = nodes.cat([earlier, self._token], 1)

    def whole(self, node: Node) -> Node:
        """The node's value for all tokens so far. Inside a loop, its value in the newest round."""
        if (node, None) not in self._known:
            self._known[node, None] = self._whole(node)
        return self._known[node, None]

    def at(self, node: Node, position: _Position) -> Node:
        if (node, position) not in self._known:
            # An earlier position was worked out at an earlier step.
            is_past = position.index != _NEWEST and self._cache_axis(node) == position.axis
            if not node.is_of_decoder or is_past:
                found = position.cut_from(self.whole(node))
            else:
                found = self._at(node, position) or position.cut_from(self._again(node))
            self._known[node, position] = found
        return self._known[node, position]

    def advance(self, state: Node, following: Node) -> None:
        name, apart = self._states[state]
        self.updates[tensors.updated(name)] = _rows_first(following, apart)

    def _whole(self, node: Node) -> Node:
        if not node.is_of_decoder:
            if SOURCE not in node.depends or node.op == "input":
                return node
            return self._state("source", node, node)
        if (axis := self._cache_axis(node)) is None:
            return self._again(node)
        newest = self.at(node, _Position(axis))
        past = self._state(
            "past", node, nodes.full(node.resized(axis, 0), 0, node.dtype), node.resized(axis, _NEWEST)
        )
        name, apart = self._states[past]
        # Joined with the rows first, so that the step's output is the very tensor that attention reads.
        stored, new = _rows_first(past, apart), _rows_first(newest, apart)
        grown = nodes.cat([stored, new], stored.axes_with(TARGET_LENGTH)[0])
        self.updates[tensors.updated(name)] = grown
        return _rows_back(grown, node.shape, apart)

    def _cache_axis(self, node: Node) -> int | None:
        axes = node.axes_with(TARGET_LENGTH)
        if len(axes) != 1 or node.shape[axes[0]] != TARGET_LENGTH or len(node.axes_with(BATCH)) != 1:
            return None
        is_activation = node.dtype == FLOAT and node.reads_tokens and STEP not in node.depends
        return axes[0] if is_activation and node not in self.graph.unsettled else None

    def _again(self, node: Node) -> Node:
        """The operation as it is, on its whole inputs."""
        match node.op:
            case "input":
                return self._written
            case "step":
                return nodes.scalar(_NEWEST, INT)
            case "item":
                x, axis = node.inputs[0], node["axis"]
                return self.at(
                    x, _Position(axis, plain(node["start"] + _NEWEST * node["stride"]), x.shape[axis])
                )
            case "carried":
                return self._state("carried", node, self._first_value(node.inputs[0]))
            case "loop":
                raise CaptureError(
                    node.place,
                    "a loop's outputs are not one for each token of `written`. The logits at each place must "
                    "be those of the token that follows it.",
                )
        if node.op in _PRODUCTS and WRITTEN in node.depends and node.axes_with(TARGET_LENGTH):
            self.repeated.append(node.place)
        return node.on([self.whole(x) for x in node.inputs])

    def _first_value(self, node: Node) -> Node:
        if node.is_of_decoder:
            raise CaptureError(node.place, "a recurrent state starts from the target, not from the source.")
        return node

    def _state(self, kind: str, like: Node, first: Node, shape: tuple[Size, ...] | None = None) -> Node:
        """A tensor that the encoder hands to the decoder, with its rows laid out as those of `like`."""
        axes = like.axes_with(BATCH)
        if not axes and kind == "carried":  # a counter, which each row then has a copy of
            first, apart = nodes.expand(nodes.unsqueeze(first, 0), (BATCH, *first.shape)), 0
        elif len(axes) != 1 or divided(like.shape[axes[0]], BATCH) is None:
            raise CaptureError(like.place, MIXES_ROWS)
        else:
            apart = 1 if like.shape[axes[0]] == BATCH else self.graph.rows_apart(like)
        name, shape = f"{kind}.{len(self.encoder)}", like.shape if shape is None else shape
        self.encoder[name] = _rows_first(first, apart or 1)
        stored = _rows_first(Node("given", (), shape, like.dtype), apart).shape
        state = _rows_back(Node("input", (), stored, like.dtype, {"name": name}), shape, apart)
        self._states[state] = name, apart
        return state

    def _at(self, node: Node, position: _Position) -> Node | None:
        """None where the operation needs its whole inputs for one position."""
        axis, shape, x = position.axis, position.shape_of(node), (node.inputs or [node])[0]
        is_alone = position.is_alone_in(node)
        is_newest = is_alone and (position.index, position.length) == (_NEWEST, TARGET_LENGTH)

        def aligned(y: Node) -> Node:
            """An input that is broadcast against the result."""
            own = axis - node.rank + y.rank
            return self.whole(y) if own < 0 or y.shape[own] == 1 else self.at(y, replace(position, axis=own))

        if node.is_elementwise or node.op == "expand":
            return node.on([aligned(y) for y in node.inputs], shape)
        match node.op:
            case "input" if is_newest:
                return self._token
            case "arange" if is_alone:
                return nodes.reshape(nodes.scalar(position.index, INT), shape)
            case "permute":
                return node.on([self.at(x, replace(position, axis=node["order"][axis]))], shape)
            case "reshape" if before := _before_reshape(node, position):
                return node.on([self.at(x, before)], shape)
            case "linear" if axis < node.rank - 1:
                return node.on([self.at(x, position), *map(self.whole, node.inputs[1:])], shape)
            case "matmul":
                first, second = (self.whole if axis == node.rank - end else aligned for end in (1, 2))
                return node.on([first(x), second(node.inputs[1])], shape)
            case "take":
                return self._take(node, position)
            case "conv":
                return self._convolution(node, position)
            case "recurrent" if is_newest and axis == 0 and not node["backwards"]:
                return self._recurrent(node)
            case "loop" if is_newest and axis == node["axis"]:
                carried = [self.whole(y) for y in node.inputs[1::2]]
                self.waiting += zip(carried, node.inputs[2::2], strict=True)
                return self.whole(x)
            case op if op in _ALONG_ONE_AXIS and axis != node["axis"]:
                if node.op in ("gather", "scatter") and x.shape[axis] != node.inputs[1].shape[axis]:
                    return None
                return node.on([aligned(y) for y in node.inputs], shape)
            case "slice" if is_alone:
                index = plain(node["start"] + position.index * node["stride"])
                return self.at(x, _Position(axis, index, x.shape[axis]))
            case "pad" if is_alone and node["before"] == 0 and position.index == plain(x.shape[axis] - 1):
                return self.at(x, replace(position, length=x.shape[axis]))
            case "cumsum" if is_newest and self._cache_axis(node) == axis:
                total = self._state("sum", node, nodes.full(shape, 0, FLOAT), shape)
                self.advance(total, result := nodes.elementwise("Add", total, self.at(x, position)))
                return result
        return None

    def _take(self, node: Node, position: _Position) -> Node:
        (x, indices), own = node.inputs, position.axis - node["axis"]
        if 0 <= own < indices.rank:
            inputs = self.whole(x), self.at(indices, replace(position, axis=own))
        else:
            axis = position.axis if own < 0 else position.axis - indices.rank + 1
            inputs = self.at(x, replace(position, axis=axis)), self.whole(indices)
        return node.on(inputs, position.shape_of(node))

    def _convolution(self, node: Node, position: _Position) -> Node | None:
        (x, weight, bias), axis = node.inputs, position.axis
        if axis == 0:
            window = self.at(x, position)
        elif axis > 1 and position.is_alone_in(node):
            reach = node["dilations"][axis - 2] * (weight.shape[axis] - 1) + 1
            window = nodes.narrow(self.whole(x), axis, position.index * node["strides"][axis - 2], reach)
            if node.rank == 3 and node["groups"] == 1:  # a matmul, which can be quantized
                taps = nodes.narrow(window, 2, 0, weight.shape[2], node["dilations"][0])
                rows, matrix = (nodes.reshape(y, (y.shape[0], count(y.shape[1:]))) for y in (taps, weight))
                return nodes.unsqueeze(nodes.linear(rows, self.whole(matrix), self.whole(bias)), 2)
        else:
            return None
        return node.on([window, self.whole(weight), self.whole(bias)], position.shape_of(node))

    def _recurrent(self, node: Node) -> Node:
        x, *others = node.inputs
        before = [self._state("carried", y, self._first_value(y)) for y in others[4:]]
        after = cell(node["kind"], nodes.squeeze(self.at(x, _Position(0)), 0), others[:4], before)
        for state, following in zip(before, after, strict=True):
            self.advance(state, following)
        return nodes.unsqueeze(after[0], 0)


def _before_reshape(node: Node, position: _Position) -> _Position | None:
    """The same elements in the reshape's input, if they are one position of one axis there."""
    x, apart = node.inputs[0], position.apart * count(node.shape[position.axis + 1 :])
    for axis in range(x.rank):
        within = divided(apart, count(x.shape[axis + 1 :]))
        if within is not None and divided(x.shape[axis], within * position.length) is not None:
            return replace(position, axis=axis, apart=within)
    return None


def _by_row(shape: tuple[Size, ...], apart: int) -> tuple[list[Size], int]:
    """The shape with the batch on an axis of its own, and that axis."""
    axis = next(axis for axis, size in enumerate(shape) if BATCH in symbols_of(size))
    outer = [size for size in [divided(shape[axis], BATCH * apart)] if size != 1]
    return [*shape[:axis], *outer, BATCH, *[apart] * (apart != 1), *shape[axis + 1 :]], axis + len(outer)


def _rows_first(node: Node, apart: int) -> Node:
    """`apart` is 0 for a tensor without a batch."""
    if not apart:
        return nodes.expand(nodes.unsqueeze(node, 0), (BATCH, *node.shape))
    shape, axis = _by_row(node.shape, apart)
    return nodes.move_axis(nodes.reshape(node, shape), axis, 0)


def _rows_back(stored: Node, shape: tuple[Size, ...], apart: int) -> Node:
    moved = nodes.move_axis(stored, 0, _by_row(shape, apart)[1]) if apart else nodes.narrow(stored, 0, 0, 1)
    return nodes.reshape(moved, shape)
