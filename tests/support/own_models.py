"""Small models as people write them, untrained, and PyTorch's own decoding of them."""

import math
import random

import torch
from torch import nn

from seqedge.modules import Vocabulary, export_module
from seqedge.runtime.bundle.folder import open_bundle

WORDS = ["<pad>", "<s>", "</s>", "<unk>", "<mask>", *(f"{a}{b}" for a in "bdfgk" for b in "aeiou")]
PAD, START, END, UNKNOWN, MASK = range(5)
SIZE, WIDTH, LONGEST = len(WORDS), 24, 14
SIDES = {
    "source": Vocabulary(WORDS, split="words", end="</s>", padding="<pad>"),
    "target": Vocabulary(WORDS, split="words", start="<s>", end="</s>", padding="<pad>"),
}


def lines(count=12, longest=9):
    draw = random.Random(0)
    return [" ".join(draw.choices(WORDS[5:], k=draw.randint(1, longest))) for _ in range(count)]


def ids_of(line):
    return torch.tensor([[*map(WORDS.index, line.split()), END]])


def text_of(tokens, hidden=(PAD, START, END, UNKNOWN)):
    return " ".join(WORDS[token] for token in tokens if token not in hidden)


def kind_of(bundle):
    """ "seq2seq" for built graphs, or "traced"."""
    return open_bundle(bundle).manifest.spec.kind


def shaken(model):
    """Every weight counts: no bias is zero, no gain is one, and no two layers are alike."""
    for weight in model.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    return model


def sinusoids(length=LONGEST):
    table = torch.zeros(length, WIDTH)
    for position in range(length):
        for pair in range(0, WIDTH, 2):
            angle = position / 10_000 ** (pair / WIDTH)
            table[position, pair], table[position, pair + 1] = math.sin(angle), math.cos(angle)
    return table


class Seq2Seq(nn.Module):
    def __init__(self, learned=False, tied=False, scale=1.0, **options):
        super().__init__()
        torch.manual_seed(0)
        self.source = nn.Embedding(SIZE, WIDTH)
        self.target = self.source if tied else nn.Embedding(SIZE, WIDTH)
        self.positions = nn.Parameter(torch.randn(LONGEST, WIDTH)) if learned else sinusoids()
        self.scale, self.dropout = scale, nn.Dropout(0.3)
        self.transformer = nn.Transformer(WIDTH, 2, 2, 1, 40, **options)
        self.output = nn.Linear(WIDTH, SIZE, bias=options.get("bias", True))
        if tied:
            self.output.weight = self.source.weight
        shaken(self)

    def embed(self, table, tokens):
        x = self.dropout(table(tokens) * self.scale + self.positions[: tokens.shape[1]])
        return x if self.transformer.batch_first else x.transpose(0, 1)

    def mask(self, length):
        return nn.Transformer.generate_square_subsequent_mask(length)

    def forward(self, source, written):
        inputs = self.embed(self.source, source), self.embed(self.target, written)
        x = self.transformer(
            *inputs, tgt_mask=self.mask(written.shape[1]), src_key_padding_mask=source == PAD
        )
        return self.output(x if self.transformer.batch_first else x.transpose(0, 1))

    def export(self, bundle, **changes):
        return export_module(self, bundle, **(SIDES | changes))


@torch.no_grad()
def greedy(next_logits, line, longest=LONGEST):
    """`next_logits(source, written)` gives the scores of the token after `written`."""
    written = [START]
    while written[-1] != END and len(written) <= longest:
        written.append(int(next_logits(ids_of(line), torch.tensor([written])).argmax()))
    return text_of(written)


@torch.no_grad()
def beam_search(next_logits, line, beam, longest=LONGEST):
    """As Transformers searches: twice `beam` candidates at a step, and scores divided by the length."""
    running, finished = [(0.0, [START])], []
    for length in range(1, longest + 1):
        candidates = [
            (score + step, [*written, token])
            for score, written in running
            for token, step in enumerate(
                next_logits(ids_of(line), torch.tensor([written])).log_softmax(-1).tolist()
            )
        ]
        candidates = sorted(candidates, reverse=True)[: 2 * beam]
        finished += [(s / length, w) for s, w in candidates[:beam] if w[-1] == END or length == longest]
        finished = sorted(finished, reverse=True)[:beam]
        running = [(score, written) for score, written in candidates if written[-1] != END][:beam]
        if len(finished) == beam and running[0][0] / length <= finished[-1][0]:
            break
    return text_of(finished[0][1])
