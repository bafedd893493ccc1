"""Encoder-decoders in styles as different as people's are. Each has only its training-time call."""

import math

import numpy as np
import torch
from own_models import PAD, SIZE, WIDTH
from torch import nn
from torch.nn import functional as F

HEADS, POSITIONS = 2, 256


def causal(length):
    return torch.ones(length, length, dtype=torch.bool).tril()


def by_head(x, heads=HEADS):
    return x.unflatten(-1, (heads, -1)).transpose(1, 2)


def linears(count, inputs, outputs, **options):
    return nn.ModuleList(nn.Linear(inputs, outputs, **options) for _ in range(count))


class Ends(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.source, self.target = nn.Embedding(SIZE, width), nn.Embedding(SIZE, width)
        self.positions, self.output = nn.Embedding(POSITIONS, width), nn.Linear(width, SIZE)

    def placed(self, table, ids):
        return table(ids) + self.positions(torch.arange(ids.size(1)))


class DeviationNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gain, self.shift = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, x):
        return self.gain * (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True) + 1e-2) + self.shift


class Textbook(Ends):
    """Its own norm and attention, a mask from NumPy, writes in place, and an assert."""

    class Block(nn.Module):
        def __init__(self, width, heads):
            super().__init__()
            self.norm, self.layers, self.heads = DeviationNorm(width), linears(4, width, width), heads

        def forward(self, x, mask, memory=None):
            normed = self.norm(x)
            fed = normed, *[normed if memory is None else memory] * 2
            q, k, v = (by_head(layer(y), self.heads) for layer, y in zip(self.layers, fed, strict=False))
            scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))
            self.weights = scores.masked_fill_(mask == 0, -1e9).softmax(-1)
            return x + self.layers[3]((self.weights @ v).transpose(1, 2).reshape(len(x), -1, x.size(2)))

    def __init__(self, width=WIDTH, layers=2, heads=HEADS):
        super().__init__(width)
        self.blocks = nn.ModuleList(self.Block(width, heads) for _ in range(3 * layers))
        self.feed = nn.ModuleList(
            nn.Sequential(
                DeviationNorm(width), nn.Linear(width, 4 * width), nn.ReLU(True), nn.Linear(4 * width, width)
            )
            for _ in range(2 * layers)
        )
        self.last, self.layers = nn.ModuleList(DeviationNorm(width) for _ in range(2)), layers

    def forward(self, source, written):
        assert (source < SIZE).all()
        x, y = self.placed(self.source, source), self.placed(self.target, written)
        seen, length = (source != PAD)[:, None, None], written.size(1)
        past = torch.from_numpy(np.tril(np.ones((length, length), "uint8")))
        for i in range(self.layers):
            x = self.blocks[3 * i](x, seen)
            x = x + self.feed[2 * i](x)
        x = self.last[0](x)
        for i in range(self.layers):
            y = self.blocks[3 * i + 2](self.blocks[3 * i + 1](y, past), seen, x)
            y = y + self.feed[2 * i + 1](y)
        return self.output(self.last[1](y)).log_softmax(-1)


class HeadByHead(Ends):
    """A module for each head, einsum, RMS norms after the sums, a gated feed-forward and a tied output."""

    def __init__(self, width=WIDTH):
        super().__init__(width)
        self.heads = nn.ModuleList(linears(3, width, 3 * 6, bias=False) for _ in range(3))
        self.outs, self.norms = (
            linears(3, 18, width),
            nn.ModuleList(nn.RMSNorm(width, 1e-5) for _ in range(5)),
        )
        self.up = nn.ModuleList(nn.Conv1d(width, 40, 1) for _ in range(2))
        self.down = nn.ParameterList(torch.randn(20, width) / 4 for _ in range(2))

    def attend(self, i, x, memory, mask=None):
        mixed = []
        for head in self.heads[i]:
            q, (k, v) = head(x)[..., :6], head(memory)[..., 6:].chunk(2, -1)
            scores = torch.einsum("bqd,bkd->bqk", q, k) * 0.3
            scores = scores if mask is None else torch.where(mask, scores, -torch.inf)
            mixed.append(torch.einsum("...qk,...kd->...qd", scores.softmax(2), v))
        return self.norms[i](x + self.outs[i](torch.cat(mixed, -1)))

    def feed(self, i, x):
        value, gate = self.up[i](x.mT).mT.chunk(2, -1)
        return self.norms[3 + i](x + (value * F.silu(gate)) @ self.down[i])

    def forward(self, source, written):
        x, y = self.placed(self.source, source) * 2, self.placed(self.target, written)
        x = self.feed(0, self.attend(0, x, x))
        y = self.feed(1, self.attend(2, self.attend(1, y, y, causal(y.size(1))), x))
        return y @ self.target.weight.T / 3


class Rotary(Ends):
    """Rotary positions, grouped keys, fused attention and SwiGLU, as in Llama."""

    class Layer(nn.Module):
        def __init__(self, width, heads, crosses):
            super().__init__()
            self.norms, self.heads = nn.ModuleList(nn.RMSNorm(width) for _ in range(3)), heads
            self.own, self.cross = linears(3, width, width, bias=False), linears(3 * crosses, width, width)
            self.up, self.down = nn.Linear(width, 6 * width), nn.Linear(3 * width, width)

        def attend(self, layers, x, memory, turn=lambda x: x, is_causal=False):
            q, (k, v) = by_head(layers[0](x), self.heads), by_head(layers[1](memory), self.heads).chunk(2, 1)
            mixed = F.scaled_dot_product_attention(turn(q), turn(k), v, is_causal=is_causal, enable_gqa=True)
            return layers[2](mixed.transpose(1, 2).flatten(2))

        def forward(self, x, memory=None):
            normed = self.norms[0](x)
            x = x + self.attend(self.own, normed, normed, rotated, memory is not None)
            x = x if memory is None else x + self.attend(self.cross, self.norms[1](x), memory)
            gate, value = self.up(self.norms[2](x)).chunk(2, -1)
            return x + self.down(F.silu(gate) * value)

    def __init__(self, width=WIDTH, layers=1, heads=4):
        super().__init__(width)
        self.encoder, self.decoder = (
            nn.ModuleList(self.Layer(width, heads, crosses) for _ in range(layers)) for crosses in (0, 1)
        )

    def forward(self, source, written):
        x, y = self.source(source), self.target(written)
        for layer in self.encoder:
            x = layer(x)
        for layer in self.decoder:
            y = layer(y, x)
        return self.output(y)


def rotated(x):
    length, size = x.shape[-2:]
    angles = torch.outer(torch.arange(length).float(), 100 ** (-torch.arange(0, size, 2) / size))
    even, odd = x[..., 0::2], x[..., 1::2]
    return torch.stack(
        [even * angles.cos() - odd * angles.sin(), even * angles.sin() + odd * angles.cos()], -1
    ).flatten(-2)


class ComplexRotary(Ends):
    """Rotary positions as a product of complex numbers."""

    def __init__(self, width=WIDTH):
        super().__init__(width)
        angles = torch.outer(torch.arange(POSITIONS).float(), 50 ** -torch.linspace(0, 1, width // 2))
        self.turns, self.fused = torch.polar(torch.ones_like(angles), angles), nn.Linear(width, 3 * width)

    def turn(self, x):
        pairs = torch.view_as_complex(x.reshape(*x.shape[:-1], -1, 2).contiguous())
        return torch.view_as_real(pairs * self.turns[: x.size(1)].view(1, x.size(1), -1)).flatten(2)

    def forward(self, source, written):
        x, y = self.placed(self.source, source), self.target(written)
        q, k, v = self.fused(y).chunk(3, -1)
        y = y + F.scaled_dot_product_attention(self.turn(q), self.turn(k), v, is_causal=True)
        return self.output(y + F.scaled_dot_product_attention(y, x, x))


class Alibi(Ends):
    """nn.MultiheadAttention with the batch second, a bias for each head, and parallel branches."""

    def __init__(self, width=WIDTH):
        super().__init__(width)
        self.encoder = nn.TransformerEncoderLayer(width, HEADS, 32)
        self.own, self.cross = (nn.MultiheadAttention(width, HEADS) for _ in range(2))
        self.feed, self.norm = nn.Sequential(nn.Linear(width, width), nn.Mish()), nn.LayerNorm(width)

    def forward(self, source, written):
        memory, y = self.encoder(self.placed(self.source, source).transpose(0, 1)), self.target(written.T)
        steps, normed = torch.arange(len(y)), self.norm(y)
        bias = (steps - steps[:, None]) * torch.tensor([0.5, 0.1])[:, None, None]
        bias = bias.masked_fill(steps > steps[:, None], -torch.inf).repeat(y.size(1), 1, 1)
        y = y + self.own(normed, normed, normed, attn_mask=bias)[0] + self.feed(normed)
        y = y + self.cross(y, memory, memory, key_padding_mask=source == PAD)[0]
        return self.output(y).transpose(0, 1), None


class HeadsInTheBatch(Ends):
    """bmm over heads that are joined before the batch, Shaw's relative positions and a sliding window."""

    def __init__(self, width=WIDTH):
        super().__init__(width)
        self.layers, self.offsets = linears(6, width, width), nn.Embedding(9, width // HEADS)

    def attend(self, layers, x, memory, own):
        fed = zip(layers, (x, memory, memory), strict=True)
        q, k, v = (torch.cat(layer(y).chunk(HEADS, 2), 0) for layer, y in fed)
        scores = torch.bmm(q, k.transpose(1, 2))
        if own:
            apart = torch.arange(x.size(1))[None] - torch.arange(x.size(1))[:, None]
            relative = self.offsets(apart.clamp(-4, 4) + 4)
            scores += (q.transpose(0, 1) @ relative.transpose(1, 2)).transpose(0, 1)
            scores[:, (apart > 0) | (apart < -6)] = -1e4
        return x + torch.cat(torch.bmm((scores / 4).softmax(-1), v).split(len(x)), 2)

    def forward(self, source, written):
        y = self.attend(self.layers[:3], *[self.target(written)] * 2, own=True)
        return self.output(self.attend(self.layers[3:], y, self.placed(self.source, source), own=False))


class Luong(Ends):
    """A packed bidirectional LSTM, and two layers of nn.LSTM over the whole target."""

    def __init__(self, width=WIDTH):
        super().__init__(width)
        self.encoder = nn.LSTM(width, width // 2, 2, batch_first=True, bidirectional=True)
        self.decoder, self.join = nn.LSTM(width, width, 2, batch_first=True), nn.Linear(2 * width, width)

    def forward(self, source, written):
        lengths = (source != PAD).sum(1).cpu()
        packed = nn.utils.rnn.pack_padded_sequence(self.source(source), lengths, True, enforce_sorted=False)
        memory, state = self.encoder(packed)
        memory = nn.utils.rnn.pad_packed_sequence(memory, batch_first=True)[0]
        y = self.decoder(self.target(written), [torch.cat([x[0::2], x[1::2]], 2) for x in state])[0]
        context = torch.bmm(torch.bmm(y, memory.transpose(1, 2)).softmax(-1), memory)
        return self.output(self.join(torch.cat([y, context], -1)).tanh())


class Bahdanau(Ends):
    """A Python loop over the target that feeds nn.GRU one token at a time, and fills a tensor."""

    def __init__(self, width=WIDTH):
        super().__init__(width)
        self.encoder, self.decoder = nn.GRU(width, width), nn.GRU(2 * width, width)
        self.energy = nn.Sequential(nn.Linear(2 * width, width), nn.Tanh(), nn.Linear(width, 1))

    def forward(self, source, written):
        memory, hidden = self.encoder(self.source(source.T))
        logits = torch.zeros(len(written), written.shape[1], SIZE)
        for step in range(written.shape[1]):
            weights = self.energy(torch.cat([hidden.repeat(len(memory), 1, 1), memory], 2)).softmax(0)
            fed = torch.cat([self.target(written[:, step])[None], (weights * memory).sum(0, True)], 2)
            output, hidden = self.decoder(fed, hidden)
            assert (output == hidden).all()
            logits[:, step] = self.output(output[0])
        return logits


class Cells(Ends):
    """Loops over both sides with cells, input feeding, coverage, and a position for each round."""

    def __init__(self, width=WIDTH):
        super().__init__(width)
        self.encoder, self.decoder = nn.GRUCell(width, width), nn.LSTMCell(2 * width, width)

    def forward(self, source, written):
        hidden, memory = None, []
        for x in self.source(source).unbind(1):
            memory.append(hidden := self.encoder(x, hidden))
        behind, backwards = torch.zeros_like(hidden), []
        for step in reversed(range(source.size(1))):
            backwards.insert(0, behind := self.encoder(self.target(source[:, step]), behind))
        memory, state, outputs = torch.stack(memory, 1) + torch.stack(backwards, 1), (hidden, behind), []
        context, covered = torch.zeros_like(hidden), torch.zeros(source.shape)
        for step, y in enumerate(self.target(written).split(1, 1)):
            state = self.decoder(torch.cat([y.squeeze(1) + self.positions.weight[step], context], 1), state)
            weights = ((memory @ state[0][..., None])[..., 0] - covered).softmax(1)
            context, covered = (weights[:, None] @ memory)[:, 0], covered + weights
            outputs.append(state[0] + context)
        return self.output(torch.stack(outputs, 1))


class Convolutional(Ends):
    """A strided encoder, and causal convolutions: padded, cut back, dilated and depthwise."""

    def __init__(self, width=WIDTH):
        super().__init__(width)
        self.encoder = nn.Sequential(nn.Conv1d(width, width, 3, 2, 1), nn.BatchNorm1d(width), nn.ELU())
        self.gated, self.cut = (
            nn.Conv1d(width, 2 * width, 3),
            nn.Conv1d(width, width, 2, padding=3, dilation=3),
        )
        self.depthwise = nn.Conv1d(width, width, 4, padding=3, groups=width)

    def forward(self, source, written):
        memory = self.encoder(self.placed(self.source, source).transpose(1, 2))
        y = self.placed(self.target, written).transpose(1, 2)
        y = y + F.glu(self.gated(F.pad(y, (2, 0))), 1)
        y = y + memory @ (memory.transpose(1, 2) @ y / 5).softmax(1)
        y = y + F.leaky_relu(self.cut(y))[..., :-3]
        return self.output((y + self.depthwise(y)[..., : y.size(2)]).transpose(1, 2))


class Linear(Ends):
    """Linear attention by running sums, a shift of the tokens, and a mixture of experts."""

    def __init__(self, width=WIDTH):
        super().__init__(width)
        self.layers, self.router = linears(6, width, width), nn.Linear(width, 3)

    def forward(self, source, written):
        y = self.target(written) + self.placed(self.source, source).mean(1, keepdim=True)
        y = y + 0.5 * torch.cat([torch.zeros_like(y[:, :1]), y[:, :-1]], 1)
        q, k, v = F.elu(self.layers[0](y)) + 1.1, F.softplus(self.layers[1](y)), self.layers[2](y)
        sums = torch.einsum("btk,btv->btkv", k, v).cumsum(1)
        y = y + torch.einsum("btk,btkv->btv", q, sums) / (q * k.cumsum(1)).sum(-1, keepdim=True)
        scores, chosen = self.router(y).topk(2)
        shares = torch.zeros(*y.shape[:2], 3).scatter(2, chosen, scores.softmax(-1))
        return self.output(y + sum(shares[..., [i]] * self.layers[3 + i](y) for i in range(3)))


class Pointer(Ends):
    """A plain RNN that mixes writing with copying from the source, and returns probabilities."""

    def __init__(self, width=WIDTH):
        super().__init__(width)
        self.decoder, self.switch = nn.RNN(width, width, batch_first=True), nn.Linear(width, 1)

    def forward(self, source, written):
        memory = self.placed(self.source, source)
        y = self.decoder(self.target(written), memory.max(1).values[None].tanh())[0]
        weights, switch = (y @ memory.mT / math.sqrt(source.size(1))).softmax(-1), self.switch(y).sigmoid()
        ids = source[:, None].expand(-1, written.size(1), -1)
        return (switch * self.output(y).softmax(-1)).scatter_add(2, ids, (1 - switch) * weights)


BUILT = [Textbook, HeadByHead]
REWRITTEN = [
    Rotary,
    ComplexRotary,
    Alibi,
    HeadsInTheBatch,
    Luong,
    Bahdanau,
    Cells,
    Convolutional,
    Linear,
    Pointer,
]
