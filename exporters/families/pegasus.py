"""Pegasus: norms before each block, and sinusoidal positions."""

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.families.description import Description
from seqedge.exporters.families.fairseq import describe_layout, sinusoidal_positions


def describe(checkpoint: Checkpoint) -> Description:
    return describe_layout(checkpoint, sinusoidal_positions, norm_first=True, embedding_norm=False)
