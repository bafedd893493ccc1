"""M2M100 and NLLB-200: norms before each block, and fairseq's own sinusoids."""

from functools import partial

import numpy as np

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.checkpoint.state import State
from seqedge.exporters.families.description import Description
from seqedge.exporters.families.fairseq import describe_layout
from seqedge.runtime.bundle.tensors import Floats


def describe(checkpoint: Checkpoint) -> Description:
    positions = partial(_sinusoids, checkpoint.config.get("pad_token_id", 1) + 1)
    return describe_layout(
        checkpoint, positions, norm_first=True, embedding_norm=False, activation="relu", scale_embedding=True
    )


def _sinusoids(first: int, state: State, module: str, positions: int, width: int) -> Floats:
    """Positions count on from the padding id, and the slowest wave is exactly 1/10,000."""
    state.ignore(f"{module}.weights")  # early releases saved the table, and Transformers computes it anew
    rates = np.geomspace(1, 1e-4, width // 2)
    angles = np.arange(first, first + positions)[:, None] * rates
    return np.hstack([np.sin(angles), np.cos(angles), np.zeros((positions, width % 2))]).astype(np.float32)
