"""A checkpoint as PyTorch runs it, where that is installed."""

import importlib.util
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from seqedge.exporters.checkpoint.adapter import AdaptedCheckpoint
from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.runtime.bundle.spec import Frontend
from seqedge.runtime.bundle.tensors import Source
from seqedge.runtime.errors import CheckpointError, SeqedgeError, first_line


def can_run_pytorch() -> bool:
    return not _missing()


def _missing(*more_libraries: str) -> list[str]:
    return [name for name in ("torch", "transformers", *more_libraries) if not importlib.util.find_spec(name)]


def missing_for_check(checkpoint: Checkpoint) -> list[str]:
    """The libraries to install. None would help a checkpoint without PyTorch's weights."""
    return _missing(*["peft"] * isinstance(checkpoint, AdaptedCheckpoint)) if checkpoint.has_weights else []


def can_check(checkpoint: Checkpoint) -> bool:
    return checkpoint.has_weights and not missing_for_check(checkpoint)


@contextmanager
def pytorch_model(checkpoint: Checkpoint, loader: str, **changes: Any) -> Iterator[Any]:
    """`loader` names a class of Transformers."""
    import torch

    with (
        running_transformers(f"PyTorch can't run {checkpoint.name} to check the export"),
        torch.inference_mode(),
    ):
        yield load_model(checkpoint, loader, changes).eval()


@contextmanager
def running_transformers(failure: str) -> Iterator[None]:
    """Its notices are kept quiet, and its errors become ours, after the words `failure`."""
    import transformers

    logs = transformers.utils.logging
    verbosity, had_bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (SeqedgeError, MemoryError):
        raise
    except Exception as error:  # whatever Transformers makes of a checkpoint that it dislikes
        raise CheckpointError(f"{failure}: {first_line(error)}") from error
    finally:
        logs.set_verbosity(verbosity)
        if had_bars:
            logs.enable_progress_bar()


def load_model(checkpoint: Checkpoint, loader: str, changes: dict[str, Any]) -> Any:
    import torch
    import transformers

    if not isinstance(checkpoint, AdaptedCheckpoint):
        return getattr(transformers, loader).from_pretrained(
            checkpoint.folder, dtype=torch.float32, local_files_only=True, trust_remote_code=False, **changes
        )
    from peft import PeftModel

    base, rows = checkpoint.base, checkpoint.config.values.get("vocab_size")
    # `changes` untie the output layer, which only a base that stores one can have.
    model = load_model(base, loader, changes if "lm_head.weight" in base.state else {})
    if rows != base.config.values.get("vocab_size"):
        model.resize_token_embeddings(rows, mean_resizing=False)
    return PeftModel.from_pretrained(model, str(checkpoint.folder), local_files_only=True).base_model.model


def batch_of(source: Source, frontend: Frontend | None = None) -> Any:
    """A batch of one, in the layout that Transformers has for it."""
    import torch

    values = np.asarray(source)
    if frontend is None:
        return torch.tensor(values[None])
    if frontend.kind == "speech":
        values = values.reshape(frontend.frames, frontend.bands).T
    else:
        side, rows, columns = (
            frontend.patch,
            frontend.height // frontend.patch,
            frontend.width // frontend.patch,
        )
        values = values.reshape(rows, columns, 3, side, side).transpose(2, 0, 3, 1, 4)
        margins = (0, 0), (0, frontend.height % side), (0, frontend.width % side)
        values = np.pad(values.reshape(3, rows * side, columns * side), margins)
    return torch.tensor(values[None])
