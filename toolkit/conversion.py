"""The public `export` and `quantize`."""

import os
from collections.abc import Iterable
from pathlib import Path

from seqedge.runtime.bundle.folder import is_bundle, open_any_bundle
from seqedge.runtime.bundle.manifest import AnyManifest, Manifest
from seqedge.runtime.devices.device import parse_device
from seqedge.runtime.errors import InputError, UsageError

Location = str | os.PathLike[str]


def export(
    model: Location,
    output: Location,
    *,
    precision: str | None = None,
    device: str = "cpu",
    calibration: Location | Iterable[str] | None = None,
    languages: str | Iterable[str] | None = None,
    reproducible: bool = False,
    prefix: str | None = None,
    source: str | None = None,
    target: str | None = None,
    tokenizer: Location | None = None,
    base: Location | None = None,
    check: bool = True,
    offline: bool = False,
) -> Path:
    """Writes a bundle, and returns its folder.

    `model` is a hub id, a checkpoint's or a LoRA adapter's folder, a Marian folder or ZIP, or a folder with a
    Firefox model. `tokenizer` names a tokenizer that is elsewhere, and `base` an adapter's base model.
    `prefix`, `source` and `target` say what the model was trained for, and are stored in the bundle.
    For the CPU the bundle is in float32, unless `precision` says otherwise. That, `device`, `calibration`,
    `languages` and `reproducible` are as in `quantize`.
    With `check`, and PyTorch and Transformers installed, the float32 logits must match theirs.
    """
    from seqedge.exporters.bundle.staging import refuse_occupied, scratch_beside
    from seqedge.exporters.bundle.training import TrainedFor
    from seqedge.exporters.checkpoint.assembly import open_checkpoint
    from seqedge.exporters.export import export_checkpoint
    from seqedge.exporters.families import family_of
    from seqedge.exporters.shrinking import Shrinking
    from seqedge.translation.texts import checked_text

    # What can be refused is refused before a download.
    provider = _provider(device)
    precision = precision or ("float32" if provider == "cpu" else None)
    shrinking = Shrinking.of(precision, provider, languages, reproducible)
    _check_calibration(calibration, shrinking.quantizes)
    trained_for = TrainedFor(prefix and checked_text(prefix), source, target)
    refuse_occupied(Path(output).expanduser())
    checkpoint = open_checkpoint(model, offline, family_of, base, tokenizer)
    if not shrinking.quantizes and not shrinking.languages:
        return export_checkpoint(checkpoint, output, check, trained_for).folder
    with scratch_beside(output) as scratch:
        original = export_checkpoint(checkpoint, scratch / "float32", check, trained_for)
        return shrinking.apply(original, output, _calibration_input(original.manifest, calibration)).folder


def quantize(
    bundle: Location,
    output: Location,
    *,
    precision: str | None = None,
    device: str = "cpu",
    calibration: Location | Iterable[str] | None = None,
    languages: str | Iterable[str] | None = None,
    reproducible: bool = False,
    check: bool = True,
    offline: bool = False,
) -> Path:
    """Writes a smaller bundle for one provider, and returns its folder. `inspect` tells what that cost.

    `bundle` is a float32 bundle, or anything that `export` takes, which `check` and `offline` are for.
    `precision` is int8 (the default) or int4 for the CPU, and float16 (the default), int8, int4 or float32
    for cuda and tensorrt. No GPU is needed for it.
    `calibration` is a text file with a source sentence on each line, or the sentences themselves.
    For a model of speech or pictures, it is such a file, a folder of them, or their paths.
    `languages`, such as "de,en", keeps only their directions and the tokens in their scripts.
    With `reproducible`, int8 for the CPU gives the same text in WebAssembly as in Python, and is slower.
    """
    from seqedge.exporters.shrinking import Shrinking

    shrinking = Shrinking.of(precision, _provider(device), languages, reproducible)
    if not shrinking.quantizes and not shrinking.languages:
        raise UsageError("The precision float32 is for a GPU. Add `device='cuda'` or `device='tensorrt'`.")
    _check_calibration(calibration, shrinking.quantizes)
    if not is_bundle(folder := Path(bundle).expanduser()):
        return export(
            bundle,
            output,
            precision=shrinking.precision,
            device=device,
            calibration=calibration,
            languages=shrinking.languages or None,
            reproducible=reproducible,
            check=check,
            offline=offline,
        )
    original = open_any_bundle(folder)
    return shrinking.apply(original, output, _calibration_input(original.manifest, calibration)).folder


def _provider(device: str) -> str:
    if (chosen := parse_device(device)) is None:
        raise UsageError("Name the device that the bundle is for: cpu, cuda or tensorrt.")
    return chosen.provider


def _check_calibration(given: Location | Iterable[str] | None, quantizes: bool) -> None:
    if given is not None and not quantizes:
        raise UsageError("`calibration` is for quantizing. Add `precision='int8'`.")
    if isinstance(given, str | os.PathLike) and not Path(given).exists():
        raise InputError(f"There is no file {given}.")


def _calibration_input(manifest: AnyManifest, given: Location | Iterable[str] | None) -> list[str]:
    from seqedge.io.lines import read_lines

    if given is None:
        return []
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
