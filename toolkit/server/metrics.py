"""Prometheus metrics. Their labels come from fixed sets, and never from a request."""

from collections.abc import Callable, Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.characters = 0  # since the start, in all languages
        ProcessCollector(registry=registry)
        self._requests = Counter("seqedge_requests", "Requests.", ["route", "status"], registry=registry)
        self._seconds = Histogram(
            "seqedge_request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, registry=registry
        )
        self._characters = Counter(
            "seqedge_characters", "Characters of source text.", ["source", "target"], registry=registry
        )
        self._flags = Counter("seqedge_flags", "Texts and documents in doubt.", ["flag"], registry=registry)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def count_translation(self, source: str, target: str, characters: int, flags: Iterable[str]) -> None:
        self.characters += characters
        self._characters.labels(source, target).inc(characters)
        for flag in flags:
            self._flags.labels(flag).inc()

    def watch(self, name: str, description: str, read: Callable[[], float]) -> None:
        Gauge(f"seqedge_{name}", description, registry=self.registry).set_function(read)
