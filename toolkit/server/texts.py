"""The texts of one request: their language, their translation, and which sentences are in doubt."""

import asyncio
import html
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, pairwise
from typing import Literal

from seqedge.formats.passages.batch import Batch
from seqedge.jobs.detect_format import detect_format
from seqedge.jobs.job import FileOptions, Input
from seqedge.jobs.run import read_prose, translate_document
from seqedge.runtime.engine.caller import Caller
from seqedge.runtime.errors import LanguageError
from seqedge.runtime.languages.codes import ENGLISH, language_name
from seqedge.runtime.languages.variants import code_of_name, everyday_code
from seqedge.runtime.options import Decoding
from seqedge.runtime.results import Translation
from seqedge.runtime.text.check.flags import SOURCE_KEPT, describe
from seqedge.runtime.text.split.boundaries import sentence_ends
from seqedge.runtime.text.split.layout import cells
from seqedge.server.models import Pairs, ServedModels
from seqedge.server.work import Report, notices_to, off_loop
from seqedge.server.xml_text import XmlOptions, translate_across_lines, translate_xml
from seqedge.translation.call import TranslationCall, Watcher
from seqedge.translation.languages import detect, guessed_source, unexpected_source
from seqedge.translation.models import Models
from seqedge.translation.options import TranslateOptions
from seqedge.translator import translator_for

TextFormat = Literal["text", "across_lines", "html"] | XmlOptions

_MARKED_TEXTS_AT_ONCE = 16  # each takes a thread, and together they fill a batch
_TAGS = re.compile(r"(?is)<(script|style|code|pre)\b[^<>]*+>[^<]*+|<[^<>]*+>")
_LIKELY, _CERTAIN = 0.5, 0.95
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


def find_doubts(call: TranslationCall, translation: Translation) -> list[Doubt]:
    """Asks again for each sentence alone, which the call that made the translation still remembers."""
    if not translation.flags:
        return []
    doubts, position = [], 0
    for sentence in call.translate(sentences_of(translation.source, call.source)):
        if (start := translation.text.find(sentence.text, position)) >= 0:
            position = start + len(sentence.text)
            if sentence.flags:
                doubts.append(Doubt(start, position, list(sentence.flags), describe(sentence.flags)))
    # A sentence may come out otherwise on its own. Then all that is known is that the text is in doubt.
    if {flag for doubt in doubts for flag in doubt.flags} != set(translation.flags):
        return [Doubt(0, len(translation.text), list(translation.flags), describe(translation.flags))]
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


@dataclass(frozen=True)
class Detected:
    language: str
    confidence: float  # from 0, for a text without letters, to 1


def detect_any(text: str, known: Collection[str]) -> Detected:
    """A language that the server doesn't know is named only where there is little doubt of it."""
    best = detect(text)
    if best.language and best.confidence >= _CERTAIN:
        return Detected(everyday_code(best.language), best.confidence)
    return _rated(text, detect(text, languages=known).language or best.language or ENGLISH)


def detect_source(text: str, has_tags: bool, target: str, pairs: Pairs, usual: str | None = None) -> Detected:
    """A source that the server has, or the target. Too little to go by gives `usual`, or the likeliest."""
    text = html.unescape(_TAGS.sub(" ", text)) if has_tags else text
    sources, target = pairs.sources_of(target), code_of_name(target)
    if usual not in sources:
        guess = detect(text, languages=sources)
        is_english = ENGLISH in sources and guess.confidence < _LIKELY
        usual = ENGLISH if is_english else guess.language or sources[0]
    found = _rated(text, guessed_source([text], usual, target))
    language = pairs.tag(found.language)
    if language in sources or (language == target and found.confidence >= _LIKELY):
        return replace(found, language=language)
    if language != target and (found.confidence >= _CERTAIN or unexpected_source([text], usual)):
        raise LanguageError(
            f"The text seems to be in {language_name(language)}, and this server has no model from that into "
            f"{language_name(target)}. If it is in another language, name that."
        )
    return _rated(text, usual)


def detect_sources(texts: Sequence[str], has_tags: bool, target: str, pairs: Pairs) -> list[str]:
    """Each text's own language. A text that is too short to tell follows the others."""
    usual = None
    if len(texts) > 1:
        usual = detect_source("\n".join(texts), has_tags, target, pairs).language
    return [detect_source(text, has_tags, target, pairs, usual).language for text in texts]


def detect_in_document(input: Input, options: FileOptions, models: ServedModels) -> FileOptions:
    """The options with their source. The file is read twice, as a format starts from its language."""
    assert options.target
    passages = filter(str.strip, read_prose(input, detect_format(input, options), options))
    text = "\n".join(islice(passages, _SAMPLE_PASSAGES))
    return replace(options, source=detect_source(text, False, options.target, models.pairs()).language)


def _rated(text: str, language: str) -> Detected:
    """With the detector's probability for that language, also where it isn't the likeliest."""
    best = detect(text)
    if best.language in (None, language):
        return Detected(language, best.confidence)
    share = detect(text, languages=[best.language, language]).confidence
    return Detected(language, best.confidence * (1 - share) / share)
