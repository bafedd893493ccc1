"""A non-autoregressive Transformer, trained to fill in masked tokens (Ghazvininejad and others, 2019)."""

from pathlib import Path

import torch
import transformer
from corpus import LONGEST, MASK, PAD
from torch import Tensor, nn

from seqedge.modules import Vocabulary, export_non_autoregressive

State = tuple[Tensor, Tensor]  # the encoder's output, and where the source is padding

ROUNDS = 3  # of predicting the least certain tokens again
REACH = 32  # how much longer or shorter than its source a target can be


class Model(transformer.Model):
    """The same layers with no causal mask, and one more that predicts the length."""

    def __init__(self, sources: int, targets: int, width: int, layers: int, dropout: float) -> None:
        super().__init__(sources, targets, width, layers, dropout)
        self.growth = nn.Linear(width, 2 * REACH + 1)

    def encode(self, source: Tensor) -> tuple[State, Tensor]:
        padding = source == PAD
        words = self.embed(self.source_embedding, source)
        memory = self.transformer.encoder(words, src_key_padding_mask=padding)
        lengths = (~padding).sum(1, keepdim=True)
        growth = self.growth(memory.masked_fill(padding[..., None], 0).sum(1) / lengths)
        columns = (torch.arange(LONGEST + 1) - lengths + REACH).clamp(0, 2 * REACH)
        return (memory, padding), growth.gather(1, columns)  # [batch, a logit for each length]

    def fill(self, tokens: Tensor, state: State) -> Tensor:
        memory, padding = state
        words = self.embed(self.target_embedding, tokens)
        return self.transformer.decoder(
            words, memory, tgt_key_padding_mask=tokens == PAD, memory_key_padding_mask=padding
        )

    def decode(self, tokens: Tensor, state: State) -> Tensor:
        return self.output(self.fill(tokens, state))  # [batch, length, vocabulary]

    def loss(self, source: Tensor, target: Tensor) -> Tensor:
        state, lengths = self.encode(source)
        real = target != PAD
        # Each line has its own share masked. A third are masked whole, as they are in the first pass.
        hidden = real & (torch.rand(target.shape) < 0.25 + 1.1 * torch.rand(len(target), 1))
        logits = self.output(self.fill(target.masked_fill(hidden, MASK), state)[hidden])
        words = nn.functional.cross_entropy(logits, target[hidden], label_smoothing=0.1, reduction="sum")
        return words / max(len(logits), 1) + 0.2 * nn.functional.cross_entropy(lengths, real.sum(1))

    def export(self, bundle: Path, source: Vocabulary, target: Vocabulary) -> None:
        export_non_autoregressive(
            self.encode, self.decode, bundle, source=source, target=target, mask=MASK, rounds=ROUNDS
        )
