"""Measure what the default mode adds to the bare model.

    python benchmarks/text_safety.py [spans] [paragraphs] [wmt] [capitals] [scaling] [-m MODEL] [--every N]

The public test sets are read from the folder that SEQEDGE_DATA names, by default ../shared/data.
"""

import argparse
import json
import os
import random
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import psutil
import sacrebleu

from seqedge import Translator

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("SEQEDGE_DATA", ROOT.parent / "shared" / "data")) / "parallel"
CASES = ROOT / "tests" / "runtime" / "text" / "protect" / "protected.jsonl"
NTREX_FILES = {"de": "deu", "fr": "fra", "ro": "ron"}


def read_lines(name: str) -> list[str]:
    return (DATA / name).read_text("utf-8").removesuffix("\n").split("\n")


def translate(options: argparse.Namespace, texts: list[str], **settings) -> tuple[list, float]:
    start = time.perf_counter()
    results = options.translator.translate(texts, **{"target": options.to, "beam": options.beam} | settings)
    return results, time.perf_counter() - start


def scores(outputs: list[str], references: list[str]) -> str:
    bleu = sacrebleu.corpus_bleu(outputs, [references]).score
    return f"BLEU {bleu:.2f}  chrF {sacrebleu.corpus_chrf(outputs, [references]).score:.2f}"


def spans(options: argparse.Namespace) -> None:
    cases = [json.loads(line) for line in CASES.read_text("utf-8").splitlines()]
    for target in NTREX_FILES:
        for raw in (True, False):
            results, _ = translate(options, [case["text"] for case in cases], target=target, raw=raw)
            kept = sum(
                all(result.text.count(span) == case["text"].count(span) for span in case["keep"])
                for case, result in zip(cases, results, strict=True)
            )
            copied = sum(result.text == result.source for result in results)
            mode = "raw" if raw else "default"
            print(f"  {target} {mode:8} {kept} of {len(cases)} keep their spans, {copied} untranslated")


def paragraphs(options: argparse.Namespace) -> None:
    pairs = zip(read_lines("ntrex/eng.txt"), read_lines(f"ntrex/{NTREX_FILES[options.to]}.txt"), strict=True)
    whole = [pair for pair in pairs if re.search(r"[.!?][\"”’']?$", pair[0].strip())]
    groups = [whole[start : start + 8] for start in range(0, len(whole) - 7, 8)][:: options.every]
    references = [" ".join(reference for _, reference in group) for group in groups]
    alone, _ = translate(options, [source for group in groups for source, _ in group])
    joined, _ = translate(options, [" ".join(source for source, _ in group) for group in groups])
    rejoined = [
        " ".join(result.text for result in alone[start : start + 8]) for start in range(0, len(alone), 8)
    ]
    print(f"  {len(groups)} paragraphs of eight lines")
    print(f"  line by line   {scores(rejoined, references)}")
    print(f"  as paragraphs  {scores([result.text for result in joined], references)}")


def wmt_pairs(options: argparse.Namespace) -> tuple[list[str], list[str]]:
    sources, references = (read_lines(f"wmt14.en-{options.to}.{side}") for side in ("en", options.to))
    return sources[:: options.every], references[:: options.every]


def wmt(options: argparse.Namespace) -> None:
    sources, references = wmt_pairs(options)
    translate(options, sources[:8])
    seconds = {}
    for mode in ("raw", "default"):
        start = time.process_time()
        results, seconds[mode] = translate(options, sources, raw=mode == "raw")
        times = f"{seconds[mode]:.1f} s ({time.process_time() - start:.1f} s of CPU)"
        flagged = sum(bool(result.flags) for result in results)
        quality = scores([result.text for result in results], references)
        print(f"  {mode:8} {quality}  {times}  {flagged} of {len(sources)} flagged")
    print(f"  default takes {seconds['default'] / seconds['raw'] - 1:+.1%} longer")


def capitals(options: argparse.Namespace) -> None:
    sources, references = wmt_pairs(options)
    shouted = [source.upper() for source in sources]
    for label, texts, raw in (
        ("ordinary", sources, False),
        ("capitals", shouted, False),
        ("capitals, raw", shouted, True),
    ):
        results, _ = translate(options, texts, raw=raw)
        outputs = [result.text.upper() for result in results]
        print(f"  {label:14} {scores(outputs, [line.upper() for line in references])}")


def long_line(kind: str, size: int) -> str:
    """Words in random order, so that no piece repeats and every one is translated."""
    words = re.findall(r"[a-z]+", " ".join(read_lines("wmt14.en-de.en")))
    chosen = random.Random(0).choices(words, k=size // 3)
    return (" " if kind == "no punctuation" else "").join(chosen)[:size]


def time_long_line(options: argparse.Namespace, line: str) -> tuple[float, float]:
    """Seconds, and the process's peak memory in MB."""
    options.translator = Translator(options.model, threads=options.threads)
    _, seconds = translate(options, [line])
    if sys.platform == "win32":
        return seconds, psutil.Process().memory_info().peak_wset / 1e6
    import resource

    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def scaling(options: argparse.Namespace) -> None:
    settings = argparse.Namespace(**vars(options) | {"translator": None})
    for kind in ("no punctuation", "no spaces"):
        for size in (options.line_bytes // 10, options.line_bytes):
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh_process:
                seconds, peak = fresh_process.submit(time_long_line, settings, long_line(kind, size)).result()
            print(f"  {kind:15} {size:>9,} bytes  {seconds:7.2f} s  peak {peak:.0f} MB")


def main() -> None:
    parts = {part.__name__: part for part in (spans, paragraphs, wmt, capitals, scaling)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; all if none is given")
    parser.add_argument("-m", "--model")
    parser.add_argument("--to", default="de", choices=["de", "fr"])
    parser.add_argument("--beam", type=int)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--every", type=int, default=1, help="take every Nth line or paragraph")
    parser.add_argument(
        "--line-bytes", type=int, default=1_000_000, help="the longer line of the scaling part"
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"unknown part: {', '.join(sorted(unknown))}")
    options.translator = Translator(options.model, threads=options.threads)
    for name in options.parts or parts:
        print(name, flush=True)
        if name == "spans" or DATA.is_dir():
            parts[name](options)
        else:
            print("  skipped: the public test data is absent; SEQEDGE_DATA names its folder")


if __name__ == "__main__":
    main()
