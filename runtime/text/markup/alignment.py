"""Finding a phrase of a sentence in its translation.

Tags in the model's input would spoil its output. So the sentence is translated without them, and again
with the phrase in quotes, which models carry over to the matching words.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import regex

from seqedge.runtime.text.batching import Step, together
from seqedge.runtime.text.check.attempts import Attempts
from seqedge.runtime.text.protect import capitals
from seqedge.runtime.text.protect.sentence import SLOTS, Sentence, has_prose
from seqedge.runtime.text.scripts import WORD

Range = tuple[int, int]

_TOKEN = regex.compile(rf"{WORD}(?:['’](?=\p{{L}}))?|\S", regex.V1)
_SLOT = regex.compile(f"[{SLOTS}]")
_QUOTES = '"“”„«»「」'
_QUOTED = regex.compile(rf"[{_QUOTES}]([^{_QUOTES}]*+)[{_QUOTES}]")
_NO_QUOTES = dict.fromkeys(map(ord, _QUOTES))
_POSITION_WEIGHT = 0.25
_CHANCE_LIKENESS = 0.3  # unrelated words reach this, so below it only the position counts


@dataclass(frozen=True)
class Reading:
    """How a phrase may read in the translation."""

    text: str
    trust: float
    place: tuple[float, float] | None = None  # as shares of the translation's length


def renderings(
    attempts: Attempts, sentence: Sentence, phrase: Range, *, in_context: bool
) -> Step[list[Reading]]:
    """The phrase itself first, then its translation alone and, if asked, in its sentence."""
    start, end = phrase
    words = sentence.text[start:end]
    if not has_prose(words):
        return [Reading(words, 1.0)]
    if capitals.is_shouted(words):  # models read capitals badly
        low, high = (0, len(sentence.text)) if capitals.is_shouted(sentence.text) else phrase
        calm = capitals.ordinary_case(sentence.text[low:high], attempts.tries.model, opens_sentence=low == 0)
        sentence = replace(sentence, text=sentence.text[:low] + calm + sentence.text[high:])
        words = sentence.text[start:end]
    probes = [sentence.part(start, end)]
    if in_context:
        parts = (sentence.text[:start], words, sentence.text[end:])
        probes.append(replace(sentence, text='"'.join(part.translate(_NO_QUOTES) for part in parts)))
    alone, *quoted = yield from together(map(attempts.tries.once, probes))
    found = [Reading(words, 0.8)] + ([] if alone.flags else [Reading(alone.text, 0.9)])
    for outcome in quoted:
        if not outcome.flags and len(inside := list(_QUOTED.finditer(outcome.text))) == 1:
            length = len(outcome.text) - 2
            found.append(
                Reading(inside[0][1], 1.0, (inside[0].start() / length, (inside[0].end() - 2) / length))
            )
    return found


def locate(
    text: str, within: Sequence[Range], readings: list[Reading], expected: tuple[float, float]
) -> Range | None:
    """The whole words, inside one of the free ranges, most like a reading and nearest where it's expected.

    The result holds the phrase's protected spans, and no others, if it can.
    """
    slots = set(_SLOT.findall(readings[0].text))
    wanted = [
        (grams, grams.total(), reading.trust) for reading in readings if (grams := _grams(reading.text))
    ]
    longest = 2 * max(len(reading.text) for reading in readings) + 20
    if place := readings[-1].place:
        expected = (place[0] * len(text), place[1] * len(text))
    best, best_score = None, float("-inf")
    for low, high in within:
        tokens = [
            (token.start(), token.end(), _grams(token[0])) for token in _TOKEN.finditer(text, low, high)
        ]
        for first, (start, _, _) in enumerate(tokens):
            seen: Counter[str] = Counter()
            shared, size, misplaced = [0] * len(wanted), 0, len(slots)
            for token_start, end, grams in tokens[first:]:
                if end - start > longest and size:
                    break
                for gram, count in grams.items():
                    for index, (reading, _, _) in enumerate(wanted):
                        if gram in reading:
                            shared[index] += max(min(count, reading[gram] - seen[gram]), 0)
                    seen[gram] += count
                    size += count
                if _SLOT.match(text, token_start):
                    misplaced += -1 if text[token_start] in slots else 1
                likeness = max(
                    (
                        trust * 2 * common / (size + count)
                        for common, (_, count, trust) in zip(shared, wanted, strict=True)
                    ),
                    default=0.0,
                )
                distance = (abs(start - expected[0]) + abs(end - expected[1])) / len(text)
                score = max(likeness, _CHANCE_LIKENESS) - _POSITION_WEIGHT * distance - misplaced
                if score > best_score:
                    best, best_score = (start, end), score
    return best


def _grams(text: str) -> Counter[str]:
    """Letter pairs, so that an inflected form or a compound still matches."""
    words = (f" {token} " if token[0].isalnum() else token for token in _TOKEN.findall(text.casefold()))
    return Counter(word[index : index + 2] for word in words for index in range(max(len(word) - 1, 1)))
