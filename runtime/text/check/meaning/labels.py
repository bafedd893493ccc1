"""Labels that give a model nothing to go on: codes such as IT, the names of days and months, and titles.

Alone, "US" reads as a pronoun and "Wed" as a verb. Codes are kept, and calendar names come from CLDR.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import regex

from seqedge.runtime.languages.libraries import known_locale
from seqedge.runtime.models.protocol import BareModel
from seqedge.runtime.text.batching import Step
from seqedge.runtime.text.check import flags
from seqedge.runtime.text.check.frames import Frame
from seqedge.runtime.text.check.outcome import Outcome
from seqedge.runtime.text.check.tries import Tries
from seqedge.runtime.text.protect.sentence import Sentence

_LONGEST = 80  # characters of a label
_CODE = regex.compile(r"[\s(]*+([A-Z]{2})[\s):]*+")
# English words that buttons and captions show alone, in capitals.
_WORDS = frozenset("NO ON GO UP OK OR TO BY HI OH AH IF OF WE HE".split())  # noqa: SIM905
_NAME = regex.compile(r"\p{L}[\p{L}\p{M}]*+(?:-feira)?\.?")  # Portuguese has segunda-feira
_ONLY_NAMES = regex.compile(rf"[\s(]*+(?:{_NAME.pattern}[\s,/&–—-]*+)++[\s):]*+")
_SERIES = 3  # other labels of one kind, among which a doubtful one is of that kind too
# Short English names that are days inside a sentence too: "Open Mon-Fri", "on Wed", "Thu 5".
_WEEK = {day[:3]: day for day in "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()}  # noqa: SIM905
_ENGLISH_NAMES = (
    *_WEEK.values(),
    *"January February March April May June July August September October November December".split(),  # noqa: SIM905
)
_LONGER = {"tues": "tue", "weds": "wed", "thur": "thu", "thurs": "thu", "sept": "sep"}  # than CLDR's
# Sun and Sat are words too, as in "on Sun loungers" and "on Sat phones".
_NO_NOUN = r"(?!\ (?!(?:at|from|to|and|or|in|for|with|only|morning|afternoon|evening|night)\b)\p{L})"
_DAY = f"(?:{'|'.join(_WEEK)})"
_DAYS = regex.compile(
    rf"\b(?:{_DAY}(?:(?:\ ?[-–—/&]\ ?|,\ ){_DAY})++|(?<=\b(?:on|every|until)\ )"
    rf"(?:(?!Sun|Sat){_DAY}(?!\ \p{{Lu}})|{_DAY}{_NO_NOUN})"
    rf"|(?!Sun|Sat){_DAY}(?=,?\ \d)|{_DAY}(?=\ (?:to|and|or)\ {_DAY}\b)"
    rf"|(?<=\b{_DAY}\ (?:to|and|or)\ ){_DAY})\b"
)
_TITLE = regex.compile(r"\s*+(?:Mrs?|Ms|Mx)\.?\s*+")
_BEFORE_A_NAME = Frame("{text} {label}", r"(\S+)\s+{label}\.?")


class Labels:
    """Those of one text or one document, whose other `texts` tell the "Sun" of a week from the star."""

    def __init__(self, source: str | None, target: str | None, texts: Iterable[str] = ()) -> None:
        self._source, self._target = source, target
        short = {text for text in texts if len(text) <= _LONGEST}
        self._names = {_key(text.strip()) for text in short if _NAME.fullmatch(text.strip())}
        codes = {code[1] for text in short if (code := _CODE.fullmatch(text))}
        self._has_codes = len(codes - _WORDS) >= _SERIES

    def known(self, text: str) -> str | None:
        """The translation of a label that needs no model."""
        if len(text) > _LONGEST:
            return None
        if _ONLY_NAMES.fullmatch(text) and (translation := self._from_cldr(text)):
            return translation
        code = _CODE.fullmatch(text) if self._source == "en" else None
        return text if code and (self._has_codes or code[1] not in _WORDS) else None

    def _from_cldr(self, text: str) -> str | None:
        words = _NAME.findall(text)
        if not (self._source and self._target):
            return None
        keys = set(map(_key, words))
        if self._source == "en" and not all(map(_begins_english_name, keys)):  # spares loading CLDR
            return None
        if not (source := known_locale(self._source)):
            return None
        lists = {kind: list(map(_key, names)) for kind, names in source.calendar.items()}
        # "May" is in two lists, and belongs to the one that the other labels are from.
        members = Counter(
            {kind: len((keys | self._names) & {*own}) for kind, own in lists.items() if keys <= {*own}}
        )
        if not members or not (target := known_locale(self._target)):
            return None
        [(kind, count)] = members.most_common(1)
        if count <= _SERIES and not self._is_plain(words, kind):
            return None

        def translated(word: regex.Match[str]) -> str:
            name = target.calendar[kind][lists[kind].index(_key(word[0]))]
            has_stop = word[0].endswith(".") and kind.endswith("wide")
            return (name.upper() if word[0].isupper() else name) + "." * has_stop

        return str(_NAME.sub(translated, text))

    def _is_plain(self, words: Collection[str], kind: str) -> bool:
        """Whether the words need no others to be calendar names. "mar" is Spanish for the sea too."""
        if self._source != "en" or kind.endswith("short") or not all(word[0].isupper() for word in words):
            return False
        is_acronym = all(word.isupper() for word in words) and not kind.endswith("wide")  # SAT, DEC
        return len(words) > 1 or not (is_acronym or list(map(_key, words)) == ["sun"])


def with_days_spelt_out(
    model: BareModel, translate: Callable[[Sentence], Step[Outcome]], sentence: Sentence
) -> Step[Outcome]:
    """Models know "Wednesday", and copy or mistake "Wed"."""

    def spelt_out(days: regex.Match[str]) -> str:
        return str(regex.sub(_DAY, lambda day: _WEEK[day[0]], days[0]))

    text = _DAYS.sub(spelt_out, sentence.text) if model.source == "en" else sentence.text
    outcome = yield from translate(replace(sentence, text=text))
    return replace(outcome, text=sentence.text) if outcome.text == text else outcome


def is_title(model: BareModel, text: str) -> bool:
    return model.source == "en" and _TITLE.fullmatch(text) is not None


def as_title(tries: Tries, sentence: Sentence) -> Step[Outcome]:
    """Translates "Mr" before a name. Alone, it opens a speech in parliament, and gains further words."""
    text = sentence.text
    outcome = yield from tries.once(replace(sentence, text=text.strip()), frame=_BEFORE_A_NAME)
    if outcome.flags:
        return outcome.given_up(text, flags.INVENTED)
    return replace(outcome, text=text.replace(text.strip(), outcome.text))


def _key(name: str) -> str:
    key = name.casefold().removesuffix(".")
    return _LONGER.get(key, key)


def _begins_english_name(key: str) -> bool:
    return any(name.lower().startswith(key) for name in _ENGLISH_NAMES)
