"""Translates a tree of files with one loaded model."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from seqedge.documents.document import size_limit
from seqedge.documents.files import new_folders, update_file
from seqedge.documents.job import FileOptions, FileReport, Job, Patterns
from seqedge.documents.selection.patterns import is_named
from seqedge.documents.selection.program_files import is_in_program_folder, is_text_for_programs
from seqedge.documents.selection.tables import format_in_folder
from seqedge.documents.selection.translations import is_translated_file
from seqedge.documents.selection.tree import list_tree
from seqedge.files.names import for_language
from seqedge.files.outputs.hashes import hash_file
from seqedge.files.outputs.locks import locked
from seqedge.files.outputs.output import OutputExistsError, claim
from seqedge.files.outputs.permissions import restrict_folder
from seqedge.files.outputs.record import Entry
from seqedge.files.outputs.records import Records
from seqedge.files.writing import check_writable, refuse_overwrite
from seqedge.formats.registry import REGISTRY, TABLES, format_of
from seqedge.runtime.errors import InputError, UsageError
from seqedge.translation.options import TranslateArguments, TranslateOptions

if TYPE_CHECKING:
    from seqedge.tables.job import Translate
    from seqedge.translator import Translator

_log = logging.getLogger("seqedge")
_NAMED_IN_A_NOTICE = 5
_UNKNOWN = "Copied without translation: %s"
_TABLES = "Copied, as they are tables: %s. To translate them, name a `column` in a run of their own."
_FOR_PROGRAMS = "Copied, as programs may read them: %s. To translate one, name it with `include`."
_TRANSLATED = "Copied, as they are translations of other files: %s. To translate one, name it with `include`."


def translate_folder(
    translator: "Translator",
    input: str | PathLike[str],
    output: str | PathLike[str],
    *,
    format: str | None = None,
    encoding: str | None = None,
    force: bool = False,
    join_lines: bool | None = None,
    include: Patterns = (),
    exclude: Patterns = (),
    include_keys: Patterns = (),
    exclude_keys: Patterns = (),
    column: Patterns = (),
    add_columns: bool = False,
    ray: str | None = None,
    **arguments: Unpack[TranslateArguments],
) -> list[FileReport]:
    """One report for each file, apart from those that were copied. A bad file doesn't stop the rest.

    Files of no known format and those that programs read are copied, so that links to them still work.
    Outputs that are up to date are skipped, and those that people have edited are kept. With `format` or
    `include`, only the matching files are taken. `{lang}` in `output` stands for the `target`.

    With `column`, the tables are translated, as by `translate_file`, and all else is copied.
    """
    files = FileOptions(
        format=format,
        encoding=encoding,
        force=force,
        join_lines=join_lines,
        include=include,
        exclude=exclude,
        include_keys=include_keys,
        exclude_keys=exclude_keys,
        column=column,
        add_columns=add_columns,
    )
    job = Job.of(translator, TranslateOptions(**arguments), files, ray)
    return update_folder(job, Path(input), for_language(Path(output), job.options.target))


def check_folders(input: Path, output: Path) -> None:
    if not input.is_dir():
        raise InputError(f"{input} is not a folder.")
    if output.exists() and not output.is_dir():
        raise UsageError(f"The output {output} is a file. A folder is translated into a folder.")
    if output.exists() and output.samefile(input):
        raise UsageError(f"The output {output} is also the input. Choose another folder.")
    check_writable(next(path for path in (output, *output.absolute().parents) if path.exists()), output)


def update_folder(job: Job, input: Path, output: Path) -> list[FileReport]:
    check_folders(input, output)
    job = replace(job, checks_at_start=True)
    tree = list_tree(job, input, output)
    kinds = {file: format_in_folder(input / file, bool(job.files.column)) for file in tree.files}
    _check_something_to_do(job, input, kinds)
    originals = {(input / file).resolve() for file in tree.files}
    reports = [_failure(Path(error.filename), output, error) for error in tree.unreadable]
    copied: dict[str, list[Path]] = {notice: [] for notice in (_UNKNOWN, _TABLES, _FOR_PROGRAMS, _TRANSLATED)}
    reviewed: list[Path] = []
    with (
        _mirrored_folders(input, output, Path()),
        locked(output / "folder", name=output),
        Records(output) as records,
        _actors(job, input, output, kinds) as actors,
    ):
        for file, kind in kinds.items():
            path, destination = input / file, output / file
            try:
                if destination.resolve() in originals:
                    raise InputError(f"{path}: its output {destination} is also an input.")
                with _mirrored_folders(input, output, file.parent):
                    if (notice := _reason_to_copy(job, path, file, kind)) is None:
                        kind = None if kind == "text" else kind
                        reports.append(update_file(job, path, destination, kind, records, actors))
                    elif _copy(path, destination, records, job.files.force):
                        copied[notice].append(file)
            except OutputExistsError as error:
                if error.is_current:
                    reviewed.append(file)
                else:
                    _log.warning("Kept: %s", error)
                reports.append(FileReport(path, destination, status="kept"))
            except Exception as error:  # whatever one file provokes, the others are still due
                if job.failed_to_start:
                    raise
                reports.append(_failure(path, destination, error))
    if reviewed:
        _log.info("Kept as people edited them, from sources that haven't changed: %s", _some(reviewed))
    for notice, files in copied.items():
        if files:
            _log.warning(notice, _some(files))
    _log.info("%s: %s.", output, _summary(reports, sum(map(len, copied.values())), tree.hidden))
    return reports


def _check_something_to_do(job: Job, input: Path, kinds: dict[Path, str | None]) -> None:
    tables = {file: kind for file, kind in kinds.items() if kind and kind in TABLES}
    has_others = any(kind in REGISTRY for kind in kinds.values())
    if tables if job.files.column else has_others:
        return
    for file, kind in tables.items():
        from seqedge.tables.updating import check_table

        check_table(job, input / file, kind)  # its error lists the columns
    wanted = job.files.format or ("CSV, TSV, JSON Lines or Parquet" if job.files.column else "translatable")
    chosen = " that the patterns let through" if job.files.include or job.files.exclude else ""
    raise InputError(f"{input} holds no {wanted} files{chosen}.")


def _actors(
    job: Job, input: Path, output: Path, kinds: dict[Path, str | None]
) -> AbstractContextManager["Translate | None"]:
    """One run on the job's cluster, if it has one, for all the tables and plain texts in their order."""
    if job.cluster is None:
        return nullcontext()
    from seqedge.tables.cluster.run import Shard, on_cluster

    def shards() -> Iterator[Shard]:
        for file, kind in kinds.items():
            with suppress(OSError, InputError):  # reported when the file's turn comes
                if (kind == "text" or kind in TABLES) and not _reason_to_copy(job, input / file, file, kind):
                    yield Shard(input / file, output / file, None if kind == "text" else kind)

    return on_cluster(job, shards())


def _reason_to_copy(job: Job, path: Path, relative: Path, kind: str | None) -> str | None:
    """The notice that will name the file. None for a file to translate."""
    if kind is None or (job.files.column and kind not in TABLES):
        return _UNKNOWN
    if kind in TABLES and not job.files.column:
        return _TABLES
    if is_named(relative, job.files.include):
        return None
    if is_translated_file(path, job.source_code, is_in_subfolder=len(relative.parts) > 1):
        return _TRANSLATED
    return None if kind in TABLES or _is_for_people(path, relative) else _FOR_PROGRAMS


def _is_for_people(path: Path, relative: Path) -> bool:
    if is_in_program_folder(relative):
        return False
    if (kind := format_of(path)) is None:
        return not is_text_for_programs(path)
    if not REGISTRY[kind].is_catalogue:
        return True
    if path.stat().st_size > size_limit(kind):  # a dump or a data set
        return False
    from seqedge.formats.catalogues.recognition import recognize

    return recognize(path.absolute(), path.read_bytes()).grade == "catalogue"


def _copy(path: Path, destination: Path, records: Records, force: bool) -> bool:
    """Returns whether a copy was needed."""
    refuse_overwrite(destination, path)
    with claim(destination, [path], records) as output:
        content, status = hash_file(path), path.stat()
        if destination.is_file() and output.found == content and destination.stat().st_size == status.st_size:
            output.keep(None if output.is_ours else Entry(outputs=(content,), source=content))
            return False
        output.check_replaceable(force, content)
        with (
            path.open("rb") as original,
            output.write(Entry(source=content), run_bits=status.st_mode & 0o111) as copy,
        ):
            shutil.copyfileobj(original, copy)
    return True


@contextmanager
def _mirrored_folders(input: Path, output: Path, relative: Path) -> Iterator[None]:
    """Makes the output's folders down to `relative`. None is open to more people than the input's is."""
    missing = [path for path in (*reversed(relative.parents), relative) if not (output / path).exists()]
    with new_folders(output / relative):
        for path in missing:
            restrict_folder(output / path, input / path)
        yield


def _failure(path: Path, destination: Path, error: Exception) -> FileReport:
    message = str(error) if str(path) in str(error) else f"{path}: {error}"
    _log.error("%s", message)
    return FileReport(path, destination, error=message, status="failed")


def _some(files: list[Path]) -> str:
    more = f" and {len(files) - _NAMED_IN_A_NOTICE} more" if len(files) > _NAMED_IN_A_NOTICE else ""
    return ", ".join(map(str, files[:_NAMED_IN_A_NOTICE])) + more


def _summary(reports: list[FileReport], copied: int, hidden: int) -> str:
    counts = Counter[str](report.status for report in reports)
    parts = [f"{counts[status]} {status}" for status in ("translated", "unchanged", "kept", "failed")]
    parts += [f"{copied} copied"] if copied else []
    parts += [f"{hidden} hidden left out"] if hidden else []
    return ", ".join(parts)
