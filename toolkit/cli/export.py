"""`seqedge export`"""

import logging
from pathlib import Path
from typing import Annotated

import typer

import seqedge
from seqedge.cli.tables import megabytes


def export(
    model: Annotated[str, typer.Argument(help="A hub id or a checkpoint folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The bundle's folder: new, or empty.")],
    check: Annotated[
        bool, typer.Option(help="Compare the logits with PyTorch's, if it is installed.")
    ] = True,
    offline: Annotated[bool, typer.Option("--offline", help="Download nothing.")] = False,
) -> None:
    """Turn a PyTorch checkpoint into a float32 bundle of ONNX graphs.

    \b
    Example:
      seqedge export google-t5/t5-small -o t5-float32
    """
    folder = seqedge.export(model, output, check=check, offline=offline)
    size = sum(file.stat().st_size for file in folder.iterdir())
    logging.getLogger("seqedge").info("Wrote %s: float32, %s.", output, megabytes(size))
