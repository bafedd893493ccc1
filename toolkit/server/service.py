"""Everything that one server holds."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from starlette.requests import Request

from seqedge.runtime.languages.codes import ENGLISH
from seqedge.runtime.languages.variants import code_of_name
from seqedge.runtime.text.protect.glossary import Glossary
from seqedge.server.documents import Documents
from seqedge.server.errors import Refusal, refusal_for
from seqedge.server.glossaries import Glossaries
from seqedge.server.models import ServedModels
from seqedge.server.settings import Settings
from seqedge.server.texts import (
    TextOptions,
    TextResult,
    is_one_language,
    may_change_script,
    translate_texts,
)
from seqedge.server.work import Metrics, Queue
from seqedge.translation.options import TranslateOptions

MOST_TEXTS = 1000  # in one request
_HEALTH_SECONDS = 20


class Service:
    def __init__(self, models: ServedModels, settings: Settings) -> None:
        self.models, self.settings = models, settings
        self.metrics = metrics = Metrics()
        self.queue = Queue(settings.max_queue)
        self.documents = Documents(models, settings, metrics)
        self.glossaries = Glossaries(settings.glossaries)
        self._latest: TranslateOptions | None = None  # the last that a client asked for
        self._failures_checked = 0
        metrics.watch("queue_length", "Requests that are running or waiting.", lambda: self.queue.length)
        metrics.watch("documents", "Documents in memory.", lambda: len(self.documents))
        metrics.watch("document_bytes", "Size of the documents in memory.", lambda: self.documents.size)
        metrics.watch(
            "working_bytes", "Memory set aside for running documents.", lambda: self.documents.budget.taken
        )
        metrics.watch("model_bytes", "Size on disk of the loaded bundles.", models.loaded_bytes)

    def options(self, source: str | None, target: str, glossary: Glossary | None = None) -> TranslateOptions:
        """From a client's names for the languages. Refuses a pair that the server doesn't have."""
        pairs = self.models.pairs()
        source, target = source and pairs.tag(source), pairs.tag(target)
        options = TranslateOptions(source=source, target=target, beam=self.settings.beam, glossary=glossary)
        needs_no_model = is_one_language(options) and not may_change_script(options)
        if not (needs_no_model and code_of_name(target) in pairs.languages):
            pairs.require(source, target)
            self._latest = replace(options, source=source or pairs.sources_of(target)[0], glossary=None)
        return options

    def default_target(self) -> str:
        """The first that the operator named, or else the first from English."""
        pairs = self.models.pairs()
        known = [*sorted(pairs.targets.get(ENGLISH, ())), *sorted(pairs.languages)]
        wanted = [*map(code_of_name, self.settings.targets), *known]
        return next((code for code in wanted if pairs.sources_of(code)), ENGLISH)

    async def check_health(self) -> None:
        """After a failure, the server counts as healthy only once it has translated a sentence."""
        if self.queue.is_closed:
            raise Refusal(503, "The server is stopping.")
        failures = self.metrics.failures
        if self._latest and failures > self._failures_checked:
            try:
                async with asyncio.timeout(_HEALTH_SECONDS):
                    await translate_texts(self.models, ["Test"], self._latest, TextOptions())
            except Exception as error:
                cause = refusal_for(error)
                if cause.status >= 500:
                    raise Refusal(503, f"The server can't translate. {cause}") from None
            self._failures_checked = failures

    def check_size(self, texts: Sequence[str]) -> None:
        most = self.settings.max_characters
        if sum(map(len, texts)) > most or len(texts) > MOST_TEXTS:
            raise Refusal(413, f"A request may hold {most:,} characters, in {MOST_TEXTS:,} texts at most.")

    async def translate(
        self, texts: Sequence[str], sources: Sequence[str], options: TranslateOptions, how: TextOptions
    ) -> list[TextResult]:
        """Each text from its own source language."""
        results: dict[int, TextResult] = {}
        for source in dict.fromkeys(sources):
            indexes = [index for index, own in enumerate(sources) if own == source]
            own_options, own_texts = replace(options, source=source), [texts[index] for index in indexes]
            own_results = await translate_texts(self.models, own_texts, own_options, how)
            results.update(zip(indexes, own_results, strict=True))
            if not is_one_language(own_options):
                self.metrics.count_translation(
                    code_of_name(source),
                    code_of_name(options.target or ""),
                    sum(map(len, own_texts)),
                    (flag for result in own_results for flag in result.flags),
                )
        return [results[index] for index in range(len(texts))]


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service
