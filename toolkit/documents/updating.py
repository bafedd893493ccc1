"""Brings one output up to date: skips it, replaces it, merges into it or refuses."""

import logging
import sys
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

from seqedge.documents.document import TranslatedDocument, size_limit, translate_document
from seqedge.documents.job import FileReport, Job, LazyTranslator
from seqedge.files.blocks import count_lines, read_blocks
from seqedge.files.compression import decompressed
from seqedge.files.outputs.hashes import hash_bytes, hash_file
from seqedge.files.outputs.output import Output, OutputExistsError
from seqedge.files.outputs.record import Entry
from seqedge.files.outputs.records import is_under_version_control
from seqedge.formats import limits
from seqedge.formats.catalogues.update import ExistingOutputError, Update
from seqedge.formats.registry import MULTILINGUAL, REGISTRY, format_by_extension
from seqedge.formats.source import known_language
from seqedge.runtime.errors import InputError
from seqedge.runtime.progress import progress_bar

if TYPE_CHECKING:
    from seqedge.translator import Translator

SUBTITLES = ("srt", "vtt")

_LONG_FILE_LINES = 50  # fewer are done before a progress bar is of use
_log = logging.getLogger("seqedge")


@dataclass(frozen=True)
class Document:
    path: Path  # as messages name it
    kind: str
    data: bytes


def read_document(file: BinaryIO, path: Path, kind: str) -> Document:
    """Stops reading at the format's limit."""
    blocks, size = [], 0
    while block := file.read(limits.MEGABYTE):
        blocks.append(block)
        if (size := size + len(block)) > size_limit(kind):
            raise InputError(
                f"{path}: larger than {size_limit(kind) // limits.MEGABYTE} MB, which is the limit."
            )
    return Document(path, kind, b"".join(blocks))


def entry_language(job: Job, kind: str | None) -> str | None:
    return job.options.target if kind in MULTILINGUAL else None


def check_output(job: Job, kind: str | None, output: Output, source: str = "") -> None:
    """Refuses an output whose update would destroy a person's work."""
    if kind not in REGISTRY or not REGISTRY[str(kind)].is_catalogue:
        output.check_replaceable(job.files.force, source)
    elif (held := _other_language(job, output)) and not output.is_replaceable:
        raise OutputExistsError(
            f"{output.path} holds people's translations into {held}, and {job.options.target} would be "
            "mixed in. Choose another output."
        )


def streamed_entry(job: Job, input: Path, output: Output, kind: str | None) -> Entry | None:
    """What the record will say of the translation of a text or a table. None if it is up to date."""
    output.share_record = job.is_one_of_many and is_under_version_control(output.path)
    source = job.source_hash(hash_file(input) if input.is_file() else "", kind)
    if output.is_up_to_date(source, job.fingerprint) and not job.files.force:
        return None
    output.check_replaceable(job.files.force, source)
    return Entry(source=source, options=job.fingerprint)


def update_text(job: Job, input: Path, output: Output) -> FileReport:
    from seqedge.files.text_file import TextJob

    if (entry := streamed_entry(job, input, output, None)) is None:
        return unchanged(input, output)
    with input.open("rb") as file:
        total, blocks = (
            count_lines(file, str(input)) if sys.stderr.isatty() else 0,
            decompressed(read_blocks(file), str(input)),
        )
        translator, options = job.started
        with (
            progress_bar("Translating", total, "lines")
            if total >= _LONG_FILE_LINES
            else nullcontext() as advance
        ):
            text = TextJob(translator.start(options, advance), str(input), job.files.as_json)
            groups = text.read(blocks, encoding=job.files.encoding, join_lines=job.joining(input))
            return FileReport(input, output.path, text.to_file(groups, output, entry))


def update_document(job: Job, document: Document, output: Output, in_place: bool = False) -> FileReport:
    is_catalogue = REGISTRY[document.kind].is_catalogue
    signs = job.is_one_of_many, is_under_version_control(output.path)
    output.share_record = any(signs) if is_catalogue else all(signs)
    # In place, the source changes with the output, whose hash therefore stands for both.
    source = job.source_hash("in place" if in_place else hash_bytes([document.data]), document.kind)
    if output.is_up_to_date(source, job.fingerprint) and not job.files.force:
        return unchanged(document.path, output)
    if not in_place:
        check_output(job, document.kind, output, source)
    entry = Entry(source=source, options=job.fingerprint)
    if is_catalogue:
        return _merge(job, document, output, entry, in_place)
    translated = translated_document(job, document)
    data = _in_format_of(output.path, document.kind, translated.data)
    with output.write(replace(entry, flagged=translated.flagged)) as file:
        file.write(data)
    return FileReport(document.path, output.path, translated.flagged)


def translated_document(
    job: Job, document: Document, update: Update | None = None, translator: LazyTranslator | None = None
) -> TranslatedDocument:
    translator, options = translator or LazyTranslator(job, ()), job.options
    if REGISTRY[document.kind].is_catalogue:
        options = job.with_memory(translator.languages(options.source, options.target))
    return translate_document(
        cast("Translator", translator),
        document.data,
        format=document.kind,
        name=str(document.path),
        path=document.path,
        encoding=job.files.encoding,
        update=replace(
            update or Update(), include_keys=job.files.include_keys, exclude_keys=job.files.exclude_keys
        ),
        **options.arguments,
    )


def _merge(job: Job, document: Document, output: Output, entry: Entry, in_place: bool) -> FileReport:
    is_fresh = output.is_vacant or (bool(_other_language(job, output)) and not in_place)
    earlier = Entry() if is_fresh else output.entry
    existing = None if is_fresh else _existing(output, document, in_place)
    has_same_options = earlier.options == entry.options
    translator = LazyTranslator(job, earlier.languages if has_same_options else ())
    update = Update(
        existing=existing,
        record=earlier.messages,
        in_place=in_place,
        name=str(output.path),
        refresh=job.files.force or not has_same_options,
    )
    try:
        result = translated_document(job, document, update, translator)
    except ExistingOutputError as error:
        if in_place:
            raise
        if not job.files.force:
            raise InputError(f"{error} The file was left as it is; `force=True` would replace it.") from None
        result = translated_document(job, document, Update(name=update.name), translator)
    holds_more = in_place or document.kind in MULTILINGUAL or not output.is_replaceable
    entry = replace(
        entry,
        languages=translator.known_languages,
        target=known_language(job.options.target) or "",
        flagged=result.flagged,
        merged=holds_more or result.counts.kept > 0,
        messages=result.record,
    )
    if result.data == existing:
        is_news = replace(entry, outputs=earlier.outputs, flagged=earlier.flagged) != earlier
        output.keep(replace(entry, outputs=(output.found,)) if is_news else None)
        return FileReport(document.path, output.path, result.flagged, status="unchanged")
    output.share_record |= not is_fresh
    with output.write(entry, result.interim_record) as file:
        file.write(result.data)
    if not is_fresh:
        counts = result.counts
        _log.info(
            "%s: messages translated: %d, unchanged: %d, people's kept: %d, removed: %d.",
            *(output.path, counts.translated, counts.unchanged, counts.kept, counts.removed),
        )
    return FileReport(document.path, output.path, result.flagged)


def _existing(output: Output, document: Document, in_place: bool) -> bytes:
    if in_place:
        return document.data
    with output.path.open("rb") as file:
        return read_document(file, output.path, document.kind).data


def _other_language(job: Job, output: Output) -> str | None:
    """The language that the output was last written in, if the job's is another."""
    held, wanted = output.entry.target, known_language(job.options.target)
    return held if held and wanted and held != wanted else None


def unchanged(input: Path, output: Output) -> FileReport:
    output.keep()
    if flagged := output.entry.flagged:
        _log.warning("%s: %d flagged when it was written.", output.path, flagged)
    return FileReport(input, output.path, flagged, status="unchanged")


def _in_format_of(path: Path, kind: str, data: bytes) -> bytes:
    wanted = format_by_extension(path)
    if kind == wanted or kind not in SUBTITLES or wanted not in SUBTITLES:
        return data
    from seqedge.formats.subtitles.vtt import to_subrip, to_webvtt

    return (to_webvtt if wanted == "vtt" else to_subrip)(data.decode(), str(path)).encode()
