"""The language of a request's text, given what the server can translate from."""

import html
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from seqedge.jobs.detect_format import detect_format
from seqedge.jobs.job import FileOptions, Input
from seqedge.jobs.run import read_prose
from seqedge.runtime.errors import LanguageError
from seqedge.runtime.languages.codes import ENGLISH, language_name
from seqedge.runtime.languages.variants import code_of_name, everyday_code
from seqedge.server.models.pairs import Pairs, ServedModels
from seqedge.translation.languages import detect, guessed_source, unexpected_source

_TAGS = re.compile(r"(?is)<(script|style|code|pre)\b[^<>]*+>[^<]*+|<[^<>]*+>")
_LIKELY, _CERTAIN = 0.5, 0.95
_SAMPLE_PASSAGES = 500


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
