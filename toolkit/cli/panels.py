"""Help that lists a command's options in panels. Typer's own panels need Rich, which also boxes errors."""

from collections.abc import Mapping
from typing import Any

from typer.core import TyperCommand


def with_panels(panels: Mapping[str, str]) -> type[TyperCommand]:
    """`panels` gives each title the names of its parameters, with spaces between. The rest come last."""

    class PanelCommand(TyperCommand):
        def format_options(self, ctx: Any, formatter: Any) -> None:
            records = {parameter.name: parameter.get_help_record(ctx) for parameter in self.get_params(ctx)}
            listed = {title: [records.pop(name) for name in names.split()] for title, names in panels.items()}
            for title, rows in {**listed, "Other": list(records.values())}.items():
                with formatter.section(title):
                    formatter.write_dl(list(filter(None, rows)))

    return PanelCommand
