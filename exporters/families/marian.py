"""Marian, the architecture of OPUS-MT: norms after each block, and sinusoidal positions."""

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.families.description import Description
from seqedge.exporters.families.fairseq import describe_layout, sinusoidal_positions


def describe(checkpoint: Checkpoint) -> Description:
    config = checkpoint.config
    config.choice("add_final_layer_norm", {False: None}, False)
    config.choice("static_position_embeddings", {True: None}, True)
    return describe_layout(
        checkpoint,
        sinusoidal_positions,
        norm_first=False,
        embedding_norm=False,
        shared_vocabulary=config.get("share_encoder_decoder_embeddings", True),
    )
