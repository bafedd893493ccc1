"""Cutting a sentence that is too long for the model: at a clause, else a word, else a letter."""

from collections.abc import Callable, Iterator

import regex

from seqedge.runtime.text.protect.protection import HOLE

_CONJUNCTIONS = (
    "and|but|because|while|which|although|whereas|when|where|und|aber|mais|et|pero|porque|şi|și|dar|maar"
)
# From the best place to the worst. A cut is at the end of a match.
_CLAUSE_ENDS = (
    regex.compile(r"[.!?;:…][\"”’»)]?(?=\s)|[。！？；：။]|\s(?=[–—-]\s)"),
    regex.compile(r",[\"”’»]?(?=\s)|[，、၊،]|\)(?=\s)|—"),
    regex.compile(rf"\s(?=(?:{_CONJUNCTIONS})\s)"),
)
_WORD_ENDS = (
    regex.compile(r"\S(?=\s)"),
    regex.compile(rf"[\p{{P}}\u200b{HOLE}](?!\d)"),
    regex.compile(r"\X"),
)
_LONGEST_COUNTED = 1500  # characters; far more than fit any sequence, and bounds the halving's depth


def clause_cut(text: str) -> int | None:
    """The best clause boundary that leaves a fair part on each side."""
    return _cut(text, _CLAUSE_ENDS, max(len(text) // 6, 8))


def any_cut(text: str) -> int:
    """The same, or else the word or letter boundary nearest the middle."""
    return clause_cut(text) or _cut(text, _WORD_ENDS, max(len(text) // 6, 1)) or len(text) // 2


def fitting_ends(text: str, fits: Callable[[str], bool]) -> Iterator[int]:
    """Increasing offsets that cut `text` into pieces that fit. The last is the text's length."""
    start = 0
    while start < len(text):
        stretch = text[start : start + _LONGEST_COUNTED]
        if start + len(stretch) < len(text):
            stretch = stretch[: any_cut(stretch)]
        yield from _halve(stretch, start, fits)
        start += len(stretch)


def _halve(text: str, offset: int, fits: Callable[[str], bool]) -> Iterator[int]:
    if len(text) < 2 or fits(text):
        yield offset + len(text)
        return
    cut = any_cut(text)
    yield from _halve(text[:cut], offset, fits)
    yield from _halve(text[cut:], offset + cut, fits)


def _cut(text: str, patterns: tuple[regex.Pattern[str], ...], margin: int) -> int | None:
    for pattern in patterns:
        cuts = [
            match.end() for match in pattern.finditer(text) if margin <= match.end() <= len(text) - margin
        ]
        if cuts:
            return min(cuts, key=lambda cut: abs(2 * cut - len(text)))
    return None
