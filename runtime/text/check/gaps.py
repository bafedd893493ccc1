"""Letters that a model means but can't write.

T5's vocabulary has no Ö, so it writes its unknown token in "Öffnen", and plain decoding gives "ffnen".
A language has so few such letters that their neighbours tell which one it was.
"""

import regex

from seqedge.runtime.text.pattern_table import GAP_RULES

GAP = "\ufffd"

_COMPILED = {
    language: [(regex.compile(f"{before}{GAP}(?={after})"), letter) for before, after, letter in rules]
    for language, rules in GAP_RULES.items()
}


def fill_gaps(text: str, language: str | None) -> str:
    """`text` with the gaps filled that the language's spelling explains. Others stay."""
    for pattern, letter in _COMPILED.get(language or "", ()):
        text = pattern.sub(letter, text)
    return text
