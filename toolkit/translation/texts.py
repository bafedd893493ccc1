"""A caller's texts: checked, and taken a window at a time so that memory doesn't grow with their number."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from seqedge.runtime.errors import InputError, UsageError
from seqedge.runtime.results import Segment

T = TypeVar("T")
Texts = str | Iterable[str]

# The engine sorts each window by length, so large windows waste little on padding.
WINDOW_TEXTS = 4000
WINDOW_CHARACTERS = 600_000


def each_text(texts: Texts) -> Iterable[str]:
    """A single string counts as one text. So do bytes or a number, which `checked_text` refuses."""
    return texts if isinstance(texts, Iterable) and not isinstance(texts, str | bytes) else [texts]


def checked_text(text: str) -> str:
    if not isinstance(text, str):
        raise UsageError(f"A text must be a str, not {type(text).__name__}.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError("A text holds bytes that aren't valid Unicode. Give it as UTF-8.") from None
    return text


def text_of(segment: Segment) -> str:
    """A segment's words, without its markup."""
    return "".join(part if isinstance(part, str) else " " * (part.role == "alone") for part in segment)


def windows(items: Iterable[T], length: Callable[[T], int], size: Callable[[], int]) -> Iterator[list[T]]:
    """Consecutive runs of items, bounded in number and in characters."""
    window: list[T] = []
    characters = 0
    for item in items:
        window.append(item)
        characters += length(item)
        if len(window) >= size() or characters >= WINDOW_CHARACTERS:
            yield window
            window, characters = [], 0
    if window:
        yield window
