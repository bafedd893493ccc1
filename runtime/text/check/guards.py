"""Signs that an output is no translation of its source."""

from functools import lru_cache
from itertools import pairwise

import regex

from seqedge.runtime.text.check import flags
from seqedge.runtime.text.check.numbers import invents_number, lost_numbers

_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\p{L}\p{M}\d]++")
_LETTERS = regex.compile(r"[\p{L}\p{M}]{2,}+")
_STUTTER = regex.compile(r"(\D{1,6}?)\1{5,}|(\p{Ll}{2,4}?)\2{3,}")
_HAN, _SYLLABLE = (
    regex.compile(r"\p{Han}"),
    regex.compile(r"[\p{Hangul}\p{Hiragana}\p{Katakana}\p{Ethiopic}]"),
)
_ONLY_AN_ORDINAL = regex.compile(r"\p{Co}(?:st|nd|rd|th)")  # a placeholder's, which is "{n}." in German
_PHRASE_WORDS = 4
_LONGEST_PERIOD = 12  # words
_recent = lru_cache(8)  # one check after another reads the same source and output

# Lengths in letters. The slack lets "Terms and Conditions" become "AGB", and "FAQ" three words.
_SHORTEST, _DOUBTFUL, _LONGEST, _SLACK = 0.45, 0.75, 2.2, 25
# About how much longer than English a language runs.
_WORDINESS = dict.fromkeys(["de", "el", "es", "fr", "it", "nl", "pt", "ro"], 1.15) | {"my": 1.3}


def fault(source: str, output: str, language: str | None) -> str | None:
    """The flag of the first thing that makes `output` unusable."""
    if not any(map(str.isalnum, output)) and not _ONLY_AN_ORDINAL.fullmatch(source):
        return flags.EMPTY
    if _loops(source, output):
        return flags.LOOP
    wanted, written = length(source), length(output)
    if written < _SHORTEST * (wanted - _SLACK / 2) and wanted > _SLACK:
        return flags.TOO_SHORT
    if written > longest_output(source):
        return flags.TOO_LONG
    if lost_numbers(source, output) or invents_number(source, output, language):
        return flags.DIGITS
    return None


def longest_output(source: str) -> float:
    """In letters. No translation is longer."""
    return _LONGEST * length(source) + _SLACK


def seems_short(source: str, output: str, language: str | None) -> bool:
    """Short enough that a clause may be missing, yet possibly right."""
    wanted = length(source) / _WORDINESS.get(language or "", 1)
    return wanted > 2 * _SLACK and length(output) < _DOUBTFUL * wanted


def seems_repeated(source: str, output: str) -> bool:
    """A long word twice in a row, or a phrase twice anywhere, where the source has no such echo."""
    return _echoes(output) and not _echoes(source, _PHRASE_WORDS - 2)


def seems_copied(source: str, output: str) -> bool:
    """A good part came back untranslated, which is right only for a title or a quotation."""
    copied = copied_words(source, output)
    return copied > 0 and copied + 1 >= len(_written_words(source)) / 3


def is_copy(source: str, output: str) -> bool:
    """The same words came back, perhaps with other capitals or marks."""
    return _words(source) == _words(output)


def copies(source: str, output: str) -> bool:
    """All of the source came back, or a good part of it."""
    return is_copy(source, output) or seems_copied(source, output)


def shared_words(source: str, output: str) -> int:
    return len(set(_LETTERS.findall(source.casefold())).intersection(_LETTERS.findall(output.casefold())))


def likeness(first: str, second: str) -> float:
    """The share of their letter triples that two texts have in common."""
    texts = (f" {' '.join(_words(text))} " for text in (first, second))
    one, other = ({text[at : at + 3] for at in range(len(text) - 2)} for text in texts)
    return 2 * len(one & other) / max(len(one) + len(other), 1)


def is_untranslated(source: str, output: str) -> bool:
    """A whole clause of ordinary words came back as it was, and next to nothing else."""
    ordinary = sum(word.islower() for word in _written_words(source)[1:])
    return ordinary >= _PHRASE_WORDS and copied_words(source, output) >= max(
        0.8 * len(_written_words(source)), ordinary
    )


def copied_words(source: str, output: str) -> int:
    """How many of the source's words came back untranslated in a row, names aside."""
    words, written = (_written_words(text) for text in (source, output))
    if len(words) > 1 and [word.casefold() for word in words] == [word.casefold() for word in written]:
        return len(words)
    pairs = set(pairwise(written))
    return sum(pair in pairs and pair[1].islower() for pair in pairwise(words))


@_recent
def length(text: str) -> float:
    """About how many Latin letters the text is worth."""
    if text.isascii():
        return len(text)
    return len(text) + 2.3 * len(_HAN.findall(text)) + 1.1 * len(_SYLLABLE.findall(text))


@_recent
def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))


@_recent
def _written_words(text: str) -> tuple[str, ...]:
    """Those of two letters or more, with their capitals."""
    return tuple(_LETTERS.findall(text))


def _loops(source: str, output: str) -> bool:
    if _STUTTER.search(output) and not _STUTTER.search(source):
        return True
    repeats = _repeats(output)
    return repeats >= 3 and repeats > _repeats(source) + 1


def _echoes(text: str, phrase_words: int = _PHRASE_WORDS) -> bool:
    words = _words(text)
    phrases = list(zip(*(words[offset:] for offset in range(phrase_words)), strict=False))
    return len(set(phrases)) < len(phrases) or any(a == b and len(a) > 4 for a, b in pairwise(words))


def _repeats(text: str) -> int:
    """The most times that a word or phrase stands in a row."""
    words = _words(text)
    most = 1
    if len(set(words)) < len(words):
        for period in range(1, min(_LONGEST_PERIOD, len(words) // 2) + 1):
            run = 0
            for word, later in zip(words, words[period:], strict=False):
                run = run + 1 if word == later else 0
                most = max(most, run // period + 1) if run else most
    return most
