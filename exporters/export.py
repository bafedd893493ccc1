"""From a checkpoint to a float32 bundle."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.checkpoint.generation import generation_settings
from seqedge.exporters.checkpoint.hub import locate
from seqedge.exporters.checkpoint.onnx_files import onnx_files
from seqedge.exporters.families import FAMILIES, family_of
from seqedge.exporters.families.description import Weights
from seqedge.exporters.graphs import write_graphs
from seqedge.exporters.parity import can_check, check_parity, check_runs
from seqedge.exporters.staging import refuse_occupied, scratch_folder, staged
from seqedge.exporters.traced import optimum_export, optimum_graphs
from seqedge.exporters.vocabulary import vocabulary_of
from seqedge.exporters.weights import write_weights
from seqedge.runtime.bundle import Bundle
from seqedge.runtime.errors import CheckpointError
from seqedge.runtime.manifest import Manifest, Origin
from seqedge.runtime.progress import progress_bar
from seqedge.runtime.spec import Spec
from seqedge.runtime.tokenization import open_tokenizer


def export_bundle(
    model: str | os.PathLike[str], output: str | os.PathLike[str], check: bool, offline: bool
) -> Bundle:
    refuse_occupied(Path(output).expanduser())  # before a download, not after it
    return export_checkpoint(locate(model, offline, vet=family_of), output, check)


def export_checkpoint(checkpoint: Checkpoint, output: str | os.PathLike[str], check: bool) -> Bundle:
    with staged(output) as stage:
        family, traced = family_of(checkpoint), onnx_files(checkpoint.folder)
        if family in FAMILIES and (checkpoint.has_weights or not traced):
            manifest = _build(checkpoint, family, stage.folder)
        elif traced:
            manifest = _wrap(checkpoint, traced, stage.folder)
        else:
            manifest = _trace(checkpoint, family, stage.folder)
        bundle = Bundle(stage.folder, manifest)
        _check_tokenizer(bundle)
        if check and can_check() and checkpoint.has_weights:
            check_parity(checkpoint, bundle)
        elif traced or family not in FAMILIES:
            check_runs(bundle)
        return stage.publish(manifest)


def _build(checkpoint: Checkpoint, family: str, folder: Path) -> Manifest:
    description = FAMILIES[family](checkpoint)
    manifest = _write_text_side(checkpoint, description.spec, folder)
    with progress_bar("Exporting", None, "B") as advance:
        weights = write_weights(folder, _counted(description.weights, advance))
    checkpoint.state.refuse_unused()
    write_graphs(folder, description.spec, weights.directory)
    return manifest


def _trace(checkpoint: Checkpoint, family: str, folder: Path) -> Manifest:
    logging.getLogger("seqedge").info("There is no builder for %s, so Optimum exports it.", family)
    with scratch_folder(folder) as scratch:
        optimum_export.trace(checkpoint, scratch)
        # Optimum saves the tokenizer and the configs again, complete and with a tokenizer.json if it can.
        saved = replace(checkpoint, folder=scratch)
        manifest = _wrap(saved, onnx_files(scratch), folder)
    return replace(manifest, origin=replace(manifest.origin, licence=checkpoint.licence))


def _wrap(checkpoint: Checkpoint, files: list[Path], folder: Path) -> Manifest:
    manifest = _write_text_side(
        checkpoint, optimum_graphs.write_graphs(files, checkpoint.config, folder), folder
    )
    return replace(manifest, graphs={"cpu": optimum_graphs.FILES})


def _write_text_side(checkpoint: Checkpoint, spec: Spec, folder: Path) -> Manifest:
    generation = generation_settings(checkpoint, spec.decoder.vocabulary)
    vocabulary = vocabulary_of(checkpoint, spec.encoder.vocabulary)
    for name, data in vocabulary.files.values():
        (folder / name).write_bytes(data)
    family = checkpoint.config.need("model_type", str)
    return Manifest(
        Origin(checkpoint.name, family, checkpoint.revision, checkpoint.licence),
        spec,
        vocabulary.routes,
        generation,
        vocabulary.settings(checkpoint, spec.longest_sequence),
        language_tokens=vocabulary.language_tokens,
    )


def _counted(weights: Weights, advance: Callable[[int], object]) -> Weights:
    for name, tensor in weights:
        yield name, tensor
        advance(tensor.nbytes)


def _check_tokenizer(bundle: Bundle) -> None:
    manifest = bundle.manifest
    highest, rows = max(open_tokenizer(bundle).source_pieces()), manifest.spec.encoder.vocabulary
    if highest >= rows:
        raise CheckpointError(
            f"The tokenizer of {manifest.origin.name} has ids up to {highest}, "
            f"but the model has only {rows} tokens."
        )
