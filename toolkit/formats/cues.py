"""Cue text, for SubRip and WebVTT alike: sentences are gathered from the cues and spread over them again.

In rolling captions, a cue repeats the last lines of the cue before it. A speaker's name is kept.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import regex

from seqedge.formats import limits
from seqedge.formats.passages.batch import Batch, ends_sentence, runs_on
from seqedge.formats.passages.pieces import (
    Piece,
    Role,
    Tag,
    joined,
    partners,
    plain_text,
    role_of,
    scan,
)
from seqedge.formats.source import LineNumbers, MalformedError, splice
from seqedge.runtime.text.segments import merge_text

_FILLED_LINE = regex.compile(r"(?m)^.*\S")
_MOST_ROWS = 8

_LONGEST_PAUSE = 5.0  # seconds of silence inside a sentence
_LONGEST_SENTENCE = 12  # cues
_UNPUNCTUATED_CUES = 4  # of automatic captions, translated together

_DASH = regex.compile(r"\s*(?:[-–—](?!-|\d)|>>|[♪♫#]+(?=\s)|[♪♫]+)\s*")
_NEW_THOUGHT = regex.compile(r"\s*(?:[(\[]|\p{Lu}[\p{Lu}\d .'-]{1,30}:)")
_ASIDE_END = regex.compile(r"(?r)(?:[)\]:♪♫—]|--)\s*")
# A capital on one of these can't be a name's, so it begins a sentence even where the full stop is missing.
_OPENER = regex.compile(r"(?:And|But|So|We|You|He|She|It|They|This|That|There|What|Why|How|Yes|No|Well|Oh)\b")
_TRAILING_MUSIC = regex.compile(r"(?r)\s*[♪♫]+\s*")
_TRAILING_DOTS = regex.compile(r"(?r)(?:\.\.\.|…)\s*")
_LEADING_DOTS = regex.compile(r"\s*(?:\.\.\.|…)\s*(?=\p{Ll})")
# A word's timing in automatic captions, where the translation has fewer words.
_UNUSED_TIMING = regex.compile(r"(?:<\d[\d:.]*+>)?<c></c>")
_CUE_CHANGE = "\0"  # no decoded text holds it

_NAME_WORD = r"[\p{Lu}\p{Lo}\d#][\w.'’-]*+"
_PARTICLE = r"(?:van|von|der|den|de|del|da|di|du|la|le|al|bin|ter|and|&)"
_LABEL = regex.compile(
    rf"(?P<name>(?:(?=\p{{L}}){_NAME_WORD}(?:,? (?:{_PARTICLE} ){{0,2}}{_NAME_WORD}){{0,4}}"
    r"|\p{Ll}[\w.@-]*+(?: \p{Ll}\w*+)?)"
    r"(?: ?(?:\([^()\n]{1,40}\)|\[[^\[\]\n]{1,40}\]))?)(?: ?:(?: +|$)|： *)"
)
_ORNAMENTS = "-–—> \t"
# English labels that tell the viewer something: who speaks without a name, or what kind of remark follows.
_NO_NAMES = frozenset(
    """man woman boy girl child kid baby narrator announcer reporter interviewer host audience crowd student
    teacher voice all both mother father mom dad driver male female note warning caution tip hint example
    question answer step part chapter lesson rule number first second third next finally remember important
    update summary problem solution reason source translation subtitles subtitle music look listen well so
    yes no okay ok now then one two three i he she we they you it the a this that""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Cue:
    start: int  # of its text, in the file
    end: int
    shown: float  # seconds
    hidden: float
    settings: str = ""  # WebVTT's, which place the cue on the screen
    is_further_line: bool = False  # of the cue before it, which was cut into its lines


def _without_repeats(
    text: str, cues: Sequence[Cue], markup: regex.Pattern[str]
) -> tuple[list[Cue], dict[Cue, Cue]]:
    """The cues to translate, and for each repeated line the one that first showed it.

    A cue that rolls is cut into its lines, so that each line has one translation wherever it is shown.
    """
    lines = [
        [
            replace(
                cue, start=cue.start + line.start(), end=cue.start + line.end(), is_further_line=index > 0
            )
            for index, line in enumerate(_FILLED_LINE.finditer(text[cue.start : cue.end]))
        ]
        for cue in cues
    ]
    words = [[markup.sub("", text[line.start : line.end]).split() for line in cue] for cue in lines]
    repeated = [0, *(_overlap(before, after) for before, after in pairwise(words)), 0]
    # A whole cue that is said again doesn't roll.
    if all(repeated[i] == 0 or words[i] == words[i - 1] for i in range(len(cues))):
        return list(cues), {}
    fresh: list[Cue] = []
    repeats: dict[Cue, Cue] = {}
    for index, cue in enumerate(cues):
        count = repeated[index]
        for line, earlier in zip(lines[index][:count], lines[index - 1][-count:], strict=False):
            repeats[line] = repeats.get(earlier, earlier)
        fresh += lines[index][count:] if count or repeated[index + 1] else [cue]
    return fresh, repeats


def _overlap(before: list[list[str]], after: list[list[str]]) -> int:
    counts = range(min(len(before), len(after), _MOST_ROWS), 0, -1)
    return next((count for count in counts if before[-count:] == after[:count] and all(after[:count])), 0)


@dataclass(frozen=True)
class CueSyntax:
    markup: regex.Pattern[str]
    tag: Callable[[regex.Match[str]], Tag]
    unescape: Callable[[str], str]
    escape: Callable[[str], str]


@dataclass(frozen=True)
class _Line:
    """A line's words, and the tags, dashes and notes that stay at its two ends."""

    head: str
    body: list[Piece]
    tail: str
    style: frozenset[str]
    starts_turn: bool
    speaker: str = ""  # the name that the head ends with

    @property
    def text(self) -> str:
        return plain_text(self.body)


def check_line_lengths(text: str) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > limits.SUBTITLE_LINE:
            raise MalformedError(f"a subtitle line is limited to {limits.SUBTITLE_LINE:,} characters", number)


def translate_cues(text: str, cues: Sequence[Cue], syntax: CueSyntax, batch: Batch) -> str:
    cues = [cue for cue in cues if text[cue.start : cue.end].strip()]
    cues, repeats = _without_repeats(text, cues, syntax.markup)
    numbers = LineNumbers(text)
    names = _names_in(syntax.unescape(syntax.markup.sub("", text[cue.start : cue.end])) for cue in cues)
    lines = [_lines(text[cue.start : cue.end], syntax, names) for cue in cues]
    groups = [
        (group, batch.add(_pieces([lines[index] for index in group]), numbers.at(cues[group[0]].start)))
        for group in _sentences(cues, lines)
    ]
    batch.run()
    translations: dict[Cue, str] = {}
    for group, passage in groups:
        if passage.changed:
            written = joined(passage.result, syntax.escape)
            for index, new in zip(group, written.split(_CUE_CHANGE), strict=True):
                translations[cues[index]] = _UNUSED_TIMING.sub("", new)
    for repeat, first in repeats.items():
        if first in translations:
            written, original = text[repeat.start : repeat.end], text[first.start : first.end]
            same = written == original
            translations[repeat] = (
                translations[first] if same else _restyled(translations[first], written, syntax)
            )
    return splice(text, sorted((cue.start, cue.end, new) for cue, new in translations.items()))


def _restyled(translation: str, repeat: str, syntax: CueSyntax) -> str:
    """A line's translation without its own tags, between those that stand at the ends of its repeat."""
    row = list(scan(repeat, syntax.markup, syntax.tag))
    words = [index for index, piece in enumerate(row) if isinstance(piece, str) and piece.strip()]
    ends = (row[: words[0]], row[words[-1] + 1 :]) if len(words) == 1 else ([], [])
    head, tail = map(joined, ends)
    return f"{head}{syntax.markup.sub('', translation).strip()}{tail}"


def _lines(text: str, syntax: CueSyntax, names: Collection[str]) -> list[_Line]:
    rows = [
        [syntax.unescape(p) if isinstance(p, str) else p for p in scan(row, syntax.markup, syntax.tag)]
        for row in text.split("\n")
    ]
    # A tag stays at the end of a line, unless its other half is among the words.
    at_ends = {piece for row in rows for piece in (*_leading_tags(row), *_leading_tags(row[::-1]))}
    flat = [piece for row in rows for piece in row]
    partner = {flat[index]: flat[other] for index, other in partners(flat).items()}
    fixed = {tag for tag in at_ends if tag not in partner or partner[tag] in at_ends}
    return [_line(row, fixed, partner, syntax, names) for row in rows]


def _leading_tags(row: Sequence[Piece]) -> Iterator[Piece]:
    for piece in row:
        if isinstance(piece, Tag) and piece.role != "word":
            yield piece
        elif isinstance(piece, Tag) or not (piece.isspace() or _DASH.fullmatch(piece)):
            return


def _line(
    row: list[Piece],
    fixed: set[Piece],
    partner: dict[Piece, Piece],
    syntax: CueSyntax,
    names: Collection[str],
) -> _Line:
    def peel(pieces: Sequence[Piece]) -> list[Piece]:
        end = next((i for i, p in enumerate(pieces) if p not in fixed and not _is_ornament(p)), len(pieces))
        return list(pieces[:end])

    head = peel(row)
    tail = peel(row[len(head) :][::-1])[::-1]
    body = row[len(head) : len(row) - len(tail)]
    if body and isinstance(body[0], str) and (dash := _DASH.match(body[0])):
        head.append(dash[0])
        body[0] = body[0][dash.end() :]
    if body and isinstance(body[-1], str) and (music := _TRAILING_MUSIC.match(body[-1])):
        tail.insert(0, music[0])
        body[-1] = body[-1][: music.start()]
    style = frozenset(piece.value for piece in head if isinstance(piece, Tag) and piece.role == "open")
    starts_turn = any(isinstance(piece, str) and piece.strip() for piece in head)
    speaker = ""
    if body and isinstance(body[0], str) and (label := _LABEL.match(body[0])):
        rest = body[0][label.end() :]
        if label["name"] in names:
            speaker = label["name"]
            head.append(label[0])
            body[0] = rest
        elif label["name"][0].isupper() and rest:
            body[:1] = [label["name"], Tag("boundary", label[0][label.end("name") :]), rest]
            starts_turn = True
    # A stray tag must not pair up with one in another cue.
    body = [replace(p, role="boundary") if _is_stray(p, partner) and isinstance(p, Tag) else p for p in body]
    return _Line(
        joined(head, syntax.escape),
        merge_text(body),
        joined(tail, syntax.escape),
        style,
        starts_turn,
        speaker,
    )


def _is_ornament(piece: Piece) -> bool:
    return isinstance(piece, str) and (piece.isspace() or bool(_DASH.fullmatch(piece)))


def _is_stray(piece: Piece, partner: dict[Piece, Piece]) -> bool:
    return role_of(piece) in ("open", "close") and piece not in partner


def _continues(first: _Line, before: _Line, after: _Line) -> bool:
    """Whether one voice carries on from a line to the next. Voices differ by name, colour or italics.

    `first` is the first line of the cue that `before` is in.
    """
    old, new = before.text, after.text
    if (
        not old.strip()
        or not new.strip()
        or after.starts_turn
        or not after.style <= first.style | before.style
    ):
        return False
    if after.speaker not in ("", before.speaker or first.speaker):
        return False
    # Live captions show a line again as it grows.
    return (
        not f"{new} ".startswith(f"{old} ") and not _NEW_THOUGHT.match(new) and not _ASIDE_END.match(old[-8:])
    )


def _sentences(cues: Sequence[Cue], lines: Sequence[list[_Line]]) -> Iterator[list[int]]:
    """The indexes of cues that are translated together."""
    chain: list[int] = []
    for index, cue in enumerate(cues):
        if chain:
            before, after = lines[index - 1], lines[index][0]
            follows = cue.shown > cues[index - 1].shown or cue.is_further_line
            in_turn = follows and cue.shown - cues[index - 1].hidden <= _LONGEST_PAUSE
            unfinished = not ends_sentence(before[-1].text, after.text.lstrip(".… "))
            if not (in_turn and unfinished and _continues(before[0], before[-1], after)):
                yield from _divided(chain, lines)
                chain = []
        chain.append(index)
    if chain:
        yield from _divided(chain, lines)


def _divided(chain: list[int], lines: Sequence[list[_Line]]) -> Iterator[list[int]]:
    """Without a full stop in sight, only a lower-case start shows that a cue carries on."""
    is_punctuated = ends_sentence(lines[chain[-1]][-1].text)
    most = _LONGEST_SENTENCE if is_punctuated else _UNPUNCTUATED_CUES
    is_one_sentence = is_punctuated and len(chain) <= most
    group = chain[:1]
    for index in chain[1:]:
        text = lines[index][0].text.lstrip(".… ")
        if is_one_sentence:
            carries_on = not _OPENER.match(text) or lines[index - 1][-1].text.rstrip().endswith(",")
        else:
            carries_on = runs_on(text) and len(group) < most
        if not carries_on:
            yield group
            group = []
        group.append(index)
    yield group


def _pieces(cues: Sequence[list[_Line]]) -> list[Piece]:
    pieces: list[Piece] = []
    before: _Line | None = None
    first = cues[0][0]
    for cue in cues:
        for line in cue:
            body = list(line.body)
            if before is None:
                pieces.append(Tag("boundary", line.head))
            elif line is cue[0]:
                dots, more_dots = _take_dots(pieces, body)
                pieces.append(Tag("firm_wrap", dots + before.tail + _CUE_CHANGE + line.head + more_dots))
            else:
                between = before.tail + "\n" + line.head
                role: Role = "wrap" if between.isspace() else "firm_wrap"
                pieces.append(Tag(role if _continues(first, before, line) else "boundary", between))
            pieces += body
            before, first = line, cue[0]
    return [*pieces, Tag("boundary", cues[-1][-1].tail)]


def _take_dots(before: list[Piece], after: list[Piece]) -> tuple[str, str]:
    """Removes the dots that only say that a sentence goes on in the next cue."""
    old, new = before[-1], after[0]
    trailing = leading = ""
    if isinstance(old, str) and (match := _TRAILING_DOTS.match(old)):
        before[-1], trailing = old[: match.start()], match[0]
    if isinstance(new, str) and (match := _LEADING_DOTS.match(new)):
        after[0], leading = new[match.end() :], match[0]
    return trailing, leading


def _names_in(cues: Iterable[str]) -> set[str]:
    """The labels that are speakers' names, from the cues' text without its tags."""
    lines = (line.lstrip(_ORNAMENTS) for cue in cues for line in cue.split("\n"))
    counts = Counter(label["name"] for line in lines if (label := _LABEL.match(line)))
    counts = Counter(
        {name: count for name, count in counts.items() if name.split()[0].lower() not in _NO_NAMES}
    )
    # A word in lower case may be the end of a sentence, so it takes more to be a user's name.
    likely = {name: count for name, count in counts.items() if count >= (5 if name[0].islower() else 1)}
    is_dialogue = sum(likely.values()) > 1
    return {name for name in likely if is_dialogue or " " in name}
