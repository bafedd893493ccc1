"""Brings one output file up to date: skips it, replaces it, merges into it or refuses."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from seqedge.formats.catalogues.merge import BILINGUAL, ExistingOutputError, Update
from seqedge.formats.document import TranslatedDocument, size_limit, translate_source
from seqedge.formats.registry import MULTILINGUAL, STREAMED, format_by_extension, is_catalogue
from seqedge.formats.source import Source, known_language, language_tag
from seqedge.io.streams import hash_bytes, hash_file, read_at_most, read_whole
from seqedge.io.writing import new_folders, refuse_overwrite
from seqedge.jobs.detect_format import refuse_mismatch
from seqedge.jobs.job import FileJob, FileOptions, FileReport, Input
from seqedge.jobs.outputs import Output, OutputExistsError, claim
from seqedge.jobs.record import OutputEntry, Records, is_under_version_control
from seqedge.jobs.stream import translate_stream
from seqedge.runtime.errors import InputError
from seqedge.runtime.results import MarkedTranslation, Segment

_SUBTITLES = {"srt", "vtt"}
_log = logging.getLogger("seqedge")


def update_file(
    job: FileJob,
    input: Input,
    kind: str,
    path: Path,
    records: Records | None = None,
    translate: Callable[[FileJob, Input, str, bytes], TranslatedDocument] | None = None,
) -> FileReport:
    """The model is loaded only if the output can be written and isn't up to date.

    `translate` takes the place of `translated_document`, for a document that is no catalogue.
    """
    in_place, report = _check_paths(job, input, kind, path), FileReport(Path(input.name), path)
    with (
        new_folders(path.parent if job.is_one_of_many else Path()),
        claim(path, input.files, records, _language_of_entry(job, kind)) as output,
    ):
        data = None if kind in STREAMED else read_document(input, kind)
        try:
            entry = planned_entry(job, input, kind, output, data, in_place)
        except OutputExistsError as error:
            if not (error.is_current and job.options.accept):
                raise
            return replace(report, status="kept")
        if entry is None:
            output.keep()
            if output.entry.flagged:
                _log.warning("%s: %d flagged when it was written.", path, output.entry.flagged)
            return replace(report, flagged=output.entry.flagged, status="unchanged")
        if data is None:
            return replace(report, flagged=translate_stream(job, input, kind, output, entry))
        if is_catalogue(kind):
            result, has_changed = _merge(job, input, kind, data, output, entry, in_place)
            report = replace(report, flagged=result.flagged, outdated=result.counts.to_review)
            return report if has_changed else replace(report, status="unchanged")
        result = (translate or translated_document)(job, input, kind, data)
        with output.write(replace(entry, flagged=result.flagged)) as file:
            file.write(_in_format_of(path, kind, result.data))
        return replace(report, flagged=result.flagged)


def check_update(job: FileJob, input: Input, kind: str, path: Path) -> None:
    """Raises what `update_file` would refuse about the output, and writes nothing."""
    if not (_check_paths(job, input, kind, path) or job.options.accept):
        _check_replaceable(job, kind, Output(path, Records(), language=_language_of_entry(job, kind)))


def planned_entry(
    job: FileJob, input: Input, kind: str, output: Output, data: bytes | None = None, in_place: bool = False
) -> OutputEntry | None:
    """What the record will say of the new output. None if the present one is up to date."""
    signs = job.is_one_of_many, is_under_version_control(output.path)
    output.share_record = any(signs) if is_catalogue(kind) else all(signs)
    if data is None:
        content = hash_file(input.path) if input.path and input.is_file else ""
    else:  # In place, the source changes with the output, whose hash therefore stands for both.
        content = "in place" if in_place else hash_bytes([data])
    source = job.source_hash(content, kind)
    if output.is_up_to_date(source, job.fingerprint) and not job.options.force:
        return None
    if not in_place:
        _check_replaceable(job, kind, output, source)
    return OutputEntry(source=source, options=job.fingerprint)


def read_document(input: Input, kind: str) -> bytes:
    with input.open() as file:
        return read_at_most(file, size_limit(kind), input.name)


def source_of(input: Input, data: bytes, languages: Sequence[str | None], options: FileOptions) -> Source:
    """An upload gets no path, as with one a format may read the files around it."""
    path = Path(input.name) if input.data is None else None
    target = language_tag(languages[1], options.target)
    source = Source(data, input.name, languages[0], target, options.encoding, path)
    if not options.column:
        return source
    from seqedge.formats.tables.table import Columns

    columns = Columns.of(options.column, options.add_columns, options.target)
    return replace(source, columns=columns.names, column_suffix=columns.suffix)


def translated_document(
    job: FileJob,
    input: Input,
    kind: str,
    data: bytes,
    update: Update | None = None,
    languages: tuple[str | None, ...] = (),
) -> TranslatedDocument:
    """With the `languages` of an earlier run, a merge that has nothing to translate loads no model."""

    def translate(segments: Sequence[Segment]) -> list[MarkedTranslation]:
        translator, options = job.started
        return translator.translate_marked(segments, **options.arguments)

    languages, options = languages or job.languages, job.options
    update = replace(update or Update(), include_keys=options.include_keys, exclude_keys=options.exclude_keys)
    memory = job.memory_for(languages) if is_catalogue(kind) else None
    return translate_source(source_of(input, data, languages, options), kind, translate, update, memory)


def _merge(
    job: FileJob, input: Input, kind: str, data: bytes, output: Output, entry: OutputEntry, in_place: bool
) -> tuple[TranslatedDocument, bool]:
    """Also returns whether the output has changed."""
    is_fresh = output.is_vacant or (bool(_other_language(job, output)) and not in_place)
    earlier = OutputEntry() if is_fresh else output.entry
    existing = None if is_fresh else data if in_place else read_whole(output.path, size_limit(kind))
    has_same_options = earlier.options == entry.options
    languages = earlier.languages if has_same_options and earlier.languages else job.languages
    update = Update(
        existing=existing,
        record=earlier.messages,
        in_place=in_place,
        name=str(output.path),
        refresh=job.options.force or not has_same_options,
        accept=job.options.accept,
    )
    try:
        result = translated_document(job, input, kind, data, update, languages)
    except ExistingOutputError as error:
        if in_place:
            raise
        if not job.options.force:
            raise InputError(f"{error} The file is left as it is. Mend it, and run this again.") from None
        update = Update(name=update.name)
        result = translated_document(job, input, kind, data, update, languages)
    holds_more = in_place or kind in MULTILINGUAL or not output.is_replaceable
    entry = replace(
        entry,
        source="" if result.counts.to_review else entry.source,  # each run reports them, so none is skipped
        languages=languages,
        target=known_language(job.options.target) or "",
        flagged=result.flagged,
        merged=holds_more or result.counts.kept > 0,
        messages=result.record,
    )
    if result.data == existing:
        is_news = replace(entry, outputs=earlier.outputs, flagged=earlier.flagged) != earlier
        output.keep(replace(entry, outputs=(output.found,)) if is_news else None)
        return result, False
    output.share_record |= not is_fresh
    is_merged = update.existing is not None and not result.counts.displaced
    with output.write(entry, result.interim_record, is_merged=is_merged) as file:
        file.write(result.data)
    if not is_fresh:
        counts = result.counts
        _log.info(
            "%s: messages translated: %d, unchanged: %d, people's kept: %d, removed: %d.",
            *(output.path, counts.translated, counts.unchanged, counts.kept, counts.removed),
        )
    return result, True


def _check_paths(job: FileJob, input: Input, kind: str, output: Path) -> bool:
    """Returns whether a catalogue is to be updated in place."""
    refuse_overwrite(output, *job.options.files.values())
    is_declared_text = job.options.format is not None or job.options.as_json
    refuse_mismatch(kind, input.path, output, is_declared_text=is_declared_text)
    if (path := input.path) is None:
        return False
    if kind in BILINGUAL and path.suffix.lower() != ".pot" and output.is_file() and output.samefile(path):
        return True
    refuse_overwrite(output, path)
    return False


def _check_replaceable(job: FileJob, kind: str, output: Output, source: str = "") -> None:
    """Refuses an output whose update would destroy a person's work."""
    if not is_catalogue(kind):
        output.check_replaceable(job.options.force, source, job.options.accept)
    elif (held := _other_language(job, output)) and not output.is_replaceable:
        raise OutputExistsError(
            f"{output.path} holds people's translations into {held}, and {job.options.target} would be "
            "mixed in. Choose another output."
        )


def _language_of_entry(job: FileJob, kind: str) -> str | None:
    return job.options.target if kind in MULTILINGUAL else None


def _other_language(job: FileJob, output: Output) -> str | None:
    """The language that the output was last written in, if the job's is another."""
    held, wanted = output.entry.target, known_language(job.options.target)
    return held if held and wanted and held != wanted else None


def _in_format_of(path: Path, kind: str, data: bytes) -> bytes:
    wanted = format_by_extension(path)
    if {kind, wanted} != _SUBTITLES:
        return data
    from seqedge.formats.subtitles import to_subrip, to_webvtt

    return (to_webvtt if wanted == "vtt" else to_subrip)(data.decode(), str(path)).encode()
