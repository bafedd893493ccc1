"""The public `export` and `quantize`."""

import os
from collections.abc import Iterable
from pathlib import Path

from seqedge.runtime.bundle import open_bundle
from seqedge.runtime.devices import parse_device
from seqedge.runtime.errors import BundleError, InputError, UsageError


def export(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    check: bool = True,
    offline: bool = False,
) -> Path:
    """Writes a float32 bundle for a hub id or a checkpoint folder, and returns the bundle's folder.

    With `check`, and PyTorch and Transformers installed, the bundle's logits must match theirs.
    """
    from seqedge.exporters.export import export_bundle

    return export_bundle(model, output, check, offline).folder


def quantize(
    bundle: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    precision: str | None = None,
    device: str = "cpu",
    calibration: str | os.PathLike[str] | Iterable[str] | None = None,
) -> Path:
    """Writes a smaller bundle for one provider, and returns its folder. `inspect` tells what that cost.

    `precision` is int8 (the default) or int4 for the CPU, and float16 (the default), int8, int4 or float32
    for cuda and tensorrt. No GPU is needed for it.
    `calibration` is a text file with a source sentence on each line, or the sentences themselves.
    """
    from seqedge.exporters.quantization.quantize import quantize_bundle
    from seqedge.line_files import read_lines

    if (chosen := parse_device(device)) is None:
        raise UsageError("Name the device that the bundle is for: cpu, cuda or tensorrt.")
    if (Path(bundle) / "config.json").is_file():
        raise BundleError(f"{bundle} is a checkpoint. Make a bundle of it first, with `seqedge export`.")
    original = open_bundle(bundle)
    if isinstance(calibration, str | os.PathLike):
        sentences = read_lines(Path(calibration), original.manifest.routes[0].source)
    else:
        sentences = list(calibration or ())
    if calibration is not None and not any(map(str.strip, sentences)):
        raise InputError("The calibration text has no sentences.")
    return quantize_bundle(original, output, precision, sentences, [chosen.provider]).folder
