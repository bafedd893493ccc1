"""Rolling up a Python loop over the tokens, which a recording holds once for each token.

A loop shows as a `cat` of as many parts as there are tokens. Its parts are followed back side by side:
what is the same node in all of them lies outside the loop, what is the same operation is the loop's body,
and what an earlier round made is carried over.

    loop     its inputs are one round's output, and then each `carried` node with its next value
    carried  its input is its first value
    item     the slice of its input at `start` plus `stride` times the round's number
    step     the round's number
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from operator import or_

from seqedge.exporters.capture import nodes
from seqedge.exporters.capture.nodes import (
    INT,
    SOURCE,
    STEP,
    WRITTEN,
    CaptureError,
    Node,
    ancestors,
    cat,
    elementwise,
    put,
    rebuilt,
)
from seqedge.exporters.capture.sizes import Sizes

_Form = tuple[
    str, int, int
]  # a loop's place, its side, and how many more rounds it has than that side tokens

_FEWEST_ROUNDS = 3
_IRREGULAR = (
    "a loop does something else from one token to the next, or reads a list that grows. "
    "Write the step on whole tensors, or give it to export_autoregressive."
)


def rolled_up(logits: Sequence[Node], samples: Sequence[Sizes]) -> list[Node]:
    """The same call in several recordings."""
    joined = [rebuilt([root], _joined)[0] for root in logits]
    surplus = [
        {form for node in ancestors([root]) for form in _forms(node, sizes)}
        for root, sizes in zip(joined, samples, strict=True)
    ]
    loops = set.intersection(*surplus)
    return [_Roller(loops, sizes).roll(root) for root, sizes in zip(joined, samples, strict=True)]


def _forms(node: Node, sizes: Sizes) -> set[_Form]:
    lengths = (sizes.source, sizes.target) if node.op == "cat" else ()
    return {(node.place, side, len(node.inputs) - length) for side, length in enumerate(lengths)}


def _joined(node: Node) -> Node:
    """Outputs that are gathered by `outputs[t] = y`, or by `cat([outputs, y])`, as one `cat`."""
    earlier = node.inputs[0] if node.inputs else node
    if node.op not in ("cat", "put") or earlier.op != node.op or earlier["axis"] != node["axis"]:
        return node
    axis = node["axis"]
    if node.op == "cat":
        flat = *earlier.inputs, *node.inputs[1:]
        return node.on(part for part in flat if part.shape[axis]) if earlier.place == node.place else node
    (base, written), new = earlier.inputs, node.inputs[1]
    if new.shape[axis] != 1 or node["start"] != earlier["start"] + written.shape[axis]:
        return node
    if earlier["stride"] != 1 or earlier.place != node.place:
        return node
    parts = cat(
        [*(written.inputs if written.shape[axis] > 1 and written.op == "cat" else [written]), new], axis
    )
    whole = put(base, parts, earlier)
    parts.place = whole.place = node.place
    return whole


def _unstacked(root: Node, length: int) -> Iterator[tuple[Node, ...]]:
    """In a loop over the source that keeps only its last state: each value that leaves it, in every round.

    A node's round shows in the tokens that it has read, and its part in the round in how it uses the newest.
    """
    every, tokens = ancestors([root]), defaultdict(list)
    for node in every:
        if (
            node.op == "slice"
            and SOURCE in node.depends
            and not node.is_of_decoder
            and node.shape[node["axis"]] == 1
        ):
            tokens[node.inputs, node["axis"]].append(node)
    for items in (items for items in tokens.values() if len(items) == length > _FEWEST_ROUNDS):
        for direction in (1, -1):
            read = {
                item: 1 << index
                for index, item in enumerate(sorted(items, key=lambda x: direction * x["start"]))
            }
            parts: dict[Node, int] = dict.fromkeys(items, 0)
            rounds: dict[int, dict[int, Node]] = defaultdict(dict)
            for node in every:
                if node not in read:
                    read[node] = reduce(or_, (read[x] for x in node.inputs), 0)
                    newest = read[node].bit_length()
                    uses = (parts[x] if read[x].bit_length() == newest else None for x in node.inputs)
                    weights = node.inputs[1:] if node.op == "linear" else ()
                    parts[node] = hash((node.op, node.shape, *uses, weights, newest and str(node.options)))
                    if newest and read[node] == (1 << newest) - 1:
                        rounds[parts[node]][newest] = node
            whole = {x[length]: x for x in rounds.values() if len(x) == length}
            for last in dict.fromkeys(
                x for node in every if node not in whole for x in node.inputs if x in whole
            ):
                yield tuple(whole[last][index + 1] for index in range(length))


class _Outside:
    """Holds the nodes that are in no loop's body."""

    def __contains__(self, node: object) -> bool:
        return isinstance(node, Node) and STEP not in node.depends


@dataclass
class _Roller:
    loops: set[_Form]
    sizes: Sizes
    _body: dict[tuple[object, ...], Node] = field(default_factory=dict)  # by the first two of a series
    _following: dict[Node, tuple[Node, ...]] = field(default_factory=dict)
    _first_round: set[Node] = field(default_factory=set)
    _rounds: int = 0
    _last_round: dict[Node, Node] = field(default_factory=dict)  # and what stands for it in the body
    _last_values: dict[Node, Node] = field(default_factory=dict)

    def roll(self, root: Node) -> Node:
        root = rebuilt(rebuilt([root], self._rolled), replaced=self._last_values)[0]
        for series in _unstacked(root, self.sizes.source):
            self._first_round, self._rounds = set(ancestors(series[:1])), len(series)
            self._keep_last(series[-1], self._round(series))
        return rebuilt([root], replaced=self._last_values)[0]

    def _keep_last(self, last: Node, inside: Node) -> None:
        every = self._loop(nodes.unsqueeze(inside, 0), 0, last.place)
        self._last_values[last] = nodes.squeeze(nodes.narrow(every, 0, self._rounds - 1, 1), 0)

    def _rolled(self, node: Node) -> Node:
        if self.loops.isdisjoint(_forms(node, self.sizes)):
            return node
        axis, parts = node["axis"], node.inputs
        if len(parts) < _FEWEST_ROUNDS or parts[0].shape[axis] != 1:
            raise CaptureError(node.place, _IRREGULAR)
        backwards = len(ancestors(parts[:1])) > len(ancestors(parts[-1:]))
        parts = parts[::-1] if backwards else parts
        self._first_round, self._rounds, self._last_round = set(ancestors(parts[:1])), len(parts), {}
        loop = self._loop(self._round(parts), axis, node.place)
        if WRITTEN not in loop.depends:  # an encoder's last state is read beside its outputs
            for last, inside in list(self._last_round.items()):
                self._keep_last(last, inside)
        return nodes.flip(loop, axis) if backwards else loop

    def _loop(self, output: Node, axis: int, place: str) -> Node:
        inputs = [output]
        while waiting := [
            x for x in ancestors(inputs, _Outside()) if x in self._following and x not in inputs[1::2]
        ]:
            inputs += [waiting[0], self._round(self._following[waiting[0]])]
        shape = output.resized(axis, self._rounds)
        return Node("loop", tuple(inputs), shape, output.dtype, {"axis": axis}, place)

    def _round(self, series: tuple[Node, ...], first: int = 0) -> Node:
        """The node of the body that stands for these nodes, one from each round from the `first` on."""
        if len(series) < 2:
            raise CaptureError(series[0].place, _IRREGULAR)
        if len(set(series)) == 1:
            return series[0]
        if (key := (first, *series[:2])) not in self._body:
            self._body[key] = self._new(series, first)
        if first + len(series) == self._rounds:
            self._last_round[series[-1]] = self._body[key]
        return self._body[key]

    def _new(self, series: tuple[Node, ...], first: int) -> Node:
        head, second = series[0], series[1 - first]  # the latter is of the second round
        if any(node.shape != head.shape for node in series) or second.op == "constant":
            raise CaptureError(second.place, _IRREGULAR)
        if second in self._first_round:
            start = nodes.full(head.shape, 0, head.dtype) if first else head
            carried = Node(
                "carried", (start,), head.shape, head.dtype, {"number": len(self._following)}, second.place
            )
            self._following[carried] = series[1 - first :]
            return carried
        if (stride := _stride(series, "slice", "start")) and len({x.inputs for x in series}) == 1:
            options = {"axis": head["axis"], "start": head["start"] - first * stride, "stride": stride}
            if options["start"] >= 0:
                return Node("item", head.inputs, head.shape, head.dtype, options, head.place)
            earlier = nodes.pad(head.inputs[0], head["axis"], -options["start"], 0)
            return Node("item", (earlier,), head.shape, head.dtype, options | {"start": 0}, head.place)
        step = Node("step", (), (), INT)
        if _stride(series, "scalar", "value") == 1:
            return elementwise("Add", step, head["value"] - first, dtype=head.dtype)
        forms = [(x.op, [y.shape for y in x.inputs], x.options) for x in series]
        if head.inputs and all(form == forms[0] for form in forms):
            return head.on(
                [self._round(inputs, first) for inputs in zip(*(x.inputs for x in series), strict=True)]
            )
        if first:
            raise CaptureError(second.place, _IRREGULAR)
        # The first round goes another way, as where a state starts as None.
        return elementwise("Where", elementwise("Equal", step, 0), head, self._round(series[1:], 1))


def _stride(series: Sequence[Node], op: str, option: str) -> int | None:
    """By how much the option grows in each round, if it does so evenly."""
    if any(x.op != op for x in series):
        return None
    strides = {later[option] - earlier[option] for earlier, later in pairwise(series)}
    return strides.pop() if len(strides) == 1 else None
