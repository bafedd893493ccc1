"""`seqedge run`"""

from pathlib import Path
from typing import Annotated

import typer

from seqedge.cli import options


def run(
    model: Annotated[str, typer.Option("--model", "-m", help="A bundle, checkpoint folder or hub id.")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TEXT]...",
            help="Texts, or the files of recordings or pictures. Without any, -i or stdin is read.",
        ),
    ] = None,
    input: Annotated[
        Path | None, typer.Option("--input", "-i", help="A text file, a recording or a picture.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Where to write. Speech to .srt or .vtt makes subtitles."),
    ] = None,
    force: options.Force = False,
    as_json: Annotated[bool, typer.Option("--json", help="One object a line, for each input.")] = False,
    task: Annotated[
        str | None,
        typer.Option(
            help="One of those that `seqedge inspect` lists, such as summarize.", show_default="the first"
        ),
    ] = None,
    question: Annotated[str | None, typer.Option(help="What to find the answer to in the text.")] = None,
    pair: Annotated[str | None, typer.Option(metavar="TEXT", help="The second text of a pair.")] = None,
    pairs: Annotated[
        bool, typer.Option("--pairs", help="Each line holds two texts, with a tab between.")
    ] = False,
    lines: Annotated[
        bool | None,
        typer.Option(
            "--lines/--whole",
            help="Whether each line of a file is a text, or the whole file is one.",
            show_default="whole to summarize or answer",
        ),
    ] = None,
    language: Annotated[
        str | None,
        typer.Option("--language", "--from", help="The input's language.", show_default="detected"),
    ] = None,
    target: Annotated[str | None, typer.Option("--to", help="The language to translate into.")] = None,
    timestamps: Annotated[
        bool, typer.Option("--timestamps", help="Give the times of each spoken phrase.")
    ] = False,
    top: Annotated[int | None, typer.Option(min=1, help="List this many labels or guesses.")] = None,
    prefix: options.Prefix = None,
    beam: Annotated[
        int | None, typer.Option(min=1, help="Beam size.", show_default="the checkpoint's")
    ] = None,
    min_length: Annotated[int | None, typer.Option(help="The fewest output tokens.")] = None,
    max_length: Annotated[int | None, typer.Option(help="The most output tokens.")] = None,
    encoding: options.Encoding = None,
    batch_size: options.BatchSize = None,
    threads: options.Threads = None,
    device: options.Device = "auto",
    offline: options.Offline = False,
) -> None:
    """Do a model's own task: summarize, transcribe, read a picture, classify, answer, embed and more.

    \b
    Examples:
      seqedge run -m openai/whisper-base -i talk.mp3 -o talk.srt
      seqedge run -m google-t5/t5-small --task summarize -i article.txt
      seqedge run -m dslim/bert-base-NER "Ada Lovelace lived in London."
    """
    from seqedge.cli.endpoints import input_of, output_of
    from seqedge.cli.tasks import RunOptions, carry_out, require_extras
    from seqedge.models.loading import LoadOptions
    from seqedge.runner import Runner

    flags = locals()
    request = options.gathered(
        RunOptions, flags, input=input_of(arguments, input), output=output_of(output), to=target
    )
    request.check_files()
    require_extras(request)
    runner = Runner(model, options.gathered(LoadOptions, flags))
    task = task.lower() if task else request.usual_task(runner.tasks)
    runner.require(task)
    request.check_options(task)
    carry_out(runner, task, request)
