"""Writes reference/cli.md from the commands' help, and reference/api.md from the docstrings.

Run `python docs/generate.py` after changing either. A test fails while a page is out of date.
"""

import ast
import inspect
import re
import sys
from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, is_typeddict

import typer

from seqedge.cli.app import app

FOLDER = Path(__file__).parent / "reference"
PUBLIC_MODULES = ("seqedge", "seqedge.documents", "seqedge.modules")
NOTICE = "<!-- Written by docs/generate.py. Change the source, and run that again. -->"
CLI_OPENING = """# Commands

Every command and option, as `seqedge COMMAND --help` prints them. [Getting started](../guides/usage.md)
shows the usual ones at work.

Results go to stdout. Notices, and progress bars on a terminal, go to stderr. The exit code is 0 for done,
1 for failed and 2 for wrong usage. `--verbose` adds a traceback to an error, `seqedge --version` prints the
version, and `seqedge --install-completion` sets up the shell."""
API_OPENING = """# Python API

Every public name, with its docstring. [Getting started](../guides/usage.md#python) shows the usual ones
at work.

Errors that seqedge raises on purpose derive from `SeqedgeError`, and name the argument at fault. Notices go
to the logger `seqedge`."""
WIDTH = 110


def cli_page() -> Iterator[str]:
    commands = typer.main.get_command(app).commands
    yield CLI_OPENING
    yield table(
        ("Command", "What it does"),
        [(f"[`{name}`](#{name})", command.help.partition("\n")[0]) for name, command in commands.items()],
    )
    for name, command in commands.items():
        description, _, examples = command.help.replace("\b", "").partition("Example")
        yield f"## {name}"
        yield f"`seqedge {name} {' '.join(command.collect_usage_pieces(None))}`"
        yield escaped(description.strip())
        yield fenced("sh", "\n".join(re.findall(r"(?m)(?:^ *|: )([^:\n]*seqedge .*)$", examples)))
        for title, rows in command.sections().items():
            yield table((title, ""), [(f"`{spelling}`", escaped(text)) for spelling, text in rows])


def api_page() -> Iterator[str]:
    yield API_OPENING
    listed: dict[Any, str] = {}
    for module in map(import_module, PUBLIC_MODULES):
        yield f"## {module.__name__}"
        for name in sorted(module.__all__, key=lambda name: (name[0].islower(), name)):
            value = getattr(module, name)
            if value in listed:
                yield f"`{name}` is also [`{listed[value]}`](#{name.lower()})."
            else:
                listed[value] = f"{module.__name__}.{name}"
                yield from described(value)
    yield "## Other types\n\nThe functions above take or return these. A program need not import them."
    others = {kind for value in listed for kind in types_in_signatures(value)} - listed.keys()
    for kind in sorted(others, key=lambda kind: (kind.__name__, kind.__module__)):
        yield from described(kind)


def described(value: Any) -> Iterator[str]:
    node = definition(value)
    yield f"### {node.name}"
    if not isinstance(node, ast.ClassDef):
        yield from with_docstring(signature(node, node.name), node)
        return
    constructor = [signature(each, node.name) for each in methods(value) if each.name == "__init__"]
    listed = [] if is_typeddict(value) else constructor or fields(value)  # keywords repeat an options class
    yield from with_docstring("\n".join(listed), node)
    for method in methods(value):
        if method.name == "__init__":
            yield docstring(method)
        else:
            yield f"#### {node.name}.{method.name}"
            yield from with_docstring(signature(method, method.name), method)


def with_docstring(code: str, node: Any) -> Iterator[str]:
    yield code and fenced("python", code)
    yield docstring(node)


def docstring(node: Any) -> str:
    """With the indented entries under "Args:" or "Attributes:" as a list."""
    text = re.sub(r"(?m)^([A-Z][a-z]+:)\n(?=    )", r"\1\n\n", ast.get_docstring(node) or "")
    return escaped(re.sub(r"(?m)^    (\**\w+):", r"- `\1`:", text).replace("\n        ", "\n  "))


def signature(node: Any, name: str) -> str:
    result = f" -> {unquoted(node.returns)}" if node.returns and node.name != "__init__" else ""
    if is_property(node):
        return name + result.replace(" ->", ":", 1)
    arguments, parts = node.args, []
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    parts += map(parameter, positional, defaults)
    parts += ["*" + parameter(arguments.vararg)] if arguments.vararg else ["*"] * bool(arguments.kwonlyargs)
    parts += map(parameter, arguments.kwonlyargs, arguments.kw_defaults)
    parts += ["**" + parameter(arguments.kwarg)] if arguments.kwarg else []
    parts = [part for part in parts if part not in ("self", "cls")]
    name = "async " * isinstance(node, ast.AsyncFunctionDef) + name
    line = f"{name}({', '.join(parts)}){result}"
    if len(line) <= WIDTH:
        return line
    return f"{name}(\n" + "".join(f"    {part},\n" for part in parts) + f"){result}"


def parameter(argument: ast.arg, default: ast.expr | None = None) -> str:
    annotation = f": {unquoted(argument.annotation)}" if argument.annotation else ""
    return argument.arg + annotation + (f" = {ast.unparse(default)}" if default else "")


def unquoted(annotation: ast.expr) -> str:
    text = ast.unparse(annotation)
    return text if "Literal" in text else text.replace("'", "")


def fields(kind: type) -> list[str]:
    """Each as its source spells it, with the comment at the end of its line. Then a result's properties."""
    found = {}
    for owner in lineage(kind):
        lines = source_of(owner.__module__)[0]
        for node in definition(owner).body:
            if isinstance(node, ast.AnnAssign):
                written = (line[4:] for line in lines[node.lineno - 1 : node.end_lineno])
                found[ast.unparse(node.target)] = "\n".join(written)
            elif is_property(node) and not kind.__name__.endswith(("Options", "Decoding")):
                summary = (ast.get_docstring(node) or "").partition("\n")[0]
                found[node.name] = signature(node, node.name) + (summary and f"  # {summary}")
    return [line for name, line in found.items() if not name.startswith("_")]


def methods(kind: type) -> list[Any]:
    """The public ones. A dataclass is plain data to its users, so it shows none."""
    nodes = (node for owner in lineage(kind) for node in definition(owner).body if not is_dataclass(kind))
    named = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    return [node for name, node in named.items() if not name.startswith("_") or name == "__init__"]


def is_property(node: Any) -> bool:
    return any("property" in ast.unparse(decorator) for decorator in getattr(node, "decorator_list", ()))


def lineage(kind: type) -> list[type]:
    """Our own base classes, and then the class."""
    ours = (base for base in kind.__bases__ if base.__module__.startswith("seqedge"))
    return [*(owner for base in ours for owner in lineage(base)), kind]


def types_in_signatures(value: Any) -> Iterator[type]:
    """Our dataclasses and keyword lists that a function, or the methods of a class, take or return."""
    nodes = methods(value) if inspect.isclass(value) else [definition(value)]
    names = {name for node in nodes for name in re.findall(r"\b[A-Z]\w+", signature(node, ""))}
    # The names that are imported only for type checking aren't in the module.
    origins = {
        alias.asname or alias.name: node.module
        for node in ast.walk(source_of(value.__module__)[1])
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    for name in names:
        origin = origins.get(name, value.__module__)
        kind = getattr(import_module(origin), name, None) if origin.startswith("seqedge") else None
        if is_dataclass(kind) or is_typeddict(kind):
            yield kind


def definition(value: Any) -> Any:
    return next(n for n in source_of(value.__module__)[1].body if getattr(n, "name", "") == value.__name__)


@cache
def source_of(module: str) -> tuple[list[str], ast.Module]:
    text = inspect.getsource(sys.modules[module])
    return text.splitlines(), ast.parse(text)


def table(header: tuple[str, str], rows: list[tuple[str, str]]) -> str:
    lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in [header, ("---", "---"), *rows])
    return "\n".join(f"| {line} |" for line in lines)


def fenced(language: str, code: str) -> str:
    return f"```{language}\n{code}\n```"


def escaped(text: str) -> str:
    """Outside backticks, Markdown would take <mask> for a tag and '*.md' for emphasis."""
    return re.sub(r"(`[^`]*`)|[<*]", lambda match: match[1] or "\\" + match[0], text)


def pages() -> dict[Path, str]:
    parts = {FOLDER / "cli.md": cli_page(), FOLDER / "api.md": api_page()}
    return {path: "\n\n".join([NOTICE, *filter(None, page)]) + "\n" for path, page in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8", newline="\n")
