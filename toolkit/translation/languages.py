"""Guesses the language of a text, of a call's texts, or of each cell of a table."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice, pairwise

from seqedge.runtime.errors import UsageError
from seqedge.runtime.languages.codes import language_code
from seqedge.runtime.languages.detection import (
    Detection,
    detect_language,
    is_plainly_in,
    kin_of,
    other_language,
)
from seqedge.runtime.languages.variants import everyday_code
from seqedge.runtime.text.protect.patterns import find_spans
from seqedge.runtime.text.split.boundaries import sentence_ends, with_emoji_as_stops
from seqedge.translation.texts import checked_text

_SAMPLE_CHARACTERS = 4000  # of one text
_SAMPLE_SENTENCES = 300
_FOREIGN_FOR_EACH_ORDINARY = 3  # sentences; with fewer, they are strays in a text of the expected language
_SMALLEST_SHARE = 0.1  # of the sentences; a language with fewer is no source for the text
# Confidences. One cell is less to go by than a whole text, so it needs more.
_SURE_OF_TEXT, _SURE_OF_CELL, _LIKELY_OF_CELL = 0.5, 0.95, 0.8
_CERTAIN = 0.95


def detect(text: str, *, languages: Iterable[str] | None = None) -> Detection:
    """The likeliest language of a text, or the likeliest of some `languages`. It needs no download.

    The result has the language's code, or None for a text without letters, and a confidence from 0 to 1.
    """
    among: Collection[str] | None = None
    if languages is not None:
        among = {language_code(name) for name in ([languages] if isinstance(languages, str) else languages)}
    return detect_language(prose_of(checked_text(text)), among)


def prose_of(text: str) -> str:
    """The start of a text, without the addresses, placeholders and code that are in no language."""
    text, parts, done = with_emoji_as_stops(text.lstrip()[:_SAMPLE_CHARACTERS]), [], 0
    for span in find_spans(text):
        parts.append(text[done : span.start])
        done = span.end
    return " ".join([*parts, text[done:]])


def unexpected_source(texts: Sequence[str], expected: str) -> str | None:
    """The other language that most of the texts are clearly in."""
    sentences = _sample(texts)
    found = [other_language(sentence, expected) for sentence in sentences]
    if not any(found):
        return None
    ((language, count),) = Counter(filter(None, found)).most_common(1)
    length = sum(len(sentence) for sentence, own in zip(sentences, found, strict=True) if own == language)
    ordinary = sum(is_plainly_in(sentence, expected) for sentence in sentences)
    is_most = 2 * length > sum(map(len, sentences)) and count > _FOREIGN_FOR_EACH_ORDINARY * ordinary
    return language if is_most else None


def guessed_source(texts: Sequence[str], usual: str | None, target: str | None) -> str:
    """The likeliest language of what isn't in the `target` language. Too little to go by gives `usual`."""
    sentences = _sample(texts)
    guess = detect_language(" ".join(sentences))
    if target and guess.language in kin_of(target):
        if not (others := [sentence for sentence in sentences if other_language(sentence, target)]):
            return target
        guess = detect_language(" ".join(others))
    # As a whole, a mixed text can pass for the language of its oddest sentence, or for a third one.
    if len(present := languages_in(sentences, usual)) > 1:
        return next(language for language in present if language not in kin_of(target or ""))
    if guess.language and guess.confidence >= _SURE_OF_TEXT:
        return usual if usual and guess.language in kin_of(usual) else guess.language
    if usual not in (None, target):
        return str(usual)
    if guess.language is None and target:
        return target
    raise UsageError("The text is too short to tell its language. Name that with `source`.")


def languages_in(texts: Sequence[str], usual: str | None) -> list[str]:
    """The languages that a fair share of the sentences are clearly in, the commonest first."""
    sentences, usual = _sample(texts), usual or "en"
    found: dict[str, list[str]] = {}
    for sentence in sentences:
        guess = detect_language(sentence)
        is_usual = guess.language == usual and guess.confidence >= _SURE_OF_TEXT
        if language := usual if is_usual else _clear_language(sentence, usual):
            kin = next((known for known in (usual, *found) if known in kin_of(language)), language)
            found.setdefault(kin, []).append(sentence)
    ranked = sorted(found, key=lambda language: (len(found[language]), len("".join(found[language]))))
    return [
        language for language in reversed(ranked) if len(found[language]) >= _SMALLEST_SHARE * len(sentences)
    ]


def detect_preferring(text: str, known: Collection[str]) -> Detection:
    """A language that isn't `known` is named only where there is little doubt of it."""
    best = detect(text)
    if best.language and best.confidence >= _CERTAIN:
        return Detection(everyday_code(best.language), best.confidence)
    return _rated(text, detect(text, languages=known).language or best.language or "en")


def source_among(text: str, sources: Sequence[str], target: str, usual: str | None = None) -> Detection:
    """One of the `sources`, or the target. Another language only if the text plainly has none of those.

    Too little to go by gives `usual`, or else the likeliest source.
    """
    if usual is None or usual not in sources:
        guess = detect(text, languages=sources)
        is_english = "en" in sources and guess.confidence < _SURE_OF_TEXT
        usual = "en" if is_english else guess.language or sources[0]
    guess = _rated(text, guessed_source([text], usual, target))
    language = everyday_code(str(guess.language))
    if language == target:
        return guess if guess.confidence >= _SURE_OF_TEXT else _rated(text, usual)
    for own in (language, *(present := languages_in([text], usual))):
        if source := next((each for each in (own, *sorted(kin_of(own))) if each in sources), None):
            return guess if source == guess.language else _rated(text, source)
    if target not in present and (guess.confidence >= _CERTAIN or unexpected_source([text], usual)):
        return Detection(language, guess.confidence)
    return _rated(text, usual)


def _rated(text: str, language: str) -> Detection:
    """With the detector's probability for that language, also where it isn't the likeliest."""
    best = detect(text)
    if best.language in (None, language):
        return Detection(language, best.confidence)
    share = detect(text, languages=[best.language, language]).confidence
    return Detection(language, best.confidence * (1 - share) / share)


def _stray_language(text: str, language: str) -> str | None:
    """The language of the first of a text's sentences that is clearly in another."""
    return next(filter(None, (other_language(sentence, language) for sentence in _sample([text]))), None)


def _sample(texts: Iterable[str]) -> list[str]:
    return list(islice(_sentences(texts), _SAMPLE_SENTENCES))


def _sentences(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        for line in prose_of(text).splitlines():
            if any(map(str.isalpha, line)):
                yield from (line[start:end] for start, end in pairwise([0, *sentence_ends(line, None)]))


def cell_languages(texts: Sequence[str], usual: str | None, target: str | None) -> list[str | None]:
    """Each cell's language, for a table whose rows come from many countries. None for a cell without words.

    A few words often pass for some language that the table doesn't hold. So a text that isn't clearly in
    its language is given one that other texts are clearly in, and failing that the `usual` one.
    """
    prose, usual = list(map(prose_of, texts)), usual or "en"
    clear = [_clear_language(text, usual) for text in prose]
    present = {usual, *filter(None, clear)}
    languages = []
    for text, language in zip(prose, clear, strict=True):
        if language is None and any(map(str.isalpha, text)):
            language = _likely_language(text, present, usual)
        if target and language in kin_of(target):
            # A text that is mostly in the target language may still have sentences to translate.
            language = _stray_language(text, target) or target
        languages.append(usual if language in kin_of(usual) else language)
    return languages


def _clear_language(text: str, usual: str) -> str | None:
    if is_plainly_in(text, usual):
        return usual
    guess = detect_language(text)
    is_telling = guess.language == "en" or other_language(text, "en")  # a name or a loan is not
    return guess.language if guess.confidence >= _SURE_OF_CELL and is_telling else None


def _likely_language(text: str, present: set[str], usual: str) -> str:
    guess = detect_language(text, present)
    nearest = guess.language if guess.language and guess.confidence >= _LIKELY_OF_CELL else usual
    return other_language(text, nearest) or nearest
