"""What a family says about a checkpoint, and the renaming of layer weights that all families share."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from seqedge.exporters.checkpoint.state import State
from seqedge.runtime.manifest import Route, TokenizerSettings
from seqedge.runtime.spec import Activation, ModelSpec
from seqedge.runtime.tensors import Floats

Weights = Iterator[tuple[str, Floats]]

ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "swish": "swish",
    "silu": "swish",
}


@dataclass(frozen=True)
class Description:
    spec: ModelSpec
    weights: Weights  # under our names, read as they are asked for
    routes: tuple[Route, ...]
    tokenizer: TokenizerSettings
    tokenizer_files: Mapping[str, bytes]


@dataclass(frozen=True)
class LayerNames:
    """A layer's modules in the checkpoint. `{stack}`, `{layer}` and `{block}` are filled in."""

    layer: str
    attention: tuple[str, str, str, str]  # query, key, value, output
    attention_norm: str
    cross: tuple[str, str, str, str]
    cross_norm: str
    expand: tuple[str, ...]  # the gate first, where there is one
    contract: str
    feed_forward_norm: str


def layer_weights(state: State, spec: ModelSpec, names: LayerNames) -> Weights:
    """Products that share an input are fused: Q, K and V; a gate and its value; all layers' source keys."""
    width, keys, values = spec.width, [], []
    for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        inner = stack.attention_width
        for layer in range(stack.layers):
            ours, block = f"{side}.{layer}", 1 if side == "encoder" else 2

            def named(*modules: str, side: str = side, layer: int = layer, block: int = block) -> list[str]:
                return [(names.layer + name).format(stack=side, layer=layer, block=block) for name in modules]

            yield from norm(state, spec, f"{ours}.attention.norm", *named(names.attention_norm))
            yield from _linear(state, spec, f"{ours}.attention.in", named(*names.attention[:3]), inner, width)
            yield from _linear(state, spec, f"{ours}.attention.out", named(names.attention[3]), width, inner)
            if side == "decoder":
                query, key, value, out = named(*names.cross)
                keys.append(key)
                values.append(value)
                yield from norm(state, spec, f"{ours}.cross.norm", *named(names.cross_norm))
                yield from _linear(state, spec, f"{ours}.cross.in", [query], inner, width)
                yield from _linear(state, spec, f"{ours}.cross.out", [out], width, inner)
            hidden = stack.feed_forward
            yield from norm(state, spec, f"{ours}.feed_forward.norm", *named(names.feed_forward_norm))
            yield from _linear(state, spec, f"{ours}.feed_forward.in", named(*names.expand), hidden, width)
            yield from _linear(state, spec, f"{ours}.feed_forward.out", named(names.contract), width, hidden)
    yield from _linear(state, spec, "source.keys", keys, spec.decoder.attention_width, width)
    yield from _linear(state, spec, "source.values", values, spec.decoder.attention_width, width)


def norm(state: State, spec: ModelSpec, ours: str, theirs: str) -> Weights:
    yield f"{ours}.gain", state.take(f"{theirs}.weight", spec.width)
    if spec.norm == "layer":
        yield f"{ours}.bias", state.take(f"{theirs}.bias", spec.width)


@dataclass(frozen=True)
class Tables:
    """The three roles of an embedding table. Roles whose weights are equal share one name."""

    source: str
    target: str
    output: str
    stored: Mapping[str, str]  # our name -> the checkpoint's

    def weights(self, state: State, spec: ModelSpec) -> Weights:
        for ours, theirs in self.stored.items():
            stack = spec.encoder if ours == self.source else spec.decoder
            yield f"{ours}.weight", state.take(theirs, stack.vocabulary, spec.width)


def find_tables(state: State, source: Iterable[str], target: Iterable[str], output: Iterable[str]) -> Tables:
    """Each role lists the names that its weight may have been saved under, its own first."""
    stored: dict[str, str] = {}
    roles = []
    for role, names in (("source", tuple(source)), ("target", tuple(target)), ("output", tuple(output))):
        theirs = state.first(*names)
        state.ignore(*names)
        equal = next((ours for ours, other in stored.items() if state.same(theirs, other)), None)
        roles.append(equal or f"{role}_table")
        stored.setdefault(roles[-1], theirs)
    return Tables(roles[0], roles[1], roles[2], stored)


def _linear(
    state: State, spec: ModelSpec, ours: str, modules: list[str], outputs: int, inputs: int
) -> Weights:
    yield (
        f"{ours}.weight",
        np.concatenate([state.take(f"{name}.weight", outputs, inputs) for name in modules]),
    )
    if spec.biases:
        yield f"{ours}.bias", np.concatenate([state.take(f"{name}.bias", outputs) for name in modules])
