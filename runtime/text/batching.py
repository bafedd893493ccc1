"""Lets each sentence's tries be written as straight-line code, while the model still gets large batches.

A `Step` is a generator that yields the requests it needs next and is sent their generations.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Generator, Iterable
from dataclasses import replace
from typing import TypeAlias, TypeVar

from seqedge.runtime.models.protocol import BareModel, Generation
from seqedge.runtime.options import SearchOptions

T = TypeVar("T")
# A text to translate with a search, or to score an earlier generation against.
Request: TypeAlias = tuple[str, SearchOptions | Generation]
Step: TypeAlias = Generator[list[Request], list[Generation], T]

_REMEMBERED = 20_000  # sequences


def ask(text: str, options: SearchOptions) -> Step[Generation]:
    return (yield [(text, options)])[0]


def rescore(sources: Iterable[str], generation: Generation) -> Step[list[float]]:
    """The log-probability of a generation, given each of the sources."""
    return [answer.log_probability for answer in (yield [(source, generation) for source in sources])]


def together(steps: Iterable[Step[T]]) -> Step[list[T]]:
    """Run steps side by side, so that each round's requests go to the model at once."""
    results: dict[int, T] = {}
    waiting: list[tuple[int, Step[T], list[Request]]] = []

    def advance(index: int, step: Step[T], answers: list[Generation] | None) -> None:
        try:
            waiting.append((index, step, next(step) if answers is None else step.send(answers)))
        except StopIteration as stop:
            results[index] = stop.value

    for index, step in enumerate(steps):
        advance(index, step, None)
    while waiting:
        asked, waiting = waiting, []
        answers = iter((yield [request for _, _, requests in asked for request in requests]))
        for index, step, requests in asked:
            advance(index, step, [next(answers) for _ in requests])
    return [results[index] for index in range(len(results))]


class Batcher:
    """Runs steps on a model, and generates a recently seen request only once."""

    def __init__(self, model: BareModel) -> None:
        self._model = model
        self._recent: OrderedDict[Request, Generation] = OrderedDict()

    def run(self, step: Step[T], on_plan: Callable[[int], object] | None = None) -> T:
        """`on_plan` gets the number of sequences in the first round, which is nearly all of the work."""
        try:
            requests = next(step)
            if on_plan:
                on_plan(len(set(requests) - self._recent.keys()))
            while True:
                requests = step.send(self._answer(requests))
        except StopIteration as stop:
            result: T = stop.value
            return result

    def _answer(self, requests: list[Request]) -> list[Generation]:
        fresh, pairs = defaultdict(list), []
        for request in dict.fromkeys(requests):
            if request in self._recent:
                self._recent.move_to_end(request)
            elif isinstance(request[1], Generation):
                pairs.append((request[0], request[1]))
            else:
                fresh[request[1]].append(request[0])
        for options, texts in fresh.items():
            for text, generation in zip(texts, self._model.generate(texts, options), strict=True):
                self._recent[text, options] = generation
        for pair, score in zip(pairs, self._model.rescore(pairs) if pairs else (), strict=True):
            self._recent[pair] = replace(pair[1], log_probability=score)
        answers = [self._recent[request] for request in requests]
        while len(self._recent) > _REMEMBERED:
            self._recent.popitem(last=False)
        return answers
