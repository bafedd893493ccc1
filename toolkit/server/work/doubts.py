"""Which sentences of a flagged translation are the doubtful ones."""

from dataclasses import dataclass
from itertools import pairwise

from seqedge.runtime.results import Translation
from seqedge.runtime.text.check.flags import describe
from seqedge.runtime.text.split.boundaries import sentence_ends
from seqedge.runtime.text.split.layout import cells
from seqedge.translation.call import TranslationCall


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
