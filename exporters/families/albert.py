"""ALBERT: a narrow embedding table, and one layer's weights for all layers. The bundle stores them once."""

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.families.bert import Layout, describe_layout, root_of
from seqedge.exporters.families.description import Description, LayerNames
from seqedge.exporters.families.heads import HeadNames


def describe(checkpoint: Checkpoint) -> Description:
    config, root = checkpoint.config, root_of(checkpoint, "albert.")
    for key in ("num_hidden_groups", "inner_group_num"):
        config.choice(key, {1: None}, 1)
    layers = LayerNames(
        layer=f"{root}encoder.albert_layer_groups.0.albert_layers.0.",
        attention=("attention.query", "attention.key", "attention.value", "attention.dense"),
        attention_norm="attention.LayerNorm",
        expand=("ffn",),
        contract="ffn_output",
        feed_forward_norm="full_layer_layer_norm",
    )
    heads = HeadNames(
        pooler=f"{root}pooler",
        next_sentence="sop_classifier.classifier",
        word_transform="predictions.dense",
        word_norm="predictions.LayerNorm",
        word_output="predictions.decoder",
        word_bias="predictions.bias",
    )
    widening = f"{root}encoder.embedding_hidden_mapping_in"
    return describe_layout(checkpoint, config, Layout(root, layers, heads, widening=widening))
