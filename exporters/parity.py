"""The check of a fresh float32 export against PyTorch, where that is installed."""

import importlib.util
import logging
import warnings
from typing import Any

import numpy as np

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.runtime.bundle import Bundle
from seqedge.runtime.errors import CheckpointError
from seqedge.runtime.generation import Job
from seqedge.runtime.model import Model
from seqedge.runtime.search.forced import ForcedSearch
from seqedge.runtime.spec import ModelSpec
from seqedge.runtime.tensors import Floats

_TOLERANCE = 1e-3
_LENGTHS = ((3, 5), (21, 12), (21, 3), (150, 36))  # of source and target, past the nearest position buckets


def can_check() -> bool:
    return all(importlib.util.find_spec(name) for name in ("torch", "transformers"))


def check_parity(checkpoint: Checkpoint, bundle: Bundle) -> None:
    spec, start = bundle.manifest.spec, bundle.manifest.generation.start_token
    random = np.random.default_rng(0)
    padding = checkpoint.config.values.get("pad_token_id")

    def draw(vocabulary: int, length: int) -> list[int]:
        """No text holds the padding token, and M2M100 gives it no position."""
        tokens = random.integers(vocabulary, size=length).tolist()
        return [(token + 1) % vocabulary if token == padding else token for token in tokens]

    sources, targets = [], []
    for lengths in _LENGTHS:
        source_length, target_length = (min(length, spec.longest_sequence) for length in lengths)
        sources.append(draw(spec.encoder.vocabulary, source_length))
        targets.append(draw(spec.decoder.vocabulary, target_length))
    # A spread of the vocabulary, with both its ends, where the special tokens are.
    every = np.arange(spec.decoder.vocabulary)
    watched = np.unique([*every[:32], *every[-32:], *every[:: len(every) // 1000 + 1]]).tolist()

    ours = forced_logits(Model(bundle), sources, targets, watched)
    untied = isinstance(spec, ModelSpec) and spec.output_table != spec.decoder.table
    theirs = _pytorch_logits(checkpoint, sources, [[start, *target[:-1]] for target in targets], untied)
    for actual, expected in zip(ours, theirs, strict=True):
        difference = float(np.abs(actual - expected[:, watched]).max())
        # float32 itself is the limit where logits are large.
        if not difference <= max(_TOLERANCE, 1e-4 * np.abs(expected).max()):
            raise CheckpointError(
                f"The export of {checkpoint.name} doesn't match PyTorch: logits differ by {difference:.2g}. "
                "No bundle was written."
            )
    logging.getLogger("seqedge").info("The logits match PyTorch's.")


def check_runs(bundle: Bundle) -> None:
    """For graphs from elsewhere, where there is no original to compare with."""
    logits = forced_logits(Model(bundle), [[5] * 3, [6] * 3, [7] * 9], [[5, 6, 7]] * 3, [5])
    if not np.isfinite(logits).all():
        raise CheckpointError(f"The graphs of {bundle.manifest.origin.name} give no finite logits.")


def forced_logits(
    model: Model, sources: list[list[int]], targets: list[list[int]], watched: list[int]
) -> list[Floats]:
    """For each pair, the logits of the watched tokens: [target_length, watched]."""
    start = model.manifest.generation.start_token
    searches = [ForcedSearch(start, tuple(target), [watched] * len(target)) for target in targets]
    model.engine.run(Job(sources, searches.__getitem__))
    return [
        np.array([[step[token] for token in watched] for step in search.steps], np.float32)
        + np.array(search.log_normalizers, np.float32)[:, None]
        for search in searches
    ]


def _pytorch_logits(
    checkpoint: Checkpoint, sources: list[list[int]], inputs: list[list[int]], untied: bool
) -> list[Floats]:
    import torch
    import transformers

    # Transformers 5 saves every T5 as tied, and 4 would then discard the output layer.
    changes: dict[str, Any] = {}
    if untied and transformers.__version__.startswith("4."):
        changes["tie_word_embeddings"] = False
    logs = transformers.utils.logging
    verbosity, had_bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"), torch.inference_mode():
            model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
                checkpoint.folder,
                dtype=torch.float32,
                local_files_only=True,
                trust_remote_code=False,
                **changes,
            ).eval()
            return [
                model(torch.tensor([source]), decoder_input_ids=torch.tensor([tokens])).logits[0].numpy()
                for source, tokens in zip(sources, inputs, strict=True)
            ]
    except Exception as error:  # whatever Transformers makes of a checkpoint that it dislikes
        cause = str(error).strip().partition("\n")[0]
        raise CheckpointError(f"PyTorch can't run {checkpoint.name} to check the export: {cause}") from error
    finally:
        logs.set_verbosity(verbosity)
        if had_bars:
            logs.enable_progress_bar()
