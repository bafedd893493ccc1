"""BERT, and the layout that RoBERTa, DistilBERT and ALBERT share with it."""

from dataclasses import dataclass

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.checkpoint.settings import Settings
from seqedge.exporters.families.description import (
    ACTIVATIONS,
    Description,
    LayerNames,
    Weights,
    linear,
    norm,
    stack_weights,
)
from seqedge.exporters.families.heads import HeadNames, with_heads
from seqedge.runtime.bundle.spec import EncoderSpec, StackSpec
from seqedge.runtime.bundle.tensors import Floats

_TABLE = "source_table"


@dataclass(frozen=True)
class Layout:
    root: str
    layers: LayerNames
    heads: HeadNames
    first_position: int = 0
    widening: str | None = None  # the matmul from a narrower table to the layers' width


def describe(checkpoint: Checkpoint) -> Description:
    root = root_of(checkpoint, "bert.")
    heads = HeadNames(
        pooler=f"{root}pooler.dense",
        next_sentence="cls.seq_relationship",
        word_transform="cls.predictions.transform.dense",
        word_norm="cls.predictions.transform.LayerNorm",
        word_output="cls.predictions.decoder",
        word_bias="cls.predictions.bias",
    )
    return describe_layout(checkpoint, checkpoint.config, Layout(root, layer_names(root), heads))


def root_of(checkpoint: Checkpoint, usual: str) -> str:
    """A model that was saved without a head has no root."""
    return "" if "embeddings.word_embeddings.weight" in checkpoint.state else usual


def describe_layout(checkpoint: Checkpoint, config: Settings, layout: Layout) -> Description:
    """`config` has BERT's keys."""
    config.choice("position_embedding_type", {"absolute": None}, "absolute")
    config.choice("is_decoder", {False: None}, False)
    state, embeddings = checkpoint.state, f"{layout.root}embeddings"
    width, heads = config.size("hidden_size"), config.size("num_attention_heads")
    table_width = config.size("embedding_size") if layout.widening else width
    positions, segments = config.size("max_position_embeddings", 512), config.get("type_vocab_size", 2)
    sizes = heads, width // heads, config.size("intermediate_size"), config.size("vocab_size")
    spec = EncoderSpec(
        width=width,
        encoder=StackSpec(config.size("num_hidden_layers"), *sizes, _TABLE),
        segments=segments,
        norm="layer",
        norm_epsilon=config.get("layer_norm_eps", 1e-12),
        norm_first=False,
        embedding_norm=True,
        activation=config.choice("hidden_act", ACTIVATIONS, "gelu"),
        positions="absolute",
        position_range=positions - layout.first_position,
        biases=True,
    )

    def table(name: str, rows: int) -> Floats:
        return state.take(f"{embeddings}.{name}_embeddings.weight", rows, table_width)

    def weights() -> Weights:
        yield f"{_TABLE}.weight", table("word", spec.encoder.vocabulary)
        yield "encoder.positions", table("position", positions)[layout.first_position :]
        if segments:
            yield "encoder.segments", table("token_type", segments)
        yield from norm(state, spec, "encoder.embedding_norm", f"{embeddings}.LayerNorm", width=table_width)
        if layout.widening:
            yield from linear(state, "front.widening", layout.widening, width, table_width)
        yield from stack_weights(state, spec, spec.encoder, "encoder", layout.layers)
        state.ignore(f"{embeddings}.position_ids", f"{embeddings}.token_type_ids")

    return with_heads(checkpoint, spec, weights(), layout.heads, layout.root, table_width)


def layer_names(root: str) -> LayerNames:
    return LayerNames(
        layer=root + "encoder.layer.{layer}.",
        attention=(
            "attention.self.query",
            "attention.self.key",
            "attention.self.value",
            "attention.output.dense",
        ),
        attention_norm="attention.output.LayerNorm",
        expand=("intermediate.dense",),
        contract="output.dense",
        feed_forward_norm="output.LayerNorm",
    )
