"""What a part of the graph computes, found by feeding it numbers, however it is written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, TypeAlias

import torch
from torch.nn import functional

from seqedge.exporters.capture.evaluation import evaluate, shape_at
from seqedge.exporters.capture.graph import ModelGraph
from seqedge.exporters.capture.nodes import Node, count
from seqedge.exporters.capture.sizes import BATCH, SOURCE_LENGTH, TARGET_LENGTH, Sizes, value_at
from seqedge.runtime.bundle.spec import Activation, Norm

Rows: TypeAlias = torch.Tensor  # float64 [positions, features]: a node's value for one sentence

_ACTIVATIONS: dict[Activation, Callable[[Rows], Rows]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "swish": functional.silu,
}
_NORMS: dict[Norm, Callable[[Rows, float], Rows]] = {
    "layer": lambda x, epsilon: functional.layer_norm(x, x.shape[1:], eps=epsilon),
    "rms": lambda x, epsilon: x / (x.square().mean(1, keepdim=True) + epsilon).sqrt(),
    "deviation": lambda x, epsilon: (x - x.mean(1, keepdim=True)) / (x.std(1, keepdim=True) + epsilon),
}
_ROWS = 4  # of a trial; every model has as many positions


class NotInSpecError(Exception):
    """Why a model is no Transformer that the spec can express."""

    def __init__(self, reason: str, node: Node | None = None) -> None:
        super().__init__(f"{reason} ({node.place})" if node and node.place else reason)


@dataclass(frozen=True)
class Affine:
    weight: torch.Tensor  # [outputs, inputs]
    bias: torch.Tensor

    @classmethod
    def stacked(cls, parts: Sequence["Affine"]) -> "Affine":
        return cls(torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts]))


@dataclass(frozen=True)
class FoundNorm:
    kind: Norm
    epsilon: float
    weight: torch.Tensor
    bias: torch.Tensor


def width_of(node: Node) -> int:
    return int(value_at(count(node.shape), Sizes(1, 1, 1)))


def agree(found: torch.Tensor, expected: torch.Tensor) -> bool:
    """Constants were rounded to float32, which is all the difference that there may be."""
    margin = 1e-5 * expected.abs() + 1e-6 * expected.abs().max()
    return found.shape == expected.shape and bool(((found - expected).abs() <= margin).all())


@dataclass(frozen=True)
class Probe:
    graph: ModelGraph
    _chance: torch.Generator = field(default_factory=lambda: torch.Generator().manual_seed(0))

    def noise(self, *shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=self._chance, dtype=torch.float64)

    def value(self, output: Node, sizes: Sizes, given: Mapping[Node, torch.Tensor]) -> torch.Tensor:
        fed = self.graph.fed(*self.graph.call.tokens(sizes))
        try:
            return evaluate([output], sizes, {**fed, **given})[output].double()
        except (RuntimeError, IndexError) as error:  # a trial may have more rows than a table has positions
            raise NotInSpecError(
                "a layer depends on the position, as with rotary positions", output
            ) from error

    def run(self, output: Node, given: Mapping[Node, Rows]) -> Rows:
        length = len(next(iter(given.values())))
        sizes, values = Sizes(1, length, length), {}
        for node, rows in given.items():
            shape, axis = shape_at(node, sizes), _time_axis(node)
            values[node] = rows.reshape(shape.pop(axis), *shape).movedim(0, axis)
        return self.value(output, sizes, values).movedim(_time_axis(output), 0).reshape(length, -1)

    def affine(self, inputs: Sequence[Node], output: Node, skip: Node | None = None) -> Affine:
        """The output as a matmul of the inputs side by side, plus the node `skip` if there is one."""
        widths = [width_of(node) for node in inputs]

        def run(rows: Rows, scale: float) -> Rows:
            skipped = {skip: scale * self.noise(len(rows), width_of(skip))} if skip else {}
            given = dict(zip(inputs, rows.split(widths, 1), strict=True))
            return self.run(output, given | skipped) - sum(skipped.values())

        # Row 0 is zeros, and gives the bias. Each of the others gives a column of the weight.
        found = run(functional.pad(torch.eye(sum(widths), dtype=torch.float64), (0, 0, 1, 0)), 0)
        weight, bias, trial = (found[1:] - found[0]).T, found[0], 30 * self.noise(_ROWS, sum(widths))
        if not agree(run(trial, 1), trial @ weight.T + bias):
            raise NotInSpecError("a projection does more than a matmul, as with rotary positions", output)
        return Affine(weight.float(), bias.float())

    def scale_and_shift(self, x: Node, output: Node, length: int = _ROWS) -> tuple[float, Rows]:
        """The output as one number times `x`, plus something for each position."""
        trial = 30 * self.noise(length, width_of(x))
        shift, found = self.run(output, {x: torch.zeros_like(trial)}), self.run(output, {x: trial})
        scale = (
            float(((found - shift) * trial).sum() / trial.square().sum()) if found.shape == trial.shape else 0
        )
        if not scale or not agree(found, scale * trial + shift):
            raise NotInSpecError("it has a step that a usual Transformer lacks", output)
        return float(f"{scale:.9g}"), shift

    def is_same(self, x: Node, output: Node) -> bool:
        trial = 30 * self.noise(_ROWS, width_of(x))
        return agree(self.run(output, {x: trial}), trial)

    def norm(self, x: Node, output: Node) -> FoundNorm | None:
        """Epsilon has no effect on a huge input, which so gives the gain. A small one then gives epsilon."""
        trial = self.noise(_ROWS, width_of(x)) + 0.5
        scales = 1e15, -1e15, 1e-4, 1e-7, 1.0
        found = [self.run(output, {x: trial * scale}) for scale in scales]
        if found[0].shape != trial.shape:
            return None
        bias = (found[0] + found[1]).mean(0) / 2
        huge, small = (found[0] - bias)[0], (found[2] - bias)[0]
        for kind, normalized in _NORMS.items():
            unit = normalized(trial, 0.0)
            gain = ((found[0] - bias) * unit).sum(0) / unit.square().sum(0)
            spread = 1e-4 * (trial[0].max() - trial[0].min()) / (unit[0].max() - unit[0].min())
            shrunk = huge.norm() / small.norm()
            epsilon = spread * (shrunk - 1) if kind == "deviation" else spread**2 * (shrunk**2 - 1)
            epsilon = max(float(f"{epsilon:.6g}"), 1e-30)
            shift = bias * (kind != "rms")
            if all(
                agree(y, normalized(trial * s, epsilon) * gain + shift)
                for s, y in zip(scales, found, strict=True)
            ):
                return FoundNorm(kind, epsilon, gain.float(), shift.float())
        return None

    def activation(self, inputs: Sequence[Node], output: Node) -> tuple[Activation, Literal[0, 1] | None]:
        """With the half of the inputs that gates the other, if one does."""
        widths = [width_of(node) for node in inputs]
        trial = self.noise(_ROWS, sum(widths)) * torch.tensor([[0.3], [1], [3], [100]])
        found = self.run(output, dict(zip(inputs, trial.split(widths, 1), strict=True)))
        halves = trial.chunk(2, 1)
        for name, function in _ACTIVATIONS.items():
            if all(map(agree, found, function(trial))):
                return name, None
            for gate in (0, 1) if sum(widths) == 2 * width_of(output) else ():
                if all(map(agree, found, function(halves[gate]) * halves[1 - gate])):
                    return name, gate
        raise NotInSpecError("its activation is none of ReLU, GELU and SiLU", output)

    def attention_scale(self, scores: Node, weights: Node, causal: bool) -> float:
        """The factor of the scores, if nothing but that and the usual mask comes before their softmax."""
        call = self.graph.call
        sizes = Sizes(1, call.longest_source, call.longest_target)
        trial = self.noise(*shape_at(scores, sizes))
        found = self.value(weights, sizes, {scores: trial})
        if found.numel() == trial.numel():
            last, given = (x.flatten()[-trial.shape[-1] :] for x in (found, trial))
            scale = float(last.log().std() / given.std())
            hidden = torch.ones(trial.shape[-2:], dtype=torch.bool).triu(1) & causal
            if agree(found.reshape(trial.shape), (trial * scale).masked_fill(hidden, -torch.inf).softmax(-1)):
                return scale
        raise NotInSpecError("its attention has a bias or a mask of its own", weights)


def _time_axis(node: Node) -> int:
    axes = node.axes_with(SOURCE_LENGTH) + node.axes_with(TARGET_LENGTH)
    if len(axes) != 1 or node.shape[axes[0]].subs(BATCH, 1) not in (SOURCE_LENGTH, TARGET_LENGTH):
        raise NotInSpecError("a layer doesn't keep one vector for each token", node)
    return axes[0]
