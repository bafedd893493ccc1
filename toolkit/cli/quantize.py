"""`seqedge quantize`"""

from typing import Annotated

import typer

import seqedge
from seqedge.cli import options, shrinking


def quantize(
    bundle: Annotated[str, typer.Argument(help="A float32 bundle, a checkpoint folder or a hub id.")],
    output: shrinking.Output,
    precision: Annotated[
        str | None,
        typer.Option(
            metavar="int8|int4|float16",
            help="int4 is smaller, and slower. float16 is for a GPU.",
            show_default="int8, or float16 for cuda and tensorrt",
        ),
    ] = None,
    device: shrinking.Device = "cpu",
    calibration: shrinking.Calibration = None,
    languages: shrinking.Languages = None,
    reproducible: shrinking.Reproducible = False,
    check: shrinking.Check = True,
    offline: options.Offline = False,
) -> None:
    """Shrink a model, and measure what that cost.

    \b
    Examples:
      seqedge quantize t5-float32 -o t5-int8
      seqedge quantize facebook/nllb-200-distilled-600M -o nllb-de-en --languages de,en
    """
    folder = seqedge.quantize(**locals())  # the options have the names of its arguments
    print(shrinking.summary(folder, output))
