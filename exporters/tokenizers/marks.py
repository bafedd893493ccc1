"""Target languages that are chosen by a mark at the start of the source."""

import re
from collections.abc import Iterable

from seqedge.runtime.errors import LanguageError
from seqedge.runtime.languages.codes import language_code


def marked_targets(pieces: Iterable[str], pattern: str) -> dict[str | None, str]:
    """Each target's prefix. The plain form of a language takes its code, and variants keep their names."""
    marks = filter(None, map(re.compile(pattern).fullmatch, pieces))
    targets: dict[str | None, str] = {}
    for mark in sorted(marks, key=lambda mark: len(mark[0])):
        code = single_language(mark[1])
        targets[code if code and code not in targets else mark[1]] = f"{mark[0]} "
    return targets


def single_language(name: str) -> str | None:
    """None for a group, such as `mul`, `gem` or `ROMANCE`, whose members the checkpoint doesn't list."""
    from iso639 import Lang, is_language

    try:
        code = language_code(name)
    except LanguageError:
        return None
    return code if is_language(code) and Lang(code).pt3 and code != "mul" else None
