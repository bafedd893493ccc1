"""A graph that is a usual Transformer, as our spec and weights.

From the embeddings on, the nodes that every path goes through are the residual stream. Between two of them
lies either a block, which has matmuls, or a part of a norm. `Probe` then says what each piece computes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeVar

import torch

from seqedge.exporters.capture import nodes
from seqedge.exporters.capture.graph import ModelGraph
from seqedge.exporters.capture.nodes import FLOAT, SOURCE, WRITTEN, Node, ancestors, rearranged
from seqedge.exporters.capture.probing import Affine, FoundNorm, NotInSpecError, Probe, agree, width_of
from seqedge.exporters.checkpoint.state import State
from seqedge.exporters.families.description import Description, LayerNames, Weights, layer_weights, norm
from seqedge.runtime.bundle.spec import Activation, ModelSpec, StackSpec
from seqedge.runtime.bundle.tensors import Floats

T = TypeVar("T")

_BLOCKS = {"encoder": ("attention", "feed_forward"), "decoder": ("attention", "cross", "feed_forward")}
_STATISTICS = "reduce", "norm"


def recognize(graph: ModelGraph) -> Description:
    """Raises `NotInSpecError`."""
    if other := next((node for node in graph.nodes if node.op in ("recurrent", "loop", "conv")), None):
        raise NotInSpecError(f"it has a {'convolution' if other.op == 'conv' else 'recurrence'}", other)
    probe, call = Probe(graph), graph.call
    encoder = _Stack(probe, "encoder", _stream(graph, SOURCE)[0], call.longest_source)
    stream, output = _stream(graph, WRITTEN)
    decoder = _Stack(probe, "decoder", stream, call.longest_target, memory=encoder.stream[-1])
    stacks = encoder, decoder
    output_table, output_scale, output_bias = _output_layer(probe, output, graph.logits)
    if len(output_table) != len(decoder.table):
        raise NotInSpecError("its output layer and its target's embeddings have other numbers of tokens")

    scale = decoder.scale if decoder.scale == encoder.scale else 1.0
    tables = {
        f"{role}_table": x.table if scale == x.scale else x.table * x.scale
        for role, x in (("source", encoder), ("target", decoder))
    }
    tables["output_table"] = output_table
    names = [next(name for name, other in tables.items() if torch.equal(x, other)) for x in tables.values()]
    parts = encoder.parts | decoder.parts
    norms = [part for part in parts.values() if isinstance(part, FoundNorm)]
    spec = ModelSpec(
        width=_alike("width", [x.table.shape[1] for x in stacks]),
        encoder=encoder.spec(names[0]),
        decoder=decoder.spec(names[1]),
        output_table=names[2],
        norm=_alike("kind of norm", [x.kind for x in norms]),
        norm_epsilon=_alike("norms' epsilon", [x.epsilon for x in norms]),
        norm_first=_alike("place of the norms", [x.norm_first for x in stacks]),
        activation=decoder.activations[0][0],
        gated=_alike("gating", [gated for x in stacks for _, gated in x.activations]),
        positions="absolute",
        position_range=call.longest_source,
        decoder_positions=call.longest_target,
        final_norm=any(name.endswith("final_norm") for name in parts),
        embedding_norm=_alike("embeddings' norm", [f"{x.side}.embedding_norm" in parts for x in stacks]),
        biases=any(isinstance(part, Affine) and bool(part.bias.any()) for part in parts.values()),
        embedding_scale=scale,
        output_scale=output_scale,
        output_bias=bool(output_bias.any()),
    )
    ends = {f"{name}.weight": tables[name] for name in names}
    ends |= {f"{x.side}.positions": x.positions for x in stacks}
    return Description(spec, _weights(spec, ends | {"output.bias": output_bias}, _Parts(parts)))


def _alike(what: str, values: Iterable[T]) -> T:
    found = list(dict.fromkeys(values))
    if len(found) != 1:
        raise NotInSpecError(f"its layers differ in the {what}" if found else "it has no norms")
    return found[0]


def _between(start: Node, ends: Iterable[Node]) -> list[Node]:
    """The nodes on the paths from `start` to the ends, in order, without `start`."""
    found = {start: None}
    for node in ancestors(ends, found):
        if any(x in found for x in node.inputs):
            found[node] = None
    return list(found)[1:]


def _on_every_path(start: Node, ends: Sequence[Node]) -> list[Node]:
    """From `start` to the inputs of `ends`, with `start`."""
    inside = [start, *_between(start, [end.inputs[0] for end in ends])]
    last_reader = {x: index for index, node in enumerate(inside) for x in node.inputs}
    last_reader |= {end.inputs[0]: len(inside) for end in ends}
    found, reach = [], 0
    for index, node in enumerate(inside):
        found += [node] if reach <= index else []
        reach = max(reach, last_reader.get(node, 0))
    return found


def _first_linears(start: Node, end: Node) -> list[Node]:
    """Those that `start` reaches without passing another."""
    after: set[Node] = set()
    found = []
    for node in _between(start, [end]):
        if not after.isdisjoint(node.inputs):
            after.add(node)
        elif node.op == "linear":
            after.add(node)
            found.append(node)
    return found


def _stream(graph: ModelGraph, side: str) -> tuple[list[Node], Node]:
    """From the lookup of the tokens to the input of the first matmul that is in no block, and that matmul."""
    lookups = [
        node
        for node in graph.nodes
        if node.op == "take" and node.dtype == FLOAT and node.inputs[0].op == "constant" and node["axis"] == 0
        if rearranged(node.inputs[1]).options.get("name") == side and node.inputs[0].rank == 2
    ]
    if len(lookups) != 1:
        raise NotInSpecError("it has no single embedding for each side")
    stream = _on_every_path(lookups[0], [nodes.reshape(graph.logits, graph.logits.shape)])
    for index, node in enumerate(stream):
        if node.op == "linear" or (side == SOURCE and node.is_of_decoder):
            return stream[:index], node
    raise NotInSpecError("it has no output layer")


def _output_layer(probe: Probe, layer: Node, logits: Node) -> tuple[torch.Tensor, float, torch.Tensor]:
    last = rearranged(logits)
    last = last.inputs[0] if last.op == "softmax" and last["log"] else last
    if any(node.op == "linear" for node in _between(layer, [last])) or any(
        x.op != "constant" for x in layer.inputs[1:]
    ):
        raise NotInSpecError("it has a matmul outside its layers", layer)
    scale, shift = probe.scale_and_shift(layer, last)
    if not agree(shift[0], shift[-1]):
        raise NotInSpecError("its output layer depends on the position", last)
    weight, *bias = (x["value"] for x in layer.inputs[1:])
    return weight, scale, (shift[0] + scale * sum(bias)).float()


@dataclass
class _Stack:
    probe: Probe
    side: str
    stream: list[Node]
    longest: int
    memory: Node | None = None
    parts: dict[str, Affine | FoundNorm] = field(default_factory=dict)
    heads: list[tuple[int, int]] = field(default_factory=list)  # each attention's number and size
    hidden: list[int] = field(default_factory=list)
    activations: list[tuple[Activation, bool]] = field(default_factory=list)  # with whether it is gated

    def __post_init__(self) -> None:
        kinds, stream = _BLOCKS[self.side], self.stream
        blocks = [pair for pair in pairwise(stream) if _first_linears(*pair)]
        if not blocks or len(blocks) % len(kinds):
            raise NotInSpecError(f"its {self.side} is no stack of the usual residual blocks", stream[-1])
        self._embedding(blocks[0][0])
        orders = []
        for index, ((x, y), following) in enumerate(zip(blocks, [*blocks[1:], stream[-1:]], strict=True)):
            kind = kinds[index % len(kinds)]
            name, fed = (
                f"{self.side}.{index // len(kinds)}.{kind}",
                _on_every_path(x, _first_linears(x, y))[-1],
            )
            (self._feed_forward if kind == "feed_forward" else self._attention)(name, x, fed, y)
            before, after = self._norms(x, fed), self._norms(y, following[0])
            if index == len(blocks) - 1 and len(before + after) == 2 and after:
                self.parts[f"{self.side}.final_norm"] = after.pop()
            if len(before + after) != 1:
                raise NotInSpecError("a block has other than one norm", y)
            self.parts[f"{name}.norm"] = (before + after)[0]
            orders.append(bool(before))
        self.layers, self.norm_first = len(blocks) // len(kinds), _alike("place of the norms", orders)

    def spec(self, table: str) -> StackSpec:
        heads, hidden = _alike("heads", self.heads), _alike("feed-forward size", self.hidden)
        activation = _alike("activation", self.activations)[0]
        return StackSpec(self.layers, *heads, hidden, len(self.table), table, activation)

    def _embedding(self, end: Node) -> None:
        lookup = placed = self.stream[0]
        for node in self.stream[1 : self.stream.index(end) + 1]:
            if any(x.op in _STATISTICS for x in _between(placed, [node])):
                break
            placed = node
        self.table = lookup.inputs[0]["value"]
        self.scale, positions = self.probe.scale_and_shift(lookup, placed, self.longest)
        self.positions = positions.float()
        if len(found := self._norms(placed, end)) > 1:
            raise NotInSpecError("its embeddings have two norms", end)
        self.parts |= {f"{self.side}.embedding_norm": x for x in found}

    def _norms(self, x: Node, y: Node) -> list[FoundNorm]:
        """None, one or two."""
        probe = self.probe
        if probe.is_same(x, y):
            return []
        # Two are looked for first: without gains, they would pass for one with another epsilon.
        for middle in _on_every_path(x, [nodes.reshape(y, y.shape)])[-2:0:-1]:
            if (second := probe.norm(middle, y)) and (first := probe.norm(x, middle)):
                return [first, second]
        if found := probe.norm(x, y):
            return [found]
        raise NotInSpecError("it has a norm or a factor that a usual Transformer lacks", y)

    def _attention(self, name: str, x: Node, fed: Node, y: Node) -> None:
        """Heads may be worked out together, or one by one."""
        inside, is_cross = _between(x, [y]), name.endswith("cross")
        products, attended = (
            [node for node in inside if node.op == "matmul"],
            self.memory if is_cross else fed,
        )
        assert attended
        pairs = [(a, b) for a in products for b in products if a in ancestors(b.inputs[:1], {x})]
        if not pairs or 2 * len(pairs) != len(products):
            raise NotInSpecError("a block is not the attention that a usual Transformer has there", y)
        if any(attended not in ancestors(node.inputs[1:], {x} - {attended}) for node in products):
            raise NotInSpecError("attention reads its keys or values from elsewhere", y)
        found: dict[str, list[Affine]] = {"q": [], "k": [], "v": []}
        for scores, mixed in pairs:
            size = _alike("head size", [scores.inputs[0].shape[-1], mixed.shape[-1]])
            causal = self.side == "decoder" and not is_cross
            factor = self.probe.attention_scale(scores, mixed.inputs[0], causal) * size**0.5
            query = self.probe.affine([fed], _for_each_head(scores, 0))
            found["q"].append(Affine(query.weight * factor, query.bias * factor))
            found["k"].append(self.probe.affine([attended], _for_each_head(scores, 1)))
            found["v"].append(self.probe.affine([attended], _for_each_head(mixed, 1)))
        self.parts |= {f"{name}.{role}": Affine.stacked(parts) for role, parts in found.items()}
        self.parts[f"{name}.out"] = out = self.probe.affine([mixed for _, mixed in pairs], y, skip=x)
        self.heads += [(out.weight.shape[1] // mixed.shape[-1], mixed.shape[-1]) for _, mixed in pairs]

    def _feed_forward(self, name: str, x: Node, fed: Node, y: Node) -> None:
        first = _first_linears(x, y)
        last = [node for node in _between(x, [y]) if node.op in ("linear", "matmul") and node not in first]
        if len(last) != 1 or last[0].op != "linear":
            raise NotInSpecError("a block is not the feed-forward that a usual Transformer has there", y)
        hidden = last[0].inputs[0]
        activation, gate = self.probe.activation(first, hidden)
        whole = Affine.stacked([self.probe.affine([fed], node) for node in first])
        for role, half in (("in", None),) if gate is None else (("gate", gate), ("in", 1 - gate)):
            rows = (
                slice(None) if half is None else slice(half * width_of(hidden), (half + 1) * width_of(hidden))
            )
            self.parts[f"{name}.{role}"] = Affine(whole.weight[rows], whole.bias[rows])
        self.parts[f"{name}.out"] = self.probe.affine([hidden], y, skip=x)
        self.hidden.append(width_of(hidden))
        self.activations.append((activation, gate is not None))


def _for_each_head(product: Node, operand: int) -> Node:
    """Heads that share their keys and values each get a copy."""
    x = product.inputs[operand]
    return nodes.expand(x, (*product.shape[:-2], *x.shape[-2:]))


class _Parts(State):
    def __init__(self, parts: dict[str, Affine | FoundNorm]) -> None:
        self.parts = parts

    def take(self, name: str, *shape: int) -> Floats:
        part, _, kind = name.rpartition(".")
        tensor: Floats = getattr(self.parts[part], kind).numpy()
        return tensor.reshape(shape)


def _weights(spec: ModelSpec, ends: dict[str, torch.Tensor], state: _Parts) -> Weights:
    names = LayerNames(
        layer="{stack}.{layer}.",
        attention=("attention.q", "attention.k", "attention.v", "attention.out"),
        attention_norm="attention.norm",
        cross=("cross.q", "cross.k", "cross.v", "cross.out"),
        cross_norm="cross.norm",
        expand=("feed_forward.gate", "feed_forward.in")[not spec.gated :],
        contract="feed_forward.out",
        feed_forward_norm="feed_forward.norm",
    )
    yield from ((name, x.numpy()) for name, x in ends.items() if name != "output.bias" or spec.output_bias)
    yield from layer_weights(state, spec, names)
    for name in state.parts:
        if name.endswith(("embedding_norm", "final_norm")):
            yield from norm(state, spec, name, name)
