"""Translates the texts of one request."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from seqedge.formats.passages.batch import Batch
from seqedge.jobs.run import translate_document
from seqedge.runtime.engine.caller import Caller
from seqedge.runtime.languages.variants import code_of_name
from seqedge.runtime.options import Decoding
from seqedge.runtime.text.check.flags import SOURCE_KEPT
from seqedge.server.work.doubts import Doubt, find_doubts
from seqedge.server.work.queue import off_loop
from seqedge.server.work.watching import Report, notices_to
from seqedge.server.work.xml_text import XmlOptions, translate_across_lines, translate_xml
from seqedge.translation.call import TranslationCall, Watcher
from seqedge.translation.models import Models
from seqedge.translation.options import TranslateOptions
from seqedge.translator import translator_for

TextFormat = Literal["text", "across_lines", "html"] | XmlOptions

_MARKED_TEXTS_AT_ONCE = 16  # each takes a thread, and together they fill a batch


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    format: TextFormat = "text"
    alternatives: int = 0  # for plain text, like `doubts`
    doubts: bool = False


@dataclass(frozen=True)
class TextResult:
    text: str
    flags: list[str] = field(default_factory=list)
    alternatives: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)


async def translate_texts(
    models: Models, texts: Sequence[str], options: TranslateOptions, how: TextOptions
) -> list[TextResult]:
    """Texts that are already in the target language come back as they are."""
    if is_one_language(options):
        return [TextResult(text, [SOURCE_KEPT] if may_change_script(options) else []) for text in texts]
    if how.format == "text":
        return await off_loop(partial(_translate_plain, models, texts, options, how))
    turns = asyncio.Semaphore(_MARKED_TEXTS_AT_ONCE)

    async def translate(text: str) -> TextResult:
        async with turns:
            return await off_loop(partial(_translate_marked, models, text, options, how.format))

    tasks = [asyncio.create_task(translate(text)) for text in texts]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


def is_one_language(options: TranslateOptions) -> bool:
    return code_of_name(options.source or "") == code_of_name(options.target or "")


def may_change_script(options: TranslateOptions) -> bool:
    """No model converts between the two Chinese scripts, and detection doesn't tell them apart."""
    return options.source != options.target and code_of_name(options.target or "") == "zh"


def _translate_plain(
    models: Models, texts: Sequence[str], options: TranslateOptions, how: TextOptions, caller: Caller
) -> list[TextResult]:
    if how.alternatives:
        n_best = how.alternatives + 1
        beam = options.beam and max(options.beam, n_best)
        options = replace(options, beam=beam, decoding=Decoding(n_best=n_best))
    call = TranslationCall(models, options, watcher=Watcher(caller))
    return [
        TextResult(
            result.text,
            list(result.flags),
            [entry.text for entry in result.alternatives[1:] if entry.text],
            find_doubts(call, result) if how.doubts else [],
        )
        for result in call.translate(texts)
    ]


def _translate_marked(
    models: Models, text: str, options: TranslateOptions, format: TextFormat, caller: Caller
) -> TextResult:
    report = Report(caller)
    translator = translator_for(models, report)
    models.directions(options.source, options.target, caller)  # notices on loading are for the log
    with notices_to(report):
        if format == "html":
            document = translate_document(
                translator, text.encode(), format="html", name="text", encoding="utf-8", **options.arguments
            )
            output, flagged = document.data.decode(), document.flagged
        else:
            batch = Batch(partial(translator.translate_marked, **options.arguments), "text")
            if isinstance(format, XmlOptions):
                output = translate_xml(text, format, batch)
            else:
                output = translate_across_lines(text, batch)
            flagged = batch.flagged
    # A format flags a passage of its own accord only when it keeps the source.
    return TextResult(output, list(report.flags) or ([SOURCE_KEPT] if flagged else []))
