"""What gives plain text its shape and is never translated: line ends, columns, indentation, list markers."""

import re
from collections.abc import Iterator

LINE_END = re.compile(r"(\r\n|\r|\n)")

_CELL_BORDER = re.compile(r"[\t\n\v\f\r\x1c-\x1f\x85\u2028\u2029]|[ ]{3,}|(?<!\S)\|(?!\S)")
_MARKERS = re.compile(
    r"""\s*(?:
        (?: [-*+–—] | \#{1,6} | // | \[[ xX]\]
          | (?:\d{1,3}\.){1,6} | \(?(?:\d{1,3}|[A-Za-z]|[ivx]{2,5})\) | \[\d{1,3}\]
          | (?:[a-z]|[ivx]{2,5}|[IVX]{2,5})\.
        )(?:\s+|$)
      | (?: [•◦‣⁃▪▫■□●○·・►▸] | >+(?![\d=>]) | \d{1,3}[、）] | （\d{1,3}） )\s*
    )*""",
    re.VERBOSE,
)


def marker_length(line: str) -> int:
    """The length of the indentation and the list, quote or heading markers that `line` begins with."""
    markers = _MARKERS.match(line)
    return markers.end() if markers else 0


def cells(text: str) -> Iterator[tuple[int, int]]:
    """The stretches of running text between line ends, tabs and column gaps, less their markers."""
    start = 0
    for border in _CELL_BORDER.finditer(text + "\n"):
        end = border.start()
        start += marker_length(text[start:end])
        if start < end:
            yield start, end
        start = border.end()
