"""Exports, quantizes and runs a random model of NLLB-600M's size, and reports each step's peak memory.

python benchmarks/large_model.py [FOLDER FOR 6 GB OF PASSING FILES]
"""

import json
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

import psutil
from opus_shape import piece_model

LANGUAGES = ["deu_Latn", "eng_Latn", "fra_Latn", "zho_Hans", "zho_Hant"]
VOCABULARY = 256206
MOST_MEMORY = 1.5  # times the checkpoint, for the export


def write_checkpoint(folder: Path) -> None:
    import torch
    import transformers

    sizes = {"layers": 12, "attention_heads": 16, "ffn_dim": 4096}
    config = transformers.M2M100Config(
        **{f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()},
        d_model=1024,
        vocab_size=VOCABULARY,
    )
    torch.manual_seed(0)
    transformers.M2M100ForConditionalGeneration(config).save_pretrained(folder)

    (folder / "sentencepiece.bpe.model").write_bytes(piece_model())
    tokenizer = {"tokenizer_class": "NllbTokenizer", "additional_special_tokens": LANGUAGES}
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer))


def measure(*arguments: object) -> int:
    """Runs a seqedge command, and returns the most resident memory that it was seen to hold."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "seqedge", *map(str, arguments)])
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    print(f"{arguments[0]}: {time.perf_counter() - started:.0f} s, {peak / 1e9:.2f} GB", flush=True)
    return peak


def main() -> None:
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as scratch:
        checkpoint, float32, int8 = (Path(scratch, name) for name in ("checkpoint", "float32", "int8"))
        writer = get_context("spawn").Process(target=write_checkpoint, args=(checkpoint,))
        writer.start()
        writer.join()
        size = sum(file.stat().st_size for file in checkpoint.iterdir())
        ratio = measure("export", checkpoint, "-o", float32, "--no-check") / size
        print(f"The checkpoint has {size / 1e9:.2f} GB, and export held {ratio:.2f} times that.", flush=True)
        measure("quantize", float32, "-o", int8)
        for bundle in (float32, int8):
            measure(
                "translate", "We have 5 dogs.", "-m", bundle, "--from", "en", "--to", "de", "--raw", "--json"
            )
    sys.exit(ratio >= MOST_MEMORY)


if __name__ == "__main__":
    main()
