"""The options that several commands share, and their names in messages."""

import logging
import re
from collections.abc import Collection, Mapping
from inspect import signature
from typing import Annotated, Any, TypeVar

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
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, tensorrt or webgpu. cuda:1 is the second GPU.")]
Force = Annotated[
    bool, typer.Option("--force", help="Replace an output that holds a person's work, and keep a copy.")
]
Offline = Annotated[bool, typer.Option("--offline", help="Never use the network.")]


T = TypeVar("T")

_SHORTER = {
    "source": "--from",
    "target": "--to",
    "model": "-m",
    "input": "-i",
    "output": "-o",
    "as_json": "--json",
}
_ARGUMENT = re.compile(r"`([a-z_]+)(?:=(?:True|'([^'`]*)'|(False)))?`")


def gathered(kind: type[T], flags: Mapping[str, Any], **others: Any) -> T:
    """An options object from a command's parameters, each of which has the name of its field."""
    given = {
        name: value
        for name, value in flags.items()
        if name in signature(kind).parameters and value is not None
    }
    return kind(**given | others)


def flag(argument: str) -> str:
    return _SHORTER.get(argument) or "--" + argument.replace("_", "-")


class FlagFormatter(logging.Formatter):
    """Writes `n_best` as --n-best, `check=False` as --no-check, and `format='srt'` as --format srt."""

    def __init__(self, arguments: Collection[str]) -> None:
        """Backticks around anything but these `arguments` are left as they are."""
        super().__init__()
        self._arguments = arguments

    def formatMessage(self, record: logging.LogRecord) -> str:
        return _ARGUMENT.sub(self._as_flag, record.message)

    def _as_flag(self, match: re.Match[str]) -> str:
        if match[1] not in self._arguments:
            return match[0]
        return " ".join(filter(None, [flag("no_" * bool(match[3]) + match[1]), match[2]]))
