"""How training cut text into words, as far as a list of its tokens shows that.

The patterns keep to what Python, Oniguruma and JavaScript all read, as they go into a tokenizer.json too.
"""

from collections.abc import Collection, Iterator

import regex

_LETTER = r"[\p{L}\p{M}\p{N}_]"
_SPECIAL = regex.compile(r"<.+>|\[.+\]")
_WITH_ITS_MARK = regex.compile(r"\p{L}{3}[,!?]$|\p{L}{5}\.$")
_SUFFIX = regex.compile(r"n['’]t|['’]\p{L}{1,2}")  # as in do|n't and man|'s
_PREFIX = regex.compile(r"\p{L}{1,2}['’]")  # as in l'|homme
_RARE = 0.005  # of a vocabulary's tokens: exceptions, such as "Yahoo!" or "o'clock", and no rule


def is_lowercased(tokens: Collection[str]) -> bool:
    ordinary = "".join(token for token in tokens if not _SPECIAL.fullmatch(token) and not _is_name(token))
    return ordinary.islower()


def word_pattern(tokens: Collection[str]) -> str | None:
    """None where training cut at white space alone, so that "hat," is a token."""
    has_marks = any(mark in tokens for mark in ".,!?")
    if not has_marks or _count(_WITH_ITS_MARK, tokens) > _RARE * len(tokens):
        return None
    joiners = [
        mark
        for mark in "-'’"
        if _count(regex.compile(rf"\p{{L}}{{2}}{mark}\p{{L}}"), tokens, _SUFFIX) > _RARE / 2 * len(tokens)
    ]
    return _pattern(tokens, joiners, bool(_count(regex.compile(r"^\d+[.,:]\d+$"), tokens)))


def other_patterns(tokens: Collection[str]) -> Iterator[str | None]:
    """What else people's tokenizing functions do."""
    yield None
    for joiners in ("", "-", "'’", "-'’"):
        yield from (_pattern(tokens, list(joiners), numbers) for numbers in (True, False))
    yield from (f"{_LETTER}+{marks}" for marks in (r"|\S", r"|[^\p{L}\p{M}\p{N}_\s]+", "|[.!?]", ""))


def _is_name(token: str) -> bool:
    return token in ("PAD", "SOS", "BOS", "EOS", "UNK")


def _count(
    pattern: regex.Pattern[str], tokens: Collection[str], unless: regex.Pattern[str] | None = None
) -> int:
    return sum(bool(pattern.search(token)) and not (unless and unless.fullmatch(token)) for token in tokens)


def _pattern(tokens: Collection[str], joiners: list[str], joins_numbers: bool) -> str:
    """A token that the list has stays whole. Otherwise each mark is a token, unless it joins two letters."""
    inner = [*joiners, *[r"(?<=\d)[.,:](?=\d)"] * joins_numbers]
    word = f"{_LETTER}+" + (f"(?:(?:{'|'.join(inner)}){_LETTER}+)*" if inner else "")
    general = regex.compile(rf"{word}|\S")
    listed = sorted(
        (x for x in tokens if len(x.split()) == 1 and not general.fullmatch(x)), key=lambda x: (-len(x), x)
    )
    known = [
        _escaped(token)
        + (f"(?!{_LETTER})" if regex.search(r"\w", token) and not _PREFIX.fullmatch(token) else "")
        for token in listed
    ]
    before_suffix = [
        f"{_LETTER}+?(?={suffix}(?!{_LETTER}))" for suffix in listed if _SUFFIX.fullmatch(suffix)
    ]
    return "|".join([*known, *before_suffix, general.pattern])


def _escaped(token: str) -> str:
    return regex.sub(r"[\\^$.*+?()\[\]{}|/]", r"\\\g<0>", token)
