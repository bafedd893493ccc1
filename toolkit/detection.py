"""The language of a user's text."""

from collections.abc import Collection, Iterable

from seqedge.runtime.languages.codes import language_code
from seqedge.runtime.languages.detection import Detection, detect_language
from seqedge.runtime.text.protect.patterns import find_spans
from seqedge.translation.texts import checked_text

_SAMPLE_CHARACTERS = 4000  # of one text


def detect(text: str, *, languages: Iterable[str] | None = None) -> Detection:
    """The likeliest language of a text, or the likeliest of some `languages`. It needs no download."""
    among: Collection[str] | None = None
    if languages is not None:
        among = {language_code(name) for name in ([languages] if isinstance(languages, str) else languages)}
    return detect_language(prose_of(checked_text(text)), among)


def prose_of(text: str) -> str:
    """The start of a text, without the addresses, placeholders and code that are in no language."""
    text, parts, done = text.lstrip()[:_SAMPLE_CHARACTERS], [], 0
    for span in find_spans(text):
        parts.append(text[done : span.start])
        done = span.end
    return " ".join([*parts, text[done:]])
