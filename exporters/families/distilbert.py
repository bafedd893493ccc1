"""DistilBERT: BERT under other names, and without segments."""

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.checkpoint.settings import Settings
from seqedge.exporters.families.bert import Layout, describe_layout, root_of
from seqedge.exporters.families.description import ACTIVATIONS, Description, LayerNames
from seqedge.exporters.families.heads import HeadNames

_HEADS = HeadNames(
    pooler="pre_classifier",
    pooler_activation="relu",
    word_transform="vocab_transform",
    word_norm="vocab_layer_norm",
    word_output="vocab_projector",
    word_bias="vocab_projector.bias",
)


def describe(checkpoint: Checkpoint) -> Description:
    config, root = checkpoint.config, root_of(checkpoint, "distilbert.")
    config.choice("activation", ACTIVATIONS, "gelu")
    as_bert = {
        "hidden_size": config.size("dim"),
        "num_attention_heads": config.size("n_heads"),
        "num_hidden_layers": config.size("n_layers"),
        "intermediate_size": config.size("hidden_dim"),
        "hidden_act": config.get("activation", "gelu"),
        "type_vocab_size": 0,
    }
    layers = LayerNames(
        layer=root + "transformer.layer.{layer}.",
        attention=("attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin"),
        attention_norm="sa_layer_norm",
        expand=("ffn.lin1",),
        contract="ffn.lin2",
        feed_forward_norm="output_layer_norm",
    )
    return describe_layout(
        checkpoint, Settings(config.name, {**config.values, **as_bert}), Layout(root, layers, _HEADS)
    )
