"""A model from `examples/train.py --checkpoint` on Multi30k's test2016: PyTorch beside its bundles."""

import importlib
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import groupby
from pathlib import Path

import sacrebleu
import torch
from tokenizers import Tokenizer
from workbench import HERE, argument_parser, processor_name

import seqedge
from seqedge.io.lines import read_lines

sys.path.insert(0, str(HERE.parent / "examples"))
from corpus import END, MASK, PAD, SPECIAL, START, vocabularies
from nat import ROUNDS

BATCH = 32


def greedy(next_logits: Callable[[torch.Tensor], torch.Tensor], source: torch.Tensor) -> torch.Tensor:
    written = torch.full((len(source), 1), START)
    while written.shape[1] <= 3 * source.shape[1] + 64 and not (written == END).any(1).all():
        written = torch.cat([written, next_logits(written).argmax(-1, keepdim=True)], dim=1)
    return written[:, 1:]


def transformer(model: torch.nn.Module, source: torch.Tensor) -> torch.Tensor:
    """The usual loop: the encoder runs once, and the decoder reads all that is written at each step."""
    memory = model.transformer.encoder(model.embed(model.source_embedding, source))

    def next_logits(written: torch.Tensor) -> torch.Tensor:
        mask = torch.nn.Transformer.generate_square_subsequent_mask(written.shape[1])
        states = model.transformer.decoder(model.embed(model.target_embedding, written), memory, mask)
        return model.output(states[:, -1])

    return greedy(next_logits, source)


def lstm(model: torch.nn.Module, source: torch.Tensor) -> torch.Tensor:
    state = model.encode(source)

    def next_logits(written: torch.Tensor) -> torch.Tensor:
        nonlocal state
        logits, state = model.step(written[:, -1], state)
        return logits

    return greedy(next_logits, source)


def nat(model: torch.nn.Module, source: torch.Tensor) -> torch.Tensor:
    state, scores = model.encode(source)
    lengths = scores[:, 1:].argmax(1, keepdim=True) + 1
    places = torch.arange(int(lengths.max()))
    hidden = real = places < lengths
    tokens, certainty = torch.full(real.shape, PAD), torch.zeros(real.shape)
    for left in range(ROUNDS, -1, -1):
        best = model.output(model.fill(tokens.masked_fill(hidden, MASK), state)[hidden]).softmax(-1).max(-1)
        certainty[hidden], tokens[hidden] = best
        inside = real & ((tokens == END).cumsum(1) - (tokens == END).long() == 0)
        ranks = certainty.masked_fill(~inside, torch.inf).argsort(1).argsort(1)
        hidden = real & (~inside | (ranks < inside.sum(1, keepdim=True) * left // (ROUNDS + 1)))
    return tokens


@torch.inference_mode()
def with_pytorch(
    decode: Callable[..., torch.Tensor], tokenizers: list[Tokenizer], lines: list[str]
) -> list[str]:
    """Sources of one length share a batch, so that PyTorch spends nothing on padding."""
    sources, texts = [[*tokenizers[0].encode(line).ids, END] for line in lines], {}
    order = sorted(range(len(lines)), key=lambda index: len(sources[index]))
    for _, alike in groupby(order, lambda index: len(sources[index])):
        for batch in torch.tensor(list(alike)).split(BATCH):
            rows = decode(torch.tensor([sources[index] for index in batch])).tolist()
            for index, row in zip(batch.tolist(), rows, strict=True):
                kept = [token for token in row[: [*row, END].index(END)] if token >= len(SPECIAL)]
                texts[index] = tokenizers[1].decode(kept)
    return [texts[index] for index in range(len(lines))]


def with_seqedge(translator: seqedge.Translator, lines: list[str], beam: int = 1) -> list[str]:
    return [result.text for result in translator.translate(lines, raw=True, beam=beam)]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    folder = options.data / "parallel" / "multi30k"
    if not folder.is_dir():
        print(f"Skipped: {folder} is absent. --data or SEQEDGE_DATA names the data's folder.")
        return
    lines, references = (read_lines(folder / f"test2016.{side}", side) for side in ("en", "de"))
    torch.set_num_threads(1)
    saved = torch.load(options.checkpoint)
    tokenizers = [Tokenizer.from_str(text) for text in saved["tokenizers"]]
    model = importlib.import_module(saved["arch"]).Model(**saved["size"]).eval()
    model.load_state_dict(saved["weights"])
    decode = partial({"transformer": transformer, "lstm": lstm, "nat": nat}[saved["arch"]], model)
    with tempfile.TemporaryDirectory() as work:
        float32, int8 = Path(work, "float32"), Path(work, "int8")
        model.export(float32, *vocabularies(*tokenizers))
        seqedge.quantize(float32, int8)
        engines = {"PyTorch": partial(with_pytorch, decode, tokenizers)}
        for bundle in (float32, int8):
            engines[bundle.name] = partial(with_seqedge, seqedge.Translator(bundle, threads=1, device="cpu"))
            print(f"{bundle.name}: {seqedge.inspect(bundle).size / 1e6:.1f} MB")
        outputs, seconds = {}, {name: [] for name in engines}
        for _ in range(options.rounds):
            for name, engine in engines.items():
                start = time.process_time()
                outputs[name] = engine(lines)
                seconds[name].append(time.process_time() - start)
        beamed = sacrebleu.corpus_bleu(engines["int8"](lines, beam=4), [references]).score
    print(f"{processor_name()}, one thread, greedy, median CPU time of {options.rounds} rounds")
    for name, texts in outputs.items():
        print(
            f"{name}: BLEU {sacrebleu.corpus_bleu(texts, [references]).score:.2f}, "
            f"{sum(map(str.__eq__, texts, outputs['PyTorch']))} of {len(lines)} lines as PyTorch, "
            f"{len(lines) / statistics.median(seconds[name]):.0f} lines a second"
        )
    print(f"int8 with beam 4: BLEU {beamed:.2f}")


if __name__ == "__main__":
    main()
