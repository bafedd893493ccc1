"""One layer of an LSTM, a GRU or a plain RNN, in one direction.

A `recurrent` node takes x [length, batch, inputs], four weights as PyTorch has them, and the first state:
h [batch, size], and an LSTM's c. It gives every h [length, batch, size] or, with `last_cell`, the last c.
"""

from collections.abc import Sequence

from seqedge.exporters.capture.nodes import (
    FLOAT,
    Node,
    cat,
    elementwise,
    full,
    linear,
    move_axis,
    narrow,
    squeeze,
    unsqueeze,
)


def cell(kind: str, x: Node, weights: Sequence[Node], state: Sequence[Node]) -> list[Node]:
    """The state after one token. `kind` is LSTM, GRU, or a plain RNN's activation."""
    fed, kept = linear(x, weights[0], weights[2]), linear(state[0], weights[1], weights[3])
    size = state[0].shape[1]

    def gate(gates: Node, index: int, activation: str = "") -> Node:
        part = narrow(gates, 1, index * size, size)
        return elementwise(activation, part) if activation else part

    if kind == "LSTM":
        gates = elementwise("Add", fed, kept)
        added = elementwise("Mul", gate(gates, 0, "Sigmoid"), gate(gates, 2, "Tanh"))
        memory = elementwise("Add", elementwise("Mul", gate(gates, 1, "Sigmoid"), state[1]), added)
        return [elementwise("Mul", gate(gates, 3, "Sigmoid"), elementwise("Tanh", memory)), memory]
    if kind == "GRU":
        reset, update = (gate(elementwise("Add", fed, kept), index, "Sigmoid") for index in (0, 1))
        new = elementwise("Tanh", elementwise("Add", gate(fed, 2), elementwise("Mul", reset, gate(kept, 2))))
        return [elementwise("Add", new, elementwise("Mul", update, elementwise("Sub", state[0], new)))]
    return [elementwise(kind, elementwise("Add", fed, kept))]


def layers(
    kind: str,
    x: Node,
    first: Sequence[Node],
    weights: Sequence[Node],
    has_biases: bool,
    directions: int,
    batch_first: bool,
) -> list[Node]:
    """What nn.LSTM, nn.GRU or nn.RNN returns: the last layer's outputs, and every layer's last state."""
    each = 4 if has_biases else 2
    if len(weights) != each * first[0].shape[0]:
        raise NotImplementedError("an LSTM with proj_size")
    x = move_axis(x, 0, 1) if batch_first else x
    lasts, outputs = [], []
    for index in range(first[0].shape[0]):
        own = list(weights[index * each : (index + 1) * each])
        own += [full(own[0].shape[:1], 0.0, FLOAT)] * (4 - each)
        state = [squeeze(narrow(part, 0, index, 1), 0) for part in first]
        output, last = _layer(kind, x, own, state, backwards=index % directions == 1)
        lasts.append(last)
        outputs.append(output)
        if len(outputs) == directions:
            x, outputs = cat(outputs, 2), []
    return [move_axis(x, 0, 1) if batch_first else x, *(cat(parts, 0) for parts in zip(*lasts, strict=True))]


def _layer(
    kind: str, x: Node, weights: list[Node], state: list[Node], backwards: bool
) -> tuple[Node, list[Node]]:
    length = x.shape[0]
    if length == 1:  # the model's own loop feeds it one token at a time
        last = [unsqueeze(part, 0) for part in cell(kind, squeeze(x, 0), weights, state)]
        return last[0], last
    inputs, options = (x, *weights, *state), {"kind": kind, "backwards": backwards}
    output = Node("recurrent", inputs, (length, *state[0].shape), FLOAT, options | {"last_cell": False})
    last = [narrow(output, 0, 0 if backwards else length - 1, 1)]
    if kind == "LSTM":
        last.append(Node("recurrent", inputs, last[0].shape, FLOAT, options | {"last_cell": True}))
    return output, last
