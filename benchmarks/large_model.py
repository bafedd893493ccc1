"""A random model of NLLB-600M's size: each conversion's peak memory, and what --languages de,en gains.

The conversions need 8 GB on the disk. They are kept under --work, so a second run only times the bundles.
"""

import shutil
import subprocess
import sys
import time
from multiprocessing import get_context
from pathlib import Path

import psutil
from shapes import write_nllb
from workbench import argument_parser, processor_name, wmt14

import seqedge

MOST_MEMORY = 1.5  # times the checkpoint, for the export
# Calls, the sentences in each, and the beam.
RUNS = {"one sentence, greedy": (8, 1, 1), "a file, greedy": (1, 128, 1), "a file, beam 4": (1, 32, 4)}


def measure(label: str, *arguments: object) -> int:
    """Runs a seqedge command, and returns the most resident memory that it was seen to hold."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "seqedge", *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    print(f"{label}: {time.perf_counter() - started:.0f} s, peak memory {peak / 1e9:.2f} GB", flush=True)
    return peak


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def prepare(work: Path) -> dict[str, Path]:
    checkpoint, float32 = work / "nllb-shape-checkpoint", work / "nllb-shape-float32"
    if not float32.exists():
        writer = get_context("spawn").Process(target=write_nllb, args=(checkpoint,))
        writer.start()
        writer.join()
        ratio = measure("export", "export", checkpoint, "-o", float32, "--no-check") / size_of(checkpoint)
        print(f"That is {ratio:.2f} times the checkpoint's {size_of(checkpoint) / 1e9:.2f} GB.", flush=True)
        shutil.rmtree(checkpoint)
        if ratio >= MOST_MEMORY:
            sys.exit("The export held too much memory.")
    bundles = {"float32": float32}
    for name, options in (("int8", ()), ("int8-de-en", ("--languages", "de,en"))):
        bundles[name] = work / f"nllb-shape-{name}"
        if not bundles[name].exists():
            measure(f"quantize to {name}", "quantize", float32, "-o", bundles[name], *options)
    return bundles


def sentences_per_second(bundle: Path, lines: list[str], threads: int) -> dict[str, float]:
    rates = {}
    for name, (calls, size, beam) in RUNS.items():
        translator = seqedge.Translator(bundle, threads=threads, device="cpu")
        options = {"source": "en", "target": "de", "beam": beam, "raw": True}
        translator.translate(lines[: min(size, 9)], **options)  # opens the sessions for this size of call
        started = time.perf_counter()
        for call in range(calls):
            translator.translate(lines[call * size : (call + 1) * size], **options)
        rates[name] = calls * size / (time.perf_counter() - started)
    return rates


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--no-speed", action="store_true", help="measure only sizes and memory")
    arguments = parser.parse_args()
    bundles = prepare(arguments.work)
    for name, bundle in bundles.items():
        label = f"translate, {name} of {size_of(bundle) / 1e9:.2f} GB"
        measure(label, "translate", "We have 5 dogs.", "-m", bundle, "--from", "en", "--to", "de", "--raw")
    if arguments.no_speed:
        return
    lines = wmt14(arguments.data, "de", "en", 128)
    whole, trimmed = (
        sentences_per_second(bundles[name], lines, arguments.threads) for name in ("int8", "int8-de-en")
    )
    print(f"Sentences a second in int8, on {arguments.threads} cores of {processor_name()}:")
    for name in RUNS:
        gain = trimmed[name] / whole[name]
        print(f"{name}: {whole[name]:.2f} whole, {trimmed[name]:.2f} for de,en, {gain:.2f} times")


if __name__ == "__main__":
    main()
