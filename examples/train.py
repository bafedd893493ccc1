"""Train a tokenizer and a small model on parallel text, and export them as a bundle."""

import argparse
import importlib
import random
import sys
import time
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path

import corpus
import torch
from tqdm import tqdm

from seqedge.exporters.bundle.staging import staged
from seqedge.runtime.errors import InputError, SeqedgeError, UsageError


@dataclass(frozen=True)
class Size:
    sources: int  # tokens in each vocabulary
    targets: int
    width: int
    layers: int
    dropout: float


def choose_size(sources: int, targets: int, pairs: list[corpus.Pair], steps: int) -> Size:
    """A wide model pays off only with much text and many steps, and dropout only on text seen often."""
    tokens = sum(len(target) for _, target in pairs)
    width, layers = (192, 3) if tokens > 200_000 and steps >= 1500 else (128, 2)
    passes = steps * corpus.BATCH_TOKENS / tokens
    return Size(sources, targets, width, layers, dropout=0.1 if passes > 3 and steps >= 1500 else 0.0)


def train(model: torch.nn.Module, pairs: list[corpus.Pair], steps: int, rate: float) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), rate, betas=(0.9, 0.98), weight_decay=0.1, fused=True)
    warm_up = min(steps // 8 + 1, 1000)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / warm_up, (steps - step) / max(steps - warm_up, 1))
    )
    batches = corpus.batches(pairs)
    with tqdm(range(steps), unit="step", mininterval=0.5 if sys.stderr.isatty() else 15) as progress:
        for _ in progress:
            loss = model.loss(*next(batches))
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)


def check(options: argparse.Namespace) -> None:
    """What would otherwise fail only after the training."""
    if options.steps < 1:
        raise UsageError("--steps must be at least 1.")
    with staged(options.output):
        pass
    if options.checkpoint and (options.checkpoint.is_dir() or not options.checkpoint.parent.is_dir()):
        raise UsageError(f"--checkpoint {options.checkpoint} must be a file in a folder that exists.")


def run(options: argparse.Namespace) -> None:
    warnings.filterwarnings("ignore", "enable_nested_tensor")  # a speed-up that pre-norm layers go without
    random.seed(0)
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # tiny gradients otherwise slow a CPU down severalfold
    lines = corpus.read_pairs(options.source, options.target, options.encoding)
    source, target = (corpus.train_tokenizer([pair[side] for pair in lines]) for side in (0, 1))
    pairs = corpus.encode(source, target, lines)
    if not pairs:
        raise InputError(f"No line has text, of up to {corpus.LONGEST} tokens, in both files.")
    size = choose_size(source.get_vocab_size(), target.get_vocab_size(), pairs, options.steps)
    model = importlib.import_module(options.arch).Model(**asdict(size))
    print(f"Training on {len(pairs):,} of {len(lines):,} pairs: {size}", file=sys.stderr)
    train(model, pairs, options.steps, rate=0.4 / size.width)
    print(f"Trained in {time.process_time():.0f} s of CPU time.", file=sys.stderr)
    if options.checkpoint:
        saved = {"arch": options.arch, "size": asdict(size), "tokenizers": [source.to_str(), target.to_str()]}
        torch.save(saved | {"weights": model.state_dict()}, options.checkpoint)
    model.export(options.output, *corpus.vocabularies(source, target))
    print(f"Wrote {options.output}. Try: seqedge translate -m {options.output} --raw TEXT", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["transformer", "lstm", "nat"], required=True)
    parser.add_argument("--source", type=Path, required=True, metavar="FILE", help="a sentence on each line")
    parser.add_argument("--target", type=Path, required=True, metavar="FILE", help="their translations")
    parser.add_argument(
        "--steps", type=int, default=2000, metavar="N", help="batches to train on (default: 2000)"
    )
    parser.add_argument("--encoding", help="of the two files, where it isn't recognized")
    parser.add_argument("--checkpoint", type=Path, metavar="FILE", help="also save the PyTorch weights")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="BUNDLE")
    options = parser.parse_args()
    try:
        check(options)
        run(options)
    except SeqedgeError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
