"""`seqedge score`"""

import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import seqedge
from seqedge.cli import options
from seqedge.runtime.errors import InputError, SourceTooLongError
from seqedge.runtime.progress import progress_bar

if TYPE_CHECKING:
    from seqedge.runtime.results import Score

_WINDOW_PAIRS = 1000


def score(
    source_file: Annotated[Path, typer.Option("--source", metavar="FILE", help="One sentence on each line.")],
    translation_file: Annotated[
        Path, typer.Option("--translation", metavar="FILE", help="Their translations, line by line.")
    ],
    model: options.Model = None,
    source: options.Source = None,
    target: options.Target = None,
    prefix: options.Prefix = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Where to write.")] = None,
    force: options.Force = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="One object a line, with each token's log-probability.")
    ] = False,
    encoding: options.Encoding = None,
    batch_size: options.BatchSize = None,
    threads: options.Threads = None,
    device: options.Device = "auto",
    offline: options.Offline = False,
) -> None:
    """Give the log-probability of existing translations.

    Each line of the output has the log-probability, its mean per token, and the number of tokens.

    Example: seqedge score --from en --to de --source corpus.en --translation corpus.de -o scores.tsv
    """
    from seqedge.cli.endpoints import output_of
    from seqedge.jobs.job import Input
    from seqedge.jobs.outputs import check_output, open_output
    from seqedge.models.loading import LoadOptions
    from seqedge.translation.texts import windows

    ends = output_of(output), Input.at(source_file), force, translation_file
    check_output(*ends)
    translator = seqedge.Translator(model, options.gathered(LoadOptions, locals()))
    languages = translator.languages(source, target)
    sources = _read(source_file, languages[0], encoding)
    translations = _read(translation_file, languages[1], encoding)
    if len(sources) != len(translations):
        raise InputError(
            f"{source_file} has {len(sources):,} lines and {translation_file} has {len(translations):,}. "
            "They must match line by line, blank lines too."
        )
    pairs, done = zip(sources, translations, strict=True), 0
    with (
        open_output(*ends) as file,
        progress_bar("Scoring", len(sources), "lines") as advance,
    ):
        for window in windows(pairs, lambda pair: len(pair[0]) + len(pair[1]), _WINDOW_PAIRS):
            try:
                scores = translator.score(*zip(*window, strict=True), source=source, target=target)
            except SourceTooLongError as error:
                line = done + error.index + 1
                raise InputError(f"Line {line} of {source_file} or {translation_file}: {error}") from None
            file.writelines(_render(*pair, as_json) for pair in enumerate(scores, done + 1))
            file.flush()
            done += len(window)
            advance(len(window))


def _read(file: Path, language: str | None, encoding: str | None) -> list[str]:
    from seqedge.io.lines import read_lines

    return [unicodedata.normalize("NFC", line.strip()) for line in read_lines(file, language, encoding)]


def _render(number: int, score: "Score", as_json: bool) -> bytes:
    from seqedge.io.writing import json_line

    if not as_json:
        return (
            f"{score.log_probability:.4f}\t{score.mean_log_probability:.4f}\t{len(score.tokens)}\n".encode()
        )
    tokens = [
        {"text": token.text, "id": token.id, "log_probability": round(token.log_probability, 6)}
        for token in score.tokens
    ]
    return json_line(
        {
            "line": number,
            "source": score.source,
            "translation": score.translation,
            "log_probability": round(score.log_probability, 6),
            "mean_log_probability": round(score.mean_log_probability, 6),
            "tokens": tokens,
        }
    )
