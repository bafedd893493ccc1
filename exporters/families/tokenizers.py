"""A checkpoint's tokenizer in a form that the runtime loads without Transformers."""

from typing import Any, Literal

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.runtime.errors import CheckpointError
from seqedge.runtime.manifest import TokenizerSettings
from seqedge.runtime.spec import ModelSpec


def tokenizer_settings(
    checkpoint: Checkpoint, spec: ModelSpec, kind: Literal["tokenizers", "marian"], files: dict[str, str]
) -> TokenizerSettings:
    config = checkpoint.tokenizer_config
    stated = config.get("model_max_length", 512.0)  # 1e30 where the tokenizer doesn't know
    length = min(int(stated) if stated < 1e6 else 512, spec.longest_sequence)
    return TokenizerSettings(kind, files, length, config.get("clean_up_tokenization_spaces", False))


def t5_tokenizer(checkpoint: Checkpoint) -> bytes:
    """The text of a tokenizer.json."""
    has_definition = (checkpoint.folder / "tokenizer.json").is_file()
    data = checkpoint.read("tokenizer.json" if has_definition else "spiece.model")
    try:
        tokenizer = Tokenizer.from_buffer(data) if has_definition else _from_sentencepiece(checkpoint, data)
    except Exception as error:  # neither library has an error type of its own
        raise CheckpointError(f"The tokenizer of {checkpoint.name} can't be read: {error}") from error
    if isinstance(tokenizer.model, models.Unigram):
        # Some saved definitions make a token of a trailing space, which SentencePiece never does.
        steps = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    return str(tokenizer.to_str()).encode()


def _from_sentencepiece(checkpoint: Checkpoint, data: bytes) -> Tokenizer:
    from sentencepiece import sentencepiece_model_pb2

    model = sentencepiece_model_pb2.ModelProto.FromString(data)  # type: ignore[attr-defined]
    config = checkpoint.tokenizer_config
    sentinels = [f"<extra_id_{index}>" for index in reversed(range(config.get("extra_ids", 100)))]
    pieces = [(piece.piece, piece.score) for piece in model.pieces] + [(name, 0.0) for name in sentinels]
    tokenizer = Tokenizer(models.Unigram(pieces, model.trainer_spec.unk_id))
    if character_map := model.normalizer_spec.precompiled_charsmap:
        tokenizer.normalizer = normalizers.Precompiled(character_map)
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens(["<pad>", "</s>", "<unk>", *sentinels])
    added: dict[str, Any] = config.get("added_tokens_decoder", {})
    listed = {int(index): token["content"] for index, token in added.items()}
    tokenizer.add_tokens([listed[index] for index in sorted(listed) if index >= len(pieces)])
    end = ("</s>", tokenizer.token_to_id("</s>"))
    tokenizer.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[end])
    return tokenizer
