"""`seqedge evaluate`"""

import dataclasses
import json
from pathlib import Path
from typing import Annotated

import typer

import seqedge
from seqedge.cli import options
from seqedge.cli.tables import megabytes, print_table


def evaluate(
    model: Annotated[str, typer.Option("--model", "-m", help="A bundle, a checkpoint folder or a hub id.")],
    source_file: Annotated[Path, typer.Option("--source", metavar="FILE", help="One sentence on each line.")],
    reference_file: Annotated[Path, typer.Option("--reference", metavar="FILE", help="Their translations.")],
    against: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A second model to compare with.")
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
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure BLEU, chrF, speed and size on a test set.

    \b
    Example:
      seqedge evaluate -m t5-int8 --to de --source test.en --reference test.de --against t5-float32
    """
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
    )
    if as_json:
        print(json.dumps(dataclasses.asdict(result), indent=2))
        return
    columns = [("", "Precision", "Size", "BLEU", "chrF", "Sentences/s")]
    for scores in filter(None, (result.model, result.against)):
        figures = f"{scores.bleu:.2f}", f"{scores.chrf:.2f}", f"{scores.sentences_per_second:.1f}"
        columns.append((scores.model, scores.precision, megabytes(scores.size), *figures))
    print_table(list(zip(*columns, strict=True)))
    print(f"\nSentences: {result.sentences:,}")
    if comparison := result.comparison:
        print(f"Identical sentences: {comparison.identical:.1%}")
        bleu, chrf = comparison.bleu_p_value, comparison.chrf_p_value
        print(f"Paired bootstrap: p = {bleu:.3f} for BLEU, {chrf:.3f} for chrF")
    print(f"BLEU signature: {result.signatures['bleu']}\nchrF signature: {result.signatures['chrf']}")
