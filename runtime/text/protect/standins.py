"""Stand-ins that a model copies, in place of the spans that it must not touch."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, count

import regex

from seqedge.runtime.results import Markup
from seqedge.runtime.text.check.numbers import NUMBER
from seqedge.runtime.text.pattern_table import PARTS
from seqedge.runtime.text.protect.patterns import Kind
from seqedge.runtime.text.protect.protection import Kept
from seqedge.runtime.text.protect.sentence import SLOT, SLOTS, Sentence
from seqedge.runtime.text.scripts import WORD_CHARACTER

# Spans with no word between them share a stand-in, with any digits that touch them: "%s/%s", "¥3500".
_TOUCHING = r"(?:\d++(?:[.,]\d++)*+)?"
_RUN = rf"(?:(?<![\d.,]){_TOUCHING}|)[{SLOTS}](?:(?:\ ++|[\p{{P}}\p{{S}}\d]*+)[{SLOTS}])*+{_TOUCHING}"
_SPANS_AND_NUMBERS = regex.compile(rf"{_RUN}|(?P<number>{NUMBER})")
_LABEL_LIKE = regex.compile(r"(?<!\w)[A-Z]\d*+(?!\w)")
_COUNT = regex.compile(
    rf"\#|{PARTS['PRINTF_NUMBER']}"
    r"|\{\ ?\w+\ ?(?:,\ ?number\b[^{}]*|:[,_]?d)\}"
    r"|[$%:]?[{(]*\ ?(?:\w+[_.]|\w*[a-z](?=[A-Z]))?"
    r"(?i:count|n|num|number|total|quantity|qty|min|max|length|size|days|hours|minutes|seconds)\ ?[})]*s?"
)
# A placeholder of any name is a count in "{0} files were deleted".
_PLACEHOLDER = regex.compile(r"\{\{?\ ?\w*\ ?\}\}?|" + PARTS["PRINTF_STRING"])
_COUNTED_NOUN = regex.compile(
    r"\ (?!(?:was|is|has|does|gets|needs|seems|says|\w*ss|\w*us|\w*ways)\b)\p{Ll}{2,}s"
    r"\ (?:were|are|have|left|remaining|ago|found|\p{Ll}{3,}ed)\b"
)
# With nothing to count after it, a model finds a noun of its own for a number: "over 14" becomes an age.
_COUNTS_SOMETHING = regex.compile(
    r"\ ?[%\p{Lo}]|[\ \-](?!(?i:to|or|and|but|in|on|at|by|for|if|when|with|than|because|before|after)\b)\w"
    rf"|\ [{SLOTS}]"
)
_ORDINAL_ENDINGS = ("st", "nd", "rd", "th")
_FIRST_COUNT = 14  # models spell out smaller numbers
_DIGITS = regex.compile(r"\d++")
_LONGEST_NAME = 40
_WORD_BEFORE = regex.compile(rf"(?r){WORD_CHARACTER}++", regex.V1)
_WORD_AFTER = regex.compile(rf"{WORD_CHARACTER}++", regex.V1)
_WORD_CHARACTER = regex.compile(WORD_CHARACTER, regex.V1)


@dataclass(frozen=True)
class Style:
    letter: str  # of stand-ins such as X1
    natural: bool = False  # names as they are and counts as numbers: better grammar, but less often copied
    numbers: Collection[str] = ()  # ordinary numbers that need a stand-in too
    given_counts: bool = True  # a count's own sample number, which suits the grammar but may be spelt out


@dataclass(frozen=True)
class _StandIn:
    label: str
    original: str
    word_before: str  # the words that touched it, as in "%dpx"
    word_after: str
    is_ordinal: bool = False  # so the output may add its own ending, as in "14e"


@dataclass(frozen=True)
class Masked:
    text: str
    sentence: Sentence
    letter: str
    stand_ins: tuple[_StandIn, ...]

    def restore(self, output: str) -> str | None:
        """The output with the spans back in, or None unless each came back exactly once."""
        labels = Counter(stand_in.label for stand_in in self.stand_ins)
        known = set(_LABEL_LIKE.findall(self.text))
        invented = any(
            label[0] == self.letter and label not in known for label in _LABEL_LIKE.findall(output)
        )
        if (invented and labels) or SLOT.search(output):
            return None
        places = _find(output, labels, {one.label for one in self.stand_ins if one.is_ordinal})
        if Counter(label for _, label in places) != labels:
            return None
        waiting = defaultdict(list)
        for stand_in in reversed(self.stand_ins):
            waiting[stand_in.label].append(stand_in)
        restored, done = "", 0
        for start, label in places:
            stand_in = waiting[label].pop()
            restored += output[done:start]
            done = start + len(label)
            first, last = (self.sentence.kept.get(stand_in.original[at]) for at in (0, -1))
            if stand_in.word_before and restored.endswith(_touching(stand_in.word_before, first) + " "):
                restored = restored[:-1]
            restored += stand_in.original
            if stand_in.is_ordinal and _ordinal_ending(output, done):
                return None
            if stand_in.word_after and output.startswith(" " + _touching(stand_in.word_after, last), done):
                done += 1
            elif self._is_false_compound(stand_in, output[done : done + 2]):
                restored += " "
                done += 1
        restored += output[done:]
        return restored if self._ordered(restored) == self._ordered(self.sentence.text) else None

    def _is_false_compound(self, stand_in: _StandIn, following: str) -> bool:
        """German makes "X1-Dateien" of "X1 files", which suits a name, but not a count or an address."""
        last = self.sentence.kept.get(stand_in.original[-1])
        is_name = last is not None and (last.kind == Kind.NAME or str(last.value).isalpha())
        is_compound = following[:1] == "-" and following[1:].isalpha()
        return is_compound and not is_name and f"{stand_in.original}-" not in self.sentence.text

    def _ordered(self, text: str) -> list[str]:
        kept = self.sentence.kept
        return [slot for slot in text if slot in kept and kept[slot].kind == Kind.ORDERED]


def runs(text: str, numbers: Collection[str]) -> Iterator[tuple[int, int]]:
    """Where stand-ins would go."""
    return (match.span() for match in _SPANS_AND_NUMBERS.finditer(text) if _is_hidden(match, numbers))


def mask(sentence: Sentence, style: Style) -> Masked:
    text = sentence.text
    stand_ins: list[_StandIn] = []
    written = text + " ".join(_spelling(sentence.kept[slot]) for slot in text if slot in sentence.kept)
    labels = (label for n in count(1) if (label := f"{style.letter}{n}") not in written)
    counts = (str(n) for n in count(_FIRST_COUNT) if str(n) not in written)
    digits = _DIGITS.findall(text)

    def replace(match: regex.Match[str]) -> str:
        if not _is_hidden(match, style.numbers):
            return match[0]
        before = _WORD_BEFORE.match(text, 0, match.start())
        after = _WORD_AFTER.match(text, match.end())
        kept, name = sentence.kept.get(match[0]), None
        taken = [*digits, *(stand_in.label for stand_in in stand_ins)]
        if kept and not before and (ending := _ordinal_ending(text, match.end())):
            # The model must see an ordinal that has the source's ending: "21st" for "{n}st".
            own = _given_number(kept) if style.natural and style.given_counts else None
            first = [int(own)] if own and ending != "th" else []  # French has 1er, but 21e
            choices = chain(first, count(_FIRST_COUNT if style.natural else 2 * _FIRST_COUNT))
            numbers = (str(n) for n in choices if _english_ending(n) == ending)
            number = next(n for n in numbers if n not in taken and n not in written)
            stand_ins.append(_StandIn(number, match[0], "", "", is_ordinal=True))
            return number
        if style.natural and not before and not after:
            if kept and _is_count(kept, text, match.end()):
                given = _given_number(kept) if style.given_counts else None
                name = given if given and given not in taken else next(n for n in counts if n not in taken)
            else:
                name = _name(match[0], sentence.kept)
        stand_ins.append(
            _StandIn(name or next(labels), match[0], before[0] if before else "", after[0] if after else "")
        )
        return " " * bool(before) + stand_ins[-1].label + " " * bool(after)

    masked = _SPANS_AND_NUMBERS.sub(replace, text)
    return Masked(masked, sentence, style.letter, tuple(stand_ins))


def _ordinal_ending(text: str, start: int) -> str | None:
    word = _WORD_AFTER.match(text, start)
    return word[0] if word and word[0] in _ORDINAL_ENDINGS else None


def _english_ending(number: int) -> str:
    return "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")


def _is_hidden(match: regex.Match[str], numbers: Collection[str]) -> bool:
    return match["number"] is None or match[0] in numbers


def _name(run: str, kept: Mapping[str, Kept]) -> str | None:
    if any(kept[slot].kind != Kind.NAME for slot in run if slot in kept):
        return None
    name = "".join(str(kept[character].value) if character in kept else character for character in run)
    return name if len(name) <= _LONGEST_NAME else None


def _find(output: str, labels: Collection[str], ordinals: Collection[str]) -> list[tuple[int, str]]:
    """Where the labels stand as whole words, the longer first where they overlap."""
    places = []
    for label in sorted(labels, key=len, reverse=True):
        start = output.find(label)
        while start >= 0:
            end = start + len(label)
            following = "" if label in ordinals and output[end : end + 1].isalpha() else output[end : end + 1]
            if not _WORD_CHARACTER.search(output[max(start - 1, 0) : start] + following):
                places.append((start, label))
                output = output[:start] + " " * len(label) + output[end:]
            start = output.find(label, start + 1)
    return sorted(places)


def _touching(word: str, kept: Kept | None) -> str:
    """What must be beside a span for the two to be joined again. A tag joins any word; "%d" only its "px"."""
    return "" if kept and kept.kind == Kind.DECORATION else word


def _spelling(kept: Kept) -> str:
    return kept.value.text if isinstance(kept.value, Markup) else kept.value


def _given_number(kept: Kept) -> str | None:
    return (
        str(kept.value.number) if isinstance(kept.value, Markup) and kept.value.number is not None else None
    )


def _is_count(kept: Kept, text: str, end: int) -> bool:
    spelling = _spelling(kept)
    if _given_number(kept):  # the words after it agree with a plural's form
        return text.startswith(" ", end) or bool(_COUNTS_SOMETHING.match(text, end))
    if not spelling[:1].isalpha() and _COUNT.fullmatch(spelling):
        return bool(_COUNTS_SOMETHING.match(text, end))
    return bool(_PLACEHOLDER.fullmatch(spelling) and _COUNTED_NOUN.match(text, end))
