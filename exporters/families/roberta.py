"""RoBERTa and XLM-RoBERTa: BERT's layers, with positions that count on from the padding id."""

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.families.bert import Layout, describe_layout, layer_names, root_of
from seqedge.exporters.families.description import Description
from seqedge.exporters.families.heads import HeadNames

_HEADS = HeadNames(
    pooler="classifier.dense",
    classifier="classifier.out_proj",
    word_transform="lm_head.dense",
    word_norm="lm_head.layer_norm",
    word_output="lm_head.decoder",
    word_bias="lm_head.bias",
)


def describe(checkpoint: Checkpoint) -> Description:
    config, root = checkpoint.config, root_of(checkpoint, "roberta.")
    layout = Layout(root, layer_names(root), _HEADS, first_position=config.get("pad_token_id", 1) + 1)
    return describe_layout(checkpoint, config, layout)
