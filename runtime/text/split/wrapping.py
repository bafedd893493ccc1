"""Hard-wrapped lines joined into paragraphs."""

import re
import unicodedata
from collections.abc import Sequence

from seqedge.runtime.text.split.layout import LINE_END, marker_length

_HEADING_OR_TABLE = re.compile(r"\s*(?:#{1,6}\s|\||```)")


def continues(previous: str, line: str) -> bool:
    """Whether `line` carries on the paragraph whose last line is `previous`."""
    return all(_is_prose(text) for text in (previous, line)) and not line[: marker_length(line)].strip()


def join(lines: Sequence[str]) -> str:
    """One paragraph, with its first line's indentation and its last line's trailing space."""
    parts = [lines[0]]
    for line in lines[1:]:
        before, after = parts.pop().rstrip(), line.lstrip()
        broken_at_hyphen = before.endswith("-") and before[-2:-1].isalpha()
        unspaced = _is_ideographic(before[-1]) and _is_ideographic(after[0])
        parts += [before, "" if broken_at_hyphen or unspaced else " ", after]
    return "".join(parts)


def unwrap(text: str) -> str:
    pieces = LINE_END.split(text)
    done, paragraph = [], [pieces[0]]
    for ending, line in zip(pieces[1::2], pieces[2::2], strict=True):
        if continues(paragraph[-1], line):
            paragraph.append(line)
        else:
            done += [join(paragraph), ending]
            paragraph = [line]
    return "".join([*done, join(paragraph)])


def _is_prose(line: str) -> bool:
    return any(character.isalnum() for character in line) and not _HEADING_OR_TABLE.match(line)


def _is_ideographic(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF" and not "가" <= character <= "힣"
