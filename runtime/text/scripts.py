"""Pieces of patterns that tell writing systems apart, in the `regex` module's V1 syntax."""

from seqedge.runtime.text.pattern_table import PARTS

UNSPACED, SPACED_LETTER, WORD_CHARACTER = PARTS["UNSPACED"], PARTS["SPACED_LETTER"], PARTS["W"]

# Without a dictionary, the nearest thing to a word of an unspaced script is one letter with its marks.
WORD = rf"(?:{WORD_CHARACTER}++|[{UNSPACED}]\p{{M}}*+)"

UNSPACED_LANGUAGES = frozenset({"zh", "cmn", "yue", "wuu", "ja"})
