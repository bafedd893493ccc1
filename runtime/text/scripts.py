"""Pieces of patterns that tell writing systems apart, in the `regex` module's V1 syntax."""

# Scripts that put no spaces between words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"

SPACED_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
WORD_CHARACTER = rf"[[\p{{L}}\p{{M}}\p{{Nd}}_]--[{UNSPACED}]]"

# Without a dictionary, the nearest thing to a word of an unspaced script is one letter with its marks.
WORD = rf"(?:{WORD_CHARACTER}++|[{UNSPACED}]\p{{M}}*+)"

UNSPACED_LANGUAGES = frozenset({"zh", "cmn", "yue", "wuu", "ja"})
