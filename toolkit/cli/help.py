"""A command's help in plain words, with its options in panels. docs/generate.py prints the same rows.

Typer's own help shows types and ranges as code, and its panels need Rich, which also boxes errors.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

from typer.core import TyperCommand

Row = tuple[str, str]  # how a parameter is typed, and what it does


class PlainCommand(TyperCommand):
    panels: ClassVar[Mapping[str, str]] = {}

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (each for each in self.params if each.param_type_name == "argument")
        return [
            "[OPTIONS]",
            *(_spelling(each) if each.required else f"[{_spelling(each)}]" for each in arguments),
        ]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for title, rows in self.sections().items():
            with formatter.section(title):
                formatter.write_dl(rows)

    def sections(self) -> dict[str, list[Row]]:
        shown = (each for each in self.params if not getattr(each, "hidden", False))
        rows = {each.name: (_spelling(each), _description(each)) for each in shown}
        listed = {title: [rows.pop(name) for name in names.split()] for title, names in self.panels.items()}
        return listed | ({"Other" if listed else "Options": list(rows.values())} if rows else {})


def with_panels(panels: Mapping[str, str]) -> type[PlainCommand]:
    """`panels` gives each title the names of its parameters, with spaces between. The rest come last."""
    return type("PanelCommand", (PlainCommand,), {"panels": panels})


def _spelling(parameter: Any) -> str:
    value = (parameter.metavar or parameter.name.rstrip("_").rpartition("_")[2].upper()).strip("[].")
    if parameter.param_type_name == "argument":
        return str(value + "..." * (parameter.nargs == -1))
    names = ", ".join([*sorted(parameter.opts, key=len), *parameter.secondary_opts])
    return names if parameter.is_flag else f"{names} {value}"


def _description(parameter: Any) -> str:
    default = parameter.show_default
    if not isinstance(default, str):
        default = parameter.default if default else None
    if default is True and parameter.secondary_opts:
        default = parameter.opts[0]
    bounds = getattr(parameter, "type", parameter)  # Typer kept them on a type until it stopped using Click
    least, most = getattr(bounds, "min", None), getattr(bounds, "max", None)
    sentences = (
        parameter.help,
        None not in (least, most) and f"From {least} to {most}.",
        default is not None and default is not False and f"Default: {default}.",
        parameter.envvar and f"Also read from {parameter.envvar}.",
        parameter.required and parameter.param_type_name == "option" and "Required.",
    )
    return " ".join(sentence for sentence in sentences if sentence)
