"""BART: norms after each block and on the embeddings, and learned positions."""

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.families.description import Description
from seqedge.exporters.families.fairseq import describe_layout, learned_positions


def describe(checkpoint: Checkpoint) -> Description:
    return describe_layout(checkpoint, learned_positions, norm_first=False, embedding_norm=True)
