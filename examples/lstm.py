"""An LSTM encoder-decoder with attention, after Luong and others (2015)."""

from pathlib import Path

import torch
from corpus import PAD, shift
from torch import Tensor, nn

from seqedge.modules import Vocabulary, export_autoregressive

State = dict[str, Tensor | tuple[Tensor, Tensor]]


class Model(nn.Module):
    def __init__(self, sources: int, targets: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.source_embedding = nn.Embedding(sources, width)
        self.target_embedding = nn.Embedding(targets, width)
        # Depth slows an LSTM's learning much more than a Transformer's.
        self.encoder = nn.LSTM(width, width // 2, layers - 1, batch_first=True, bidirectional=True)
        self.decoder = nn.LSTM(width, width, layers - 1, batch_first=True)
        self.query = nn.Linear(width, width, bias=False)
        self.pull = nn.Parameter(torch.tensor(1.0))
        self.mix = nn.Linear(2 * width, width)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(width, targets)

    def encode(self, source: Tensor) -> State:
        words = self.dropout(self.source_embedding(source))
        blank = torch.zeros(self.decoder.num_layers, source.shape[0], self.decoder.hidden_size)
        return {
            "memory": self.encoder(words)[0] + words,  # [batch, source, width]
            "padding": source == PAD,
            "lstm": (blank, blank),
            "position": torch.tensor(0),
        }

    def decode(self, written: Tensor, state: State) -> tuple[Tensor, State]:
        """Any number of steps: all of them in training, and one in the bundle."""
        hidden, lstm = self.decoder(self.dropout(self.target_embedding(written)), state["lstm"])
        memory, steps = state["memory"], written.shape[1]
        scores = self.query(hidden) @ memory.transpose(1, 2)  # [batch, steps, source]
        # An LSTM is slow to learn counting, so attention is drawn to the position that is being written.
        distances = (state["position"] + torch.arange(steps))[:, None] - torch.arange(memory.shape[1])
        scores = scores * memory.shape[2] ** -0.5 - self.pull * distances.abs()
        attended = scores.masked_fill(state["padding"][:, None], -torch.inf).softmax(-1) @ memory
        mixed = self.dropout(self.mix(torch.cat([hidden, attended], dim=-1)).tanh())
        return mixed, state | {"lstm": lstm, "position": state["position"] + steps}

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        mixed, state = self.decode(tokens[:, None], state)
        return self.output(mixed[:, 0]), state  # [batch, vocabulary]

    def loss(self, source: Tensor, target: Tensor) -> Tensor:
        real = target != PAD
        logits = self.output(self.decode(shift(target), self.encode(source))[0][real])
        return nn.functional.cross_entropy(logits, target[real], label_smoothing=0.1)

    def export(self, bundle: Path, source: Vocabulary, target: Vocabulary) -> None:
        export_autoregressive(self.encode, self.step, bundle, source=source, target=target)
