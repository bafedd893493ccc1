"""Handing a checkpoint to Optimum."""

import os
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.runtime.errors import CheckpointError

# Optimum patches Transformers' classes and logs freely, so it gets a process of its own.
_SCRIPT = """
import sys
from optimum.exporters.onnx import main_export
main_export(
    sys.argv[1], sys.argv[2], task="text2text-generation-with-past", library_name="transformers",
    dtype="fp32", no_post_process=True, do_validation=False, trust_remote_code=False, local_files_only=True,
)
"""
_CAUSES = {
    "custom or unsupported architecture": "it has no recipe for it",
    "only supports the tasks": "it has no recipe for it with a cache",
    "does not recognize this architecture": "the release of Transformers that it needs is too old for it",
    "ImportError": "it doesn't fit the installed Transformers. Install seqedge's [optimum] extra again",
}


def is_installed() -> bool:
    return next(iter(distributions(name="optimum-onnx")), None) is not None


def trace(checkpoint: Checkpoint, output: Path) -> None:
    done = subprocess.run(
        [sys.executable, "-P", "-c", _SCRIPT, checkpoint.folder.resolve(), output],
        env=os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONIOENCODING": "utf-8"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        trace_lines = done.stderr.rpartition("Traceback (most recent call last):\n")[2].splitlines()
        cause = next((line for line in trace_lines if line[:1].strip()), f"it ended with {done.returncode}")
        said = next((ours for theirs, ours in _CAUSES.items() if theirs in cause), None)
        raise CheckpointError(
            f"Optimum can't export the architecture {checkpoint.config.values['model_type']!r} "
            f"of {checkpoint.name} either: {said or cause.partition('. ')[0]:.200}."
        )
