"""The commands put together, and the one place where errors become messages and exit codes."""

import io
import logging
import sys
import traceback
from collections.abc import Callable
from inspect import signature
from typing import TYPE_CHECKING, Annotated

import typer

import seqedge
from seqedge.cli.detect import detect
from seqedge.cli.doctor import doctor
from seqedge.cli.evaluate import evaluate
from seqedge.cli.export import export
from seqedge.cli.help import PlainCommand, with_panels
from seqedge.cli.inspect import inspect
from seqedge.cli.models import models
from seqedge.cli.options import FlagFormatter
from seqedge.cli.quantize import quantize
from seqedge.cli.run import run as run_task
from seqedge.cli.score import score
from seqedge.cli.serve import serve
from seqedge.cli.translate import PANELS, translate
from seqedge.runtime.errors import SeqedgeError, UsageError, first_line
from seqedge.runtime.progress import show_progress_bars

if TYPE_CHECKING:
    from seqedge.models.loading import LoadOptions
    from seqedge.translator import Translator


app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS = export, quantize, translate, detect, serve, run_task, score, evaluate, inspect, models, doctor
for command in _COMMANDS:
    app.command(cls=with_panels(PANELS) if command is translate else PlainCommand)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"seqedge {seqedge.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show a traceback with an error.")] = False,
) -> None:
    """Export, quantize and run encoder-decoder models offline, on ONNX Runtime."""


def load_translator(model: str | None, options: "LoadOptions") -> "Translator":
    return seqedge.Translator(model, options)


def run(load: Callable[[str | None, "LoadOptions"], "Translator"] = load_translator) -> int:
    """Runs the command in `sys.argv`, and returns the exit code. Tests give a `load` of their own."""
    arguments = sys.argv[1:]
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    verbose = "--verbose" in options  # taken here, so that it may also follow the command
    if verbose:
        arguments.remove("--verbose")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("seqedge")
    handler = logging.StreamHandler()
    handler.setFormatter(FlagFormatter({name for each in _COMMANDS for name in signature(each).parameters}))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    show_progress_bars()
    try:
        app(arguments, prog_name="seqedge", obj=load)
    except SystemExit as ending:
        return int(ending.code or 0)
    except Exception as error:
        if verbose:
            traceback.print_exc()
        log.error("Error: %s", _message(error))
        return 2 if isinstance(error, UsageError) else 1
    return 0


def _message(error: Exception) -> str:
    if isinstance(error, SeqedgeError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
    if isinstance(error, MemoryError):
        return "Out of memory. Try a smaller --batch-size or fewer --threads."
    module = (
        error.name if isinstance(error, ImportError) else getattr(getattr(error, "obj", None), "__name__", "")
    )
    if str(module).partition(".")[0] == "onnxruntime":
        return "ONNX Runtime's installation is incomplete. `seqedge doctor --fix` mends it."
    return f"{type(error).__name__}: {first_line(error)}\nThis was unexpected; --verbose shows where."
