"""Whoever waits for the engine: one call of the public API, through all its rounds of retries."""

from collections.abc import Callable
from dataclasses import dataclass

Progress = Callable[[int], object]


@dataclass(eq=False)
class Caller:
    on_progress: Progress | None = None  # is told how many sequences just finished, on a worker's thread
