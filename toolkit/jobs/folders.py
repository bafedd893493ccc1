"""Translates a tree of files with one loaded model."""

import logging
import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from seqedge.formats.document import size_limit
from seqedge.formats.registry import REGISTRY, STREAMED, TABLES, WITH_COLUMNS, format_of
from seqedge.io.streams import hash_file
from seqedge.io.writing import check_writable, locked, new_folders, refuse_overwrite, restrict_folder
from seqedge.jobs.ahead import ReadAhead
from seqedge.jobs.detect_format import format_in_folder
from seqedge.jobs.job import FileJob, FileOptions, FileReport, Input
from seqedge.jobs.outputs import OutputExistsError, claim
from seqedge.jobs.record import OutputEntry, Records
from seqedge.jobs.selection import (
    is_in_program_folder,
    is_named,
    is_text_for_programs,
    is_translated_file,
    list_tree,
    source_language,
)
from seqedge.jobs.stream import open_rows
from seqedge.jobs.updating import update_file
from seqedge.runtime.errors import InputError, UsageError

_log = logging.getLogger("seqedge")
_NAMED_IN_A_NOTICE = 5
_UNKNOWN = "Copied without translation: %s"
_TABLES = "Copied, as they are tables: %s. To translate them, name a `column` in a run of their own."
_FOR_PROGRAMS = "Copied, as programs may read them: %s. To translate one, name it with `include`."
_TRANSLATED = "Copied, as they are translations of other files: %s. To translate one, name it with `include`."


def check_folders(input: Path, output: Path) -> None:
    if output.exists() and not output.is_dir():
        raise UsageError(f"The output {output} is a file. A folder is translated into a folder.")
    if output.exists() and output.samefile(input):
        raise UsageError(f"The output {output} is also the input. Choose another folder.")
    check_writable(next(path for path in (output, *output.absolute().parents) if path.exists()), output)


def update_folder(job: FileJob, input: Path, output: Path) -> list[FileReport]:
    """One report for each file, apart from those that were copied. A bad file doesn't stop the rest."""
    job = replace(job, checks_at_start=True)
    tree = list_tree(job, input, output)
    kinds = {file: format_in_folder(input / file, bool(job.options.column)) for file in tree.files}
    _check_something_to_do(job, input, kinds)
    originals = {(input / file).resolve() for file in tree.files}
    reports = [_failure(Path(error.filename), output, error) for error in tree.unreadable]
    copied: dict[str, list[Path]] = {notice: [] for notice in (_UNKNOWN, _TABLES, _FOR_PROGRAMS, _TRANSLATED)}
    reviewed: list[Path] = []
    reason_to_copy = partial(_reason_to_copy, job, input, cache(lambda folder: set(os.listdir(folder))))  # noqa: PTH208

    def is_due(path: Path) -> bool:
        file = path.relative_to(input)
        return not (output / file).exists() and reason_to_copy(file, kinds[file]) is None

    with (
        _mirrored_folders(input, output, Path()),
        locked(output / "folder", name=output),
        Records(output) as records,
        _actors(job, input, output, kinds, reason_to_copy),
        ReadAhead(job, {input / file: kind for file, kind in kinds.items()}, is_due) as ahead,
    ):
        for file, kind in kinds.items():
            path, destination = input / file, output / file
            try:
                if destination.resolve() in originals:
                    raise InputError(f"{path}: its output {destination} is also an input.")
                with _mirrored_folders(input, output, file.parent):
                    if (notice := reason_to_copy(file, kind)) is None:
                        translate = ahead.translated_document
                        reports.append(
                            update_file(job, Input.at(path), str(kind), destination, records, translate)
                        )
                    elif _copy(path, destination, records, job.options):
                        copied[notice].append(file)
            except OutputExistsError as error:
                if error.is_current:
                    reviewed.append(file)
                else:
                    _log.warning("Kept: %s", error)
                reports.append(FileReport(path, destination, status="kept", outdated=int(error.is_outdated)))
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


def _check_something_to_do(job: FileJob, input: Path, kinds: dict[Path, str | None]) -> None:
    tables = {file: kind for file, kind in kinds.items() if kind and kind in TABLES}
    has_others = any(kind in REGISTRY for kind in kinds.values())
    if any(kind in WITH_COLUMNS for kind in kinds.values()) if job.options.column else has_others:
        return
    for file, kind in tables.items():
        table = Input.at(input / file)
        with table.open() as opened, open_rows(job, table, opened, kind, is_saved=False):
            pass  # its error lists the columns
    wanted = job.options.format or (
        "CSV, TSV, JSON Lines, Parquet or XLSX" if job.options.column else "translatable"
    )
    chosen = " that the patterns let through" if job.options.include or job.options.exclude else ""
    raise InputError(f"{input} holds no {wanted} files{chosen}.")


def _actors(
    job: FileJob,
    input: Path,
    output: Path,
    kinds: dict[Path, str | None],
    reason_to_copy: Callable[[Path, str | None], str | None],
) -> AbstractContextManager[object]:
    """One run on the job's cluster, if it has one, for all the tables and plain texts in their order."""
    if job.cluster is None:
        return nullcontext()
    from seqedge.jobs.cluster import Shard, on_cluster

    def shards() -> Iterator[Shard]:
        for file, kind in kinds.items():
            with suppress(OSError, InputError):  # reported when the file's turn comes
                if kind and kind in STREAMED and not reason_to_copy(file, kind):
                    yield Shard(input / file, output / file, kind)

    return on_cluster(job, shards())


def _reason_to_copy(
    job: FileJob, input: Path, names_in: Callable[[Path], set[str]], relative: Path, kind: str | None
) -> str | None:
    """The notice that will name the file. None for a file to translate."""
    if kind is None or (job.options.column and kind not in WITH_COLUMNS):
        return _UNKNOWN
    if kind in TABLES and not job.options.column:
        return _TABLES
    if is_named(relative, job.options.include):
        return None
    path, source = input / relative, partial(source_language, job)
    if is_translated_file(path, source, is_in_subfolder=len(relative.parts) > 1, names_in=names_in):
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


def _copy(path: Path, destination: Path, records: Records, options: FileOptions) -> bool:
    """Returns whether a copy was needed."""
    refuse_overwrite(destination, path)
    with claim(destination, [path], records) as output:
        content, status = hash_file(path), path.stat()
        if destination.is_file() and output.found == content and destination.stat().st_size == status.st_size:
            output.keep(None if output.is_ours else OutputEntry(outputs=(content,), source=content))
            return False
        output.check_replaceable(options.force, content, options.accept)
        with (
            path.open("rb") as original,
            output.write(OutputEntry(source=content), run_bits=status.st_mode & 0o111) as copy,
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
    parts += [f"{outdated} outdated"] if (outdated := sum(report.outdated for report in reports)) else []
    parts += [f"{copied} copied"] if copied else []
    parts += [f"{hidden} hidden left out"] if hidden else []
    return ", ".join(parts)
