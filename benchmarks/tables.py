"""Tables: a column's speed against plain text, growth with the number of rows, and many actors.

python benchmarks/tables.py column --model BUNDLE    a real model
python benchmarks/tables.py rows                     a stand-in model that costs nothing
python benchmarks/tables.py actors                   a simulation, with a stand-in model that only waits
"""

import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from workbench import argument_parser, wmt14

from seqedge import Translator, translate_file
from seqedge.cli.app import run
from seqedge.runtime.models.protocol import Generation
from seqedge.translator import translator_for

WAIT = 0.002  # seconds for a row: about what a small model takes on four cores
ACTORS = 16


class StandIn:
    """A bare model that writes capitals. With a `log`, it waits first, and notes when it was busy."""

    source, target, is_loaded = "en", "de", True

    def __init__(self, log: Path | None = None) -> None:
        self._log = log

    def languages(self, *_: object) -> tuple[str, str]:
        return self.source, self.target

    def directions(self, *_: object) -> list["StandIn"]:
        return [self]

    def check(self, _: object) -> None:
        pass

    def generate(self, texts: Sequence[str], _: object) -> list[Generation]:
        if self._log:
            start = time.time()
            time.sleep(WAIT * len(texts))
            with (self._log / f"{os.getpid()}.busy").open("a") as file:
                print(json.dumps([start, time.time(), len(texts)]), file=file)
        return [Generation(text.upper(), 1, 0.0, False) for text in texts]


def load_stand_in(log: Path | None, *_: object) -> Translator:
    models: Any = StandIn(log)
    return translator_for(models)


def write_rows(path: Path, count: int) -> None:
    with path.open("w") as file:
        file.write("id,text,stars\n")
        file.writelines(f'{row:08},"Order {row} came late, and broken.",{row % 5}\n' for row in range(count))


def command(folder: Path, load: Callable[..., Translator], *more: str) -> None:
    sys.argv[1:] = ["translate", "-i", str(folder / "in.csv"), "-o", str(folder / "out.csv"), *more]
    sys.argv += ["--column", "text", "--raw", "--from", "en", "--force"]
    if status := run(load):
        sys.exit(status)


def column(folder: Path, lines: list[str], model: str, threads: int | None) -> None:
    """Whole jobs from file to file, by turns, with one loaded model."""
    (folder / "in.en").write_text("\n".join(lines) + "\n", "utf-8")
    with (folder / "in.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(lines)])
    translator = Translator(model, threads=threads)
    translator.translate(lines[:80], target="de")
    seconds: dict[str, list[tuple[float, float]]] = {"en": [], "csv": []}
    for suffix in ("en", "csv", "csv", "en"):
        wall, cpu = time.perf_counter(), time.process_time()
        paths = folder / f"in.{suffix}", folder / f"out.{suffix}"
        translate_file(translator, *paths, column=["text"] * (suffix == "csv"), target="de", force=True)
        seconds[suffix].append((time.perf_counter() - wall, time.process_time() - cpu))
    with (folder / "out.csv").open(encoding="utf-8", newline="") as file:
        cells = [row["text"] for row in csv.DictReader(file)]
    plain = (folder / "out.en").read_text("utf-8").removesuffix("\n").split("\n")
    print(f"The same text in {sum(a == b for a, b in zip(cells, plain, strict=True))} of {len(lines)} rows")
    for index, clock in enumerate(("wall", "processor")):
        text, table = (median(times[index] for times in seconds[suffix]) for suffix in seconds)
        print(f"By {clock} time: plain {text:.2f} s, column {table:.2f} s, {text / table:.3f} of the speed")


def rows(folder: Path, counts: list[int]) -> None:
    """Each count runs in a process of its own, so that it has its own peak of memory."""
    for count in counts:
        write_rows(folder / "in.csv", count)
        subprocess.run([sys.executable, __file__, "rows", "--child", str(folder)], check=True)
        with (folder / "out.csv").open() as file:
            assert sum("CAME LATE" in line for line in file) == count
        print(f"for {count:,} rows", flush=True)


def one_count(folder: Path) -> None:
    start = time.process_time()
    command(folder, partial(load_stand_in, None))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{time.process_time() - start:.1f} s of processor time and {peak:.0f} MiB", end=" ")


def actors(folder: Path) -> None:
    """A speed is taken from the moment that every actor has started until the output is whole."""
    from seqedge.jobs.cluster import session

    speeds = []
    with session("local", num_cpus=ACTORS):
        for count, windows in ((1, 15), (ACTORS, 30 * ACTORS)):
            (log := folder / f"log-{count}").mkdir()
            write_rows(folder / "in.csv", 1024 * windows)
            began = time.time()
            more = "--ray", "local", "-m", str(log), "--threads", str(ACTORS // count)
            command(folder, partial(load_stand_in, log), *more)
            end = (folder / "out.csv").stat().st_mtime
            busy = [list(map(json.loads, file.read_text().splitlines())) for file in log.iterdir()]
            assert len(busy) == count
            start = max(spans[0][0] for spans in busy)
            done = sum(size * min(max(b - start, 0) / (b - a), 1) for spans in busy for a, b, size in spans)
            speeds.append(done / (end - start))
            print(
                f"{count}: {speeds[-1]:.0f} rows/s for {end - start:.0f} s, started in {start - began:.0f} s"
            )
    print(f"{speeds[1] / (ACTORS * speeds[0]):.3f} of {ACTORS} times one actor's speed (a simulation)")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("part", choices=["column", "rows", "actors"])
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--lines", type=int, default=500)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--counts", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--child", type=Path, help="for this script's own use")
    options = parser.parse_args()
    if options.child:
        return one_count(options.child)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.part == "column":
            column(folder, wmt14(options.data, "de", "en", options.lines), options.model, options.threads)
        elif options.part == "rows":
            rows(folder, options.counts)
        else:
            actors(folder)


if __name__ == "__main__":
    main()
