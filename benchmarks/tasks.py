"""Speech and the text encoders in int8: speed beside other engines, agreement with float32, and memory.

Engines take turns in one process, each round in full, and the best round counts.
"""

import subprocess
import sys
import tempfile
import time
import wave
from collections.abc import Callable
from pathlib import Path

import numpy as np
from workbench import Models, argument_parser, processor_name, wmt14

from seqedge import Runner
from seqedge.runtime.media.audio import read_audio

WHISPER = "openai/whisper-base"
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TAGGER = "dslim/bert-base-NER"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RATE = 16_000
CLIPS = "jfk.flac", "english.wav", "french.aiff"
PEAK = """
import re, sys, seqedge
seqedge.Runner(sys.argv[1], threads=int(sys.argv[3]), device="cpu").transcribe(sys.argv[2])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def race(
    engines: dict[str, Callable[[], object]], rounds: int, clock: Callable[[], float]
) -> dict[str, float]:
    best = dict.fromkeys(engines, float("inf"))
    for _ in range(rounds):
        for name, work in engines.items():
            started = clock()
            work()
            best[name] = min(best[name], clock() - started)
    return best


def speech_engines(models: Models, clips: list[np.ndarray], threads: int) -> dict[str, Callable[[], object]]:
    """From samples to text, greedy. CTranslate2 is told the language, which spares it a pass."""
    import ctranslate2
    import transformers

    runner = Runner(models.bundle(WHISPER), threads=threads, device="cpu")
    processor = transformers.WhisperProcessor.from_pretrained(WHISPER)
    peer = ctranslate2.models.Whisper(
        str(models.converted(WHISPER)), compute_type="int8", intra_threads=threads
    )
    languages = [runner.transcribe(clip).language for clip in clips]

    def with_ctranslate2() -> None:
        for clip, language in zip(clips, languages, strict=True):
            features = processor(clip, sampling_rate=RATE, return_tensors="np").input_features
            prompt = ["<|startoftranscript|>", f"<|{language}|>", "<|transcribe|>", "<|notimestamps|>"]
            source = ctranslate2.StorageView.from_array(np.ascontiguousarray(features))
            processor.decode(peer.generate(source, [prompt], beam_size=1)[0].sequences_ids[0])

    return {
        "seqedge": lambda: [runner.transcribe(clip) for clip in clips],
        "CTranslate2 int8": with_ctranslate2,
    }


def text_engines(
    models: Models, name: str, texts: list[str], threads: int
) -> dict[str, Callable[[], object]]:
    """Transformers gets batches of 16 that are sorted by length, and stops at the logits."""
    import torch
    import transformers

    torch.set_num_threads(threads)
    loader = {CLASSIFIER: "AutoModelForSequenceClassification", TAGGER: "AutoModelForTokenClassification"}
    original = getattr(transformers, loader.get(name, "AutoModel")).from_pretrained(name).eval()
    tokenizer, runner = (
        transformers.AutoTokenizer.from_pretrained(name),
        Runner(models.bundle(name), threads=threads, device="cpu"),
    )
    ordered = sorted(texts, key=lambda text: len(tokenizer.encode(text)))

    @torch.inference_mode()
    def with_transformers() -> None:
        for start in range(0, len(ordered), 16):
            original(**tokenizer(ordered[start : start + 16], padding=True, return_tensors="pt"))

    results(runner, texts[:80])  # loads the weights
    return {"seqedge": lambda: results(runner, texts), "Transformers float32": with_transformers}


def results(runner: Runner, texts: list[str]) -> list[object]:
    match runner.tasks[0]:
        case "classify":
            return [result.label for result in runner.classify(texts)]
        case "entities":
            return [
                [(each.label, each.start, each.end) for each in found] for found in runner.entities(texts)
            ]
    return list(runner.embed(texts))


def report_agreement(models: Models, texts: list[str], clip: Path, threads: int) -> None:
    def both(name: str) -> list[Runner]:
        return [
            Runner(models.bundle(name, kind), threads=threads, device="cpu") for kind in ("float32", "int8")
        ]

    for name in (CLASSIFIER, TAGGER, EMBEDDER):
        pairs = list(zip(*(results(runner, texts) for runner in both(name)), strict=True))
        if name == EMBEDDER:
            print(f"{name}: lowest cosine {min(np.dot(*pair) for pair in pairs):.4f}")
        else:
            print(f"{name}: {np.mean([first == second for first, second in pairs]):.1%} of texts the same")
    print(f"{WHISPER}:", *(runner.transcribe(clip).text for runner in both(WHISPER)), sep="\n  ")


def report_memory(models: Models, clip: np.ndarray, threads: int) -> None:
    """Linux only. Each recording is the clip again and again, in a process of its own."""
    for minutes in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            with wave.open(f"{folder}/long.wav", "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                file.writeframes(
                    (np.resize(clip, minutes * 60 * RATE).clip(-1, 1) * 32767).astype("<i2").tobytes()
                )
            command = [
                sys.executable,
                "-c",
                PEAK,
                str(models.bundle(WHISPER)),
                f"{folder}/long.wav",
                str(threads),
            ]
            peak = int(subprocess.run(command, capture_output=True, check=True).stdout) * 1024
        print(f"{WHISPER}, {minutes} min: peak memory {peak / 1e6:.0f} MB")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "parts", nargs="*", default=["speech", "text"], help="speech, text, agreement, memory"
    )
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, with --threads 1")
    options = parser.parse_args()
    models, media, threads = Models(options.work), options.data / "media", options.threads
    texts, clock = (
        wmt14(options.data, "de", "en", 500),
        time.process_time if options.cpu_time else time.perf_counter,
    )
    clips = [np.concatenate(list(read_audio(media / name, RATE))) for name in CLIPS]
    print(f"{processor_name()}, {threads} threads")

    def report(name: str, engines: dict[str, Callable[[], object]]) -> None:
        (_, ours), (peer, theirs) = race(engines, options.rounds, clock).items()
        print(
            f"{name}: seqedge {ours:.2f} s, {peer} {theirs:.2f} s, {theirs / ours:.2f} times as fast",
            flush=True,
        )

    if "speech" in options.parts:
        report(WHISPER, speech_engines(models, clips, threads))
    if "text" in options.parts:
        for name in (CLASSIFIER, TAGGER, EMBEDDER):
            report(name, text_engines(models, name, texts, threads))
    if "agreement" in options.parts:
        report_agreement(models, texts, media / CLIPS[0], threads)
    if "memory" in options.parts:
        report_memory(models, clips[0], threads)


if __name__ == "__main__":
    main()
