"""The one description of an architecture. Families differ in these values, not in code."""

from dataclasses import dataclass
from typing import Literal

Activation = Literal["relu", "gelu", "gelu_tanh", "swish"]

# Relative positions have no end, but attention's memory grows with the square of the length.
LONGEST_UNBOUNDED = 2048


@dataclass(frozen=True)
class StackSpec:
    layers: int
    heads: int
    head_size: int
    feed_forward: int
    vocabulary: int
    table: str  # the embedding table's name; stacks that share a table give the same one

    @property
    def head_width(self) -> int:
        """The head size in the graphs: padded with zeros, as GroupQueryAttention needs a multiple of 8."""
        return -(-self.head_size // 8) * 8

    @property
    def attention_width(self) -> int:
        return self.heads * self.head_width


@dataclass(frozen=True)
class ModelSpec:
    width: int
    encoder: StackSpec
    decoder: StackSpec
    output_table: str  # the decoder's table where the output layer is tied to it
    norm: Literal["rms", "layer"]
    norm_epsilon: float
    norm_first: bool  # before each block, or after its residual sum
    activation: Activation
    positions: Literal["relative", "absolute"]
    # Absolute: the rows of the position table. Relative: the distance past which the bias stays the same.
    position_range: int
    final_norm: bool = False
    embedding_norm: bool = False
    gated: bool = False
    biases: bool = False
    scaled_attention: bool = True
    embedding_scale: float = 1.0
    output_scale: float = 1.0
    output_bias: bool = False

    @property
    def longest_sequence(self) -> int:
        return self.position_range if self.positions == "absolute" else LONGEST_UNBOUNDED


@dataclass(frozen=True)
class TracedStack:
    vocabulary: int


@dataclass(frozen=True)
class TracedSpec:
    """All that is known of a model whose graphs were traced, not built."""

    encoder: TracedStack
    decoder: TracedStack
    longest_sequence: int


Spec = ModelSpec | TracedSpec
