"""One side's tokenizer in each form that people have, without any token put around the text."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from seqedge.runtime.bundle.schema import from_json

SplitterKind = Literal["tokenizers", "sentencepiece", "list"]


class Splitter(Protocol):
    pieces: Mapping[int, str]

    def normalize(self, text: str) -> str: ...

    def split(self, text: str) -> list[int]: ...

    def join(self, ids: Sequence[int]) -> str: ...

    def show(self, token: int) -> str:
        """With a word's start as a space."""

    def scores(self) -> dict[int, float]:
        """The log of how often each token is expected."""


@dataclass(frozen=True)
class TokenList:
    ids: dict[str, int]
    split: Literal["words", "characters", "pattern"]  # words end at white space
    lowercase: bool
    unknown: int | None
    pattern: str | None = None  # each of its matches is a token


def open_splitter(kind: SplitterKind, data: bytes) -> Splitter:
    if kind == "list":
        return _Listed(data)
    return _Pipeline(data) if kind == "tokenizers" else _SentencePiece(data)


class _Pipeline:
    def __init__(self, data: bytes) -> None:
        from tokenizers import Tokenizer

        from seqedge.runtime.tokenization.tokenizer_json import PipelineTokenizer

        self._tokenizer, definition = PipelineTokenizer(data), Tokenizer.from_str(data.decode())
        self._normalizer = definition.normalizer
        ids = self._tokenizer.vocabulary(target=False)
        self.pieces: Mapping[int, str] = {token: piece for piece, token in ids.items()}

    def normalize(self, text: str) -> str:
        return str(self._normalizer.normalize_str(text)) if self._normalizer else text

    def split(self, text: str) -> list[int]:
        return self._tokenizer.encode_target(text)

    def join(self, ids: Sequence[int]) -> str:
        return self._tokenizer.decode(ids)

    def show(self, token: int) -> str:
        return self._tokenizer.token_text(token, target=True)

    def scores(self) -> dict[int, float]:
        # Some people build a whole vocabulary of added tokens.
        return self._tokenizer.source_pieces() or dict.fromkeys(self.pieces, 0.0)


class _SentencePiece:
    def __init__(self, data: bytes) -> None:
        from sentencepiece import SentencePieceProcessor

        self._model = model = SentencePieceProcessor(model_proto=data)
        self.pieces: Mapping[int, str] = {token: model.id_to_piece(token) for token in range(len(model))}

    def normalize(self, text: str) -> str:
        return str(self._model.normalize(text)).lstrip("▁")

    def split(self, text: str) -> list[int]:
        return list(self._model.encode(text))

    def join(self, ids: Sequence[int]) -> str:
        return str(self._model.decode(list(ids))) if ids else ""

    def show(self, token: int) -> str:
        return self.pieces[token].replace("▁", " ")

    def scores(self) -> dict[int, float]:
        # Pieces are listed by frequency, whatever their scores mean, so Zipf's law serves for every kind.
        learnt = [token for token in self.pieces if not self._model.is_byte(token)]
        return {token: -math.log(rank + 10) for rank, token in enumerate(learnt)}


class _Listed:
    def __init__(self, data: bytes) -> None:
        self._list = from_json(TokenList, json.loads(data), "list")
        self._space = "" if self._list.split == "characters" else " "
        self._cut: Callable[[str], Iterable[str]] = str.split if self._space else iter
        if self._list.pattern:
            import regex

            try:
                self._cut = regex.compile(self._list.pattern).findall
            except regex.error as error:
                raise ValueError(error) from error
        self.pieces: Mapping[int, str] = {token: piece for piece, token in self._list.ids.items()}

    def normalize(self, text: str) -> str:
        return text.lower() if self._list.lowercase else text

    def split(self, text: str) -> list[int]:
        ids = (self._list.ids.get(piece, self._list.unknown) for piece in self._cut(self.normalize(text)))
        return [token for token in ids if token is not None]

    def join(self, ids: Sequence[int]) -> str:
        return self._space.join(self.pieces[token] for token in ids)

    def show(self, token: int) -> str:
        return self._space + self.pieces[token]

    def scores(self) -> dict[int, float]:
        return dict.fromkeys(self.pieces, 0.0)
