"""T5, with v1.1, Flan-T5, mT5, ByT5, UMT5 and MADLAD-400."""

import numpy as np

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.families.description import (
    ACTIVATIONS,
    Description,
    LayerNames,
    Weights,
    find_tables,
    layer_weights,
    norm,
)
from seqedge.runtime.bundle.spec import ModelSpec, StackSpec
from seqedge.runtime.bundle.tensors import Ids

_FEED_FORWARDS = {
    **{name: (activation, False) for name, activation in ACTIVATIONS.items()},
    **{f"gated-{name}": (activation, True) for name, activation in ACTIVATIONS.items()},
    "gated-gelu": (ACTIVATIONS["gelu_new"], True),
}
_RELATIVE_BIAS = "{}.block.{}.layer.{}.relative_attention_bias.weight"


def describe(checkpoint: Checkpoint) -> Description:
    config, state = checkpoint.config, checkpoint.state
    family = config.need("model_type", str)
    is_mt5 = family == "mt5"
    activation, gated = config.choice(
        "feed_forward_proj", _FEED_FORWARDS, "relu" if family == "t5" else "gated-gelu"
    )
    if "dense_act_fn" in config.values:  # saved beside it, and Transformers lets it win
        activation = config.choice("dense_act_fn", ACTIVATIONS, "relu")
    tied = config.get("tie_word_embeddings", not is_mt5)
    embeddings = ["shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"]
    tables = find_tables(
        state,
        source=[embeddings[1], *embeddings, "lm_head.weight"],
        target=[embeddings[2], *embeddings, "lm_head.weight"],
        output=["lm_head.weight", *(embeddings if tied else [])],
    )
    width, layers = config.size("d_model"), config.size("num_layers")
    shape = config.size("num_heads"), config.size("d_kv"), config.size("d_ff"), config.size("vocab_size")
    spec = ModelSpec(
        width=width,
        encoder=StackSpec(layers, *shape, tables.source),
        decoder=StackSpec(config.size("num_decoder_layers", layers), *shape, tables.target),
        output_table=tables.output,
        norm="rms",
        norm_epsilon=config.get("layer_norm_epsilon", 1e-6),
        norm_first=True,
        final_norm=True,
        activation=activation,
        gated=gated,
        positions="relative",
        position_range=config.size("relative_attention_max_distance", 128),
        scaled_attention=False,
        # Transformers 5 saves every T5 as tied, and says by another key whether the output is scaled.
        output_scale=width**-0.5 if config.get("scale_decoder_outputs", tied and not is_mt5) else 1.0,
    )

    def weights() -> Weights:
        yield from tables.weights(state, spec)
        yield from layer_weights(state, spec, _layer_names(gated))
        buckets, reach = config.size("relative_attention_num_buckets", 32), spec.position_range
        for side in ("encoder", "decoder"):
            yield from norm(state, spec, f"{side}.final_norm", f"{side}.final_layer_norm")
            for layer in range(spec.stacks[side].layers if family == "umt5" else 1):
                bias = state.take(
                    _RELATIVE_BIAS.format(side, layer, "0.SelfAttention"), buckets, spec.encoder.heads
                )
                owner = f"{side}.{layer}" if family == "umt5" else side
                yield f"{owner}.positions", bias[bucket_by_offset(side == "encoder", buckets, reach)]
        state.ignore(
            _RELATIVE_BIAS.format("decoder", 0, "1.EncDecAttention")
        )  # saved by early releases, unused

    return Description(spec, weights())


def bucket_by_offset(both_ways: bool, buckets: int, reach: int) -> Ids:
    """The bucket of each key's offset from its query, from -reach to +reach."""
    offsets = np.arange(-reach, reach + 1)
    if both_ways:
        buckets //= 2
    distance = np.abs(offsets) if both_ways else np.maximum(-offsets, 0)
    exact = buckets // 2
    spread = np.log(np.maximum(distance, 1) / exact) / np.log(reach / exact) * (buckets - exact)
    far = np.minimum(exact + (spread + 1e-9).astype(np.int64), buckets - 1)
    ahead = (offsets > 0) * (buckets if both_ways else 0)
    return np.asarray(np.where(distance < exact, distance, far) + ahead)


def _layer_names(gated: bool) -> LayerNames:
    feed_forward = "{block}.DenseReluDense."
    return LayerNames(
        layer="{stack}.block.{layer}.layer.",
        attention=("0.SelfAttention.q", "0.SelfAttention.k", "0.SelfAttention.v", "0.SelfAttention.o"),
        attention_norm="0.layer_norm",
        cross=("1.EncDecAttention.q", "1.EncDecAttention.k", "1.EncDecAttention.v", "1.EncDecAttention.o"),
        cross_norm="1.layer_norm",
        expand=(feed_forward + "wi_0", feed_forward + "wi_1") if gated else (feed_forward + "wi",),
        contract=feed_forward + "wo",
        feed_forward_norm="{block}.layer_norm",
    )
