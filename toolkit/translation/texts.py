"""A caller's texts: checked, counted, and taken a window at a time so that memory doesn't grow with them."""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from seqedge.io.encodings import is_unicode
from seqedge.runtime.errors import InputError, UsageError
from seqedge.runtime.results import Segment

T = TypeVar("T")
Texts = str | Iterable[str]

# The engine sorts each window by length, so large windows waste little on padding.
WINDOW_TEXTS = 4000
WINDOW_CHARACTERS = 600_000
LONG_INPUT = 50  # texts; fewer are done before a progress bar is of use


def each_text(texts: Texts) -> Iterable[str]:
    """A single string counts as one text. So do bytes or a number, which `checked_text` refuses."""
    return texts if isinstance(texts, Iterable) and not isinstance(texts, str | bytes) else [texts]


def checked_text(text: str) -> str:
    if not isinstance(text, str):
        raise UsageError(f"A text must be a str, not {type(text).__name__}.")
    if not is_unicode(text):
        raise InputError("A text holds bytes that aren't valid Unicode. Give it as UTF-8.")
    return text


def text_of(segment: Segment) -> str:
    """A segment's words, without its markup."""
    return "".join(part if isinstance(part, str) else " " * (part.role == "alone") for part in segment)


def has_letters(texts: Iterable[str]) -> bool:
    return any(character.isalpha() for text in texts for character in text)


def windows(
    items: Iterable[T],
    length: Callable[[T], int],
    size: int | Callable[[], int] = WINDOW_TEXTS,
    most_characters: int = WINDOW_CHARACTERS,
) -> Iterator[list[T]]:
    """Consecutive runs of items, bounded in number and in characters. A function's `size` may change."""
    window: list[T] = []
    characters = 0
    for item in items:
        window.append(item)
        characters += length(item)
        if len(window) >= (size() if callable(size) else size) or characters >= most_characters:
            yield window
            window, characters = [], 0
    if window:
        yield window


class LineMeter:
    """Spreads a window's lines over the sequences that they became. Retries don't move it."""

    def __init__(self, advance: Callable[[int], object] | None = None) -> None:
        self.advance = advance or (lambda lines: None)
        self._lock = threading.Lock()
        self._lines = self._shown = self._expected = self._finished = 0

    def begin(self, lines: int) -> None:
        self._lines, self._expected, self._shown, self._finished = lines, lines, 0, 0

    def expect(self, sequences: int) -> None:
        self._expected = sequences

    def count(self, sequences: int) -> None:
        with self._lock:
            self._finished += sequences
            self._show(min(self._lines, self._lines * self._finished // max(self._expected, 1)))

    def end(self) -> None:
        self._show(self._lines)

    def skip(self, lines: int) -> None:
        self.advance(lines)

    def _show(self, lines: int) -> None:
        if lines > self._shown:
            self.advance(lines - self._shown)
            self._shown = lines
