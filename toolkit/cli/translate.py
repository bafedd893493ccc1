"""`seqedge translate`."""

import logging
from functools import cache, partial
from pathlib import Path
from typing import Annotated

import typer

from seqedge.cli import options
from seqedge.formats.registry import FORMATS, TABLES
from seqedge.runtime.options import Decoding

PANELS = {
    "Input and output": "texts input output force accept format encoding as_json strict",
    "Choosing files and messages": "include exclude include_keys exclude_keys",
    "Tables": "column add_columns",
    "Model and languages": "model source target prefix offline",
    "Text handling": "glossary memory join_lines raw",
    "Search": "beam n_best length_penalty repetition_penalty no_repeat_ngram_size min_length max_length "
    "target_prefix",
    "Sampling": "sample temperature top_k top_p seed",
    "Watching the model": "stream explain",
    "Hardware": "device threads batch_size ray",
}


def translate(
    context: typer.Context,
    texts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEXT]...", help="Texts to translate. Without any, -i or stdin is read."),
    ] = None,
    model: options.Model = None,
    source: options.Source = None,
    target: Annotated[
        list[str] | None,
        typer.Option(
            "--to",
            metavar="LANGUAGES",
            help="Target language: de, de-DE, deu or German. Several, as de,fr, need {lang} in -o.",
        ),
    ] = None,
    prefix: options.Prefix = None,
    input: Annotated[
        Path | None, typer.Option("--input", "-i", help="A file or folder to translate.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="Where to write. An existing catalogue is updated, and a killed job resumes.",
        ),
    ] = None,
    force: options.Force = False,
    accept: Annotated[
        bool, typer.Option("--accept", help="Take people's outdated translations as reviewed and right.")
    ] = False,
    format: Annotated[
        str | None,
        typer.Option(help=f"One of {', '.join([*FORMATS, *TABLES])}.", show_default="by extension"),
    ] = None,
    include: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN", help="Take only these files of a folder, such as '*.md'. Repeatable."
        ),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Leave out these files or folders, such as drafts. Repeatable."),
    ] = None,
    include_keys: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Translate only these keys of a catalogue, such as 'menu.*'."),
    ] = None,
    exclude_keys: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Don't translate these keys of a catalogue.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Translate this column, or a dotted path such as review.text. Repeatable."
        ),
    ] = None,
    add_columns: Annotated[
        bool,
        typer.Option("--add-columns", help="Keep the column, and add its translation, flags and confidence."),
    ] = False,
    encoding: options.Encoding = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="One object a line, with source, text, confidence and flags.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 if anything is flagged or outdated.")
    ] = False,
    glossary: Annotated[
        Path | None,
        typer.Option(help="A CSV or TSV file of terms and their translations."),
    ] = None,
    memory: Annotated[
        Path | None,
        typer.Option(help="A TMX, PO or XLIFF file of approved translations, used before the model."),
    ] = None,
    join_lines: Annotated[
        bool | None,
        typer.Option(
            "--join-lines/--no-join-lines",
            help="Write each hard-wrapped paragraph as one line, or translate strictly line by line.",
            show_default="a .txt file's wrapped sentences are translated whole, and keep their lines",
        ),
    ] = None,
    raw: Annotated[
        bool | None,
        typer.Option(
            "--raw/--no-raw",
            help="The bare model: no splitting, protection or retry.",
            show_default="the bundle's",
        ),
    ] = None,
    beam: Annotated[
        int | None,
        typer.Option(min=1, help="Beam size; 1 is greedy.", show_default="the bundle's, or 4"),
    ] = None,
    n_best: Annotated[
        int | None, typer.Option(help="List this many translations of each line: number, score, text.")
    ] = None,
    length_penalty: Annotated[
        float | None, typer.Option(help="Scores are divided by length to this power; more favours longer.")
    ] = None,
    repetition_penalty: Annotated[
        float | None, typer.Option(help="Above 1 discourages tokens that were already written.")
    ] = None,
    no_repeat_ngram_size: Annotated[
        int | None, typer.Option(help="Never write the same run of this many tokens twice.")
    ] = None,
    min_length: Annotated[int | None, typer.Option(help="The fewest output tokens. Needs --raw.")] = None,
    max_length: Annotated[int | None, typer.Option(help="The most output tokens. Needs --raw.")] = None,
    target_prefix: Annotated[
        str | None, typer.Option(help="Text that every output starts with. Needs --raw.")
    ] = None,
    sample: Annotated[bool, typer.Option("--sample", help="Draw each token at random.")] = False,
    temperature: Annotated[
        float | None, typer.Option(help="Sample; below 1 is more careful.", show_default="1")
    ] = None,
    top_k: Annotated[
        int | None, typer.Option(help="Sample among this many best tokens.", show_default="50")
    ] = None,
    top_p: Annotated[
        float | None, typer.Option(help="Sample among the best tokens that hold this much probability.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Makes sampling repeatable.")] = None,
    stream: Annotated[bool, typer.Option("--stream", help="Print tokens as they come. Needs --raw.")] = False,
    explain: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Write a page of attention maps and each step's best tokens."),
    ] = None,
    batch_size: options.BatchSize = None,
    threads: options.Threads = None,
    device: options.Device = "auto",
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Send tables and plain text to a Ray cluster, or to 'local'."),
    ] = None,
    offline: options.Offline = False,
) -> None:
    """Translate text, a document, a table or a folder.

    Example: seqedge translate --to de "We have 5 dogs."

    Example: seqedge translate --to fr -i manual.md -o manuel.md --glossary terms.csv

    Example: seqedge translate --to de,fr -i locales/en.json -o 'locales/{lang}.json'

    Example: seqedge translate --to de -i reviews.csv -o reviews.de.csv --column text

    Example: seqedge translate --from fr --to de --n-best 3 "Nous avons cinq chiens."
    """
    from seqedge.cli.endpoints import hint_at_input_option, input_of, output_of
    from seqedge.jobs.job import FileJob, FileOptions
    from seqedge.jobs.run import run
    from seqedge.models.loading import LoadOptions, model_identity

    flags = locals()
    # A cluster's GPUs needn't be this machine's.
    loading = options.gathered(LoadOptions, flags, device=device if ray is None else "cpu")
    chosen = options.gathered(FileOptions, flags, target=None, decoding=options.gathered(Decoding, flags))
    job = FileJob(
        cache(partial(context.obj, model, loading)), model_identity(model, prefix), chosen, stream, explain
    )
    if ray is not None:
        from seqedge.jobs.actors import Cluster

        job.cluster = Cluster(ray, model, loading, device, context.obj)
    named = (name.strip() for names in target or () for name in names.split(","))
    targets = list(dict.fromkeys(filter(None, named))) or (target or [])[:1]
    hint_at_input_option(read := input_of(texts, input))
    reports = run(job, read, output_of(output), targets)
    if flagged := sum(report.flagged for report in reports) if strict else 0:
        logging.getLogger("seqedge").error("%d flagged, and --strict was given.", flagged)
    if outdated := sum(report.outdated for report in reports) if strict else 0:
        logging.getLogger("seqedge").error("%d outdated, and --strict was given.", outdated)
    if flagged or outdated or any(report.status == "failed" for report in reports):
        raise typer.Exit(1)
