"""Letters that a model means but can't write.

T5's vocabulary has no Ö, so it writes its unknown token in "Öffnen", and plain decoding gives "ffnen".
A language has so few such letters that their neighbours tell which one it was.
"""

import regex

GAP = "\ufffd"

# For each language: what stands before the gap, what stands after it, and the letter. The first fit wins.
_INITIAL = r"(?<!\p{L})"
_RULES = {
    "de": [
        (_INITIAL, r"ff|fen|ft|l(?!t)|k[ou]|st|rt|de|se|hr|z|tz[it]|sch|re\b", "Ö"),
        (_INITIAL, r"\p{L}[^‘]*‘", "‚"),
        (_INITIAL, r"[bcghlmnpqrsßtu]\p{Ll}", "Ä"),
    ],
    "fr": [
        (_INITIAL, r"\s", "À"),
        (_INITIAL, r"a\b", "Ç"),
        (_INITIAL, r"t[er]", "Ê"),
        (_INITIAL, r"g[eé]|me|ne", "Â"),
        (_INITIAL, r"l[eo]", "Î"),
        ("", r"u[fvrdx]|il|llet", "œ"),
        (r"(?<=\b[Nn]o|[Ii]sra|[Rr]apha|[Mm]icha|[Jj]o|[Gg]a)", r"l", "ë"),
        (r"(?<=cano|Citro|igu)", r"n?s?\b", "ë"),
        (r"(?<=[aou])", "", "ï"),
    ],
    "ro": [
        (_INITIAL, r"ar[aă]|ăr|ăra|in|es[ău]|ig|el\b|elu|ip|eav|ep", "Ţ"),
        (_INITIAL, r"st|la|ia|sl", "Ă"),
        (_INITIAL, r"\p{Ll}", "Ş"),
    ],
}
_COMPILED = {
    language: [(regex.compile(f"{before}{GAP}(?={after})"), letter) for before, after, letter in rules]
    for language, rules in _RULES.items()
}


def fill_gaps(text: str, language: str | None) -> str:
    """`text` with the gaps filled that the language's spelling explains. Others stay."""
    for pattern, letter in _COMPILED.get(language or "", ()):
        text = pattern.sub(letter, text)
    return text
