"""The patterns of `include` and `exclude`, which follow those of a .gitignore file."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePath


def matches(relative: PurePath, patterns: Iterable[str]) -> bool:
    """Whether a pattern matches the path or a folder above it, in any letter case.

    A pattern without a slash matches a name at any depth. `*` stays within a name, and `**` crosses folders.
    """
    names = [name.lower() for name in relative.parts]
    return any(_starts_with(names, _parts(pattern)) for pattern in patterns)


def is_named(relative: PurePath, patterns: Iterable[str]) -> bool:
    """Whether a pattern spells out the file's own name, with no wildcard in it."""
    return matches(
        relative, [pattern for pattern in patterns if _parts(pattern)[-1:] == [relative.name.lower()]]
    )


def _parts(pattern: str) -> list[str]:
    pattern = pattern.lower().replace("\\", "/").rstrip("/")
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    return parts if "/" in pattern else ["**", *parts]


def _starts_with(names: Sequence[str], parts: Sequence[str]) -> bool:
    rests = {0}  # how many names the parts so far can have matched
    for part in parts:
        if part == "**":
            rests = set(range(min(rests, default=len(names) + 1), len(names) + 1))
        else:
            rests = {at + 1 for at in rests if at < len(names) and fnmatchcase(names[at], part)}
    return bool(rests)
