"""Marian, the architecture of OPUS-MT."""

import re

import numpy as np

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.checkpoint.settings import Settings, read_settings
from seqedge.exporters.families.description import (
    ACTIVATIONS,
    Description,
    LayerNames,
    Weights,
    find_tables,
    layer_weights,
)
from seqedge.exporters.families.tokenizers import tokenizer_settings
from seqedge.runtime.errors import LanguageError
from seqedge.runtime.languages import language_code
from seqedge.runtime.manifest import Route
from seqedge.runtime.spec import ModelSpec, StackSpec
from seqedge.runtime.tensors import Floats

_LAYERS = LayerNames(
    layer="model.{stack}.layers.{layer}.",
    attention=("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.out_proj"),
    attention_norm="self_attn_layer_norm",
    cross=("encoder_attn.q_proj", "encoder_attn.k_proj", "encoder_attn.v_proj", "encoder_attn.out_proj"),
    cross_norm="encoder_attn_layer_norm",
    expand=("fc1",),
    contract="fc2",
    feed_forward_norm="final_layer_norm",
)
# Old configs spell out choices that Marian has only one way.
_FIXED = {
    "normalize_before": False,
    "normalize_embedding": False,
    "add_final_layer_norm": False,
    "static_position_embeddings": True,
}


def describe(checkpoint: Checkpoint) -> Description:
    config, state = checkpoint.config, checkpoint.state
    for key, value in _FIXED.items():
        config.choice(key, {value: None}, value)
    source, target = "model.encoder.embed_tokens.weight", "model.decoder.embed_tokens.weight"
    head = ["lm_head.weight"] if config.get("tie_word_embeddings", True) else []
    is_shared = config.get("share_encoder_decoder_embeddings", True)
    shared = ["model.shared.weight", source, target, *head] if is_shared else []
    targets = [target, *shared, *head]
    tables = find_tables(state, [source, *shared], targets, ["lm_head.weight", *(targets if head else [])])
    width, vocabulary = config.size("d_model"), config.size("vocab_size")
    target_vocabulary = vocabulary if is_shared else config.size("decoder_vocab_size", vocabulary)
    spec = ModelSpec(
        width=width,
        encoder=_stack(config, "encoder", vocabulary, tables.source),
        decoder=_stack(config, "decoder", target_vocabulary, tables.target),
        output_table=tables.output,
        norm="layer",
        norm_epsilon=1e-5,
        norm_first=False,
        activation=config.choice("activation_function", ACTIVATIONS, "gelu"),
        positions="absolute",
        position_range=config.size("max_position_embeddings", 1024),
        biases=True,
        embedding_scale=width**0.5 if config.get("scale_embedding", False) else 1.0,
        output_bias="final_logits_bias" in state,
    )

    def weights() -> Weights:
        yield from tables.weights(state, spec)
        yield from layer_weights(state, spec, _LAYERS)
        for side in ("encoder", "decoder"):
            name, shape = f"model.{side}.embed_positions.weight", (spec.position_range, width)
            yield f"{side}.positions", state.take(name, *shape) if name in state else _sinusoids(*shape)
        if spec.output_bias:
            yield "output.bias", state.take("final_logits_bias", 1, target_vocabulary)[0]
        state.ignore("model.shared.weight")

    roles = {"source_model": "source.spm", "target_model": "target.spm", "vocabulary": "vocab.json"}
    if checkpoint.tokenizer_config.get("separate_vocabs", False):
        roles["target_vocabulary"] = "target_vocab.json"
    files = {name: checkpoint.read(name) for name in roles.values()}
    tokenizer = tokenizer_settings(checkpoint, spec, "marian", roles)
    return Description(spec, weights(), _routes(checkpoint), tokenizer, files)


def _stack(config: Settings, side: str, vocabulary: int, table: str) -> StackSpec:
    heads = config.size(f"{side}_attention_heads")
    head_size, feed_forward = config.size("d_model") // heads, config.size(f"{side}_ffn_dim")
    return StackSpec(config.size(f"{side}_layers"), heads, head_size, feed_forward, vocabulary, table)


def _sinusoids(positions: int, width: int) -> Floats:
    """All the sines, then all the cosines."""
    angles = np.arange(positions)[:, None] / 10000 ** (np.arange(0, width, 2) / width)
    return np.hstack([np.sin(angles), np.cos(angles[:, : width // 2])]).astype(np.float32)


def _routes(checkpoint: Checkpoint) -> tuple[Route, ...]:
    """A model with several targets is told which by a token such as `>>deu<<`."""
    config = checkpoint.tokenizer_config
    vocabulary = read_settings(checkpoint.folder / "vocab.json").values
    marks = sorted((piece for piece in vocabulary if re.fullmatch(r">>\w+<<", piece)), key=len)
    targets: dict[str | None, str] = {}
    for mark in marks:  # the plain form of a language takes its code, and variants keep their own names
        name = mark[2:-2]
        code = _language(name)
        targets[code if code and code not in targets else name] = f"{mark} "
    targets = targets or dict.fromkeys(_languages(config.get("target_lang", "")), "")
    sources = _languages(config.get("source_lang", ""))
    return tuple(Route(source, target, prefix) for source in sources for target, prefix in targets.items())


def _languages(names: str) -> list[str | None]:
    codes = [_language(name) for name in names.split("+")]
    return [None] if None in codes else list(dict.fromkeys(codes))


def _language(name: str) -> str | None:
    """None for a group, such as `mul`, `gem` or `ROMANCE`, whose members the checkpoint doesn't list."""
    from iso639 import Lang, is_language

    try:
        code = language_code(name)
    except LanguageError:
        return None
    return code if is_language(code) and Lang(code).pt3 and code != "mul" else None
