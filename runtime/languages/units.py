"""Units of measurement: their names in each language, from CLDR, and where a text mentions them."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import regex

from seqedge.runtime.languages.cldr import LocaleData, locale_data
from seqedge.runtime.languages.libraries import known_locale
from seqedge.runtime.text.scripts import UNSPACED

_SAME = {"mass-ton": "mass-tonne"}  # British English and most translations don't tell them apart
# Everyday spellings that CLDR lacks.
_OTHER_NAMES = {
    "en": {
        "mass-pound": "lbs",
        "mass-kilogram": "kilos|kgs",
        "length-yard": "yds",
        "area-square-foot": "sq feet",
        "speed-kilometer-per-hour": "kph",
        "temperature-celsius": "degrees centigrade",
    },
    "de": {"area-square-meter": "qm", "speed-kilometer-per-hour": "Stundenkilometer"},
    "fr": {"length-mile": "milles", "area-square-mile": "milles carrés", "length-yard": "verges"},
}
_AMBIGUOUS_SYMBOLS = {"in", "c", "t", "s", "d", "w", "y", "a", "j", "pt", "ac", "kn", "am"}
_JOINERS = regex.compile(r"[\s.\-‑]+")
_INNER_STOP = regex.compile(r"\.\ \p{Ll}")  # as in "2 sq. ft. of space"
_ACCENT = regex.compile(r"[\u0300-\u036f]")
_TOKEN = regex.compile(
    rf"[[{UNSPACED}]&&\p{{L}}]|[\p{{L}}\p{{M}}--[{UNSPACED}]]++|[°²³/]|(?<=\p{{L}})[23]\b", regex.V1
)
FRACTION = "[¼-¾⅐-⅞]"
WRITTEN_NUMBER = r"\d{1,3}(?:[\ \u00a0\u202f]\d{3})+(?!\d)|(?:\d+\ )?\d+/\d+|\d+(?:[.,]\d+)*"
_NUMBER_BEFORE = regex.compile(
    rf"(?r)(?<![\w$€£.,])((?:\d+\ ?)?{FRACTION}|{WRITTEN_NUMBER})([\s\-‑]?|\ de\ |\ d['’])"
)
_MOST_TOKENS, _LONGEST_ENDING, _SHORTEST_STEM, _LONGEST_NUMBER = 6, 2, 4, 40


@dataclass(frozen=True)
class Mention:
    unit: str  # CLDR's, such as length-foot
    start: int  # of the unit's name
    end: int
    is_symbol: bool
    number: str | None  # as it is written before the name
    number_start: int

    @property
    def digits(self) -> str | None:
        """The number in no language's format."""
        return self.number and "".join(filter(str.isdigit, self.number))


class UnitNames:
    """One language's names and symbols for units."""

    def __init__(self, locale: LocaleData) -> None:
        self._locale = locale
        self._patterns: dict[str, dict[str, dict[str, str]]] = {}
        self._names: dict[str, tuple[str, bool]] = {}  # a name's key -> its unit, and whether it is a symbol
        self._add(locale)
        if locale.language == "en" and (british := locale_data("en_GB")):
            self._add(british)
        for unit, names in _OTHER_NAMES.get(locale.language, {}).items():
            self._names |= {_key(name): (unit, len(name) <= 3) for name in names.split("|")}
        self._add_squares()
        degrees = [key for key, (unit, _) in self._names.items() if unit == "angle-degree"]
        for scale in ("celsius", "fahrenheit"):
            keys = [
                scale,
                *(degree + ending for degree in degrees for ending in (scale, f"de{scale}", scale[0])),
            ]
            self._names = dict.fromkeys(keys, (f"temperature-{scale}", False)) | self._names
        self._names.setdefault("mph", ("speed-mile-per-hour", True))
        self._names.setdefault("kilo", ("mass-kilogram", False))
        self._names.setdefault("f", ("temperature-fahrenheit", True))
        self._starts = {key[:length] for key in self._names for length in range(1, _SHORTEST_STEM + 1)}

    def _add(self, locale: LocaleData) -> None:
        for length in ("long", "short"):
            for unit, patterns in locale.unit_patterns.items():
                forms = patterns[length]
                self._patterns.setdefault(unit, {}).setdefault(length, forms)
                for key in (
                    {_key(_name_in(pattern)) for pattern in forms.values()} - _AMBIGUOUS_SYMBOLS - {""}
                ):
                    self._names.setdefault(key, (_SAME.get(unit, unit), length == "short"))

    def _add_squares(self) -> None:
        """Each length with each form of the adjective "square" after it, as models get its gender wrong."""
        squares = [unit for unit in self._patterns if unit.startswith("area-square-")]
        names = [
            (unit, _name_in(one).split()) for unit in squares for one in self._patterns[unit]["long"].values()
        ]
        pairs = [(unit, words) for unit, words in names if len(words) == 2 and _key(words[0]) in self._names]
        for unit, (length, _) in pairs:
            for _, (_, adjective) in pairs:
                self._names.setdefault(_key(length + adjective), (unit, False))

    def find(self, text: str) -> Iterator[Mention]:
        """Each name of a unit, the longest first, and each symbol that follows a number."""
        tokens, at = list(_TOKEN.finditer(text)), 0
        while at < len(tokens):
            mention, length = self._longest(text, tokens[at : at + _MOST_TOKENS])
            if mention:
                yield mention
            at += length

    def _longest(self, text: str, tokens: list[regex.Match[str]]) -> tuple[Mention | None, int]:
        start, key, found = tokens[0].start(), "", []
        for count, token in enumerate(tokens, 1):
            if (
                count > 1
                and (gap := text[tokens[count - 2].end() : token.start()])
                and not _JOINERS.fullmatch(gap)
            ):
                break
            key += _key(token[0])
            if key[:_SHORTEST_STEM] not in self._starts:
                break
            if entry := self._entry(key, len(token[0])):
                found.append((entry, count))
        for (unit, is_symbol), count in reversed(found):
            end = tokens[count - 1].end()
            end += bool(is_symbol and _INNER_STOP.match(text, end))
            number = _NUMBER_BEFORE.match(text, max(start - _LONGEST_NUMBER, 0), start)
            # "5m" is as often five million, and "5G" a network.
            is_unclear = number and end - start == 1 and text[start].isalpha() and not number[2]
            if not is_symbol or (number and not (is_unclear and unit != "temperature-fahrenheit")):
                return Mention(
                    unit,
                    start,
                    end,
                    is_symbol,
                    number[1] if number else None,
                    number.start() if number else start,
                ), count
        return None, 1

    def _entry(self, key: str, last_word: int) -> tuple[str, bool] | None:
        """CLDR has one case of each name, so another may have a short ending."""
        if key in self._names or self._locale.language == "en":
            return self._names.get(key)
        stems = (
            key[:-cut]
            for cut in range(1, _LONGEST_ENDING + 1)
            if min(len(key), last_word) - cut >= _SHORTEST_STEM
        )
        return next((entry for stem in stems if (entry := self._names.get(stem)) and not entry[1]), None)

    def stems(self, unit: str) -> set[str]:
        """How the unit's name begins in any case or compound, in small letters."""
        names = (_name_in(pattern).lower() for pattern in self._patterns[unit]["long"].values())
        return {name[:-1] if len(name) > _SHORTEST_STEM + 1 and " " not in name else name for name in names}

    def pattern(self, unit: str, digits: str | None, length: str = "long") -> str | None:
        """Such as "{0} feet", in the plural form that the number takes."""
        forms = self._patterns.get(unit, {}).get(length, {})
        form = self._locale.plural_form(int(digits[-9:]) if digits and digits.isdecimal() else 5)
        return forms.get(form) or forms.get("other")

    def name(self, unit: str, digits: str | None, length: str = "long") -> str | None:
        pattern = self.pattern(unit, digits, length)
        return pattern and _name_in(pattern)


@cache
def unit_names(language: str) -> UnitNames | None:
    """None for a language that CLDR lacks."""
    locale = known_locale(language)
    return UnitNames(locale) if locale else None


def _name_in(pattern: str) -> str:
    """Romanian puts "de" between a large number and its unit."""
    return " ".join(pattern.replace("{0}", " ").split()).removeprefix("de ")


def _key(name: str) -> str:
    """Without case, spaces or accents, and with m2 for m²."""
    name = _JOINERS.sub("", name).casefold()
    return name if name.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", name))
