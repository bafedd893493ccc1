"""`seqedge inspect`"""

import dataclasses
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import seqedge
from seqedge.cli.tables import describe_loss, megabytes, print_table

if TYPE_CHECKING:
    from seqedge.inspection import BundleReport


def inspect(
    bundle: Annotated[Path, typer.Argument(help="A bundle's folder.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Check a bundle's files, and show its source, languages, graphs, precision and size.

    \b
    Example:
      seqedge inspect t5-int8
    """
    report = seqedge.inspect(bundle)
    if as_json:
        print(json.dumps(dataclasses.asdict(report), indent=2))
        return
    source = report.source
    print_table(
        [
            ("Source", source.name + (f" at {source.revision}" if source.revision else "")),
            ("Family", source.family),
            ("Licence", source.licence or "not stated"),
            ("Tasks", ", ".join(report.tasks)),
            *([("Languages", _languages(report))] if report.languages else []),
            ("Precision", report.precision),
            ("Size", megabytes(report.size)),
            *([("Agreement", describe_loss(report.loss, report.tasks))] if report.loss else []),
            ("Format", f"{report.format_version}, for ONNX Runtime {report.oldest_onnxruntime} or newer"),
        ]
    )
    for graph in {graph.file: graph for graph in report.graphs}.values():
        providers = (other.provider for other in report.graphs if other.file == graph.file)
        print(f"\n{graph.file} ({', '.join(providers)})")
        rows = [  # every layer's cache is alike, so one row stands for them all
            (
                side,
                re.sub(r"\.\d+\.", ".<layer>.", tensor.name),
                tensor.type,
                f"[{', '.join(map(str, tensor.shape))}]",
            )
            for side, tensors in (("in", graph.inputs), ("out", graph.outputs))
            for tensor in tensors
        ]
        print_table(list(dict.fromkeys(rows)), indent="  ")


def _languages(report: "BundleReport") -> str:
    pairs = [f"{route.source or 'unstated'} -> {route.target or 'unstated'}" for route in report.languages]
    if not report.language_tokens:
        return ", ".join(pairs)
    usual = f"{pairs[0]} by default, or " if report.languages[0].target else ""
    return f"{usual}any two of {', '.join(language.name for language in report.language_tokens)}"
