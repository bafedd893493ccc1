"""Translates one file into another."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from seqedge.documents.job import FileOptions, FileReport, Job, Patterns
from seqedge.documents.selection.tables import table_format
from seqedge.documents.selection.unreadable import refuse_mismatch, refuse_unreadable
from seqedge.documents.updating import (
    check_output,
    entry_language,
    read_document,
    update_document,
    update_text,
)
from seqedge.files.names import LANG, for_language
from seqedge.files.outputs.output import Output, claim
from seqedge.files.outputs.records import Records
from seqedge.files.writing import check_destination, refuse_overwrite
from seqedge.formats.catalogues.update import BILINGUAL
from seqedge.formats.registry import REGISTRY, TABLES, format_of
from seqedge.runtime.errors import InputError, UsageError
from seqedge.translation.options import TranslateArguments, TranslateOptions

if TYPE_CHECKING:
    from seqedge.tables.job import Translate
    from seqedge.translator import Translator


def translate_file(
    translator: "Translator",
    input: str | PathLike[str],
    output: str | PathLike[str],
    *,
    format: str | None = None,
    encoding: str | None = None,
    force: bool = False,
    join_lines: bool | None = None,
    include_keys: Patterns = (),
    exclude_keys: Patterns = (),
    column: Patterns = (),
    add_columns: bool = False,
    ray: str | None = None,
    **arguments: Unpack[TranslateArguments],
) -> FileReport:
    """Writes the whole translation or nothing, and skips an output that is up to date.

    An existing catalogue is merged. Any other output that holds a person's work raises `OutputExistsError`,
    unless `force` is given. `{lang}` in `output` stands for the `target`.

    In a table, `column` names one or more columns to translate. They are replaced, or with `add_columns`
    their translations, flags and confidences are added. `ray` is the address of a Ray cluster, or "local".
    """
    files = FileOptions(
        format=format,
        encoding=encoding,
        force=force,
        join_lines=join_lines,
        include_keys=include_keys,
        exclude_keys=exclude_keys,
        column=column,
        add_columns=add_columns,
    )
    job = replace(
        Job.of(translator, TranslateOptions(**arguments), files, ray), is_one_of_many=LANG in str(output)
    )
    input, output = Path(input), for_language(Path(output), job.options.target)
    try:
        return update_file(job, input, output, input_format(input, format, bool(column)))
    except OSError as error:
        raise InputError(f"Can't translate {input} into {output}: {error}.") from None


def input_format(input: Path | None, format: str | None, has_columns: bool = False) -> str | None:
    """The format of a table or a document, or None for plain text.

    Refuses a file whose name or content shows that it would be damaged.
    """
    if table := table_format(input, format, has_columns):
        return table
    kind = format_of(input, format)
    if format is not None or input is None:
        return kind
    if kind is None:
        refuse_unreadable(input)
    elif REGISTRY[kind].is_catalogue and input.is_file():
        from seqedge.formats.catalogues.recognition import recognize

        with input.open("rb") as file:
            found = recognize(input.absolute(), read_document(file, input, kind).data)
        if found.grade == "other":
            remedy = "text" if kind == "android" else kind  # other XML has no Android strings to find
            raise InputError(
                f"{input} is {found.title}, not a catalogue of messages, and translating it would damage it. "
                f"To do that all the same, add `format='{remedy}'`."
            )
    return kind


def check_file(job: Job, input: Path | None, output: Path, kind: str | None) -> None:
    """Raises what `update_file` would refuse, and writes nothing."""
    in_place = _check_paths(job, input, output, kind)
    if output.parent.exists() or not job.is_one_of_many:
        check_destination(output)
    if not in_place:
        check_output(job, kind, Output(output, Records(), language=entry_language(job, kind)))


def update_file(
    job: Job,
    input: Path,
    output: Path,
    kind: str | None,
    records: Records | None = None,
    actors: "Translate | None" = None,
) -> FileReport:
    """`actors` are those of a run on the job's cluster that has begun for many files."""
    if job.cluster and actors is None:
        from seqedge.tables.cluster.run import Shard, on_cluster

        if kind in REGISTRY or not input.is_file():
            raise UsageError(f"`ray` takes a table, plain text or a folder of those, and {input} is none.")
        with on_cluster(job, [Shard(input, output, kind)]) as started:
            return update_file(job, input, output, kind, records, started)
    in_place = _check_paths(job, input, output, kind)
    with (
        new_folders(output.parent if job.is_one_of_many else Path()),
        claim(output, [input], records, entry_language(job, kind)) as claimed,
    ):
        if kind in TABLES or (kind is None and actors):
            from seqedge.tables.updating import update_table

            return update_table(job, input, claimed, kind, actors)
        if kind is None:
            return update_text(job, input, claimed)
        with input.open("rb") as file:
            document = read_document(file, input, kind)
        return update_document(job, document, claimed, in_place)


@contextmanager
def new_folders(folder: Path) -> Iterator[None]:
    """Makes the folder and those above it, and removes the new ones again if they stay empty."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        if missing:
            folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for path in missing:
            with suppress(OSError):
                path.rmdir()


def _check_paths(job: Job, input: Path | None, output: Path, kind: str | None) -> bool:
    """Returns whether a catalogue is to be updated in place."""
    options = job.options
    others = [Path(path) for path in (options.glossary, options.memory) if isinstance(path, str | PathLike)]
    refuse_overwrite(output, *others)
    is_declared_text = kind is None and (job.files.format is not None or job.files.as_json)
    refuse_mismatch(kind, input, output, is_declared_text=is_declared_text)
    if input is None:
        return False
    if kind in BILINGUAL and input.suffix.lower() != ".pot" and output.is_file() and output.samefile(input):
        return True
    refuse_overwrite(output, input)
    return False
