"""Names the prose that a page keeps in the source language, so that none is left in silence."""

from collections import defaultdict

import regex

from seqedge.formats.passages.batch import Batch

# Three words that begin as a sentence does, five that don't, or a phrase in a script without spaces.
_PROSE = regex.compile(
    r"(?<![\w\-.])(?:[\p{Lu}\p{Lo}][\p{L}\p{M}'’]{0,30}+(?:,? [\p{Ll}\p{Lo}][\p{L}\p{M}'’]{0,30}+){2}"
    r"|(?:\p{Ll}{1,30}+,? ){4}\p{Ll}{1,30}+)(?![\w\-=(])|[\p{Han}\p{Hiragana}\p{Thai}]{6}"
)
_STRING = regex.compile(r"""(["'`])(?:(?!\1)[^\\\n]|\\.){0,1000}+\1|>[^<>{};=]++<""")
_NAMED_LINES = 10


def holds_prose(text: str) -> bool:
    return bool(_PROSE.search(text))


def quotes_prose(code: str) -> bool:
    """Whether a program has prose in its strings, or between the tags that it writes."""
    return any(holds_prose(match[0]) for match in _STRING.finditer(code))


class Leftovers:
    """Gathers a page's untranslated prose, to give one notice for each kind of it."""

    def __init__(self) -> None:
        self._lines: dict[str, set[int]] = defaultdict(set)

    def add(self, what: str, line: int) -> None:
        self._lines[what].add(line)

    def report(self, batch: Batch, place: str = "") -> None:
        """`place` names the page where it is one part of a file."""
        for what, lines in self._lines.items():
            first, *others = sorted(lines)
            notice = f"left untranslated: {what}"
            if others:
                more = f" and {len(others) - _NAMED_LINES} more" if len(others) > _NAMED_LINES else ""
                named = ", ".join(map(str, others[:_NAMED_LINES]))
                notice += f" (also on line{'s' * (len(others) > 1)} {named}{more})"
            if place:
                batch.notify(f"{place}:{first}: {notice}")
            else:
                batch.notify(notice, first)
