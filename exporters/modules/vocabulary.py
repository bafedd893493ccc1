"""A user's tokenizer and special tokens for one side of a model."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from functools import cached_property
from itertools import takewhile
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from seqedge.runtime.errors import UsageError
from seqedge.runtime.languages.codes import language_code
from seqedge.runtime.tokenization.paired import Side
from seqedge.runtime.tokenization.splitters import SplitterKind, TokenList, open_splitter

Token = str | int

_USUAL_UNKNOWN = ("<unk>", "[unk]")
_FORMS = "a tokenizers.Tokenizer, a SentencePieceProcessor, the file of either, or a list or dict of tokens"


@dataclass(frozen=True)
class Vocabulary:
    """How one side of a model reads or writes text. A special token is given by its name or its id.

    `tokenizer` is a `tokenizers.Tokenizer`, a `SentencePieceProcessor`, the file of either, a list of
    tokens in the order of their ids, or a dict of ids. The last two need `split`.

    A source is put between its `start` and `end`, so give only those that training put there.
    A target's `start` is the decoder's first input, and its `end` stops the output.
    """

    tokenizer: Any
    _: KW_ONLY
    start: Token | None = None
    end: Token | None = None
    padding: Token | None = None
    unknown: Token | None = None
    split: Literal["words", "characters"] | None = None
    lowercase: bool = False
    language: str | None = None


@dataclass(frozen=True)
class Lexicon:
    """A `Vocabulary`, checked, with ids for its names and its tokenizer as a file."""

    role: str
    data: bytes
    side: Side
    ids: Mapping[str, int]
    start: int | None
    end: int | None
    padding: int | None
    language: str | None

    @property
    def size(self) -> int:
        """The rows that a table needs for every token of a text."""
        return max([*self.ids.values(), self.end or 0, *self.side.before]) + 1

    @cached_property
    def ordinary(self) -> list[int]:
        return sorted(set(self.ids.values()).difference(self.side.special))

    @property
    def in_texts(self) -> set[int]:
        unknown = set() if self.side.unknown in (None, self.padding) else {self.side.unknown or 0}
        return {*self.ordinary, *unknown}

    def refuse_fewer_rows(self, rows: int, table: str) -> None:
        if rows < self.size:
            raise UsageError(
                f"The {self.role} vocabulary has ids up to {self.size - 1:,}, but {table} has only {rows:,} "
                "tokens. Give the tokenizer that the model was trained with."
            )

    def draw(self, rows: int, length: int) -> torch.Tensor:
        """Random ordinary tokens, [rows, length], with the special ones around them where those fit."""
        tokens = np.random.default_rng([rows, length]).choice(self.ordinary, (rows, length))
        tokens[0, length // 2] = self.ordinary[-1]
        before, after = self.side.before, self.side.after
        if length >= len(before + after):
            tokens[:, : len(before)], tokens[:, length - len(after) :] = before, after
        return torch.from_numpy(tokens.astype(np.int64))


def read_vocabulary(vocabulary: Vocabulary, role: str, mask: Token | None = None) -> Lexicon:
    if not isinstance(vocabulary, Vocabulary):
        raise UsageError(f"{role} must be a seqedge.modules.Vocabulary, not {type(vocabulary).__name__}.")
    kind, data, side = _read(vocabulary, role)
    ids = {piece: token for token, piece in open_splitter(kind, data).pieces.items()}
    start, end, padding, unknown = (
        token_id(getattr(vocabulary, name), ids, f"The {role}'s {name}")
        for name in ("start", "end", "padding", "unknown")
    )
    unknown = side.unknown if unknown is None else unknown
    named = {start, end, padding, unknown, token_id(mask, ids, "The mask")}
    before, after = side.before if start is None else (start,), side.after if end is None else (end,)
    special = tuple(
        sorted({*side.special, *before, *after, *(token for token in named if token is not None)})
    )
    if set(ids.values()).issubset(special):
        raise UsageError(f"The {role} vocabulary has no ordinary token. Train its tokenizer first.")
    if role == "target":  # only the decoder's input is ever drawn, and that has no end
        before, after = () if start is None else (start,), ()
    language = vocabulary.language and language_code(vocabulary.language)
    return Lexicon(
        role, data, Side(kind, special, unknown, before, after), ids, start, end, padding, language
    )


def token_id(token: Token | None, ids: Mapping[str, int], name: str) -> int | None:
    """An id may lie past the tokenizer's, as people add special tokens after its last."""
    if token is None:
        return None
    if isinstance(token, str):
        if token not in ids:
            raise UsageError(f"{name} token {token!r} is not in the vocabulary. Check it, or give its id.")
        return ids[token]
    if not isinstance(token, Integral) or token < 0:
        raise UsageError(f"{name} token must be a token's name or its id, not {token!r}.")
    return int(token)


def _read(vocabulary: Vocabulary, role: str) -> tuple[SplitterKind, bytes, Side]:
    """With the special tokens that the tokenizer knows by itself."""
    tokenizer = getattr(vocabulary.tokenizer, "backend_tokenizer", vocabulary.tokenizer)  # of Transformers
    if isinstance(tokenizer, str | os.PathLike):
        tokenizer = _load(Path(tokenizer).expanduser())
    if isinstance(tokenizer, Sequence | Mapping):
        return _listed(tokenizer, vocabulary, role)
    if vocabulary.split or vocabulary.lowercase:
        raise UsageError(
            f"split and lowercase are for a list of tokens. The {role}'s tokenizer does its own."
        )
    if isinstance(tokenizer, SentencePieceProcessor):
        return _sentencepiece(tokenizer, role)
    if hasattr(tokenizer, "to_str"):
        return _pipeline(tokenizer, vocabulary, role)
    raise UsageError(f"The {role}'s tokenizer must be {_FORMS}, not {type(tokenizer).__name__}.")


def _load(file: Path) -> Any:
    try:
        data = file.read_bytes()
    except OSError as error:
        raise UsageError(f"Can't read the tokenizer {file}: {error.strerror}.") from error
    try:
        if data.lstrip().startswith(b"{"):
            return Tokenizer.from_buffer(data)
        return SentencePieceProcessor(model_proto=data)
    except (ValueError, RuntimeError) as error:
        raise UsageError(
            f"{file} is neither a tokenizer.json nor a SentencePiece model. If it lists tokens, read it, "
            "and give the list or dict."
        ) from error


def _listed(tokens: Any, vocabulary: Vocabulary, role: str) -> tuple[SplitterKind, bytes, Side]:
    if vocabulary.split not in ("words", "characters"):
        raise UsageError(f'A list of tokens needs split="words" or split="characters", also as the {role}.')
    pairs = tokens.items() if isinstance(tokens, Mapping) else [(piece, i) for i, piece in enumerate(tokens)]
    if not all(
        isinstance(piece, str) and isinstance(token, Integral) and int(token) >= 0 for piece, token in pairs
    ):
        raise UsageError(f"The {role}'s tokens must be a list of str, or a dict from each str to its id.")
    ids = {piece: int(token) for piece, token in pairs}
    if len(ids) < len(pairs):
        twice = next(piece for piece, token in pairs if ids[piece] != token)
        raise UsageError(f"The {role}'s list holds {twice!r} twice, so its id is in doubt.")
    unknown = token_id(vocabulary.unknown, ids, f"The {role}'s unknown")
    if unknown is None:
        unknown = next((token for piece, token in ids.items() if piece.lower() in _USUAL_UNKNOWN), None)
    listed = TokenList(ids, vocabulary.split, bool(vocabulary.lowercase), unknown)
    return "list", json.dumps(asdict(listed)).encode(), Side("list", (), unknown)


def _sentencepiece(model: SentencePieceProcessor, role: str) -> tuple[SplitterKind, bytes, Side]:
    from sentencepiece import sentencepiece_model_pb2

    message = sentencepiece_model_pb2.ModelProto  # type: ignore[attr-defined]
    definition = message.FromString(model.serialized_model_proto())
    if not definition.pieces:
        raise UsageError(f"The {role}'s SentencePieceProcessor has loaded no model.")
    # The paths of the files that it was trained from and saved to.
    for name in ("input", "model_prefix"):
        definition.trainer_spec.ClearField(name)
    for spec in (definition.normalizer_spec, definition.denormalizer_spec):
        if spec.HasField("normalization_rule_tsv"):
            spec.ClearField("normalization_rule_tsv")
    special = tuple(token for token in range(len(model)) if model.is_control(token))
    marks = model.encode("")  # which add_bos and add_eos put there
    before = tuple(token for token in marks if token == model.bos_id())
    side = Side("sentencepiece", special, model.unk_id(), before, tuple(marks[len(before) :]))
    return "sentencepiece", definition.SerializeToString(), side


def _pipeline(original: Any, vocabulary: Vocabulary, role: str) -> tuple[SplitterKind, bytes, Side]:
    try:
        definition = json.loads(original.to_str())
    except Exception as error:  # the library raises nothing narrower
        raise UsageError(
            f"The {role}'s tokenizer holds Python code, which no bundle can: {error}."
        ) from error
    definition |= {"padding": None, "truncation": None}
    model = definition["model"]
    if model["type"] == "BPE":
        model["dropout"] = None  # it cuts words at random, for training
    unknown = _settle_unknown(model, vocabulary, role)
    tokenizer = Tokenizer.from_str(json.dumps(definition))
    special = tuple(token["id"] for token in definition["added_tokens"] if token["special"])
    sample = tokenizer.encode(" ".join(sorted(tokenizer.get_vocab())[-20:]))
    marked = list(zip(sample.ids, sample.sequence_ids, strict=True))
    before, after = (
        tuple(token for token, _ in takewhile(lambda pair: pair[1] is None, pairs))
        for pairs in (marked, marked[::-1])
    )
    data = json.dumps(definition, ensure_ascii=False).encode()
    return "tokenizers", data, Side("tokenizers", special, unknown, before, after[::-1])


def _settle_unknown(model: dict[str, Any], vocabulary: Vocabulary, role: str) -> int | None:
    """A model without its unknown token raises an error at the first new word, so it is given one."""
    unigram = model["type"] == "Unigram"
    ids = {piece: token for token, (piece, _) in enumerate(model["vocab"])} if unigram else model["vocab"]
    if not unigram and model["unk_token"] is None:  # BPE then leaves out what it lacks
        return None
    pieces = {token: piece for piece, token in ids.items()}
    for given in (model["unk_id" if unigram else "unk_token"], vocabulary.unknown, vocabulary.padding):
        if (token := ids.get(given, given)) in pieces:
            model |= {"unk_id": int(token)} if unigram else {"unk_token": pieces[token]}
            return int(token)
    raise UsageError(f"The {role}'s tokenizer has no unknown token. Name one of its tokens as unknown.")
