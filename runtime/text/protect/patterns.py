"""Patterns of text that must come out byte for byte.

Each takes linear time: it starts only at the edge of a run, or its repeats are possessive or bounded.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

import regex

from seqedge.runtime.text.scripts import UNSPACED, WORD_CHARACTER


class Kind(Enum):
    OPAQUE = auto()  # a word of the sentence, which the model never sees
    NAME = auto()  # the model may see it, as long as it copies it
    ORDERED = auto()  # a placeholder that is filled by position
    UNSPELLABLE = auto()  # a word or symbol that the vocabulary lacks
    DECORATION = auto()  # no part of the sentence's grammar


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    kind: Kind


_W = WORD_CHARACTER
_START, _END = f"(?<!{_W})", f"(?!{_W})"


def _nested_braces(depth: int) -> str:
    inner = f"|{_nested_braces(depth - 1)}" if depth > 1 else ""
    return rf"\{{(?:[^{{}}\n]++{inner})*+\}}"


_CODE = r"(?<!`)(?P<fence>`{1,3})(?!`)(?:[^`\n]++|(?!(?P=fence)(?!`))`++){1,50}+(?P=fence)"
_TEMPLATE = "|".join(
    [
        rf"[$#%@]?{_nested_braces(6)}",
        r"<%[^<>\n]++>|<\?[^<>\n]++>|<!--[^<>\n]++>|\[\[[^\[\]\n]++\]\]",
        r"\$t?\([^()\n]++\)|%[A-Za-z_]\w{1,60}+%(?![A-Za-z])",
        rf"{_START}\$[A-Za-z_]{_W}*+\$?",
    ]
)
_CONVERSION = (
    r"[\-+#0']{0,5}(?:\d{1,4}|\*)?(?:\.(?:\d{1,4}|\*))?(?:(?:hh?|ll?|[Lzjtq])(?=[diouxXeEfgGs]))?[A-Za-z@]"
)
_NAMED_PRINTF = rf"%(?:\d{{1,3}}\$|\([^()\n]{{1,100}}+\)|<\w{{1,100}}+>){_CONVERSION}|%%"
# Not "50%off" or "10%ig".
_PRINTF = rf"(?<!\d)%{_CONVERSION}|%{_CONVERSION}(?!\p{{L}})"

# An address ends at a space, a quote, or where Chinese or Japanese prose takes over without a space.
_ADDRESS_CHARACTER = (
    rf"(?:[^\s<>\"“”„«»`()\[\]。，、；：！？（）「」『』{UNSPACED}]|(?<![A-Za-z0-9])[{UNSPACED}])"
)
_BRACKETED = r"\([^\s()]*+\)|\[[^\s\[\]]*+\]"
_TAIL = rf"(?:(?:{_ADDRESS_CHARACTER}|{_BRACKETED})+(?<![.,;:!?'’…*]))"
_URL = rf"(?<![A-Za-z0-9])(?:[A-Za-z][A-Za-z0-9+]{{1,20}}+://|(?i:www\.)|mailto:|tel:|urn:|doi:|data:(?=\w++/)){_TAIL}"
_HOST = rf"[{_W}\-]++(?:\.[{_W}\-]++)"
_EMAIL = rf"(?<!{_W}|[.%+\-]|{_W}')(?:[{_W}.%+\-]++|(?<={_W})')++@{_HOST}*+(?::[\w~/]{_TAIL})?"

_FOLDER = r"[^\s\\/:*?\"<>|,;!]"
# The rest of a folder name such as "Program Files (x86)", but not the prose between two paths.
_MORE_WORDS = rf"(?:(?<!\.\w{{0,4}})(?:(?:\ {_FOLDER}++){{0,2}}\ (?=[\p{{Lu}}\d(])|\ ){_FOLDER}++)"
_WINDOWS_PATH = (
    rf"(?:{_START}[A-Za-z]:|(?<!\\)\\|%\w{{1,60}}+%|(?<!\S)\.\.?"
    # Not "one\ntwo", which holds an escape.
    rf"|(?<!{_W}|[.\-])[{_W}.\-]++(?=\\[^ntru]|(?:\\\w++){{1,8}}+\.[a-z]{{1,4}}{_END}))\\{{1,2}}"
    rf"(?:{_FOLDER}++{_MORE_WORDS}?\\{{1,2}})*+(?:{_FOLDER}+(?<![.)'’”]))?"
)
_SEGMENT = rf"[{_W}.\-@+~*]"
_UNIX_PATH = (
    rf"(?<!{_SEGMENT}|[/<])(?:(?:~{_W}*+|\.\.?|\${_W}++|[A-Za-z]:(?=/))?/(?=[\p{{L}}._{{$])"
    # A relative path needs more than "and/or" has: a second slash, an extension or a leading dot.
    rf"|(?=\.|[a-z_]{_SEGMENT}*+/{_SEGMENT}++/|(?:{_SEGMENT}++/){{1,8}}+{_SEGMENT}+?\.[a-z]{{1,5}}{_END})"
    rf"{_SEGMENT}++/){_TAIL}"
)

_HTML_NAMES = "a|b|i|u|p|s|em|strong|span|div|li|ul|ol|h[1-6]|font|code|small|sub|sup|td|tr|th|br|hr"
_ATTRIBUTES = r"(?:\s[^<>\n]*+)?"
_LAYOUT_TAG = rf"(?<=\S)</[\w:.\-]{{1,60}}+>|<(?i:{_HTML_NAMES}){_ATTRIBUTES}/?>(?=\S)|<(?i:br|hr)\ ?/?>"
_TAG = r"</?[\w|][\w|:.@\-]*+(?:\ [\w\ \-]{0,40}+(?<!\ )|\ [\w:\-]++=[^<>\n]*+)?\ ?/?(?<!\ )>"
_ENTITY = r"&(?:[A-Za-z][A-Za-z0-9]{1,30}+|\#x?[0-9A-Fa-f]{1,8}+);"
_EMOJI = (
    r"(?:[\p{Extended_Pictographic}--[©®™]]|\p{Regional_Indicator}|\p{Emoji_Modifier}|[©®™]\ufe0f|[\#*0-9]\ufe0f?\u20e3)"
    r"(?:[\ufe0e\ufe0f\p{Emoji_Modifier}\U000e0020-\U000e007f]|\u200d\p{Extended_Pictographic}?)*+"
    rf"|(?<!\S)(?:[:;]-?[()DPp]|<3|\^_?\^|:[a-z+][a-z0-9_+\-]{{1,40}}+:){_END}"
)
_CONTROL = (
    r"\x1b\[[0-9;]*+[A-Za-z]|\\[ntr]|\\u[0-9A-Fa-f]{4}"
    r"|[[\p{Cc}\p{Co}\p{Noncharacter_Code_Point}\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff\ufffc\ufffd]--[\s\x1c-\x1f]]"
)

_HEX = "[0-9A-Fa-f]"
_CALL = r"(?:\((?!e?s\)|e?n\)|e\))[^\s()]*+\))"
_OPAQUE_IDENTIFIER = "|".join(
    [
        rf"{_START}{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}{_END}",
        rf"(?<![\w:]){_HEX}{{1,4}}+(?:(?::{_HEX}{{1,4}}+){{5,7}}+|(?::{_HEX}{{1,4}}+){{0,6}}+:(?::{_HEX}{{1,4}}+){{1,6}}+){_END}",
        rf"(?<![\w.])\d{{1,3}}+(?:\.\d{{1,3}}+){{3}}[:/]\d{{1,5}}{_END}",
        rf"{_START}\d{{4}}-\d\d-\d\dT\d\d:\d\d(?::\d\d(?:\.\d++)?)?(?:Z|[+\-]\d\d:?\d\d)?",
        rf"(?<![\w\-])[A-Za-z_]\w++={_TAIL}|(?<![^\s(])(?::[a-z_]{{2}}\w*+)",
        rf"(?<!{_W}|[@#])(?:@{_W}++(?:[.\-/]{_W}++)*+|\#{_W}*?[\p{{L}}_]{_W}*+|\#[{UNSPACED}]{{1,20}}+\#)",
        rf"(?<![^\s(\[\"'“‘])(?:--[a-z][\w\-]*+(?:={_TAIL})?|-[A-Za-z]{_END})",
        r"(?<![^\s(\[\"'“‘])(?:\*\.\w++|\.[A-Za-z]{2}[\w\-]*+(?:\.\w++)*+)",
        # No word is this long.
        rf"{_START}{_W}{{64,}}+",
    ]
)
_LINK = r"(?:\.|::|->)"
# snake_case, a.dotted.name or example.org/page, a::b, and f(x).
_CODE_NAME = (
    rf"(?<!{_W}|{_W}(?:-|{_LINK}))(?={_W})"
    rf"(?=(?:{_W}++(?:-|{_LINK})){{0,8}}?(?:{_W}*?_|{_W}++(?:::|->){_W}|{_W}++\(\)|(?:{_W}{{2,}}+|\d)\.(?:[a-z]{{2}}|[ch]{_END})|[a-z]\.[a-z]{{3}}))"
    rf"{_W}++(?:(?:-|{_LINK}){_W}++)*+(?:(?::\d++)?/{_TAIL}|:\d++)?{_CALL}?"
)
_CAMEL_CASE = rf"{_START}(?!Ma?c[A-Z][a-z]++{_END})(?:[a-z]++[A-Z]|[A-Z][a-z]++[A-Z][a-z]){_W}*+"
_LANGUAGE = rf"{_START}[A-Z](?:\+\+|\#){_END}"

_PART = rf"(?:[A-Za-z]*+[0-9][A-Za-z0-9]*+|[A-Z]++){_END}"
_CHAIN = rf"{_START}{_PART}(?:[.\-]{_PART})*+|{_START}[a-z]++(?:-[a-z]++){{1,3}}-[0-9]++(?![\w\-]|[.,]\d)"
_DIGIT_GROUPS = r"(?<![\w.,:+\-])(?:\+|\((?=\d{2,5}\)))?\d++(?:(?:\)?[\ \-]|\ \()\d++(?!\w|[.,:]\d))++"

_PATTERNS = [
    (_CODE, Kind.OPAQUE),
    (_URL, Kind.OPAQUE),
    (_EMAIL, Kind.OPAQUE),
    (_WINDOWS_PATH, Kind.OPAQUE),
    (_UNIX_PATH, Kind.OPAQUE),
    (r"\{(?:[:!][^{}\s]{1,20}+)?\}(?!\})", Kind.ORDERED),
    (_TEMPLATE, Kind.OPAQUE),
    (_NAMED_PRINTF, Kind.OPAQUE),
    (_PRINTF, Kind.ORDERED),
    (r"(?<!\d)%\d{1,2}+", Kind.OPAQUE),
    (_LAYOUT_TAG, Kind.DECORATION),
    (_TAG, Kind.OPAQUE),
    (_ENTITY, Kind.OPAQUE),
    (_EMOJI, Kind.DECORATION),
    (_CONTROL, Kind.DECORATION),
    (_OPAQUE_IDENTIFIER, Kind.OPAQUE),
    (_CODE_NAME, Kind.NAME),
    (_CAMEL_CASE, Kind.NAME),
    (_LANGUAGE, Kind.NAME),
]
_CERTAIN = regex.compile("|".join(f"(?P<p{i}>{p})" for i, (p, _) in enumerate(_PATTERNS)), regex.V1)
# Every match of the above holds one of these. Most prose holds none, and this search is ten times as fast.
_HINT = regex.compile(
    r"[^\p{L}\p{M}\d\ .,;:!?'\"“”‘’()–—\-]|[.:;][^\s\"”’]|\(\)"
    r"|(?<!\w)-[\w\-]|[a-z][A-Z]|\b\w{64}|-\w{4}-\w{4}-|[ℹ\u20e3]"
)
_GROUPED, _CHAINED = regex.compile(_DIGIT_GROUPS, regex.V1), regex.compile(_CHAIN, regex.V1)

# 5th, 1980s, 10km, 3.5bn, 5-6pm, 1990-2000, 1 000 000: the target language may write these in its own way.
_ORDINARY_NUMBER = regex.compile(
    r"(?!0\d\d)\d{1,6}(?:\.\d{1,6})?(?:-\d{1,4}(?:\.\d{1,3})?)?(?:[a-z]{1,8}|h\d\d|ST|ND|RD|TH|S|AM|PM)?"
    r"|\d{1,3}(?:[\ .]\d{3})++|\d\d?\.\d\d?\.\d{4}"
)
_NUMBER_SO_FAR = regex.compile(r"(?<=\d[,\s'])")
_DIGITS_AND_UNIT = regex.compile(r"\d{3}(?:[.\-]\d{1,6})?[a-z]{0,6}")
_PHONE_DIGITS = 7


def find_spans(text: str) -> Iterator[Span]:
    """Protected spans from left to right, none overlapping."""
    done = 0
    for match in _CERTAIN.finditer(text) if _HINT.search(text) else ():
        yield from _numbers_and_codes(text, done, match.start())
        yield Span(*match.span(), _PATTERNS[int(str(match.lastgroup)[1:])][1])
        done = match.end()
    yield from _numbers_and_codes(text, done, len(text))


def _numbers_and_codes(text: str, start: int, end: int) -> Iterator[Span]:
    piece, done = text[start:end], 0
    if not any(map(str.isdigit, piece)):
        return
    for match in _GROUPED.finditer(piece):
        if sum(map(str.isdigit, match[0])) >= _PHONE_DIGITS and not _ORDINARY_NUMBER.fullmatch(match[0]):
            yield from _codes(piece[done : match.start()], start + done)
            yield Span(start + match.start(), start + match.end(), Kind.NAME)
            done = match.end()
    yield from _codes(piece[done:], start + done)


def _codes(piece: str, offset: int) -> Iterator[Span]:
    for match in _CHAINED.finditer(piece):
        # The "000" of "1,000" has leading zeros, but is no code.
        is_continuation = _NUMBER_SO_FAR.match(piece, match.start()) and _DIGITS_AND_UNIT.fullmatch(match[0])
        if (
            any(map(str.isdigit, match[0]))
            and not is_continuation
            and not _ORDINARY_NUMBER.fullmatch(match[0])
        ):
            yield Span(offset + match.start(), offset + match.end(), Kind.NAME)
