"""Numbers and times whose digits survive a translation, but then mean something else.

To a German reader, 1,250 is a little over one, and the "12 Uhr" that a model makes of "12 a.m." is noon.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import regex

from seqedge.runtime.languages.cldr import LocaleData, regional_marks
from seqedge.runtime.languages.libraries import known_locale
from seqedge.runtime.models.protocol import BareModel
from seqedge.runtime.text.check import flags
from seqedge.runtime.text.check.outcome import Outcome
from seqedge.runtime.text.protect.sentence import SLOTS

# Spanish has a decimal point in Mexico and a comma in Spain, so only a region tells what its 1,250 means.
_EITHER_MARK = {"es"}
_SPACES = " \u00a0\u202f"
_SEPARATED = r"(?<![\w.,:/#])[0-9]++(?:[.,][0-9]++{spaced})++(?![:/]\d)"
_IN_SOURCE = regex.compile(_SEPARATED.format(spaced=""))
_IN_OUTPUT = regex.compile(_SEPARATED.format(spaced=rf"|[{_SPACES}][0-9]{{3}}(?!\d)"))
_SEPARATOR = regex.compile(r"\D")
# What stands before a number that names something, in the languages of most sources.
_NAMES_SOMETHING = regex.compile(
    r"""(?rix) (?: [§¶] | \b(?: versi[oó]n\w* | versão | release | build | firmware | revision | clause | rule
        | (?:sub)?section | sección | seção | sezione | abschnitt | paragra\w+ | art[ií]c\w+ | artikel
        | chapter | kapitel | chapitre | cap[ií]t[uo]lo | (?<!the\ |\ba\ )figure | appendix
        | (?<!\ba\ )(?:table|item|step) | (?:v|ver|sec|art|fig|no|nr)\. ) s? )
    :?\ ?(?:[\d.]++(?:,|\ and|\ or|\ to)\ ){0,5}"""
)
_IN_A_CALL = regex.compile(r"(?r)\p{Ll}[(\[]")  # the commas of rgb(255,255,255) part a list
_AFTER_A_NAME = regex.compile(r"(?r)[\p{Ll},]\ \p{Lu}\p{Ll}\w*\ ")  # as in "on Python 3.100"

_CLOCK = r"(?P<hour>[01]?[0-9])(?:[.:](?P<minute>[0-5][0-9]))?"
_HALF = r"\ ?(?P<half>[ap])(?:\.\ ?m\b|m\b)"
_TIME = regex.compile(
    rf"(?i)(?<![\w.,:$€£]){_CLOCK}(?:{_HALF}"
    r"|(?<!\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w{0,6}\.?\ \d\d?)"  # May 3 - 7 p.m.
    rf"(?=\ ?(?:[-–]|to|and|or|until|till)\ ?(?P<until>1?[0-9])(?:[.:][0-5][0-9])?{_HALF}))"
)
_FIGURE = regex.compile(
    r"(?i)(?<![\w.,:$€£])(?P<hour>[0-2]?[0-9])(?:(?:[.:]|\ ?h\ ?)(?P<minute>[0-5][0-9]))?(?![.,:]?\d)"
    rf"(?:{_HALF})?"
)
_ENGLISH_ORDINAL = regex.compile(rf"[{SLOTS}](?:st|nd|rd|th)\b")  # after a placeholder
_NEAR = 12  # characters between a time and the words for its part of the day
_OTHER_HALF = str.maketrans("apAP", "paPA")
_AS_IN_CLDR = str.maketrans("'şţ", "’șț")


def with_values_kept(model: BareModel, source: str, outcome: Outcome, regions: Mapping[str, str]) -> Outcome:
    """The outcome, with the source's numbers and times written as the target's readers understand them.

    `regions` has those that the user named, by language: MX for es.
    """
    if not outcome.flags and model.target != "en" and _ENGLISH_ORDINAL.search(outcome.text):
        outcome = replace(outcome, flags=(flags.COPIED,))
    has_times = model.source == "en" and _TIME.search(source)
    if outcome.text == source or not (model.source and model.target):
        return outcome
    if not (has_times or _IN_SOURCE.search(source)):
        return outcome
    own, target = known_locale(model.source), known_locale(model.target)
    if not (own and target):
        return outcome
    text = outcome.text
    read, written = _in_region(own, regions.get(model.source)), _in_region(target, regions.get(model.target))
    is_known = model.source in regions or model.source not in _EITHER_MARK
    # A model writes by its language's rules, which may not be those of the region.
    if read and written and is_known and {read.decimal_mark, target.decimal_mark} != {written.decimal_mark}:
        text = _with_separators(source, text, read, written)
    text, are_right = _with_hours(source, text, target) if has_times else (text, True)
    is_flagged = are_right or flags.UNIT in outcome.flags
    return replace(outcome, text=text, flags=outcome.flags if is_flagged else (flags.UNIT, *outcome.flags))


def _in_region(locale: LocaleData, region: str | None) -> LocaleData | None:
    """None for a region whose marks are unknown."""
    if region is None:
        return locale
    marks = regional_marks(locale.language, region)
    return replace(locale, decimal_mark=marks[0], group_mark=marks[1]) if marks else None


def _with_separators(source: str, output: str, own: LocaleData, target: LocaleData) -> str:
    wanted: dict[str, list[list[str]]] = defaultdict(list)  # by digits: the right spellings of each number
    for number in _IN_SOURCE.finditer(source):
        wanted[_SEPARATOR.sub("", number[0])].append(_spellings(number, own, target))
    found = [_SEPARATOR.sub("", number) for number in _IN_OUTPUT.findall(output)]
    turns = {digits: iter(spellings) for digits, spellings in wanted.items()}

    def corrected(number: regex.Match[str]) -> str:
        digits = _SEPARATOR.sub("", number[0])
        choices = wanted.get(digits, [])
        # Of 1.250 and 1,250 in one sentence, only the order tells which is which.
        if choices and (len(choices) == found.count(digits) or choices.count(choices[0]) == len(choices)):
            right = next(turns[digits], choices[0])
            if right and number[0] not in right:
                return right[0]
        return number[0]

    return str(_IN_OUTPUT.sub(corrected, output))


def _spellings(number: regex.Match[str], own: LocaleData, target: LocaleData) -> list[str]:
    """The best first. None for a number such as 2.5, which no reader mistakes, and which may be a version."""
    text, before = number[0], number.string[max(number.start() - 80, 0) : number.start()]
    whole, _, fraction = text.partition(own.decimal_mark)
    groups = _SEPARATOR.split(whole)
    is_grouped = len(groups) > 1 and len(groups[0]) <= 3 and all(len(group) == 3 for group in groups[1:])
    if _IN_A_CALL.match(before):
        return [text]
    if not is_grouped and "," not in text and _NAMES_SOMETHING.match(before):
        return [text]
    if _SEPARATOR.search(fraction):
        return []
    if own.decimal_mark == target.decimal_mark and not is_grouped:
        return [text]
    if not is_grouped and (len(groups) > 1 or len(fraction) != 3 or _AFTER_A_NAME.match(before)):
        return []
    ending = target.decimal_mark + fraction if fraction else ""
    marks = (target.group_mark, own.decimal_mark, *_SPACES)
    return [mark.join(groups) + ending for mark in marks if mark != target.decimal_mark]


@dataclass(frozen=True)
class _Time:
    shown: int  # the hour as the source has it
    hour: int  # of 24
    minute: int

    def may_be(self, figure: regex.Match[str]) -> bool:
        hours = (self.shown, self.hour, self.shown % 12 + 12)
        return int(figure["hour"]) in hours and int(figure["minute"] or 0) == self.minute


def _times(source: str) -> Iterator[_Time]:
    for match in _TIME.finditer(source):
        shown, is_late = int(match["hour"]), match["half"].lower() == "p"
        if match["until"] and shown % 12 > int(match["until"]) % 12:  # from 9 to 5 p.m.
            is_late = not is_late
        if 1 <= shown <= 12:
            yield _Time(shown, shown % 12 + 12 * is_late, int(match["minute"] or 0))


def _with_hours(source: str, output: str, target: LocaleData) -> tuple[str, bool]:
    """The output with a 24-hour time for each that lost its a.m. or p.m., and whether all are right now."""
    times, figures = list(_times(source)), list(_FIGURE.finditer(output))
    edits: dict[int, tuple[int, str]] = {}
    are_right = True
    for time in times:
        alike = [other for other in times if (other.shown, other.minute) == (time.shown, time.minute)]
        own = [figure for figure in figures if time.may_be(figure)]
        if len(own) != len(alike):  # another number has the same digits, so nothing can be replaced
            are_right &= not own or any(_reads_as(figure, time, target) for figure in own)
            continue
        figure = own[next(index for index, other in enumerate(alike) if other is time)]
        if _reads_as(figure, time, target):
            continue
        if figure["half"]:
            edits[figure.start("half")] = figure.end("half"), figure["half"].translate(_OTHER_HALF)
        elif _hours_near(figure, target):
            are_right = False
        elif target.has_24_hours:
            edits[figure.start("hour")] = figure.end("hour"), str(time.hour)
    for start, (end, new) in sorted(edits.items(), reverse=True):
        output = output[:start] + new + output[end:]
    return output, are_right


def _reads_as(figure: regex.Match[str], time: _Time, target: LocaleData) -> bool:
    if figure["half"]:
        return (figure["half"].lower() == "p") == (time.hour >= 12)
    written = int(figure["hour"]) % 24
    if written > 12 or not (hours := _hours_near(figure, target)):
        return written == time.hour
    # People don't keep to CLDR's borders: 5 p.m. is evening to many.
    return any((time.hour + step) % 24 in hours for step in range(-3, 4))


def _hours_near(figure: regex.Match[str], target: LocaleData) -> list[int]:
    """The hours of the part of the day that is named beside the figure, with no other number between them."""
    text = figure.string.translate(_AS_IN_CLDR)
    before, after = text[: figure.start()].casefold(), text[figure.end() :].casefold()
    for name in sorted(target.day_periods, key=len, reverse=True):
        word = rf"(?<!\p{{Ll}}){regex.escape(name)}"
        if regex.match(rf"[^\d,;]{{0,{_NEAR}}}?{word}", after) or regex.search(rf"{word}\ ?\Z", before):
            return target.day_periods[name]
    return []
