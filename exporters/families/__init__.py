"""One short file for each `model_type`: how its config fills the spec, and what its weights are called."""

from collections.abc import Callable

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.families import marian, t5
from seqedge.exporters.families.description import Description
from seqedge.runtime.errors import CheckpointError

FAMILIES: dict[str, Callable[[Checkpoint], Description]] = {"marian": marian.describe, "t5": t5.describe}


def family_of(checkpoint: Checkpoint) -> str:
    """Needs only the checkpoint's config."""
    config = checkpoint.config
    family = config.need("model_type", str)
    if "auto_map" in config.values:
        raise CheckpointError(f"{checkpoint.name} needs remote code (auto_map), and seqedge runs none.")
    if "quantization_config" in config.values:
        raise CheckpointError(f"{checkpoint.name} is already quantized. Export its unquantized original.")
    if family not in FAMILIES:
        kind = "" if config.get("is_encoder_decoder", False) else ", which is not an encoder-decoder"
        raise CheckpointError(
            f"{checkpoint.name} has the unsupported architecture {family!r}{kind}. "
            f"Supported: {', '.join(FAMILIES)}."
        )
    return family
