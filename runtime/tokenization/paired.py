"""The tokenizers of a model that someone trained themselves: one for each side, and its special tokens."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from seqedge.runtime.bundle.schema import from_json
from seqedge.runtime.tokenization.splitters import SplitterKind, open_splitter


@dataclass(frozen=True)
class Side:
    kind: SplitterKind
    special: tuple[int, ...]  # never part of a text
    unknown: int | None = None
    before: tuple[int, ...] = ()  # a source stands between these
    after: tuple[int, ...] = ()


@dataclass(frozen=True)
class Sides:
    source: Side
    target: Side


class PairedTokenizer:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        sides = from_json(Sides, json.loads(files["sides"]), "sides")
        self._source, self._target = sides.source, sides.target
        self._reader = open_splitter(sides.source.kind, files["source"])
        self._writer = open_splitter(sides.target.kind, files["target"])
        self._written = self._writer.pieces.keys() - set(sides.target.special)
        names = (self._reader.pieces.get(token) for token in sides.source.special)
        self.special_tokens: Sequence[str] = tuple(filter(None, names))

    def encode(self, text: str) -> list[int]:
        source = self._source
        # An encoder can't read nothing at all.
        return [*source.before, *self._reader.split(text), *source.after] or [source.unknown or 0]

    def encode_target(self, text: str) -> list[int]:
        return self._writer.split(text)

    def token_text(self, token: int, *, target: bool) -> str:
        splitter = self._writer if target else self._reader
        return splitter.show(token) if token in splitter.pieces else f"<{token}>"

    def vocabulary(self, *, target: bool) -> Mapping[str, int]:
        return {piece: token for token, piece in (self._writer if target else self._reader).pieces.items()}

    def decode(self, ids: Sequence[int]) -> str:
        return self._writer.join([token for token in ids if token in self._written])

    def decode_with_gaps(self, ids: Sequence[int]) -> str | None:
        # At the end: the token may stand for a whole word, which no rule of spelling must guess at.
        return f"{self.decode(ids)} \ufffd" if self._target.unknown in ids else None

    def can_spell(self, text: str) -> bool:
        # The text stages ask letter by letter, and a vocabulary of whole words has no token for one.
        if len(text) == 1 and text.isalnum() and self._reader.normalize(text) in self._letters:
            return True
        ids = self._reader.split(text)
        return self._source.unknown not in ids and bool(ids or not text.strip())

    @cached_property
    def _letters(self) -> set[str]:
        return set().union(*(self._reader.pieces[token] for token in self.source_pieces()))

    def rewrite(self, text: str) -> str:
        return self.decode(self.encode_target(text))

    def spell(self, ids: Sequence[int]) -> str:
        return self._reader.join(ids)

    def source_pieces(self) -> dict[int, float]:
        scores = self._reader.scores()
        return {token: score for token, score in scores.items() if token not in self._source.special}
