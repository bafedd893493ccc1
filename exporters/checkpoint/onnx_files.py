"""The files of a model that Optimum has exported."""

from pathlib import Path

from seqedge.runtime.errors import CheckpointError

ENCODER = "encoder_model.onnx"
MERGED = "decoder_model_merged.onnx"
FIRST_STEP = "decoder_model.onnx"
LATER_STEPS = "decoder_with_past_model.onnx"

# In order of preference. The last has no cache, and reads its whole output again at each step.
LAYOUTS = [
    [f"{place}{name}" for name in (ENCODER, *decoders)]
    for decoders in ((MERGED,), (FIRST_STEP, LATER_STEPS), (FIRST_STEP,))
    for place in ("", "onnx/")
]


class NeedsGraphsError(CheckpointError):
    """The model can be taken only as graphs that Optimum has exported, and its folder has none."""


def onnx_files(folder: Path) -> list[Path]:
    """The encoder and then the decoders, or nothing."""
    layouts = ([folder / name for name in names] for names in LAYOUTS)
    return next((files for files in layouts if all(file.is_file() for file in files)), [])
