"""PyTorch's Transformer layers as our spec and weights. What those can't express is refused by name."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from seqedge.exporters.checkpoint.state import State
from seqedge.exporters.families.description import LayerNames, Weights, layer_weights, norm
from seqedge.runtime.bundle.spec import Activation, ModelSpec, StackSpec
from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.errors import CheckpointError

T = TypeVar("T")

OTHER_ROUTE = "export_autoregressive takes any model."

_ACTIVATIONS: dict[Activation, Callable[[torch.Tensor], torch.Tensor]] = {
    "relu": nn.functional.relu,
    "gelu": nn.functional.gelu,
    "gelu_tanh": partial(nn.functional.gelu, approximate="tanh"),
    "swish": nn.functional.silu,
}
_NAMES = LayerNames(
    layer="{stack}.{layer}.",
    attention=("self_attn.q", "self_attn.k", "self_attn.v", "self_attn.out_proj"),
    attention_norm="norm1",
    cross=("multihead_attn.q", "multihead_attn.k", "multihead_attn.v", "multihead_attn.out_proj"),
    cross_norm="norm2",
    expand=("linear1",),
    contract="linear2",
    feed_forward_norm="last_norm",
)


@dataclass(frozen=True)
class Stack:
    side: str  # "encoder" or "decoder"
    module: nn.Module
    embedding_norm: nn.Module | None

    def attentions(self) -> dict[str, nn.Module]:
        names = ("self_attn",) if self.side == "encoder" else ("self_attn", "multihead_attn")
        return self._parts({name: name for name in names})

    def linears(self) -> dict[str, nn.Module]:
        return self._parts({"linear1": "linear1", "linear2": "linear2"})

    def norms(self) -> dict[str, nn.Module]:
        last = {"last_norm": "norm2"} if self.side == "encoder" else {"norm2": "norm2", "last_norm": "norm3"}
        outer = {
            f"{self.side}.final_norm": self.module.norm,
            f"{self.side}.embedding_norm": self.embedding_norm,
        }
        return self._parts({"norm1": "norm1"} | last) | {k: v for k, v in outer.items() if v is not None}

    def spec(self, vocabulary: int, table: str) -> StackSpec:
        heads = alike(f"The {self.side}'s layers", "nhead", (a.num_heads for a in self.attentions().values()))
        layers = self.module.layers
        hidden = alike(
            f"The {self.side}'s layers", "dim_feedforward", (x.linear1.out_features for x in layers)
        )
        # nn.TransformerDecoder's copies of a layer lose an activation that is a module, and use ReLU.
        activation = alike(f"The {self.side}'s layers", "activation", (_named(x.activation) for x in layers))
        head_size = layers[0].self_attn.head_dim
        return StackSpec(len(layers), heads, head_size, hidden, vocabulary, table, activation)

    def _parts(self, attributes: dict[str, str]) -> dict[str, nn.Module]:
        return {
            f"{self.side}.{index}.{ours}": getattr(layer, theirs)
            for index, layer in enumerate(self.module.layers)
            for ours, theirs in attributes.items()
        }


def find_stack(model: nn.Module, side: str, embedding_norm: nn.Module | None) -> Stack:
    kind = f"Transformer{side.title()}"
    found = [module for module in model.modules() if isinstance(module, getattr(nn, kind))]
    if len(found) != 1:
        raise CheckpointError(f"The model must hold one nn.{kind}, and it holds {len(found)}. {OTHER_ROUTE}")
    if not found[0].layers:
        raise CheckpointError(f"The model's nn.{kind} has no layers.")
    _require({f"{side}.{i}": layer for i, layer in enumerate(found[0].layers)}, getattr(nn, f"{kind}Layer"))
    stack = Stack(side, found[0], embedding_norm)
    _require(stack.attentions(), nn.MultiheadAttention)
    _require(stack.linears(), nn.Linear)
    _require(stack.norms(), nn.LayerNorm)
    for name, attention in stack.attentions().items():
        options = {
            "add_bias_kv": attention.bias_k is not None,
            "add_zero_attn": attention.add_zero_attn,
            "kdim or vdim": attention.in_proj_weight is None,
        }
        for option in filter(options.__getitem__, options):
            raise CheckpointError(f"{name} has {option}, which the built graphs lack. {OTHER_ROUTE}")
    return stack


def alike(parts: str, setting: str, values: Iterable[T]) -> T:
    first, *others = dict.fromkeys(values)
    if others:
        raise CheckpointError(f"{parts} differ in {setting}: {first} and {others[0]}. {OTHER_ROUTE}")
    return first


def has_biases(stacks: Iterable[Stack]) -> bool:
    return any("bias" in name for stack in stacks for name in _linears(stack))


def stack_weights(stacks: tuple[Stack, Stack], spec: ModelSpec) -> Weights:
    tensors: dict[str, torch.Tensor] = {}
    for stack in stacks:
        tensors |= _linears(stack) | _parameters(stack.norms())
    state = _Tensors(tensors)
    yield from layer_weights(state, spec, _NAMES)
    for stack in stacks:
        for name in (f"{stack.side}.embedding_norm", f"{stack.side}.final_norm"):
            if name in stack.norms():
                yield from norm(state, spec, name, name)


class _Tensors(State):
    """A bias or a gain that a layer lacks is one that changes nothing."""

    def __init__(self, tensors: dict[str, torch.Tensor]) -> None:
        self._held = tensors

    def take(self, name: str, *shape: int) -> Floats:
        if name not in self._held:
            return np.full(shape, name.endswith("weight"), np.float32)
        tensor: Floats = self._held[name].detach().numpy()
        if tensor.shape != shape:
            raise CheckpointError(f"{name} has shape {list(tensor.shape)}, not {list(shape)}. {OTHER_ROUTE}")
        return tensor


def _linears(stack: Stack) -> dict[str, torch.Tensor]:
    tensors = _parameters(stack.linears())
    for name, attention in stack.attentions().items():
        tensors |= _parameters({f"{name}.out_proj": attention.out_proj})
        for kind in ("weight", "bias"):
            if (fused := getattr(attention, f"in_proj_{kind}")) is not None:
                tensors |= {f"{name}.{x}.{kind}": part for x, part in zip("qkv", fused.chunk(3), strict=True)}
    return tensors


def _parameters(modules: dict[str, nn.Module]) -> dict[str, torch.Tensor]:
    found = {f"{name}.{kind}": getattr(m, kind) for name, m in modules.items() for kind in ("weight", "bias")}
    return {name: tensor for name, tensor in found.items() if tensor is not None}


def _require(parts: dict[str, nn.Module], kind: type) -> None:
    for name, part in parts.items():
        if not isinstance(part, kind):
            raise CheckpointError(f"{name} is {type(part).__name__}, not nn.{kind.__name__}. {OTHER_ROUTE}")


def _named(activation: Any) -> Activation:
    """By what it computes, as it may be any function."""
    x = torch.cat([torch.linspace(-8, 8, 65), torch.tensor([-1e3, 1e3])])[None, None]
    for name, known in _ACTIVATIONS.items():
        if _computes(activation, x, known(x)):
            return name
    label = getattr(activation, "__name__", type(activation).__name__)
    raise CheckpointError(f"The activation {label} is none of ReLU, GELU and SiLU. {OTHER_ROUTE}")


def _computes(activation: Any, x: torch.Tensor, expected: torch.Tensor) -> bool:
    try:
        return bool(torch.allclose(activation(x.clone()), expected, atol=1e-6))
    except (RuntimeError, ValueError):  # it has weights of its own, or halves its input
        return False
