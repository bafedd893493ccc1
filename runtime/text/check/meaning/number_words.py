"""Small numbers in words, which a model may move: "one tablet twice a day" became "zwei Tabletten am Tag".

Each number is read with what it counts, as far as that can be known without a dictionary: times, or things.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import regex

from seqedge.runtime.models.protocol import BareModel
from seqedge.runtime.text.batching import Step
from seqedge.runtime.text.check import flags
from seqedge.runtime.text.check.outcome import Outcome
from seqedge.runtime.text.protect.sentence import Sentence

# From one to twelve, and then what follows a number of times.
_WORDS = {
    "en": r"one two three four five six seven eight nine ten eleven twelve times?",
    "de": r"ein(?:e[mnrs]?|s)? zwei drei vier fünf sechs sieben acht neun zehn elf zwölf mal\w*",
    "fr": r"une? deux trois quatre cinq six sept huit neuf dix onze douze fois|reprises",
    "ro": r"un(?:ul?|a|ei|ui)?|o doi|două trei patru cinci [sșş]ase [sșş]apte opt nouă zece unsprezece"
    r" do(?:i|uă)sprezece ori|dată",
    "es": r"un[ao]? dos tres cuatro cinco seis siete ocho nueve diez once doce veces|vez",
    "it": r"un[ao]? due tre quattro cinque sei sette otto nove dieci undici dodici volt[ae]",
    "pt": r"uma? dois|duas três quatro cinco seis sete oito nove dez onze doze vez(?:es)?",
    "nl": r"[eé][eé]n twee drie vier vijf zes zeven acht negen tien elf twaalf keer|maal",
}
_PERIOD = r"an?\ (?:minute|hour|day|night|week|month|year)|per|every|each|(?:dai|hour|week|month|year)ly"
_ONCE_OR_TWICE = regex.compile(rf"(?i)\b(?:(once)(?=\ (?:{_PERIOD})\b)|(twice)|(thrice))\b")
_FREQUENCY = regex.compile(
    r"(?i)\b(?:times|twice|thrice)[\ -](?:an?|per|every|each|daily|(?:week|month|year)ly)\b"
)
_MEANS_TWO = regex.compile(r"(?i)\b(?:both|couple|pair|double|twin|either|second|fortnight|half|the\ two)")
_THE_TWO = regex.compile(r"(?i)\bthe\ two\b(?!\ times)")  # many languages say "both"

Count = tuple[int, bool]  # a number, and whether it counts times


def with_counts_kept(
    model: BareModel, translate: Callable[[Sentence], Step[Outcome]], sentence: Sentence
) -> Step[Outcome]:
    """A sentence whose counts changed is translated again with digits, which models copy, or else flagged."""
    outcome, text = (yield from translate(sentence)), sentence.text
    source, target = model.source or "", model.target or ""
    if (
        outcome.flags
        or source != "en"
        or target not in _WORDS
        or not _has_changed(text, outcome.text, target)
    ):
        return outcome
    for plainer in dict.fromkeys([_with_times_in_digits(text), _in_digits(text)]):
        other = yield from translate(replace(sentence, text=plainer))
        if not (other.flags or _has_changed(text, other.text, target)):
            return other
    return replace(outcome, flags=(flags.UNIT,))


def _has_changed(source: str, output: str, language: str) -> bool:
    if not (wanted := _counts(_THE_TWO.sub("", _with_times_in_digits(source)), "en")):
        return False
    written = _counts(output, language)
    lost, gained = wanted - written, written - wanted
    if _FREQUENCY.search(source) and lost.keys() - {(1, True)}:  # "once a day" is rightly "daily"
        return True
    # Elsewhere a number has many right translations, so another must have taken its place.
    new = {number for number, _ in gained if number > 1} - {number for number, _ in wanted}
    if _MEANS_TWO.search(source):
        new.discard(2)
    return bool(new) and any(
        number == 1 or not _pattern(language, number).search(output) for number, _ in lost
    )


def _with_times_in_digits(text: str) -> str:
    return str(_ONCE_OR_TWICE.sub(lambda match: "1 time" if match[1] else f"{match.lastindex} times", text))


def _in_digits(text: str) -> str:
    def digits(match: regex.Match[str]) -> str:
        return match[0].replace(match["number"], str(_value(match, "en")), 1)

    return str(_count_pattern("en").sub(digits, _with_times_in_digits(text)))


def _counts(text: str, language: str) -> Counter[Count]:
    matches = _count_pattern(language).finditer(text)
    return Counter((_value(match, language), bool(match["times"])) for match in matches)


def _value(match: regex.Match[str], language: str) -> int:
    if match["number"].isdecimal():
        return int(match["number"])
    words = _WORDS[language].split()
    return next(
        value for value, word in enumerate(words, 1) if regex.fullmatch(f"(?i:{word})", match["number"])
    )


@cache
def _count_pattern(language: str) -> regex.Pattern[str]:
    *numbers, times = _WORDS[language].split()
    return regex.compile(
        rf"(?i)(?<!\w|\d[.,:]|ty-)(?P<number>1[0-2]|[1-9]|{'|'.join(numbers)})"
        rf"(?P<times>[\ -]?(?:{times}|[x×]))?(?!\w|[.,:]\d)"
    )


@cache
def _pattern(language: str, number: int) -> regex.Pattern[str]:
    """A number in any form, as at the start of "zweijährig"."""
    word = _WORDS[language].split()[number - 1]
    return regex.compile(rf"(?i)\b(?:{number}|{word})")
