"""Whether a translation kept its source's numbers, in whatever format."""

import unicodedata
from collections import Counter
from itertools import pairwise

import regex

from seqedge.runtime.text.pattern_table import PARTS

NUMBER = PARTS["NUMBER"]

# A number's sign, and the ways in which a translation may write it. A miss only costs a stand-in.
_SIGNS = {
    "$": regex.compile(r"(?i)\$|d[oó]l+ar|usd|доллар|[美澳加港]元|ドル|달러"),
    "€": regex.compile(r"(?i)€|eur|евро|欧元|ユーロ|유로"),
    "£": regex.compile(r"(?i)£|pound|pfund|pond|livre|libra|lir[ae]|sterlin|gbp|фунт|镑|ポンド|파운드"),
    "%": regex.compile(r"(?i)[%％]|cent|zent|cient|sut[ăe]|цент|百分|퍼센트"),
    "-": regex.compile(r"(?i)[-−–]|minus|moins|menos|минус|[负零]"),
}
_NUMBER = regex.compile(NUMBER)
_GROUP = regex.compile(r"\d++")
_DIGIT = regex.compile(r"\d")
_NUMERAL = regex.compile(r"\p{N}")  # ½ too
# Burmese typists use the digits 0 and 4 for the letters that look the same.
_DIGIT_AS_LETTER = regex.compile(r"(?<![\d.,])(?:၀(?![\d.,])|၄(?=င))")
_THOUSANDS = regex.compile(r"(?<!\d)\d{1,3}+(?:[,.'’\s]\d{3}(?!\d))++")
_DECIMAL = regex.compile(r"(?<![\d.,])(\d++)[.,](\d++)(?![.,]?\d)")
_THOUSANDS_AND_DECIMAL = regex.compile(r"\d++(?:(?:,\d++)++\.|(?:\.\d++)++,)\d++")
_FULL_HOUR = regex.compile(r"(?<=(?<![\d.,])\d\d?)[:.]00(?!\d)")
_AFTERNOON = regex.compile(
    r"(?i)(?<![\d.,:])(0?[1-9]|1[01])(?:[.:]\d\d)?(?=(?:\ ?(?:-|–|to|and)\ ?[\d.:]{1,5})?\ ?p\.?m\b)"
)
# Chinese, Japanese and Korean number their months, and count in ten thousands.
_MONTH = regex.compile(r"(?<!\d)\d\d?\s?[月월]")
_PER_100 = regex.compile(r"p\.\s100\b")
_ROMAN_ORDINAL = regex.compile(
    r"\b[IVX]{1,6}(?=e\ siècle|ème\b|-lea\b|\ secolo)|(?<=siglo\ |século\ )[IVX]{1,6}\b"
)
_ROMAN = {"I": 1, "V": 5, "X": 10}
_MYRIAD = regex.compile(r"\d\s?[十百千万萬亿億兆십백천만억조]")
_ENGLISH_NUMBER_WORD = regex.compile(
    r"(?i)\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twel|thir|fif|twent|fort"
    r"|hundred|thousand|[mb]illion|dozen|half|quarter|first|second|once|twice|doubl|tripl|decade|centur"
    r"|noon|midnight|midday|hour|nint|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)|(?-i:\b[IVX]+\b)"
)
_ENGLISH_COUNT_WORD = regex.compile(
    r"(?i)\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty|forty|fifty"
    r"|sixty|seventy|eighty|ninety|(?:hundred|thousand|[mb]illion|dozen)s?|half|quarter|few|several|couple"
    r"|(?:an?|per)(?=\ (?:square\ )?(?:mile|foot|inch|yard|pound|ounce|gallon|pint|acre))"
    r"|miles|inches|ounces|gallons|pints|acres)\b"
)


def lost_numbers(source: str, output: str) -> set[str]:
    """The source's numbers, as `NUMBER` finds them, whose digits or sign the output lacks."""
    numbers = _NUMBER.findall(source)
    if not numbers:
        return set()
    output = _in_digits(output)
    groups = _lost_groups(_plain(source), _twelve_hour(_ascii(output), source))
    lost = {number for number in numbers if groups & _groups(_join_thousands(_ascii(number))).keys()}
    lost |= {number for number in numbers if _lost_its_decimal_mark(number, output)}
    # "10 000" is one number to a reader, but two to the pattern.
    if groups and not lost:
        return set(numbers)
    signs = {sign for sign, written in _SIGNS.items() if sign in source and not written.search(output)}
    return lost | {number for number in numbers if not signs.isdisjoint(number)}


def invents_number(source: str, output: str, language: str | None) -> bool:
    """Only English number words are known, so only an English source shows that a number is new."""
    if language != "en" or not _GROUP.search(output) or _MYRIAD.search(output):
        return False
    wanted, written = _ascii(source), _twelve_hour(_plain(_PER_100.sub("%", output)), source)
    new = _groups(_join_thousands(written)) - _groups(_join_thousands(wanted))
    new.pop("0", None)
    return bool(new) and bool(_groups(written) - _groups(wanted)) and not _ENGLISH_NUMBER_WORD.search(source)


def may_hold_a_number(text: str, language: str | None) -> bool:
    return bool(_NUMERAL.search(text) or (language == "en" and _ENGLISH_COUNT_WORD.search(text)))


def names_money(sign: str, text: str) -> bool:
    return _SIGNS[sign].search(text) is not None


def _lost_its_decimal_mark(number: str, output: str) -> bool:
    """As 1,200.50 has in 1,200,50, where one mark stands for both."""
    if not (found := _THOUSANDS_AND_DECIMAL.search(number)):
        return False
    groups = _GROUP.findall(found[0])
    return any(regex.search(rf"(?<!\d){regex.escape(mark.join(groups))}(?!\d)", output) for mark in ".,")


def _lost_groups(source: str, output: str) -> set[str]:
    if _MYRIAD.search(source) or _MYRIAD.search(output):
        digits = "".join(_GROUP.findall(output))
        return {group for group in _groups(_join_thousands(source)) if group.strip("0") not in digits}
    wanted, written = _join_thousands(source), _join_thousands(output)
    # The "5 100" of an output may be two numbers.
    lost = set(_groups(wanted) - _groups(written)) & set(_groups(wanted) - _groups(output))
    for whole, fraction in _DECIMAL.findall(wanted):
        if not regex.search(rf"(?<!\d)0*{whole.lstrip('0')}\D{{1,3}}{fraction}(?!\d)", written):
            lost.add(whole.lstrip("0") or "0")
    return lost


def _twelve_hour(output: str, source: str) -> str:
    """The output with "17 Uhr" read as the source's "5 p.m.": the one change of digits that is right."""
    for hour in _AFTERNOON.findall(source):
        if _groups(output)[later := str(int(hour) + 12)] > _groups(source)[later]:
            output = regex.sub(rf"(?<![\d.,:]){later}(?!\d)", hour, output, count=1)
    return output


def _in_digits(output: str) -> str:
    """With 19 for the "XIXe" of a century, and % for the "p. 100" of Canadian French."""

    def value(match: regex.Match[str]) -> str:
        figures = [_ROMAN[letter] for letter in match[0]]
        return str(sum(-own if own < following else own for own, following in pairwise([*figures, 0])))

    return _ROMAN_ORDINAL.sub(value, _PER_100.sub("%", output))


def _plain(text: str) -> str:
    return _ascii(_FULL_HOUR.sub("", _MONTH.sub(" ", text)))


def _ascii(text: str) -> str:
    if text.isascii():
        return text
    return _DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0], 0)), _DIGIT_AS_LETTER.sub("", text))


def _join_thousands(text: str) -> str:
    return _THOUSANDS.sub(lambda number: "".join(_GROUP.findall(number[0])), text)


def _groups(text: str) -> Counter[str]:
    return Counter(group.lstrip("0") or "0" for group in _GROUP.findall(text))
