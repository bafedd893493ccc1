"""Progress bars on stderr. A library call draws none until the application turns them on."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_wanted = ContextVar("progress_bars", default=False)


def show_progress_bars(wanted: bool = True) -> None:
    _wanted.set(wanted)


def progress_bars_shown() -> bool:
    return _wanted.get() and sys.stderr.isatty()


@contextmanager
def progress_bar(description: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """Yields a function that advances the bar. Work that ends within half a second shows none."""
    if not progress_bars_shown():
        yield lambda _: None
        return
    from tqdm import tqdm

    in_bytes = unit == "B"
    label = unit if in_bytes else f" {unit}"
    with tqdm(desc=description, total=total, unit=label, unit_scale=in_bytes, delay=0.5, leave=False) as bar:
        yield bar.update
