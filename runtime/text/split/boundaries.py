"""Where the sentences of a text begin and end."""

from collections.abc import Iterator

import regex
import sentencex

from seqedge.runtime.text.pattern_table import PARTS
from seqedge.runtime.text.protect.patterns import Kind
from seqedge.runtime.text.protect.protection import HOLE, Kept, Protected

# The splitter never splits inside quotes or brackets, so a quoted speech, or one stray quote, would
# reach the model as one sequence. It sees spaces for them, and a caseless letter for a protected span.
_QUOTES = '"“”„‟«»‹›‘‚「」『』《》'
_SHADOW = str.maketrans({HOLE: "あ"} | dict.fromkeys(_QUOTES, " "))
_SINGLE_QUOTE = regex.compile(r"(?<!\w)['’]|['’](?!\w)")
_GAP = regex.compile(r"(?r)[\s\"“”„‟«»‹›‘’‚'「」『』《》]*+")
_CLOSERS = regex.compile(r"[\"“”«»‹›‘’'」』》)\]）*_]*+(?:\s[»›](?!\w))?")
_UNSPACED_CLOSERS = regex.compile(r"[”’」』》）]*+")
_UNSPACED_STOPS = "。！？｡။។"
_OPENERS = regex.compile(r"[\s\p{P}]{0,8}+(.?)")
_EMOJI, _EMOJI_STOP = regex.compile(r"\p{Emoji_Presentation}"), regex.compile(PARTS["EMOJI_STOP"])
# Some of the splitter's rules take quadratic time, so it reads a long text in stretches.
_STRETCH = 4000


def sentence_ends(text: str, language: str | None, initials: str | None = None) -> Iterator[int]:
    """Increasing offsets, the last of which is the text's length. `initials` is from `with_stops`."""
    shadow = _SINGLE_QUOTE.sub(" ", _EMOJI.sub(HOLE, text).translate(_SHADOW))
    start = last = 0
    while start < len(text):
        stretch = shadow[start : start + _STRETCH]
        found = sentencex.get_sentence_boundaries(language or "en", stretch)
        ends = [start + boundary["end_index"] for boundary in found[:-1]]
        after_emoji = [stop.end() for stop in _EMOJI_STOP.finditer(initials or text, start, start + _STRETCH)]
        for end in sorted(ends + after_emoji):
            if (settled := _settle(text, last, end)) and last < settled < len(text):
                last = settled
                yield settled
        if start + _STRETCH >= len(text):
            break
        start = max([start + _STRETCH // 2, *ends[-1:]])
    yield len(text)


def with_stops(protected: Protected, *, initials: bool = False) -> str:
    """The text with its emoji and unspellable full stops, and if asked each unspellable word's first letter.

    Those letters show whether a sentence follows an emoji. The splitter would take them for abbreviations.
    """

    def shown(kept: Kept) -> str:
        first = kept.value[:1] if isinstance(kept.value, str) else ""
        is_word = initials and kept.kind == Kind.UNSPELLABLE and first.isalpha()
        return first if is_word or _EMOJI.match(first) or kept.value in tuple(_UNSPACED_STOPS) else HOLE

    first, *rest = protected.text.split(HOLE)
    return first + "".join(shown(kept) + piece for kept, piece in zip(protected.kept, rest, strict=True))


def with_emoji_as_stops(text: str) -> str:
    """With a full stop for each emoji that ends a sentence."""
    return str(_EMOJI_STOP.sub(". ", text))


def _settle(text: str, start: int, end: int) -> int | None:
    """The boundary moved to just after its closing quotes, or None where the sentence goes on."""
    gap = _GAP.match(text, min(start, end), end)
    stop = gap.start() if gap else end
    mark = text[stop - 1]
    closers = (_UNSPACED_CLOSERS if mark in _UNSPACED_STOPS else _CLOSERS).match(text, stop)
    end = closers.end() if closers else stop
    if mark in _UNSPACED_STOPS:
        return end
    if mark == "၏":  # as often a Burmese possessive as a full stop
        return None
    following = _OPENERS.match(text, end)
    letter = following[1] if following else ""
    if not text[end : end + 1].isspace():
        is_glued = text[stop - 2 : stop - 1].islower() and text[end : end + 2].istitle()
        return (
            end
            if is_glued or (letter.isalpha() and not letter.isascii() and letter.lower() == letter.upper())
            else None
        )
    # "Why?" he asked. Well... maybe.
    if letter.islower() and (end > stop or mark == "…" or text[stop - 2 : stop] == ".."):
        return None
    return end
