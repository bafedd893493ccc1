"""What the guards need of CLDR: names of units, days and months, plural forms, notation and scripts.

It comes from babel. The small install has an extract in babel's place, a fiftieth of the size, which is
written when its wheel is built. The build runs this file on its own, so it imports nothing of seqedge.
"""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

EXTRACT = Path(__file__).with_name("cldr.zip")

# CLDR has many more, but their names are mostly ordinary words: point, stone, drop, item.
_UNITS = {
    "length": "kilometer meter centimeter millimeter mile yard foot inch nautical-mile",
    "area": "square-kilometer hectare square-meter square-centimeter square-mile acre square-yard "
    "square-foot square-inch",
    "volume": "cubic-meter cubic-centimeter cubic-yard cubic-foot cubic-inch liter deciliter centiliter "
    "milliliter gallon quart pint cup fluid-ounce tablespoon teaspoon",
    "mass": "tonne ton kilogram gram milligram microgram pound ounce",
    "speed": "kilometer-per-hour mile-per-hour knot",
    "temperature": "celsius fahrenheit",
    "angle": "degree",
    "digital": "terabyte gigabyte gigabit megabyte megabit kilobyte kilobit",
    "power": "gigawatt megawatt kilowatt watt horsepower",
    "energy": "kilowatt-hour kilojoule",
    "duration": "year month week day hour minute second millisecond",
}
_SCRIPTS, _REGIONS = "scripts", "regions"  # the extract's members that are no locale


@dataclass(frozen=True)
class LocaleData:
    language: str
    unit_patterns: dict[str, dict[str, dict[str, str]]]  # by unit, length and plural form: "{0} feet"
    plural_forms: list[str]  # of the numbers below 200
    calendar: dict[
        str, list[str]
    ]  # names from Monday or January on, by kind: "days wide", "months abbreviated"
    decimal_mark: str
    group_mark: str
    has_24_hours: bool
    day_periods: dict[str, list[int]]  # the hours of "in the evening"

    def plural_form(self, number: int) -> str:
        """Above a hundred, a form depends on the last two digits."""
        return self.plural_forms[min(number, 100 + number % 100)]


def locale_data(name: str) -> LocaleData | None:
    """For a language's code or en_GB. None for a language that CLDR lacks."""
    if not EXTRACT.exists():
        return _from_babel(name)
    found = _extracted(name)
    return LocaleData(**found) if found else None


@cache
def usual_scripts() -> dict[str, str]:
    """By language, such as Latn for de."""
    return dict(_extracted(_SCRIPTS)) if EXTRACT.exists() else _scripts_from_babel()


@cache
def regional_marks(language: str, region: str) -> tuple[str, str] | None:
    """The decimal mark and the group mark, as for es in MX. None where CLDR lacks the language there."""
    known = _extracted(_REGIONS) if EXTRACT.exists() else _marks_from_babel(language)
    marks = known.get(f"{language}_{region}")
    return (marks[0], marks[1]) if marks else None


def write_extract(file: Path) -> None:
    from zipfile import ZIP_DEFLATED, ZipFile

    from babel.localedata import locale_identifiers

    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        archive.writestr(_SCRIPTS, json.dumps(_scripts_from_babel()))
        archive.writestr(_REGIONS, json.dumps(_marks_from_babel()))
        for name in sorted(locale_identifiers()):
            if ("_" not in name or name == "en_GB") and (data := _from_babel(name)):
                archive.writestr(name, json.dumps(asdict(data), ensure_ascii=False))


def _extracted(member: str) -> Any:
    from zipfile import ZipFile

    with ZipFile(EXTRACT) as archive:
        return json.loads(archive.read(member)) if member in archive.namelist() else None


def _from_babel(name: str) -> LocaleData | None:
    from babel import Locale, localedata

    if not localedata.exists(name):
        return None
    data: Any = localedata.load(name)
    known, locale = localedata.LocaleDataDict(data)["unit_patterns"], Locale(*name.split("_"))
    patterns = {
        unit: {
            length: {
                form: text for form, text in known.get(unit, {}).get(length, {}).items() if form != "per"
            }
            for length in ("long", "short")
        }
        for unit in (f"{kind}-{unit}" for kind, units in _UNITS.items() for unit in units.split())
    }
    calendar = {
        f"{kind} {width}": [name for _, name in sorted(names["stand-alone"][width].items())]
        for kind, names in (("days", locale.days), ("months", locale.months))
        for width in ("wide", "abbreviated", "short")
        if (kind, width) != ("months", "short")
    }
    marks = locale.number_symbols["latn"]
    return LocaleData(
        locale.language,
        patterns,
        list(map(locale.plural_form, range(200))),
        calendar,
        marks["decimal"],
        marks["group"],
        "H" in locale.time_formats["short"].pattern,
        _day_periods(locale),
    )


def _marks_from_babel(language: str | None = None) -> dict[str, tuple[str, str]]:
    """By names such as es_MX, for one language or for all."""
    from babel import Locale, localedata

    found = {}
    for name in sorted(localedata.locale_identifiers()):
        if language in (None, name.partition("_")[0]) and (locale := Locale.parse(name)).territory:
            marks = locale.number_symbols["latn"]
            found[f"{locale.language}_{locale.territory}"] = marks["decimal"], marks["group"]
    return found


def _day_periods(locale: Any) -> dict[str, list[int]]:
    from datetime import time

    from babel.dates import get_period_id

    hours = defaultdict(set)
    for hour, minute in product(range(24), (0, 30)):  # noon and midnight last for a moment
        period = get_period_id(time(hour, minute), locale=locale)
        for context, width in product(("format", "stand-alone"), ("wide", "abbreviated")):
            if name := locale.day_periods.get(context, {}).get(width, {}).get(period):
                hours[name.casefold()].add(hour)
    return {name: sorted(own) for name, own in hours.items()}


def _scripts_from_babel() -> dict[str, str]:
    from babel.core import get_global

    return {
        name: full.split("_")[1] for name, full in get_global("likely_subtags").items() if "_" not in name
    }
