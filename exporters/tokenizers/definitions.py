"""Definitions for the `tokenizers` library: read from tokenizer.json, or built from older files."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.checkpoint.settings import read_settings
from seqedge.runtime.errors import CheckpointError

DEFINITION = "tokenizer.json"
_MATCHING = ("single_word", "lstrip", "rstrip", "normalized")  # how an added token is found in a text

Pieces = list[tuple[str, float]]


@contextmanager
def reading(checkpoint: Checkpoint) -> Iterator[None]:
    try:
        yield
    except CheckpointError:
        raise
    except Exception as error:  # neither tokenizer library has an error type of its own
        raise CheckpointError(f"The tokenizer of {checkpoint.name} can't be read: {error}") from error


def load(checkpoint: Checkpoint, build: Callable[[], Tokenizer] | None = None) -> Tokenizer:
    """The checkpoint's own definition, else the one that `build` makes, with the tokens added since."""
    with reading(checkpoint):
        is_saved = build is None or checkpoint.has(DEFINITION)
        tokenizer = build() if build and not is_saved else Tokenizer.from_buffer(checkpoint.read(DEFINITION))
        add_tokens(checkpoint, tokenizer)
        return tokenizer


def add_tokens(checkpoint: Checkpoint, tokenizer: Tokenizer) -> None:
    """Those that the checkpoint lists. One that the tokenizer has as a piece is then never split."""
    special, whole = set(special_names(checkpoint)), tokenizer.get_added_tokens_decoder()
    listed: dict[str, Any] = checkpoint.tokenizer_config.get("added_tokens_decoder", {})
    size = tokenizer.get_vocab_size()
    tokens = []
    for index, name in sorted(added_tokens(checkpoint).items()):
        if index not in whole and (index >= size or tokenizer.token_to_id(name) == index):
            stated = {key: value for key, value in listed.get(str(index), {}).items() if key in _MATCHING}
            tokens.append(AddedToken(name, special=name in special, **stated))
    tokenizer.add_tokens(tokens)


def definition_files(tokenizer: Tokenizer, rows: int) -> dict[str, tuple[str, bytes]]:
    """Without control tokens that the model has no row for, such as the `<mask>` of bart-large-cnn."""
    text = tokenizer.to_str()
    added = tokenizer.get_added_tokens_decoder()
    if surplus := {index for index, token in added.items() if index >= rows and token.special}:
        definition = json.loads(text)
        definition["added_tokens"] = [t for t in definition["added_tokens"] if t["id"] not in surplus]
        model = definition["model"]
        if isinstance(model["vocab"], dict):
            model["vocab"] = {piece: index for piece, index in model["vocab"].items() if index not in surplus}
        while isinstance(model["vocab"], list) and len(model["vocab"]) - 1 in surplus:
            model["vocab"].pop()
        text = json.dumps(definition, ensure_ascii=False)
    return {"tokenizer": (DEFINITION, text.encode())}


def added_tokens(checkpoint: Checkpoint) -> dict[int, str]:
    listed: dict[str, Any] = checkpoint.tokenizer_config.get("added_tokens_decoder", {})
    older = read_settings(checkpoint.folder / "added_tokens.json").values
    return {int(index): token for token, index in older.items()} | {
        int(index): token["content"] for index, token in listed.items()
    }


def special_names(checkpoint: Checkpoint) -> list[str]:
    """The control tokens that the checkpoint lists, in its order, under any release's key."""
    config = checkpoint.tokenizer_config
    tokens: list[Any] = []
    for settings in (config, read_settings(checkpoint.folder / "special_tokens_map.json")):
        for key in ("additional_special_tokens", "extra_special_tokens"):
            if isinstance(listed := settings.values.get(key), list):
                tokens += listed
    added: dict[str, Any] = config.get("added_tokens_decoder", {})
    tokens += [token for token in added.values() if token.get("special")]
    return list(dict.fromkeys(token["content"] if isinstance(token, dict) else token for token in tokens))


def piece_model(checkpoint: Checkpoint, file: str) -> Any:
    from sentencepiece import sentencepiece_model_pb2

    return sentencepiece_model_pb2.ModelProto.FromString(checkpoint.read(file))  # type: ignore[attr-defined]


def unigram(
    checkpoint: Checkpoint, file: str, numbered: Callable[[Pieces], Pieces], special: Sequence[str]
) -> Tokenizer:
    """A SentencePiece model. `numbered` puts its pieces and the control tokens in the model's order."""
    model = piece_model(checkpoint, file)
    if model.trainer_spec.model_type != model.trainer_spec.UNIGRAM:
        raise CheckpointError(f"{checkpoint.name} needs a {DEFINITION}, as its {file} is no unigram model.")
    pieces = numbered([(piece.piece, piece.score) for piece in model.pieces])
    names = [name for name, _ in pieces]
    tokenizer = Tokenizer(models.Unigram(pieces, names.index(model.trainer_spec.unk_piece)))
    if character_map := model.normalizer_spec.precompiled_charsmap:
        tokenizer.normalizer = normalizers.Precompiled(character_map)
    split_at_spaces(tokenizer)
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens([token for token in special if tokenizer.token_to_id(token) is not None])
    if "</s>" in special:
        end_with_end_token(tokenizer)
    return tokenizer


def split_at_spaces(tokenizer: Tokenizer) -> None:
    steps = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)


def end_with_end_token(tokenizer: Tokenizer) -> None:
    end = ("</s>", tokenizer.token_to_id("</s>"))
    tokenizer.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[end])
