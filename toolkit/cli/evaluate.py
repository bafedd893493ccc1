"""`seqedge evaluate`"""

import dataclasses
import json
from pathlib import Path
from typing import Annotated

import typer

import seqedge
from seqedge.cli import options
from seqedge.cli.tables import megabytes, print_table
from seqedge.runtime.errors import UsageError


def evaluate(
    model: Annotated[str, typer.Option("--model", "-m", help="A bundle, a checkpoint folder or a hub id.")],
    source_file: Annotated[Path, typer.Option("--source", metavar="FILE", help="One sentence on each line.")],
    reference_file: Annotated[Path, typer.Option("--reference", metavar="FILE", help="Their translations.")],
    against: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="A second model to compare with. A checkpoint runs in float32."),
    ] = None,
    source: Annotated[
        str | None, typer.Option("--from", metavar="LANGUAGE", help="The source language.")
    ] = None,
    target: Annotated[
        str | None, typer.Option("--to", metavar="LANGUAGE", help="The target language.")
    ] = None,
    prefix: options.Prefix = None,
    beam: Annotated[int | None, typer.Option(help="The beam's width; 1 is greedy.", show_default="4")] = None,
    raw: Annotated[
        bool | None, typer.Option("--raw/--no-raw", help="Score the bare model.", show_default="the bundle's")
    ] = None,
    threads: Annotated[int | None, typer.Option(help="The cores to use.", show_default="all")] = None,
    batch_size: Annotated[int | None, typer.Option(help="The most sentences on a core at once.")] = None,
    device: options.Device = "auto",
    offline: Annotated[bool, typer.Option("--offline", help="Download nothing.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save each sentence's translations as JSON Lines.")
    ] = None,
    force: options.Force = False,
    differences: Annotated[
        bool,
        typer.Option("--differences", help="List the sentences that the two models translate otherwise."),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure BLEU, chrF, speed and size on a test set.

    \b
    Example:
      seqedge evaluate -m t5-int8 --to de --source test.en --reference test.de --against t5-float32
    """
    if differences and against is None:
        raise UsageError("`differences` needs a second model. Name it with `against`.")
    result = seqedge.evaluate(
        model,
        source_file,
        reference_file,
        against=against,
        source=source,
        target=target,
        prefix=prefix,
        beam=beam,
        raw=raw,
        threads=threads,
        batch_size=batch_size,
        device=device,
        offline=offline,
        output=output,
        force=force,
    )
    if as_json:
        report = dataclasses.asdict(result)
        if result.comparison and not differences:
            del report["comparison"]["differences"]
        print(json.dumps(report, indent=2))
        return
    for each in result.comparison.differences if result.comparison and differences else ():
        print(f"Source:  {each.source}\nModel:   {each.model}\nAgainst: {each.against}\n")
    columns = [("", "Precision", "Size", "BLEU", "chrF", "Sentences/s", "Flagged", "Source kept")]
    for scores in filter(None, (result.model, result.against)):
        figures = f"{scores.bleu:.2f}", f"{scores.chrf:.2f}", f"{scores.sentences_per_second:.1f}"
        counts = f"{scores.flagged:,}", f"{scores.kept:,}"
        columns.append((scores.model, scores.precision, megabytes(scores.size), *figures, *counts))
    print_table(list(zip(*columns, strict=True)))
    print(f"\nSentences: {result.sentences:,}")
    if comparison := result.comparison:
        print(f"Identical sentences: {comparison.identical:.1%}")
        bleu, chrf = comparison.bleu_p_value, comparison.chrf_p_value
        print(f"Paired bootstrap: p = {bleu:.3f} for BLEU, {chrf:.3f} for chrF")
    print(f"BLEU signature: {result.signatures['bleu']}\nchrF signature: {result.signatures['chrf']}")
