"""The names of the graphs' inputs and outputs, shared by the builders and the runtime."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ids = NDArray[np.int64]

# Encoder. The sentences of one run have one length, so nothing is padded.
SOURCE = "source"  # [sentences, source_length]
SOURCE_KEYS = "source_keys"  # [sentences, source_length, layers, heads, head_size]
SOURCE_VALUES = "source_values"

# Decoder. Each sentence has `beam` adjacent rows, and each row has its own position.
TOKENS = "tokens"  # [rows]
POSITIONS = "positions"  # [rows]
SOURCE_MASK = "source_mask"  # [sentences, 1, 1, source_room]: 0 on a token, MASKED on padding
COUNT = "count"  # [1]: how many of the best tokens to return
ASKED = "asked"  # [rows, asked]: tokens to score, whatever their rank
CANDIDATES = "candidates"  # [rows, count + asked]: the best tokens in no fixed order, then the asked ones
LOGITS = "logits"  # [rows, count + asked]
LOG_NORMALIZER = "log_normalizer"  # [rows, 1]: a logit minus this is a log-probability

MASKED = -1e30


def cross_cache(layer: int) -> tuple[str, str]:
    """Keys and values of the source: [sentences, heads, source_room, head_size]."""
    return f"cross.{layer}.key", f"cross.{layer}.value"


def past_cache(layer: int) -> tuple[str, str]:
    """Keys and values of the tokens so far: [rows, heads, target_room, head_size]."""
    return f"past.{layer}.key", f"past.{layer}.value"


def present_cache(layer: int) -> tuple[str, str]:
    """The past cache with this step added, to be bound to the same buffers."""
    return f"present.{layer}.key", f"present.{layer}.value"
