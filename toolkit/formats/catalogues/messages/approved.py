"""Takes a whole message, with all its syntax, from a translation memory."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import regex

from seqedge.formats.catalogues.messages import icu
from seqedge.formats.catalogues.messages.literals import date_pattern_words
from seqedge.formats.passages.pieces import Piece, Tag, merged

if TYPE_CHECKING:
    from seqedge.translation.memory import Memory

_APOSTROPHE = regex.compile(r"(?<=\p{L})'")
_NAMED = regex.compile(r"(?|%\(([^()]*)\)|\{\s*+([\w.]*+)\s*+[,:!}])")
_PRINTF = regex.compile(r"(?<![\d%])%(?:\d++\$)?[-+#0,]*+\d*+(?:\.\d+)?l{0,2}([diufs@])")


def approved_message(
    content: Sequence[Piece],
    memory: "Memory | None",
    context: str,
    count: int | None,
    *,
    doubles_apostrophes: bool,
) -> list[Piece] | None:
    """None unless the memory's translation has the message's own placeholders and tags."""
    tags = [piece for piece in content if isinstance(piece, Tag)]
    if memory is None or not all(tag.text for tag in tags):
        return None
    source = "".join(piece if isinstance(piece, str) else piece.text for piece in content)
    found = memory.get(source, context, count)
    # A form of a plural may spell its count out, or show one that the source spells out.
    if found is None or (count is None and _placeholders(found, source) != _placeholders(source, source)):
        return None
    if doubles_apostrophes and "''" not in found:
        found = _APOSTROPHE.sub("''", found)
    # A memory ignores the space at a message's ends, and programs don't.
    text = source[: len(source) - len(source.lstrip())] + found + source[len(source.rstrip()) :]
    if not tags:
        return [text]
    spellings = sorted({tag.text for tag in tags}, key=len, reverse=True)
    parts = regex.split(f"({'|'.join(map(regex.escape, spellings))})", text)
    paired = [tag.text for tag in tags if tag.role in ("open", "close")]
    if (
        Counter(parts[1::2]) != Counter(tag.text for tag in tags)
        or [p for p in parts[1::2] if p in paired] != paired
    ):
        return None
    unused = {spelling: iter([tag for tag in tags if tag.text == spelling]) for spelling in spellings}
    return merged(next(unused[part]) if index % 2 else part for index, part in enumerate(parts))


def _placeholders(text: str, source: str) -> tuple[set[str], list[str]]:
    """The names and printf types that a program fills in. A date pattern's fields differ by language."""
    if date_pattern_words(source) is not None:
        return set(), []
    # In an ICU selector, a branch of one word looks like a placeholder.
    return set() if icu.has_selector(source) else set(_NAMED.findall(text)), sorted(_PRINTF.findall(text))
