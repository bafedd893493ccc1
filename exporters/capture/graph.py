"""A model's call as one graph for all sizes, refused where a cache would change its result."""

import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import torch

from seqedge.exporters.capture.evaluation import Values, evaluate
from seqedge.exporters.capture.loops import rolled_up
from seqedge.exporters.capture.merging import merged
from seqedge.exporters.capture.nodes import SOURCE, WRITTEN, CaptureError, Node, ancestors, rebuilt
from seqedge.exporters.capture.recording import Forward, OtherBranch, record, refuse_unknown
from seqedge.exporters.capture.sizes import BATCH, Sizes, divided, value_at

Draw = Callable[[int, int], torch.Tensor]  # random tokens, [rows, length]

# No two sizes of a sample are equal, and no size is 1, which PyTorch would broadcast or squeeze.
_SAMPLES = (3, 7, 5), (2, 11, 6), (5, 6, 7), (4, 13, 9), (3, 10, 4), (2, 19, 11), (2, 37, 5)
MIXES_ROWS = "it mixes the rows of a batch, which must not affect each other."
_SEES_AHEAD = (
    "its decoder sees the future: the logits of a token change with the tokens after it. "
    "If training gave it a causal mask, make that mask in `forward`."
)
_FAR = 10_000  # beyond any bound that a model compares its activations with
_DEEPEST_GRAPH = 200_000  # calls of Python's, as the graph is walked by recursion


@dataclass(frozen=True)
class Call:
    """What is known of a model before its graph is."""

    forward: Forward
    source: Draw
    written: Draw
    longest_source: int
    longest_target: int

    def clipped(self, batch: int, source: int, target: int) -> Sizes:
        def within(length: int, longest: int) -> int:
            return length if length <= longest else longest - length % max(longest // 2, 2)

        return Sizes(batch, within(source, self.longest_source), within(target, self.longest_target))

    def tokens(self, sizes: Sizes) -> tuple[torch.Tensor, torch.Tensor]:
        return self.source(sizes.batch, sizes.source), self.written(sizes.batch, sizes.target)


@dataclass(frozen=True)
class ModelGraph:
    call: Call
    logits: Node

    @cached_property
    def nodes(self) -> list[Node]:
        return ancestors([self.logits])

    def fed(self, source: torch.Tensor, written: torch.Tensor) -> Values:
        ids = {SOURCE: source, WRITTEN: written}
        return {node: ids[node["name"]] for node in self.nodes if node.op == "input"}

    def values(self, source: torch.Tensor, written: torch.Tensor) -> Values:
        return evaluate(
            [self.logits], Sizes(len(source), source.shape[1], written.shape[1]), self.fed(source, written)
        )

    @cached_property
    def unsettled(self) -> set[Node]:
        """The nodes whose values for the tokens so far change when more tokens follow."""
        source, written = self.call.tokens(self.call.clipped(1, 7, 7))
        early, late = self.values(source, written[:, :-2]), self.values(source, written)
        return {node for node in early if node.is_of_decoder and not _starts_with(late[node], early[node])}

    @cached_property
    def swayed(self) -> set[Node]:
        """The nodes whose values for a row change when another row follows."""
        source, written = self.call.tokens(self.call.clipped(2, 5, 5))
        alone, both = self.values(source[:1], written[:1]), self.values(source, written)
        return {node for node in alone if node.depends and not _starts_with(both[node], alone[node])}

    def rows_apart(self, node: Node) -> int:
        """On an axis that joins the batch with others, such as the heads: from one row to the next."""
        axis, sizes = node.axes_with(BATCH)[0], self._alike[0]
        others = value_at(divided(node.shape[axis], BATCH), sizes)
        for apart in range(others, 1, -1):
            if others % apart == 0 and node in self._alike[1]:
                by_row = self._alike[1][node].movedim(axis, 0).unflatten(0, (-1, sizes.batch, apart))
                if _starts_with(by_row[:, 0], by_row[:, 1]):
                    return apart
        return 1 if node in self._alike[1] else int(others)

    @cached_property
    def _alike(self) -> tuple[Sizes, Values]:
        """The values for a batch of two equal rows."""
        sizes = self.call.clipped(2, 5, 5)
        return sizes, self.values(*(ids[:1].expand(2, -1) for ids in self.call.tokens(sizes)))


def samples_to_try(call: Call) -> Iterator[list[Sizes]]:
    """Recordings must agree in their operations, and a model may take a shortcut at some lengths.

    Then other lengths may all go the long way round, which is mostly right for every length.
    """
    longest_source, longest_target = call.longest_source, call.longest_target
    usual = [*_SAMPLES, (2, longest_source, 6), (2, 9, longest_target)]
    yield [call.clipped(*sample) for sample in usual]
    # A source may be padded to whole blocks, unless it fills them.
    odd = (call.clipped(*sample) for sample in usual)
    yield [sizes._replace(source=max((sizes.source - 1) | 1, 3)) for sizes in odd]
    # A sliding window needs no mask for what is shorter than itself.
    spans = max(longest_source // 8, 2), max(longest_target // 8, 2)
    yield [
        Sizes(2 + rows % 2, longest_source - source % spans[0], longest_target - target % spans[1])
        for rows, source, target in (*_SAMPLES, (2, 0, 0))
    ]


def capture(call: Call, samples: Sequence[Sizes]) -> ModelGraph:
    recordings = [record(call.forward, *call.tokens(sizes)) for sizes in samples]
    refuse_unknown(recordings[0].logits)
    _refuse_chance(call)
    tried: set[str] = set()
    for recording, sizes in zip(recordings, samples, strict=True):
        for place in sorted(recording.branches.keys() - tried):
            _refuse_branch(call, place, recording.branches[place], sizes)
        tried.update(recording.branches)
    with deep_recursion():
        logits = rebuilt([recording.logits for recording in recordings])
        graph = ModelGraph(call, merged(rolled_up(logits, samples), samples))
    _refuse_changed(graph.logits, graph.unsettled, _SEES_AHEAD)
    _refuse_changed(graph.logits, graph.swayed, MIXES_ROWS)
    _refuse_lagging(call)
    return graph


@contextmanager
def deep_recursion() -> Iterator[None]:
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, _DEEPEST_GRAPH))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


def _refuse_branch(call: Call, place: str, answer: float, sizes: Sizes) -> None:
    """A graph has only the branch that was taken. That is right if the others raise, or give the same."""
    changes: list[Callable[[float], float]] = [lambda x: x + _FAR, lambda x: x - _FAR]
    fault = "it uses a Python number that follows from a tensor's values, as by .item()."
    if isinstance(answer, bool):
        changes = [operator.not_]
        fault = "it branches on a tensor's value, and a graph would keep one branch for ever."
    with torch.inference_mode():
        tokens = call.tokens(sizes)
        expected = call.forward(*tokens)
        for change in changes:
            try:
                with OtherBranch(place, change):
                    other = call.forward(*tokens)
            except Exception:  # an assert, or the model's own error
                continue
            if other.shape != expected.shape or not torch.allclose(other, expected, atol=1e-5):
                raise CaptureError(place, f"{fault} Compute with tensors, such as by torch.where.")


def _refuse_changed(logits: Node, changed: set[Node], fault: str) -> None:
    """Names the place from which a change reaches the logits."""
    node, place = logits, logits.place
    if node in changed:
        while earlier := [x for x in node.inputs if x in changed]:
            node, place = earlier[0], earlier[0].place or place
        raise CaptureError(place, fault)


def _refuse_chance(call: Call) -> None:
    tokens = call.tokens(call.clipped(2, 5, 12))
    if not _starts_with(call.forward(*tokens), call.forward(*tokens)):
        raise CaptureError(
            "",
            "it gives other logits when it is called again. Always feed it the given target, as with a "
            "teacher forcing ratio of 1.",
        )


def _refuse_lagging(call: Call) -> None:
    source, written = call.tokens(call.clipped(8, 5, 5))
    others = torch.cat([written[:, :-1], written[:, -1:].roll(1, 0)], 1)
    if not torch.equal(written, others) and torch.equal(
        call.forward(source, written), call.forward(source, others)
    ):
        raise CaptureError(
            "",
            "its logits ignore the last token of `written`. Those at each place must be for the token that "
            "follows it. If the model shifts its target by itself, undo that in `forward`.",
        )


def _starts_with(whole: torch.Tensor, start: torch.Tensor) -> bool:
    part = whole[tuple(map(slice, start.shape))]
    return part.shape == start.shape and bool(
        torch.allclose(part.double(), start.double(), rtol=1e-6, atol=1e-7, equal_nan=True)
    )
