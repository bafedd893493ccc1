"""Rolling captions, in which a cue begins with the lines that the cue before it ended with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import regex

_LINE = regex.compile(r"(?m)^.*\S")
_MOST_ROWS = 8


@dataclass(frozen=True)
class Cue:
    start: int  # of its text, in the file
    end: int
    shown: float  # seconds
    hidden: float
    is_further_line: bool = False  # of the cue before it, which was cut into its lines


def without_repeats(
    text: str, cues: Sequence[Cue], markup: regex.Pattern[str]
) -> tuple[list[Cue], dict[Cue, Cue]]:
    """The cues to translate, and for each repeated line the one that first showed it.

    A cue that rolls is cut into its lines, so that each line has one translation wherever it is shown.
    """
    lines = [
        [
            replace(
                cue, start=cue.start + line.start(), end=cue.start + line.end(), is_further_line=index > 0
            )
            for index, line in enumerate(_LINE.finditer(text[cue.start : cue.end]))
        ]
        for cue in cues
    ]
    words = [[markup.sub("", text[line.start : line.end]).split() for line in cue] for cue in lines]
    repeated = [0, *(_overlap(before, after) for before, after in pairwise(words)), 0]
    # A whole cue that is said again doesn't roll.
    if all(repeated[i] == 0 or words[i] == words[i - 1] for i in range(len(cues))):
        return list(cues), {}
    fresh: list[Cue] = []
    repeats: dict[Cue, Cue] = {}
    for index, cue in enumerate(cues):
        count = repeated[index]
        for line, earlier in zip(lines[index][:count], lines[index - 1][-count:], strict=False):
            repeats[line] = repeats.get(earlier, earlier)
        fresh += lines[index][count:] if count or repeated[index + 1] else [cue]
    return fresh, repeats


def _overlap(before: list[list[str]], after: list[list[str]]) -> int:
    counts = range(min(len(before), len(after), _MOST_ROWS), 0, -1)
    return next((count for count in counts if before[-count:] == after[:count] and all(after[:count])), 0)
