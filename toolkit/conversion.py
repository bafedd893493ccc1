"""The public `export` and `quantize`."""

import os
from collections.abc import Iterable
from pathlib import Path

from seqedge.runtime.bundle.folder import open_any_bundle
from seqedge.runtime.bundle.manifest import AnyManifest, Manifest
from seqedge.runtime.devices.device import parse_device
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
    For a model of speech or pictures, it is such a file, a folder of them, or their paths.
    """
    from seqedge.exporters.quantization.quantize import quantize_bundle

    if (chosen := parse_device(device)) is None:
        raise UsageError("Name the device that the bundle is for: cpu, cuda or tensorrt.")
    if (Path(bundle) / "config.json").is_file():
        raise BundleError(f"{bundle} is a checkpoint. Make a bundle of it first, with `seqedge export`.")
    original = open_any_bundle(bundle)
    own = [] if calibration is None else _calibration_input(original.manifest, calibration)
    return quantize_bundle(original, output, precision, own, [chosen.provider]).folder


def _calibration_input(manifest: AnyManifest, given: str | os.PathLike[str] | Iterable[str]) -> list[str]:
    from seqedge.files.line_files import read_lines

    if not isinstance(given, str | os.PathLike):
        items = list(map(str, given))
    elif manifest.spec.frontend is None:
        items = read_lines(Path(given), manifest.routes[0].source if isinstance(manifest, Manifest) else None)
    else:
        files = sorted(Path(given).glob("[!.]*")) if Path(given).is_dir() else [Path(given)]
        items = [str(file) for file in files if not file.is_dir()]
    if not any(map(str.strip, items)):
        lack = "folder has no files" if manifest.spec.frontend else "text has no sentences"
        raise InputError(f"The calibration {lack}.")
    return items
