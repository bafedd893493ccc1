"""The user's cache of bundles that were made from checkpoints."""

import hashlib
import json
import logging
import os
import re
import shutil
from pathlib import Path

from seqedge.runtime.bundle import is_bundle, open_bundle
from seqedge.runtime.errors import BundleError, UsageError

_MODEL_SUFFIXES = (".json", ".safetensors", ".bin", ".model", ".spm", ".onnx", ".onnx_data")
_log = logging.getLogger("seqedge")


def bundle_for(model: str | os.PathLike[str], *, offline: bool = False) -> Path:
    """A bundle is returned as it is. A checkpoint is exported and quantized, the first time only."""
    if model == "":
        raise UsageError("The model's name is empty.")
    folder = Path(model).expanduser()
    if folder.is_dir() and not (folder / "config.json").exists():
        return folder
    try:
        return _cached_bundle(model, folder, offline)
    except ModuleNotFoundError as error:
        raise BundleError(
            f"{model} is not a bundle's folder, and exporting a model needs {error.name}, "
            "which the small install leaves out."
        ) from error


def _cached_bundle(model: str | os.PathLike[str], folder: Path, offline: bool) -> Path:
    cached = cache_folder() / _entry_name(model, folder)
    if not is_bundle(cached):
        try:
            _build(model, cached, offline)
        except OSError as error:
            raise BundleError(
                f"Can't write to the cache {cached.parent}: {error.strerror or error}. "
                "SEQEDGE_CACHE names another folder for it."
            ) from error
    return cached


def cache_folder() -> Path:
    if chosen := os.environ.get("SEQEDGE_CACHE"):
        return Path(chosen).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("seqedge", appauthor=False)


def _entry_name(model: str | os.PathLike[str], folder: Path) -> str:
    """A folder is known by its files too, so that a model that was trained further is exported again."""
    identity: object = str(model)
    if folder.is_dir():
        found = [*folder.iterdir(), *folder.glob("onnx/*")]
        files = sorted(file for file in found if file.suffix in _MODEL_SUFFIXES and file.is_file())
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        identity, model = [str(folder.resolve()), stamps], folder.resolve().name
    readable = re.sub(r"[^\w.-]+", "--", str(model), flags=re.ASCII).strip(".-")[-60:]
    return f"{readable}-{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:12]}"


def _build(model: str | os.PathLike[str], cached: Path, offline: bool) -> None:
    from filelock import FileLock

    from seqedge.exporters.checkpoint.hub import locate
    from seqedge.exporters.export import export_checkpoint
    from seqedge.exporters.families import family_of
    from seqedge.exporters.quantization.quantize import quantize_bundle
    from seqedge.exporters.staging import scratch_folder

    checkpoint = locate(model, offline, vet=family_of)
    cached.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(cached.with_name(f"{cached.name}.lock")):
        if is_bundle(cached):  # another process made it meanwhile
            return
        _log.info("Exporting and quantizing %s, once, into %s", model, cached)
        shutil.rmtree(cached, ignore_errors=True)
        with scratch_folder(cached.parent) as scratch:
            original = export_checkpoint(checkpoint, scratch / "float32", check=True)
            quantize_bundle(open_bundle(original.folder), cached, "int8")
