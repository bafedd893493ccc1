"""One sentence with its protected spans, each a private-use character of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import regex

from seqedge.runtime.results import Markup
from seqedge.runtime.text.protect.patterns import Kind
from seqedge.runtime.text.protect.protection import HOLE, Kept
from seqedge.runtime.text.scripts import UNSPACED

SLOTS = r"\U000f0000-\U000ffffd"
_FIRST_SLOT = 0xF0000
SLOT = regex.compile(f"([{SLOTS}])")

_PROSE = regex.compile(rf"\p{{L}}[\p{{L}}\p{{M}}]|[[{UNSPACED}\p{{Hangul}}]&&\p{{L}}]", regex.V1)
_FRAME = set("*_=~#|•·,;、，")
_PAIRS = ("()", "[]", "（）")
_QUOTES = '"“”„«»「」『』'


def has_prose(text: str) -> bool:
    """Whether there is anything to translate. Numbers, marks and single letters are not."""
    return _PROSE.search(text) is not None


@dataclass(frozen=True)
class Sentence:
    text: str
    kept: Mapping[str, Kept]

    @classmethod
    def of(cls, text: str, kept: Sequence[Kept]) -> "Sentence":
        slots = {cls.slot(index): item for index, item in enumerate(kept)}
        first, *rest = text.split(HOLE)
        return cls(first + "".join(slot + piece for slot, piece in zip(slots, rest, strict=True)), slots)

    @staticmethod
    def slot(index: int) -> str:
        return chr(_FIRST_SLOT + index)

    def part(self, start: int, end: int) -> "Sentence":
        return replace(self, text=self.text[start:end])

    def fill(self, text: str) -> list[str | Markup]:
        """A translation of this sentence, with the spans' own values."""
        return [self.kept[part].value if part in self.kept else part for part in SLOT.split(text)]

    def core(self) -> tuple[int, int]:
        """The stretch for the model: without spaces, emoji, rules, or a quote that pairs with none inside."""
        start, end = 0, len(self.text)
        while start < end and self._is_frame(self.text[start], "-–—:/"):
            start += 1
        while start < end and self._is_frame(self.text[end - 1], "-–—"):
            end -= 1
        if start and self.text[start - 1] in "-–" and self.text[start : start + 1].isdigit():
            start -= 1
        inner = self.text[start:end]
        for marks in (_QUOTES, *_PAIRS):
            if sum(map(inner.count, marks)) % 2:
                if inner[0] in marks:
                    return self._narrowed(start + 1, end)
                if inner[-1] in marks:
                    return self._narrowed(start, end - 1)
        return start, end

    def _narrowed(self, start: int, end: int) -> tuple[int, int]:
        inner_start, inner_end = self.part(start, end).core()
        return start + inner_start, start + inner_end

    def _is_frame(self, character: str, also: str) -> bool:
        if kept := self.kept.get(character):
            return kept.kind == Kind.DECORATION
        return character.isspace() or character in _FRAME or character in also
