"""The options and the summary that `export` and `quantize` share."""

from pathlib import Path
from typing import Annotated

import typer

import seqedge
from seqedge.cli.tables import describe_loss, megabytes

Output = Annotated[Path, typer.Option("--output", "-o", help="The new bundle's folder: new, or empty.")]
Device = Annotated[str, typer.Option(metavar="cpu|cuda|tensorrt|webgpu", help="Where the bundle is to run.")]
Calibration = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Your own sentences, one on each line, or a folder of recordings or pictures."
    ),
]
Check = Annotated[
    bool, typer.Option(help="Compare a checkpoint's logits and tokenizer with PyTorch's, if it is installed.")
]
Languages = Annotated[
    str | None,
    typer.Option(metavar="de,en", help="Keep only these languages, and the tokens in their scripts."),
]
Reproducible = Annotated[
    bool,
    typer.Option("--reproducible", help="For int8: the same text in a browser as in Python, but slower."),
]


def summary(folder: Path, output: Path) -> str:
    """`output` is the folder as the user wrote it."""
    report = seqedge.inspect(folder)
    written = f"Wrote {output}: {report.precision}, {megabytes(report.size)}"
    if report.loss is None:
        return f"{written}."
    return (
        f"{written}, from {megabytes(report.loss.original_size)}.\n"
        f"Agreement with float32: {describe_loss(report.loss, report.tasks)}."
    )
