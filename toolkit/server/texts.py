"""The texts of one request: their language, their translation, and which sentences are in doubt."""

import asyncio
import html
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from seqedge.formats.passages.batch import Batch
from seqedge.jobs.detect_format import detect_format
from seqedge.jobs.job import FileOptions, Input
from seqedge.jobs.run import read_prose, translate_document
from seqedge.runtime.engine.caller import Caller
from seqedge.runtime.errors import LanguageError
from seqedge.runtime.languages.codes import language_name
from seqedge.runtime.languages.variants import code_of_name
from seqedge.runtime.options import Decoding
from seqedge.runtime.results import Alternative, Translation
from seqedge.runtime.text.check.flags import SOURCE_KEPT, describe
from seqedge.runtime.text.markup.emphasis import EMPHASIS
from seqedge.runtime.text.protect.patterns import find_spans
from seqedge.runtime.text.split.boundaries import sentence_ends
from seqedge.runtime.text.split.layout import cells, marker_length
from seqedge.server.models import Pairs, ServedModels
from seqedge.server.work import Report, notices_to, off_loop
from seqedge.server.xml_text import XmlOptions, translate_across_lines, translate_xml
from seqedge.translation.call import TranslationCall, Watcher
from seqedge.translation.languages import source_among
from seqedge.translation.models import Models
from seqedge.translation.options import TranslateOptions
from seqedge.translator import translator_for

TextFormat = Literal["text", "across_lines", "html"] | XmlOptions

_MARKED_TEXTS_AT_ONCE = 16  # each takes a thread, and together they fill a batch
_TAGS = re.compile(r"(?is)<(script|style|code|pre)\b[^<>]*+>[^<]*+|<[^<>]*+>")
_SAMPLE_PASSAGES = 500


@dataclass(frozen=True)
class Doubt:
    """A stretch of the translation, counted in code points."""

    start: int
    end: int
    flags: list[str]
    reason: str


def sentences_of(text: str, language: str | None) -> list[str]:
    sentences = []
    for start, end in cells(text):
        cell = text[start:end]
        sentences += [
            cell[first:last].strip() for first, last in pairwise([0, *sentence_ends(cell, language)])
        ]
    return list(filter(None, sentences))


def pieces_of(text: str, language: str) -> list[str]:
    """Pieces that add up to the text, and that are translated alone as they are within it.

    Each is a sentence with the spaces after it, or several that one protected span or emphasis runs across.
    """
    pieces = []
    for line in re.findall(r"[^\n]*\n\s*|[^\n]+", text):
        spans = [(span.start, span.end) for span in find_spans(line)]
        spans += [match.span() for match in EMPHASIS.finditer(line)]
        inside, start = {place for first, last in spans for place in range(first + 1, last)}, 0
        for first, last in cells(line):
            for stop in sentence_ends(line[first:last], code_of_name(language)):
                end = last - len(line[first + stop : last].lstrip())
                # At the start of a piece, "1." or a dash would pass for a list's marker.
                if end < last and end not in inside and not marker_length(line[end : end + 10]):
                    pieces.append(line[start:end])
                    start = end
        pieces.append(line[start:])
    return pieces


def find_doubts(sentences: Sequence[Translation], text: str, flags: Sequence[str]) -> list[Doubt]:
    """Where the `flags` of a translation or an alternative apply, given each sentence's translation alone."""
    if not flags:
        return []
    doubts, position = [], 0
    for sentence in sentences:
        versions: Sequence[Translation | Alternative] = sentence.alternatives or [sentence]
        found = [version for version in versions if text.find(version.text, position) >= 0]
        if found:
            own = min(found, key=lambda version: (text.find(version.text, position), -len(version.text)))
            start = text.find(own.text, position)
            position = start + len(own.text)
            if own.flags:
                doubts.append(Doubt(start, position, list(own.flags), describe(own.flags)))
    # A sentence may come out otherwise on its own. Then all that is known is that the text is in doubt.
    if {flag for doubt in doubts for flag in doubt.flags} != set(flags):
        return [Doubt(0, len(text), list(flags), describe(flags))]
    return doubts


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
    alternative_doubts: list[list[Doubt]] = field(default_factory=list)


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
    results = []
    for result in call.translate(texts):
        others = [entry for entry in result.alternatives[1:] if entry.text]
        doubts: list[list[Doubt]] = [[] for _ in range(1 + len(others))]
        if how.doubts and result.flags:
            sentences = call.translate(sentences_of(result.source, call.source))  # it still remembers them
            doubts = [find_doubts(sentences, result.text, result.flags)]
            doubts += [find_doubts(sentences, entry.text, entry.flags) for entry in others]
        results.append(
            TextResult(
                result.text, list(result.flags), [entry.text for entry in others], doubts[0], doubts[1:]
            )
        )
    return results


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


class Detected(NamedTuple):
    language: str
    confidence: float  # from 0, for a text without letters, to 1


def detect_source(text: str, has_tags: bool, target: str, pairs: Pairs, usual: str | None = None) -> Detected:
    """A source that the server has, or the target. Too little to go by gives `usual`, or the likeliest."""
    text = html.unescape(_TAGS.sub(" ", text)) if has_tags else text
    sources, target = pairs.sources_of(target), code_of_name(target)
    found = source_among(text, sources, target, usual)
    if (language := pairs.tag(str(found.language))) not in (*sources, target):
        raise LanguageError(
            f"The text seems to be in {language_name(language)}, and this server has no model from that into "
            f"{language_name(target)}. If it is in another language, name that."
        )
    return Detected(language, found.confidence)


def detect_sources(texts: Sequence[str], has_tags: bool, target: str, pairs: Pairs) -> list[str]:
    """Each text's own language. A text that is too short to tell follows the others.

    So does one in a language that the server lacks, which the guards then keep and flag.
    """

    def language_of(text: str, usual: str | None = None) -> str | None:
        with suppress(LanguageError):
            return detect_source(text, has_tags, target, pairs, usual).language
        return None

    usual = language_of("\n".join(texts)) if len(texts) > 1 else None
    found = [language_of(text, usual) for text in texts]
    if not any(found):  # this raises the error, with the language's name
        return [detect_source(text, has_tags, target, pairs, usual).language for text in texts]
    # Not the target, in which a text would come back without a flag.
    sources = [own for own in (usual, *found) if own and own != code_of_name(target)]
    return [own or [*sources, *pairs.sources_of(target)][0] for own in found]


def detect_in_document(input: Input, options: FileOptions, models: ServedModels) -> FileOptions:
    """The options with their source. The file is read twice, as a format starts from its language."""
    assert options.target
    passages = filter(str.strip, read_prose(input, detect_format(input, options), options))
    text = "\n".join(islice(passages, _SAMPLE_PASSAGES))
    return replace(options, source=detect_source(text, False, options.target, models.pairs()).language)
