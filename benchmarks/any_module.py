"""Hand-written Transformers with random weights: their own PyTorch loop beside their bundles.

One is a tutorial's, and gets built graphs. The other has rotary positions, so its own graph is rewritten.
"""

import argparse
import math
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from workbench import processor_name

import seqedge
from seqedge.modules import Vocabulary, export_module

WORDS = ["<pad>", "<s>", "</s>", *(f"w{index}" for index in range(8000))]
START, END = 1, 2
HEADS, LONGEST, LENGTH = 8, 512, 32  # the last is a sentence's, on both sides


class Norm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        return self.gain * (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True) + 1e-6) + self.bias


def rotated(x: Tensor) -> Tensor:
    length, size = x.shape[-2:]
    angles = torch.outer(torch.arange(length), 10_000 ** -(torch.arange(0, size, 2) / size)).repeat(1, 2)
    first, second = x.chunk(2, -1)
    return x * angles.cos() + torch.cat([-second, first], -1) * angles.sin()


class Attention(nn.Module):
    def __init__(self, width: int, rotary: bool) -> None:
        super().__init__()
        self.norm, self.rotary = Norm(width), rotary
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x: Tensor, memory: Tensor | None = None, causal: bool = False) -> Tensor:
        normed = self.norm(x)
        memory = normed if memory is None else memory
        parts = self.query(normed), self.key(memory), self.value(memory)
        q, k, v = (part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in parts)
        q, k = (rotated(q), rotated(k)) if self.rotary else (q, k)
        scores = q @ k.transpose(2, 3) / math.sqrt(q.size(3))
        if causal:
            scores = scores.masked_fill(torch.ones(scores.shape[2:]).tril() == 0, -1e9)
        return x + self.out((scores.softmax(3) @ v).transpose(1, 2).flatten(2))


class Model(nn.Module):
    def __init__(self, width: int, layers: int, rotary: bool) -> None:
        super().__init__()

        def feed_forward() -> nn.Module:
            return nn.Sequential(
                Norm(width), nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width)
            )

        self.source, self.target = nn.Embedding(len(WORDS), width), nn.Embedding(len(WORDS), width)
        self.register_buffer("positions", torch.randn(LONGEST, width) * (not rotary))
        self.encoder = nn.ModuleList(
            nn.ModuleList([Attention(width, rotary), feed_forward()]) for _ in range(layers)
        )
        self.decoder = nn.ModuleList(
            nn.ModuleList([Attention(width, rotary), Attention(width, False), feed_forward()])
            for _ in range(layers)
        )
        self.norms, self.output = nn.ModuleList([Norm(width), Norm(width)]), nn.Linear(width, len(WORDS))
        self.output.bias.data[END] = 30  # so that calibration ends; the timed outputs are held to a length

    def encode(self, source: Tensor) -> Tensor:
        x = self.source(source) + self.positions[: source.size(1)]
        for attend, feed in self.encoder:
            x = attend(x)
            x = x + feed(x)
        return self.norms[0](x)

    def decode(self, memory: Tensor, written: Tensor) -> Tensor:
        x = self.target(written) + self.positions[: written.size(1)]
        for attend, cross, feed in self.decoder:
            x = cross(attend(x, causal=True), memory)
            x = x + feed(x)
        return self.norms[1](x)

    def forward(self, source: Tensor, written: Tensor) -> Tensor:
        return self.output(self.decode(self.encode(source), written))

    @torch.inference_mode()
    def greedy(self, source: Tensor) -> Tensor:
        """As in tutorials: the encoder runs once, and at each step the decoder reads all that is written."""
        memory, written = self.encode(source), torch.full((len(source), 1), START)
        for _ in range(LENGTH):
            best = self.output(self.decode(memory, written)[:, -1]).argmax(1, keepdim=True)
            written = torch.cat([written, best], 1)
        return written[:, 1:]


def seconds(work: Callable[[], object], rounds: int = 3) -> float:
    """The best of some rounds."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(model: Model, folder: Path, threads: int) -> None:
    words, draw = Vocabulary(WORDS, split="words", start="<s>", end="</s>"), random.Random(0)
    sources = [[START, *draw.sample(range(3, len(WORDS)), LENGTH - 2), END] for _ in range(48)]
    start = time.perf_counter()
    bundle = export_module(model, folder / "float32", source=words, target=words, max_length=LONGEST)
    print(f"  export: {time.perf_counter() - start:.0f} s")
    lines = [" ".join(WORDS[token] for token in source[1:-1]) for source in sources[16:]]
    small = seqedge.quantize(bundle, folder / "int8", calibration=lines)
    loops = {
        rows: seconds(lambda rows=rows: model.greedy(torch.tensor(sources[:rows])), 3 if rows == 1 else 1)
        for rows in (1, 8)
    }
    print(f"  PyTorch: {1000 * loops[1]:.0f} ms for one sentence, {1000 * loops[8]:.0f} ms for 8")
    for path in (bundle, small):
        translator = seqedge.Translator(path, threads=threads, device="cpu")

        def run(rows: int, length: int = LENGTH, translator: seqedge.Translator = translator) -> float:
            limit = seqedge.Decoding(min_length=length, max_length=length)
            return seconds(lambda: translator.translate_tokens(sources[:rows], beam=1, decoding=limit))

        times, first = {rows: run(rows) for rows in loops}, run(1, 1)
        ratios = ", ".join(
            f"{1000 * times[rows]:.0f} ms for {rows} ({loops[rows] / times[rows]:.1f} times)"
            for rows in loops
        )
        steps = ", ".join(f"{1000 * (run(1, n) - first) / (n - 1):.2f} ms at {n}" for n in (16, 256))
        print(f"  {path.name}: {ratios}; a token takes {steps} tokens")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=512)
    parser.add_argument("--layers", type=int, default=6)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    print(f"{processor_name()}, {options.threads} thread(s), greedy, {LENGTH} tokens in and out")
    for name, rotary in (("Built", False), ("Rewritten", True)):
        print(name)
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder:
            measure(Model(options.width, options.layers, rotary).eval(), Path(folder), options.threads)


if __name__ == "__main__":
    main()
