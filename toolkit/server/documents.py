"""Clients' documents: checked, translated, and kept in memory for a time."""

import asyncio
import io
import re
import secrets
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath
from typing import Literal, Self

from seqedge.formats.registry import REGISTRY, TABLES, format_of
from seqedge.io.encodings import check_encoding
from seqedge.jobs.job import FileJob, FileOptions, Input
from seqedge.jobs.run import run
from seqedge.runtime.engine.caller import Caller
from seqedge.runtime.errors import InputError, SeqedgeError
from seqedge.runtime.languages.variants import code_of_name
from seqedge.server.errors import Refusal, log_without_text, refusal_for
from seqedge.server.models import ServedModels
from seqedge.server.settings import MEGABYTE, Settings
from seqedge.server.texts import detect_in_document, is_one_language
from seqedge.server.work import Metrics, Report, notices_to, off_loop
from seqedge.translation.options import TranslateOptions
from seqedge.translator import translator_for

EXTENSIONS = sorted(extension for format in REGISTRY.values() for extension in format.extensions)
# Not Parquet, of which a small file can unpack into more than a server's memory.
TABLE_EXTENSIONS = sorted(
    extension for kind in ("csv", "tsv", "jsonl") for extension in TABLES[kind].extensions
)

_LONGEST_NAME = 200
_MOST_STORED = 10_000
_AT_ONCE = 4  # a document takes many times its size while it is open
_COLLECTION_SECONDS = 12  # DeepL's clients ask for a status every 5


@dataclass(frozen=True)
class Upload:
    name: str  # only shown to the client; nothing is opened by it
    data: bytes
    encoding: str | None = None
    column: Sequence[str] = ()  # of a table

    @property
    def input(self) -> Input:
        return Input(self.name, data=self.data)

    @classmethod
    def of(cls, name: str, data: bytes, encoding: str | None = None, column: Sequence[str] = ()) -> Self:
        name = "".join(filter(str.isprintable, re.split(r"[/\\]", name)[-1]))[-_LONGEST_NAME:]
        if PurePath(name).suffix.lower() not in (known := [*EXTENSIONS, *TABLE_EXTENSIONS]):
            raise InputError(f"{name or 'The file'} has none of the extensions {' '.join(known)}.")
        if not data:
            raise InputError(f"{name} is empty.")
        check_encoding(encoding)
        return cls(name, data, encoding, column)


@dataclass(eq=False)
class Document:
    name: str
    size: int  # of the upload, and later of the translation
    id: str = field(default_factory=partial(secrets.token_hex, 16))
    key: str = field(default_factory=partial(secrets.token_hex, 32))
    status: Literal["queued", "translating", "done", "error"] = "queued"
    report: Report = field(default_factory=Report)
    data: bytes = b""
    error: tuple[int, str] | None = None  # a status and a message; an exception would hold on to the upload
    expiry: asyncio.TimerHandle | None = None
    awaited_until: float = float("inf")  # when a server that is stopping gives up on its client


class Documents:
    """Used from the event loop only."""

    def __init__(self, models: ServedModels, settings: Settings, metrics: Metrics) -> None:
        self._models, self._settings, self._metrics = models, settings, metrics
        self._stored: dict[str, Document] = {}
        self._tasks: dict[Document, asyncio.Task[None]] = {}
        self._turns = asyncio.Semaphore(_AT_ONCE)

    def __len__(self) -> int:
        return len(self._stored)

    @property
    def size(self) -> int:
        return sum(document.size for document in self._stored.values())

    @property
    def are_awaited(self) -> bool:
        """Whether any is unfinished, or so recently finished that its client may still come for it."""
        now = time.monotonic()
        return any(document.awaited_until > now for document in self._stored.values())

    def add(self, upload: Upload, options: TranslateOptions) -> Document:
        """Starts the translation. Without a source language, that is detected."""
        if len(self._tasks) >= self._settings.max_queue:
            raise Refusal(429, "Too many documents are waiting. Try again later.")
        room = self._settings.document_memory * MEGABYTE - self.size
        if len(upload.data) > room or len(self) >= _MOST_STORED:
            raise Refusal(429, "The server holds as many documents as it may. Try again later.")
        document = Document(upload.name, len(upload.data))
        self._stored[document.id] = document
        self._tasks[document] = task = asyncio.create_task(self._run(document, upload, options))
        task.add_done_callback(lambda _: self._tasks.pop(document))
        return document

    def get(self, id: str, key: str) -> Document:
        document = self._stored.get(id)
        if document is None or not secrets.compare_digest(key.encode(), document.key.encode()):
            minutes = self._settings.document_minutes
            raise Refusal(404, f"There is no such document. A translation is kept for {minutes:g} minutes.")
        return document

    async def wait_for(self, document: Document) -> None:
        """Raises the document's error. That, like a cancellation, also removes the document."""
        try:
            await self._tasks[document]
            if document.error:
                raise Refusal(*document.error)
        except BaseException:
            self.remove(document)
            raise

    def remove(self, document: Document) -> None:
        self._stored.pop(document.id, None)
        if task := self._tasks.get(document):
            task.cancel()
        if document.expiry:
            document.expiry.cancel()

    async def _run(self, document: Document, upload: Upload, options: TranslateOptions) -> None:
        report = document.report
        try:
            async with self._turns:
                document.status = "translating"
                options, data = await off_loop(partial(self._translate, upload, options, report))
            document.data, document.status = data, "done"
            source, target = (code_of_name(tag or "") for tag in (options.source, options.target))
            if source != target:
                self._metrics.count_translation(source, target, report.characters, report.flags)
        except Exception as error:
            refusal = refusal_for(error)
            document.error, document.status = (refusal.status, str(refusal)), "error"
        document.size = len(document.data)
        document.awaited_until = time.monotonic() + _COLLECTION_SECONDS
        seconds = 60 * self._settings.document_minutes
        document.expiry = asyncio.get_running_loop().call_later(seconds, self.remove, document)

    def _translate(
        self, upload: Upload, options: TranslateOptions, report: Report, caller: Caller
    ) -> tuple[TranslateOptions, bytes]:
        report.caller, output = caller, io.BytesIO()
        chosen = FileOptions(**options.arguments, encoding=upload.encoding, column=upload.column)
        try:
            if chosen.source is None:
                with notices_to(Report()):
                    chosen = detect_in_document(upload.input, chosen, self._models)
            if is_one_language(chosen):
                raise InputError(f"{upload.name} is already in the target language.")
            self._models.directions(
                chosen.source, chosen.target, caller
            )  # notices on loading are for the log
            if format_of(upload.name) is None:  # a document's passages are counted as they are found
                report.total = upload.data.count(b"\n") + 1
            with notices_to(report):
                run(FileJob.of(translator_for(self._models, report), chosen), upload.input, output)
            return chosen, output.getvalue()
        except (SeqedgeError, MemoryError, CancelledError):
            raise
        except Exception as error:  # parsers fail in more ways on damaged files than a format foresees
            log_without_text(error)
            raise InputError(f"{upload.name} can't be translated. It may be damaged.") from None
