"""A user's tokenizer and special tokens for one side of a model."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from functools import cached_property
from itertools import chain, takewhile
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from seqedge.exporters.modules.words import is_lowercased, other_patterns, word_pattern
from seqedge.runtime.errors import UsageError
from seqedge.runtime.languages.codes import language_code
from seqedge.runtime.tokenization.paired import Side
from seqedge.runtime.tokenization.splitters import SplitterKind, TokenList, open_splitter

Token = str | int

_USUAL_NAMES = {
    "start": ("<sos>", "[sos]", "<bos>", "[bos]", "<s>", "<start>", "[start]", "<go>", "[cls]"),
    "end": ("<eos>", "[eos]", "</s>", "<end>", "[end]", "[sep]"),
    "padding": ("<pad>", "[pad]", "<blank>"),
    "unknown": ("<unk>", "[unk]"),
}
_FORMS = "a tokenizers.Tokenizer, a SentencePieceProcessor, the file of either, or a list or dict of tokens"


@dataclass(frozen=True)
class Vocabulary:
    """How one side of a model reads or writes text. A special token is given by its name or its id.

    `tokenizer` is a `tokenizers.Tokenizer`, a `SentencePieceProcessor`, the file of either, a list of
    tokens in the order of their ids, or a dict of ids. The last two need `split` or `tokenize`.
    With "words", punctuation is split off and text is lowercased where the tokens show that training did so.

    `tokenize` is training's own function from a line to its tokens or ids. No bundle can hold it, so the
    export looks for a rule that cuts each of the `samples` in the same way, and fails if it finds none.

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
    lowercase: bool | None = None
    language: str | None = None
    tokenize: Callable[[str], Iterable[Token]] | None = None
    samples: Sequence[str] = ()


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
        if rows % 2 and self.side.unknown not in (None, self.padding):  # a model may treat it apart
            tokens[-1, 2:-1:8] = self.side.unknown
        tokens[0, length // 2] = self.ordinary[-1]
        before, after = self.side.before, self.side.after
        if length >= len(before + after):
            tokens[:, : len(before)], tokens[:, length - len(after) :] = before, after
        return torch.from_numpy(tokens.astype(np.int64))


def read_vocabulary(vocabulary: Vocabulary, role: str, mask: Token | None = None) -> Lexicon:
    if not isinstance(vocabulary, Vocabulary):
        raise UsageError(f"{role} must be a seqedge.modules.Vocabulary, not {type(vocabulary).__name__}.")
    kind, forms, side = _read(vocabulary, role)
    data = next(forms)
    ids = {piece: token for token, piece in open_splitter(kind, data).pieces.items()}
    start, end, padding, unknown = (
        token_id(getattr(vocabulary, name), ids, f"The {role}'s {name}")
        for name in ("start", "end", "padding", "unknown")
    )
    unknown = side.unknown if unknown is None else unknown
    padding = ids.get(usual_token(ids, "padding") or "") if padding is None else padding
    named = {start, end, padding, unknown, token_id(mask, ids, "The mask")}
    before, after = side.before if start is None else (start,), side.after if end is None else (end,)
    special = tuple(
        sorted({*side.special, *before, *after, *(token for token in named if token is not None)})
    )
    if set(ids.values()).issubset(special):
        raise UsageError(f"The {role} vocabulary has no ordinary token. Train its tokenizer first.")
    if vocabulary.tokenize or vocabulary.samples:
        data = _as_in_training(vocabulary, role, Side(kind, special, unknown), ids, chain([data], forms))
    if role == "target":  # only the decoder's input is ever drawn, and that has no end
        before, after = () if start is None else (start,), ()
    language = vocabulary.language and language_code(vocabulary.language)
    return Lexicon(
        role, data, Side(kind, special, unknown, before, after), ids, start, end, padding, language
    )


def usual_token(ids: Mapping[str, int], kind: str) -> str | None:
    """The token whose name says that it is the "start", "end", "padding" or "unknown" one."""
    by_name = {piece.lower(): piece for piece in ids}
    return next((by_name[name] for name in _USUAL_NAMES[kind] if name in by_name), None)


def _as_in_training(
    vocabulary: Vocabulary, role: str, side: Side, ids: Mapping[str, int], forms: Iterable[bytes]
) -> bytes:
    """The first form of the tokenizer that cuts every sample as the user's function does."""
    if not (callable(vocabulary.tokenize) and vocabulary.samples) or isinstance(vocabulary.samples, str):
        raise UsageError(f"The {role}'s tokenize and samples go together: a function, and a list of lines.")
    marks, pieces = set(side.special) - {side.unknown}, {token: piece for piece, token in ids.items()}

    def ordinary(tokens: Iterable[Token | None]) -> list[int]:
        found = (ids.get(token, side.unknown) if isinstance(token, str) else token for token in tokens)
        return [int(token) for token in found if token is not None and int(token) not in marks]

    expected = {line: ordinary(vocabulary.tokenize(line)) for line in map(str.strip, vocabulary.samples)}
    misses = []
    for data in forms:
        split = open_splitter(side.kind, data).split
        misses.append(
            [(line, ours) for line in expected if (ours := ordinary(split(line))) != expected[line]]
        )
        if not misses[-1]:
            return data
    line, ours = (fewest := min(misses, key=len))[0]
    shown = [" ".join(pieces.get(token, str(token)) for token in tokens) for tokens in (ours, expected[line])]
    raise UsageError(
        f"The bundle would cut {len(fewest):,} of the {role}'s {len(expected):,} samples otherwise than "
        f"tokenize does. {line!r} becomes {shown[0]!r}, not {shown[1]!r}. Leave tokenize out to accept "
        "that, or give your own tokens to Translator.translate_tokens."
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


def _read(vocabulary: Vocabulary, role: str) -> tuple[SplitterKind, Iterator[bytes], Side]:
    """The tokenizer's possible forms, the likeliest first, and the special tokens that it knows by itself."""
    tokenizer = getattr(vocabulary.tokenizer, "backend_tokenizer", vocabulary.tokenizer)  # of Transformers
    if isinstance(tokenizer, str | os.PathLike):
        tokenizer = _load(Path(tokenizer).expanduser())
        if isinstance(tokenizer, Sequence | Mapping) and not vocabulary.split:
            letters = all(len(str(piece)) == 1 or str(piece)[0] in "<[" for piece in tokenizer)
            vocabulary = replace(vocabulary, split="characters" if letters else "words")
    if isinstance(tokenizer, Sequence | Mapping):
        return _listed(tokenizer, vocabulary, role)
    if vocabulary.split or vocabulary.lowercase:
        raise UsageError(
            f"split and lowercase are for a list of tokens. The {role}'s tokenizer does its own."
        )
    if isinstance(tokenizer, SentencePieceProcessor):
        kind, data, side = _sentencepiece(tokenizer, role)
    elif hasattr(tokenizer, "to_str"):
        kind, data, side = _pipeline(tokenizer, vocabulary, role)
    else:
        raise UsageError(f"The {role}'s tokenizer must be {_FORMS}, not {type(tokenizer).__name__}.")
    return kind, iter([data]), side


def _load(file: Path) -> Any:
    try:
        data = (file / "tokenizer.json" if file.is_dir() else file).read_bytes()
    except OSError as error:
        raise UsageError(f"Can't read the tokenizer {file}: {error.strerror}.") from error
    try:
        try:
            parsed = json.loads(data)
        except ValueError:
            return SentencePieceProcessor(model_proto=data)
        is_definition = isinstance(parsed, dict) and isinstance(parsed.get("model"), dict)
        return Tokenizer.from_buffer(json.dumps(parsed).encode()) if is_definition else parsed
    except (ValueError, RuntimeError) as error:
        raise UsageError(
            f"{file} is neither a tokenizer.json, a SentencePiece model, nor a JSON list or dict of tokens."
        ) from error


def _listed(tokens: Any, vocabulary: Vocabulary, role: str) -> tuple[SplitterKind, Iterator[bytes], Side]:
    split = vocabulary.split or ("words" if vocabulary.tokenize else None)
    if split not in ("words", "characters"):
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
        unknown = ids.get(usual_token(ids, "unknown") or "")
    usual = is_lowercased(ids) if vocabulary.lowercase is None else bool(vocabulary.lowercase)
    patterns = chain([word_pattern(ids)], other_patterns(ids)) if split == "words" else [None]
    forms = (
        TokenList(ids, "pattern" if pattern else split, lowercase, unknown, pattern)
        for pattern in patterns
        for lowercase in ([usual, not usual] if vocabulary.lowercase is None else [usual])
    )
    return "list", (json.dumps(asdict(form)).encode() for form in forms), Side("list", (), unknown)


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
