"""Options that mean the same in several commands."""

from typing import Annotated

import typer

Model = Annotated[
    str | None,
    typer.Option(
        "--model", "-m", help="A bundle, checkpoint folder or hub id.", show_default="chosen by language"
    ),
]
Source = Annotated[
    str | None,
    typer.Option("--from", help="Source language, or auto.", show_default="the model's only one, or en"),
]
Target = Annotated[str | None, typer.Option("--to", help="Target language: de, de-DE, deu or German.")]
Prefix = Annotated[
    str | None, typer.Option(help="Text put before each input, as is, in place of the model's task prefix.")
]
Encoding = Annotated[str | None, typer.Option(help="The input's encoding.", show_default="detected")]
BatchSize = Annotated[int | None, typer.Option(min=1, help="Sentences decoded together.")]
Threads = Annotated[int | None, typer.Option(min=1, help="Cores to use.", show_default="all")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or tensorrt. cuda:1 is the second GPU.")]
Force = Annotated[
    bool, typer.Option("--force", help="Replace an output that seqedge didn't write, or that was edited.")
]
Offline = Annotated[bool, typer.Option("--offline", help="Never use the network.")]
