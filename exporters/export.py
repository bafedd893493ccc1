"""From a checkpoint to a float32 bundle."""

import os
from collections.abc import Callable
from pathlib import Path

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.checkpoint.generation import generation_settings
from seqedge.exporters.checkpoint.hub import locate
from seqedge.exporters.families import FAMILIES, family_of
from seqedge.exporters.families.description import Weights
from seqedge.exporters.graphs import write_graphs
from seqedge.exporters.parity import can_check, check_parity
from seqedge.exporters.staging import refuse_occupied, staged
from seqedge.exporters.vocabulary import vocabulary_of
from seqedge.exporters.weights import write_weights
from seqedge.runtime.bundle import Bundle
from seqedge.runtime.errors import CheckpointError
from seqedge.runtime.manifest import Manifest, Origin
from seqedge.runtime.progress import progress_bar
from seqedge.runtime.spec import ModelSpec
from seqedge.runtime.tokenization import open_tokenizer


def export_bundle(
    model: str | os.PathLike[str], output: str | os.PathLike[str], check: bool, offline: bool
) -> Bundle:
    refuse_occupied(Path(output).expanduser())  # before a download, not after it
    return export_checkpoint(locate(model, offline, vet=family_of), output, check)


def export_checkpoint(checkpoint: Checkpoint, output: str | os.PathLike[str], check: bool) -> Bundle:
    with staged(output) as stage:
        family = family_of(checkpoint)
        description = FAMILIES[family](checkpoint)
        manifest = _write_text_side(checkpoint, family, description.spec, stage.folder)
        with progress_bar("Exporting", None, "B") as advance:
            weights = write_weights(stage.folder, _counted(description.weights, advance))
        checkpoint.state.refuse_unused()
        write_graphs(stage.folder, manifest.spec, weights.directory)
        bundle = Bundle(stage.folder, manifest)
        _check_tokenizer(bundle)
        if check and can_check():
            check_parity(checkpoint, bundle)
        return stage.publish(manifest)


def _write_text_side(checkpoint: Checkpoint, family: str, spec: ModelSpec, folder: Path) -> Manifest:
    generation = generation_settings(checkpoint, spec.decoder.vocabulary)
    vocabulary = vocabulary_of(checkpoint, spec.encoder.vocabulary)
    for name, data in vocabulary.files.values():
        (folder / name).write_bytes(data)
    return Manifest(
        Origin(checkpoint.name, family, checkpoint.revision, checkpoint.licence),
        spec,
        vocabulary.routes,
        generation,
        vocabulary.settings(checkpoint, spec.longest_sequence),
        language_tokens=vocabulary.language_tokens,
        format_version=2 if vocabulary.language_tokens else 1,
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
