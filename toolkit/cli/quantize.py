"""`seqedge quantize`"""

from pathlib import Path
from typing import Annotated

import typer

import seqedge
from seqedge.cli.tables import describe_loss, megabytes


def quantize(
    bundle: Annotated[Path, typer.Argument(help="A float32 bundle.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The new bundle's folder: new, or empty.")],
    precision: Annotated[
        str | None,
        typer.Option(
            metavar="int8|int4|float16",
            help="int4 is smaller, and slower. float16 is for a GPU.",
            show_default="int8, or float16 for a GPU",
        ),
    ] = None,
    device: Annotated[
        str, typer.Option(metavar="cpu|cuda|tensorrt", help="Where the bundle is to run.")
    ] = "cpu",
    calibration: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Your own sentences, one on each line, or a folder of recordings or pictures.",
        ),
    ] = None,
) -> None:
    """Shrink a float32 bundle, and measure what that cost.

    \b
    Example:
      seqedge quantize t5-float32 -o t5-int8
    """
    folder = seqedge.quantize(bundle, output, precision=precision, device=device, calibration=calibration)
    report = seqedge.inspect(folder)
    assert report.loss is not None
    sizes = f"{megabytes(report.size)}, from {megabytes(report.loss.original_size)}"
    print(f"Wrote {output}: {report.precision}, {sizes}.")
    print(f"Agreement with float32: {describe_loss(report.loss, report.tasks)}.")
