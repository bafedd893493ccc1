"""What a model's vocabulary can't spell: kept as it is, or mapped to a near mark that it can."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import regex

from seqedge.runtime.models.protocol import BareModel
from seqedge.runtime.text.protect.patterns import Kind, Span, find_spans
from seqedge.runtime.text.scripts import SPACED_LETTER

_NEAREST = {
    **dict.fromkeys("“”„‟«»〝〞「」『』", '"'),
    **dict.fromkeys("‘’‚‛‹›ʼ", "'"),
    **dict.fromkeys("‐‑‒−", "-"),
    **dict.fromkeys("–—―", "—–-"),
}
# They only mark where a line may break, and they would cut a word in two for the tokenizer.
_INVISIBLE = {"\u00ad": "", "\u2060": "", "\u200b": " "}
_ORNAMENT = regex.compile(r"[\p{So}\p{Block=Arrows}]")
_UNIT = regex.compile(rf"{SPACED_LETTER}++|\X", regex.V1)


@lru_cache(maxsize=32)  # each call has a `Spelling` of its own, and this takes longer than a short sentence
def _special_pattern(special_tokens: tuple[str, ...]) -> regex.Pattern[str]:
    tokens = [
        token
        for token in sorted(filter(None, special_tokens), key=len, reverse=True)
        if [(span.start, span.end) for span in find_spans(token) if span.kind != Kind.NAME]
        != [(0, len(token))]
    ]
    return regex.compile("|".join(map(regex.escape, tokens)) or "(?!)")


class Spelling:
    def __init__(self, model: BareModel) -> None:
        self._model = model
        self._seen: set[str] = set()
        self._lacking: set[str] = set()
        self._mapping = {ord(mark): replacement for mark, replacement in _INVISIBLE.items()}
        self._special = _special_pattern(tuple(model.special_tokens))

    def special_tokens(self, text: str) -> Iterator[Span]:
        """The model's control tokens that the general patterns would let it see."""
        return (Span(*match.span(), Kind.OPAQUE) for match in self._special.finditer(text))

    def lacks(self, text: str) -> bool:
        characters = set(text)
        for character in characters - self._seen:
            self._learn(character)
        return not self._lacking.isdisjoint(characters)

    def unspellable(self, text: str) -> Iterator[Span]:
        """Each word with a letter that the model can't read, and each such symbol."""
        if self.lacks(text):
            for unit in _UNIT.finditer(text):
                if not self._lacking.isdisjoint(unit[0]):
                    yield Span(*unit.span(), Kind.DECORATION if _ORNAMENT.match(unit[0]) else Kind.OPAQUE)

    def plain(self, text: str) -> str:
        """`text`, which `lacks` has seen, with single spaces and the quotes and dashes that the model has."""
        return " ".join(text.translate(self._mapping).split())

    def _learn(self, character: str) -> None:
        self._seen.add(character)
        if character.isspace() or character in _INVISIBLE:
            return
        if not self._model.can_spell(character):
            if nearest := next(filter(self._model.can_spell, _NEAREST.get(character, "")), None):
                self._mapping[ord(character)] = nearest
            else:
                self._lacking.add(character)
        # A tokenizer reads ² as 2 and ™ as TM, so reading a symbol isn't enough.
        elif unicodedata.category(character) in ("Sm", "Sc", "Sk", "So", "No") and not self._model.can_write(
            character
        ):
            self._lacking.add(character)
