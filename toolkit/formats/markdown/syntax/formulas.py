"""Math between dollars or LaTeX's brackets, and the dollars that only look like it."""

import regex

from seqedge.formats.markdown.syntax.spans import Span

LATEX = regex.compile(
    rb"(?s)\\\((?:(?!\\[()]).)++\\\)|\\\[(?=[^\]]{0,200}?[\\^_=][^\]])(?:(?!\\[\[\]]).)++\\\]"
    rb"|\\begin\{([a-z]++\*?)\}(?:(?!\\(?:begin|end)\{\1).)++\\end\{\1\}"
)
_MATH = regex.compile(rb"(?s)\$\$(?:[^$\\]|\\.)++\$\$|\$(?![\s{])(?:[^$\\\n]|\\.)++(?<!\s)\$")
_PROSE = regex.compile(rb"[^\\]*?(?: [A-Za-z]{3,}+){3}")
_AMOUNT_OR_VARIABLE = regex.compile(rb"\$(?:\d++(?:[.,]\d++)*+|[A-Z_]{2}\w*+)")


def dollars(data: bytes, start: int, limit: int) -> Span | None:
    math = _MATH.match(data, start, limit)
    if math is None:
        return None
    # The parser would find math in "$5 for adults/$3", so the first amount is hidden from it.
    if not math[0].startswith(b"$$") and (
        _AMOUNT_OR_VARIABLE.match(data, math.end() - 1) or _PROSE.match(math[0])
    ):
        word = _AMOUNT_OR_VARIABLE.match(data, start)
        return Span(start, word.end() if word else start + 1, "word", "inline", "$")
    return Span(start, math.end(), "word", "inline", "math")
