"""Decoders that are put together at random, against PyTorch."""

import random

import pytest
import torch
from handwritten import DeviationNorm, Ends, by_head, causal, linears, rotated
from own_models import SIDES, WIDTH, ids_of, lines, shaken
from torch import nn
from torch.nn import functional as F

import seqedge
from seqedge.modules import export_module


def by_matmul(q, k, v, bias):
    return (q @ k.transpose(2, 3) / 3 + bias).softmax(3) @ v


def by_bmm(q, k, v, bias):
    bias = bias.expand(*q.shape[:3], k.size(2)).flatten(0, 1)
    scores = torch.baddbmm(bias, q.flatten(0, 1), k.flatten(0, 1).mT, alpha=0.3)
    return torch.bmm(scores.softmax(-1), v.flatten(0, 1)).view(q.shape)


def by_einsum(q, k, v, bias):
    return torch.einsum("bhij,bhjd->bhid", (torch.einsum("bhid,bhjd->bhij", q, k) + bias).softmax(-1), v)


def by_hand(q, k, v, bias):
    scores = (q[:, :, :, None] * k[:, :, None]).sum(-1) / 4 + bias
    weights = (scores - scores.amax(-1, keepdim=True)).exp()
    return weights @ v / weights.sum(-1, keepdim=True)


class Attention(nn.Module):
    def __init__(self, draw, crosses=False):
        super().__init__()
        self.layers, self.crosses = linears(4, WIDTH, WIDTH, bias=draw.random() < 0.5), crosses
        self.attend = draw.choice([by_matmul, by_bmm, by_einsum, by_hand, F.scaled_dot_product_attention])
        self.heads, self.buckets = draw.choice([1, 2, 3]), nn.Embedding(5, 1)
        self.positions = (
            None if crosses else draw.choice([None, None, "rotary", "alibi", "buckets", "window"])
        )

    def forward(self, x, memory):
        fed = x, *[memory if self.crosses else x] * 2
        q, k, v = (by_head(layer(y), self.heads) for layer, y in zip(self.layers, fed, strict=False))
        q, k = (rotated(q), rotated(k)) if self.positions == "rotary" else (q, k)
        apart = torch.arange(q.size(2))[:, None] - torch.arange(k.size(2))
        bias = torch.zeros(apart.shape) - (0.2 * apart if self.positions == "alibi" else 0)
        if self.positions == "buckets":
            bias += self.buckets((apart.abs() // 2).clamp(max=4))[..., 0]
        if not self.crosses:
            bias = bias.masked_fill((apart < 0) | (apart > (3 if self.positions == "window" else 99)), -1e9)
        return self.layers[3](self.attend(q, k, v, bias).transpose(1, 2).flatten(2))


class Multihead(nn.Module):
    def __init__(self, draw):
        super().__init__()
        self.attention, self.weighs = nn.MultiheadAttention(WIDTH, 2), draw.random() < 0.5

    def forward(self, x, _):
        x = x.transpose(0, 1)
        return self.attention(x, x, x, attn_mask=~causal(len(x)), need_weights=self.weighs)[0].transpose(0, 1)


class Recurrent(nn.Module):
    def __init__(self, draw):
        super().__init__()
        kind = draw.choice([nn.LSTM, nn.GRU, nn.RNN])
        self.layers = kind(WIDTH, WIDTH, draw.randint(1, 2), bias=draw.random() < 0.7, batch_first=True)

    def forward(self, x, _):
        return self.layers(x)[0]


class Loop(nn.Module):
    def __init__(self, draw):
        super().__init__()
        self.cell = draw.choice([nn.GRUCell, nn.RNNCell])(WIDTH, WIDTH)

    def forward(self, x, memory):
        hidden, outputs = memory[:, 0], x[:, :0]
        for step in range(x.size(1)):
            hidden = self.cell(x[:, step], hidden)
            outputs = torch.cat([outputs, hidden[:, None]], 1)
        return outputs


class Convolution(nn.Module):
    def __init__(self, draw):
        super().__init__()
        size, dilation, self.cuts = draw.randint(2, 4), draw.randint(1, 2), draw.random() < 0.5
        self.reach = (size - 1) * dilation
        self.layer = nn.Conv1d(WIDTH, WIDTH, size, 1, self.reach * self.cuts, dilation, draw.choice([1, 4]))

    def forward(self, x, _):
        y = self.layer(x.mT)[..., : -self.reach] if self.cuts else self.layer(F.pad(x.mT, (self.reach, 0)))
        return y.mT


class RunningMean(nn.Module):
    def __init__(self, _):
        super().__init__()

    def forward(self, x, _):
        return x.cumsum(1) / torch.arange(1, x.size(1) + 1)[:, None]


class FeedForward(nn.Module):
    def __init__(self, draw):
        super().__init__()
        activation = draw.choice([nn.ReLU, nn.GELU, nn.SiLU, nn.Tanh, nn.PReLU, nn.Hardswish, nn.SELU])
        self.layers = nn.Sequential(nn.Linear(WIDTH, 16), activation(), nn.Linear(16, WIDTH))

    def forward(self, x, _):
        return self.layers(x.flatten(0, 1)).view_as(x)


class RandomModel(Ends):
    def __init__(self, draw):
        super().__init__(WIDTH)
        kinds = [Attention, Attention, Multihead, Recurrent, Loop, Convolution, RunningMean, FeedForward]
        parts = [*(kind(draw) for kind in draw.choices(kinds, k=draw.randint(1, 4))), Attention(draw, True)]
        self.parts, self.norm_first = nn.ModuleList(draw.sample(parts, len(parts))), draw.random() < 0.5
        self.norms = nn.ModuleList(
            draw.choice([nn.LayerNorm, nn.RMSNorm, DeviationNorm])(WIDTH) for _ in parts
        )

    def forward(self, source, written):
        memory, x = self.placed(self.source, source), self.placed(self.target, written)
        for part, norm in zip(self.parts, self.norms, strict=True):
            x = x + part(norm(x), memory) if self.norm_first else norm(x + part(x, memory))
        return self.output(x)


@pytest.mark.parametrize("seed", range(24))
def test_the_cached_decoder_scores_as_pytorch_does(seed, tmp_path, caplog):
    torch.manual_seed(seed)
    model = shaken(RandomModel(random.Random(seed))).eval()
    translator = seqedge.Translator(export_module(model, tmp_path, **SIDES, max_length=24))
    assert "gets no cache" not in caplog.text
    sources, targets = lines(4), lines(8, longest=20)[4:]
    for source, target, score in zip(sources, targets, translator.score(sources, targets), strict=True):
        logits = model(ids_of(source), ids_of(f"<s> {target}")[:, :-1])
        expected = logits.log_softmax(-1)[0].gather(1, ids_of(target).T)[:, 0].tolist()
        assert [token.log_probability for token in score.tokens] == pytest.approx(expected, abs=1e-3)
