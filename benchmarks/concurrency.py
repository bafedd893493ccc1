"""How well one Translator serves many threads at once, and a short call beside a long one."""

import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from workbench import T5_SMALL, Models, argument_parser, processor_name, wmt14

from seqedge import Translation, Translator

Translate = Callable[[list[str]], list[Translation]]

THREADS = 32
LONG_CALL = 400  # sentences
SHORT_CALLS = 9  # three during each long call


def timed(work: Callable[[], list[Translation]]) -> tuple[float, list[str]]:
    started = time.perf_counter()
    results = work()
    return time.perf_counter() - started, [result.text for result in results]


def from_threads(translate: Translate, lines: list[str]) -> list[Translation]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(lambda line: translate([line])[0], lines))


def many_threads(translate: Translate, lines: list[str], rounds: int) -> str:
    one_call, threads = [], []
    for _ in range(rounds):
        one_call.append(timed(partial(translate, lines)))
        threads.append(timed(partial(from_threads, translate, lines)))
    if any(texts != one_call[0][1] for _, texts in threads):
        sys.exit("The threads got another text than the one call.")
    one, many = (len(lines) / min(timings)[0] for timings in (one_call, threads))
    return f"one call {one:.1f} sentences/s, {THREADS} threads {many:.1f}: {many / one:.2f}, the same text"


def short_during_long(translate: Translate, lines: list[str]) -> str:
    """The short calls' sentences are spread evenly over the lengths in the file."""
    by_length = sorted(lines, key=len)
    shorts = [by_length[(2 * i + 1) * len(lines) // (2 * SHORT_CALLS)] for i in range(SHORT_CALLS)]
    alone = timed(partial(translate, lines[:LONG_CALL]))[0]
    waits = []
    with ThreadPoolExecutor(1) as pool:
        for first in range(0, SHORT_CALLS, 3):
            long = pool.submit(translate, lines[:LONG_CALL])
            for line in shorts[first : first + 3]:
                time.sleep(alone / 6)
                waits.append(timed(partial(translate, [line]))[0])
            long.result()
    median, longest = statistics.median(waits), max(waits)
    return (
        f"{LONG_CALL} sentences take {alone:.1f} s; one sentence during them {1000 * median:.0f} ms "
        f"(1/{alone / median:.0f}), at most {1000 * longest:.0f} ms (1/{alone / longest:.0f})"
    )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--sentences", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=2, help="the best round counts")
    parser.add_argument("--beams", type=int, nargs="+", default=[4, 1])
    parser.add_argument("--raw", action="store_true", help="time the bare model")
    arguments = parser.parse_args()
    lines = wmt14(arguments.data, "de", "en", max(arguments.sentences, LONG_CALL))
    translator = Translator(Models(arguments.work).bundle(T5_SMALL))
    print(processor_name())
    for beam in arguments.beams:
        translate = partial(translator.translate, target="de", beam=beam, raw=arguments.raw)
        translate(lines[:100])  # opens the sessions
        print(f"Beam {beam}: {many_threads(translate, lines, arguments.rounds)}", flush=True)
        print(f"Beam {beam}: {short_during_long(translate, lines)}", flush=True)


if __name__ == "__main__":
    main()
