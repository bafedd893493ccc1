"""mBART and mBART-50: BART with its norms before each block."""

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.families.description import Description
from seqedge.exporters.families.fairseq import describe_layout, learned_positions


def describe(checkpoint: Checkpoint) -> Description:
    return describe_layout(checkpoint, learned_positions, norm_first=True, embedding_norm=True)
