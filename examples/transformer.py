"""The Transformer of "Attention Is All You Need", with its norms before each block."""

from pathlib import Path

import torch
from corpus import LONGEST, PAD, shift
from torch import Tensor, nn

from seqedge.modules import Vocabulary, export_module


def sinusoids(length: int, width: int) -> Tensor:
    # The paper has 10,000 for 100. Shorter waves tell the positions of a short line apart sooner.
    angles = torch.arange(length)[:, None] / 100 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)  # [length, width]


def start_on_the_diagonal(transformer: nn.Transformer) -> None:
    """At random, a model spends hundreds of steps finding out where in the source to look.

    With equal queries and keys, a position attends to its like. The other blocks start by adding nothing.
    """
    for name, weight in transformer.named_parameters():
        if name.endswith(("self_attn.out_proj.weight", "linear2.weight")):
            nn.init.zeros_(weight)
        elif name.endswith("multihead_attn.in_proj_weight"):
            queries, keys, _ = weight.detach().chunk(3)
            keys.copy_(nn.init.orthogonal_(queries, gain=1.25))


class Model(nn.Module):
    def __init__(self, sources: int, targets: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.source_embedding = nn.Embedding(sources, width)
        self.target_embedding = nn.Embedding(targets, width)
        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.weight, std=0.7 * width**-0.5)
        self.scale = width**0.5
        self.register_buffer("positions", sinusoids(LONGEST, width), persistent=False)
        self.dropout = nn.Dropout(dropout)
        self.transformer = nn.Transformer(
            width, 4, layers, layers, 2 * width, dropout=0.0, batch_first=True, norm_first=True
        )
        start_on_the_diagonal(self.transformer)
        self.output = nn.Linear(width, targets)
        self.output.weight = self.target_embedding.weight

    def embed(self, embedding: nn.Embedding, tokens: Tensor) -> Tensor:
        return self.dropout(embedding(tokens) * self.scale + self.positions[: tokens.shape[1]])

    def states(self, source: Tensor, written: Tensor) -> Tensor:
        return self.transformer(  # [batch, written, width]
            self.embed(self.source_embedding, source),
            self.embed(self.target_embedding, written),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(written.shape[1]),
            src_key_padding_mask=source == PAD,
            memory_key_padding_mask=source == PAD,
        )

    def forward(self, source: Tensor, written: Tensor) -> Tensor:
        return self.output(self.states(source, written))  # [batch, written, vocabulary]

    def loss(self, source: Tensor, target: Tensor) -> Tensor:
        real = target != PAD
        logits = self.output(self.states(source, shift(target))[real])
        return nn.functional.cross_entropy(logits, target[real], label_smoothing=0.1)

    def export(self, bundle: Path, source: Vocabulary, target: Vocabulary) -> None:
        export_module(self, bundle, source=source, target=target)
