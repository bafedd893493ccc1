"""Emphasis as people type it in plain text. A model drops its marks, so they travel as markup."""

import re

from seqedge.runtime.results import Markup, Segment
from seqedge.runtime.text.protect.patterns import find_spans

EMPHASIS = re.compile(
    r"(?<![^\s(\[\"'“‘])(\*{1,3}|~~)(?=[^\s*~])[^*~\r\n]{1,500}(?<=\S)(\1)(?![^\s)\]\"'”’.,;:!?])"
)


def as_markup(text: str) -> tuple[Segment, list[str]]:
    """The text with each pair of marks as markup, and the marks by key."""
    matches = list(EMPHASIS.finditer(text)) if "*" in text or "~~" in text else []
    if not matches:
        return (text,), []
    protected = bytearray(len(text))
    for span in find_spans(text):
        protected[span.start : span.end] = b"\1" * (span.end - span.start)
    parts: list[str | Markup] = []
    marks: list[str] = []
    done = 0
    for match in matches:
        if not any(1 in protected[slice(*match.span(side))] for side in (1, 2)):
            inner, key = text[match.end(1) : match.start(2)], len(marks)
            parts += [text[done : match.start()], Markup(key, "open"), inner, Markup(key, "close")]
            marks.append(match[1])
            done = match.end()
    return (*parts, text[done:]), marks


def as_text(parts: Segment, marks: list[str]) -> str:
    return "".join(part if isinstance(part, str) else marks[part.key] for part in parts)
