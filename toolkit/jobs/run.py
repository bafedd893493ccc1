"""The one entry for every job. It checks the options, finds the format, and then streams or updates.

The command line, the Python API and the server all call `run`.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import BinaryIO, NamedTuple, Unpack

from seqedge.formats.catalogues.merge import BILINGUAL, Update
from seqedge.formats.document import TranslatedDocument, size_limit, translate_source
from seqedge.formats.registry import MULTILINGUAL, REGISTRY, STREAMED, TABLES, format_of, is_catalogue
from seqedge.formats.source import Source, language_tag
from seqedge.io.writing import check_destination, is_open_as, naming
from seqedge.jobs.detect_format import detect_format
from seqedge.jobs.job import FileArguments, FileJob, FileOptions, FileReport, Input
from seqedge.jobs.outputs import check_output
from seqedge.jobs.stream import open_table, read_text, translate_stream
from seqedge.jobs.updating import check_update, read_document, source_of, translated_document, update_file
from seqedge.runtime.errors import InputError, UsageError
from seqedge.runtime.languages.codes import language_code
from seqedge.runtime.options import Decoding
from seqedge.runtime.results import MarkedTranslation, Segment
from seqedge.translation.options import LANG, TranslateArguments, TranslateOptions, for_language
from seqedge.translation.texts import text_of
from seqedge.translator import Translator

_FOLDER = "folder"  # in place of a format's name


class _Plan(NamedTuple):
    """A job for one language that has passed the checks."""

    job: FileJob
    input: Input
    kind: str
    output: Path | BinaryIO


def run(
    job: FileJob, input: Input, output: Path | BinaryIO, targets: Sequence[str | None] = ()
) -> list[FileReport]:
    """Translates the input into each of the `targets`, or else into the job's own, and reports on each file.

    `{lang}` in a path stands for the target. All languages are checked before a model is loaded for any.
    """
    plans = [_plan(job, input, output, target) for target in targets or [job.options.target]]
    if len(plans) > 1:
        _check_several(job, output, plans)
    with naming(output if isinstance(output, Path) else getattr(output, "name", "The output")):
        return [report for plan in plans for report in _carry_out(*plan)]


def translate_file(
    translator: Translator,
    input: str | PathLike[str],
    output: str | PathLike[str],
    options: FileOptions | None = None,
    **keywords: Unpack[FileArguments],
) -> FileReport:
    """Translates a text file, a document, a catalogue or a table. The output appears whole or not at all.

    An output that is up to date is skipped, and an existing catalogue is merged. Any other output that holds
    a person's work raises `OutputExistsError`. `{lang}` in a path stands for the target language.

    The fields of `options` can be given as keywords too, as in `target="de", column="text"`.
    """
    if Path(input).is_dir():
        raise InputError(f"{input} is a folder. Use translate_folder.")
    job = FileJob.of(translator, replace(options or FileOptions(), **keywords))
    try:
        return run(job, Input.at(Path(input)), Path(output))[0]
    except OSError as error:
        raise InputError(f"Can't translate {input} into {output}: {error}.") from None


def translate_folder(
    translator: Translator,
    input: str | PathLike[str],
    output: str | PathLike[str],
    options: FileOptions | None = None,
    **keywords: Unpack[FileArguments],
) -> list[FileReport]:
    """Translates a tree of files into a mirror of it, and reports on each. A bad file doesn't stop the rest.

    Files of no known format and those that programs read are copied, so that links to them still work.
    Outputs that are up to date are skipped, and those that people have edited are kept. With `format` or
    `include`, only the matching files are taken. With `column`, the tables are translated and all else is
    copied. Paths and options are as for `translate_file`.
    """
    options = replace(options or FileOptions(), **keywords)
    if not for_language(Path(input), options.target).is_dir():
        raise InputError(f"{input} is not a folder.")
    return run(FileJob.of(translator, options), Input.at(Path(input)), Path(output))


def translate_document(
    translator: Translator,
    data: bytes,
    *,
    format: str,
    name: str = "<stdin>",
    path: Path | None = None,
    encoding: str | None = None,
    update: Update | None = None,
    **keywords: Unpack[TranslateArguments],
) -> TranslatedDocument:
    """Translates a document or a catalogue that is held in memory. It takes `TranslateOptions` as keywords.

    Args:
        format: Its format, such as "html" or "po".
        name: What errors and notices call it.
        path: Lets a Markdown page follow the settings of the site that it lies in. Without, no file is read.
        encoding: By default it is detected.
        update: A catalogue's existing translation, to merge with.
    """
    if (kind := format_of(None, format)) is None:
        raise UsageError("Plain text isn't a document format. Use Translator.translate or translate_file.")
    if update and update.in_place and kind not in BILINGUAL:
        raise UsageError(
            f"{name} holds one language, so translating it in place would lose it. Choose another output."
        )
    if len(data) > size_limit(kind):
        raise InputError(f"{name}: larger than {size_limit(kind) // 10**6} MB, which is the limit.")
    options = TranslateOptions(**keywords)
    source, target = translator.languages(options.source, options.target)
    memory = options.load_memory(source, target) if is_catalogue(kind) else None
    translate = partial(
        translator.translate_marked, **replace(options, memory=memory or options.memory).arguments
    )
    document = Source(data, name, source, language_tag(target, options.target), encoding, path)
    return translate_source(document, kind, translate, update, memory)


def read_prose(input: Input, kind: str, options: FileOptions) -> Iterator[str]:
    """The lines, cells or passages that a job would translate, without any markup, keys and code."""
    if kind not in STREAMED:
        passages: list[str] = []

        def note(segments: Sequence[Segment]) -> list[MarkedTranslation]:
            passages.extend(map(text_of, segments))
            return list(map(MarkedTranslation, segments))

        languages = None, options.target and language_code(options.target)
        translate_source(source_of(input, read_document(input, kind), languages, options), kind, note)
        yield from passages
        return
    with input.open() as file:
        if kind == "text":
            yield from (line.text for group in read_text(options, input, file, None) for line in group)
            return
        with open_table(options, input, file, kind, None) as table:
            yield from (cell.text for chunk in table.chunks() for cell in chunk.cells)


def _plan(job: FileJob, input: Input, output: Path | BinaryIO, target: str | None) -> _Plan:
    files = {name: for_language(path, target) for name, path in job.options.files.items()}
    job = replace(
        job,
        options=replace(job.options, target=target, **files),  # type: ignore[arg-type]
        explain=job.explain and for_language(job.explain, target),
        is_one_of_many=isinstance(output, Path) and LANG in str(output),
    )
    input = Input.at(for_language(input.path, target)) if input.path else input
    path = for_language(output, target) if isinstance(output, Path) else None
    output = path or output
    input.check(output, *files.values())
    kind = _FOLDER if input.is_folder else detect_format(input, job.options, path)
    _check_options(job, input, kind, output)
    if job.explain:
        check_output(job.explain, input, job.options.force, *files.values())
        if (
            output.resolve() == job.explain.resolve()
            if isinstance(output, Path)
            else is_open_as(job.explain, output)
        ):
            raise UsageError(f"`explain` needs a file of its own, and {job.explain} is the output.")
    if kind == _FOLDER:
        from seqedge.jobs.folders import check_folders

        if not (input.path and path):
            raise UsageError("A folder is translated into another folder. Name it with `output`.")
        check_folders(input.path, path)
    elif (
        not isinstance(output, Path)
        and output.isatty()
        and ((format := (REGISTRY | TABLES)[kind]).is_package or kind == "parquet")
    ):
        raise UsageError(f"{format.title} can't be shown on a terminal. Name a file with `output`.")
    return _Plan(job, input, kind, output)


def _check_options(job: FileJob, input: Input, kind: str, output: Path | BinaryIO) -> None:
    """Refuses the options that don't suit each other, or an input of this format."""
    options, is_folder, is_to_file = job.options, kind == _FOLDER, isinstance(output, Path)
    if job.cluster:
        if not (input.path and is_to_file):
            raise UsageError(
                "`ray` takes a file or a folder, and writes another. Name them with `input` and `output`."
            )
        if options.as_json or options.n_best or job.explain:
            raise UsageError("`ray` takes no `as_json`, `n_best` or `explain`.")
        if not (is_folder or (kind in STREAMED and input.is_file)):
            raise UsageError(
                f"`ray` takes a table, plain text or a folder of those, and {input.name} is none."
            )
    if (options.include or options.exclude) and not is_folder:
        raise UsageError(
            "`include` and `exclude` choose among a folder's files. A catalogue has `exclude_keys`."
        )
    if (options.include_keys or options.exclude_keys) and not (is_folder or is_catalogue(kind)):
        raise UsageError("`include_keys` and `exclude_keys` are for catalogues of messages, such as JSON.")
    if kind != "text":
        # Tables take the bare model too, and so does a folder of which only tables or texts are taken.
        takes_raw = kind in TABLES or (is_folder and bool(options.column)) or options.format == "text"
        plain = {
            "A text argument": input.texts,
            "`raw=True`": options.raw and not takes_raw,
            "`as_json`": options.as_json,
            "`join_lines`": options.join_lines and not is_folder,
            "`n_best`": options.n_best,
            "`stream`": job.stream,
            "`explain`": job.explain,
        } | {f"`{name}`": not takes_raw for name in (options.decoding or Decoding()).whole_output_settings}
        if names := [name for name, given in plain.items() if given]:
            raise UsageError(
                f"{names[0]} is for plain text, not documents, tables or folders. "
                "To read a file as plain text, add `format='text'`."
            )
    options.search()
    if options.raw and options.join_lines:
        raise UsageError("`raw=True` is the bare model, so it takes no `join_lines`.")
    if job.stream and not options.raw:
        raise UsageError("`stream` shows text before any guard could check it. Add `raw=True`.")
    if job.stream and (is_to_file or options.as_json or options.n_best):
        raise UsageError(
            "`stream` prints one text as it comes, so it takes no `output`, `as_json` or `n_best`."
        )


def _check_several(job: FileJob, output: Path | BinaryIO, plans: Sequence[_Plan]) -> None:
    _, input, kind, _ = plans[0]
    if not isinstance(output, Path) or (LANG not in str(output) and kind not in MULTILINGUAL):
        raise UsageError(
            f"Several languages need an output each. Put {LANG} in `output`, as in 'name.{LANG}.md'."
        )
    if job.explain and LANG not in str(job.explain):
        raise UsageError(f"Several languages need a page each. Put {LANG} in `explain`.")
    if not (input.texts or input.is_file or input.is_folder):
        raise UsageError("A pipe can be read only once. For several languages, name a file with `input`.")
    for job, input, kind, path in plans:
        language_code(str(job.options.target))
        if kind != _FOLDER and isinstance(path, Path):
            if path.parent.exists():
                check_destination(path)
            check_update(job, input, kind, path)


def _carry_out(job: FileJob, input: Input, kind: str, output: Path | BinaryIO) -> list[FileReport]:
    if not isinstance(output, Path):
        if kind in STREAMED:
            flagged = translate_stream(job, input, kind, output)
        else:
            result = translated_document(job, input, kind, read_document(input, kind))
            output.write(result.data)
            output.flush()
            flagged = result.flagged
        return [FileReport(Path(input.name), Path("-"), flagged)]
    if kind == _FOLDER:
        from seqedge.jobs.folders import update_folder

        return update_folder(job, Path(input.name), output)
    with ExitStack() as stack:
        if job.cluster:
            from seqedge.jobs.cluster import Shard, on_cluster

            stack.enter_context(on_cluster(job, [Shard(Path(input.name), output, kind)]))
        report = update_file(job, input, kind, output)
    if report.status == "unchanged" and not report.outdated:
        logging.getLogger("seqedge").info("%s is up to date.", output)
    return [report]
