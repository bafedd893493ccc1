"""Reads patterns.toml, the patterns that the web example shares."""

import re
import tomllib
from importlib.resources import files

_TABLE = tomllib.loads(files(__package__).joinpath("patterns.toml").read_text("utf-8"))
_REFERENCE = re.compile(r"(?<!\\p)\{([A-Z_]+)\}")


def _expanded(written: dict[str, str | list[str]]) -> dict[str, str]:
    parts: dict[str, str] = {}
    for name, pattern in written.items():
        joined = pattern if isinstance(pattern, str) else "|".join(pattern)
        parts[name] = _REFERENCE.sub(lambda reference: parts[reference[1]], joined)
    return parts


PARTS = _expanded(_TABLE["parts"])
SPANS: list[list[str]] = _TABLE["spans"]
NEAREST_MARKS: dict[str, str] = {mark: near for marks, near in _TABLE["nearest"].items() for mark in marks}
GAP_RULES: dict[str, list[list[str]]] = _TABLE["gaps"]
