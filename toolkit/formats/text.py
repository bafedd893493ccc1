"""Plain text: a line out for each line in, with hard-wrapped sentences translated whole.

Lines are joined only where the wrapping is plain to see, so that lists, verse, logs and files with a sentence
on each line stay line by line.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import BinaryIO, Literal

from seqedge.formats.streamed import Cell, Chunk
from seqedge.io.lines import Line, Wrap, check_length
from seqedge.io.writing import json_line
from seqedge.runtime.results import Translation
from seqedge.runtime.text.split import wrapping
from seqedge.runtime.text.split.layout import LINE_END, cells, marker_length
from seqedge.translation.texts import windows

_NARROWEST, _WIDEST = 24, 132  # columns at which people wrap
_USUAL_WIDTH = 80
_FULL = 0.85  # of the paragraph's width; people who wrap by hand break a little early
_MOST_LINES = 400  # that are judged together

_MARGIN = re.compile(r"[\s>]*")
_CLOSERS = r"""["'”’»“)\]*_」』）]*"""
_SENTENCE_END = re.compile(rf"[.!?…:。！？：؟।]{_CLOSERS}$")
_TITLE = re.compile(r"(?:\b(?:Mrs?|Ms|Dr|Prof|St|Mme|vs|[A-Z])|\be\.g|\bi\.e)\.$")
_ABBREVIATION = re.compile(r"(?:\b(?:etc|approx|cf|al|Inc|Ltd|Co|bzw|ca)|\.\w)\.$|[:…\"”)]$")
# No English sentence or heading ends in one of these.
_LEADS_ON = re.compile(r"(?:,|\b(?:the|an?|of|and|or|from|by|with|at|to|in|for|than))$")
_CODE = re.compile(r"[{};]$|\s=\s|^\$\s|://\S+$")


class PlainText:
    """Each group of lines is written as soon as it is translated."""

    def __init__(
        self,
        groups: Iterable[list[Line]],
        style: Literal["text", "json", "endings"] = "text",
        has_memory: bool = False,
    ) -> None:
        """The style "endings" is for a job that writes the text itself, token by token."""
        self._groups, self._style, self._has_memory = groups, style, has_memory

    def chunks(self) -> Iterator[Chunk]:
        for group in self._groups:
            for lines in windows(group, lambda line: len(line.text)):
                cells = [Cell(line.number, "", line.text) for line in lines]
                yield Chunk(len(lines), cells, partial(map, self._render, lines))

    def write(self, filled: Iterable[Iterable[bytes]], file: BinaryIO) -> None:
        for lines in filled:
            file.write(b"".join(lines))

    def _render(self, line: Line, translation: Translation) -> bytes:
        listed = translation.alternatives
        if self._style == "endings":
            return line.ending.encode()
        if self._style == "text" and listed:
            rows = (f"{line.number}\t{entry.score:.4f}\t{entry.text}" for entry in listed)
            return "".join(row + (line.ending or "\n") for row in rows).encode()
        if self._style == "text":
            return (rewrap(translation.text, line) + line.ending).encode()
        record = {
            "line": line.number,
            "source": translation.source,
            "text": translation.text,
            "confidence": round(translation.confidence, 4),
            "flags": translation.flags,
            **({"from_memory": translation.from_memory} if self._has_memory else {}),
        }
        if listed:
            record["alternatives"] = [
                {"text": entry.text, "score": round(entry.score, 6)} for entry in listed
            ]
        return json_line(record)


def join_wrapped(groups: Iterable[list[Line]], name: str) -> Iterator[list[Line]]:
    """Each hard-wrapped paragraph as one line, numbered by its first."""
    paragraph: list[Line] = []
    length = 0
    for group in groups:
        done = []
        for line in group:
            if paragraph and not wrapping.continues(paragraph[-1].text, line.text):
                done.append(_one_line(paragraph))
                paragraph, length = [], 0
            if line.text.strip():
                paragraph.append(line)
                length += len(line.text)
                check_length(length, name, paragraph[0].number)
            else:
                done.append(line)
        if done:
            yield done
    if paragraph:
        yield [_one_line(paragraph)]


def _one_line(lines: list[Line]) -> Line:
    return Line(lines[0].number, wrapping.join([line.text for line in lines]), lines[-1].ending)


def whole_sentences(groups: Iterable[list[Line]]) -> Iterator[list[Line]]:
    """The lines, with those that share a sentence joined into one that remembers its breaks."""
    lines = chain.from_iterable(map(_sentences, _paragraphs(chain.from_iterable(groups))))
    return windows(lines, lambda line: len(line.text))


def sentences_of_cell(text: str) -> list[Line]:
    """Like `whole_sentences`. A cell is one text, so a sentence runs on however short its lines are."""
    parts = LINE_END.split(text)
    endings = [*parts[1::2], ""]
    lines = [Line(number, *line) for number, line in enumerate(zip(parts[::2], endings, strict=True))]
    starts = {line.number for group in whole_sentences([lines]) for line in group}
    for run in _runs(lines, _runs_on):
        is_sentence = _ends_sentence(run[-1].text) and not _initial(run[0].text).islower()
        starts -= {
            line.number
            for before, line in pairwise(run)
            if is_sentence or (_LEADS_ON.search(_body(before.text)) and not _body(before.text).endswith(","))
        }
    return list(map(_joined, _runs(lines, lambda _, line: line.number not in starts)))


def _runs(lines: Sequence[Line], belong_together: Callable[[Line, Line], bool]) -> list[list[Line]]:
    runs = [[lines[0]]]
    for before, line in pairwise(lines):
        if belong_together(before, line):
            runs[-1].append(line)
        else:
            runs.append([line])
    return runs


def _runs_on(before: Line, line: Line) -> bool:
    text = _body(before.text)
    if not _may_continue(before.text, line.text) or _ends_sentence(text) or _CODE.search(text):
        return False
    return _initial(line.text).islower() or (bool(_LEADS_ON.search(text)) and not text.endswith(","))


def rewrap(text: str, line: Line) -> str:
    """The translation of `line` on as many lines as its source had, each with a like share of the text."""
    if not line.wraps:
        return text
    gaps = _gaps(text)
    parts, position, first = [], 0, 0
    for index, wrap in enumerate(line.wraps):
        if first == len(gaps):  # more lines than words: the last ones stay empty
            parts += [text[position:], wrap.separator.rstrip(" \t")]
            position = len(text)
            continue
        wanted = wrap.offset * len(text) / len(line.text)
        last = max(first, len(gaps) - len(line.wraps) + index)  # leaves a word for each later line
        after = min(bisect_left(gaps, (wanted,), first), last)
        chosen = min(max(after - 1, first), after, key=lambda gap: abs(gaps[gap][0] - wanted))
        parts += [text[position : gaps[chosen][0]], wrap.separator]
        position, first = gaps[chosen][1], chosen + 1
    return "".join(parts) + text[position:]


def _paragraphs(lines: Iterable[Line]) -> Iterator[list[Line]]:
    paragraph: list[Line] = []
    for line in lines:
        if paragraph and (_is_long(paragraph) or not _may_continue(paragraph[-1].text, line.text)):
            yield paragraph
            paragraph = []
        paragraph.append(line)
    if paragraph:
        yield paragraph


def _is_long(paragraph: Sequence[Line]) -> bool:
    size = len(paragraph)
    return size >= _MOST_LINES or (size >= _MOST_LINES // 2 and _ends_sentence(paragraph[-1].text))


def _may_continue(previous: str, line: str) -> bool:
    if max(len(previous), len(line)) > 2 * _WIDEST:
        return False
    if _margin(previous).count(">") != _margin(line).count(">"):
        return False
    before, after = _body(previous), _body(line)
    return wrapping.continues(before, after) and all(len(list(cells(text))) == 1 for text in (before, after))


def _sentences(paragraph: list[Line]) -> list[Line]:
    if len(paragraph) == 1:
        return paragraph
    texts = [line.text.rstrip() for line in paragraph]
    width = max(map(_columns, texts))
    if not _NARROWEST <= width <= _WIDEST:
        return paragraph
    breaks = list(pairwise(texts))
    is_open = [_is_open(*pair, width) for pair in breaks]
    is_plain = [inside and _is_plain(*pair, width) for inside, pair in zip(is_open, breaks, strict=True)]
    # In a file of one sentence on each line, a stray line without a full stop is no sign of wrapping.
    if 3 * sum(is_plain) < len(breaks) and not (
        any(is_plain) and all(_is_full(*pair, width) for pair in breaks)
    ):
        return paragraph
    runs = [[paragraph[0]]]
    for line, pair, inside, plain in zip(paragraph[1:], breaks, is_open, is_plain, strict=True):
        if plain or (inside and _is_full(*pair, width)):
            runs[-1].append(line)
        else:
            runs.append([line])
    return [line for run in runs for line in ([_joined(run)] if _is_prose(run, width) else run)]


def _is_open(line: str, following: str, width: int) -> bool:
    """Whether the break after `line` may be inside a sentence."""
    if 2 * _reach(line, following) < width or any(
        _CODE.search(_body(text)) and not _is_full(line, following, width) for text in (line, following)
    ):
        return False
    if not _ends_sentence(line) or _TITLE.search(line):
        return True
    return (
        bool(_ABBREVIATION.search(line))
        and _initial(following).islower()
        and _is_full(line, following, width)
    )


def _is_plain(line: str, following: str, width: int) -> bool:
    """Whether an open break is surely inside a sentence."""
    initial = _initial(following)
    if initial.islower():
        return True
    is_caseless = initial.isalpha() and (not initial.isupper() or (line + following).isupper())
    is_caseless &= width <= _USUAL_WIDTH  # with no small letter to tell, a longer line is likelier a headline
    is_verse = line.endswith(",")  # a poem's lines end in commas, and start with capitals
    return _is_full(line, following, width) and (
        is_caseless or (bool(_LEADS_ON.search(line)) and not is_verse)
    )


def _is_prose(run: Sequence[Line], width: int) -> bool:
    """Whether joined lines start and end as a sentence does, which a list of phrases doesn't."""
    if len(run) == 1:
        return False
    first, last = run[0].text, run[-1].text
    is_filled = width >= 2 * _NARROWEST and all(_reach(a.text, b.text) > width for a, b in pairwise(run))
    hangs = bool(first[: marker_length(first)].strip(" \t>")) and len(_margin(last)) > len(_margin(first))
    starts = not _initial(first[marker_length(first) :]).islower()
    return (
        hangs
        or (starts and _ends_sentence(last))
        or (is_filled and (starts or (len(run) > 2 and _ends_sentence(last))))
    )


def _joined(run: Sequence[Line]) -> Line:
    text, wraps = run[0].text, []
    for before, line in pairwise(run):
        wraps.append(Wrap(len(text.rstrip()), before.ending + _margin(line.text)))
        text = wrapping.join([text, line.text[len(_margin(line.text)) :]])
    return Line(run[0].number, text, run[-1].ending, tuple(wraps))


def _gaps(text: str) -> list[tuple[int, int]]:
    """Where a line may break: at spaces, and between ideographs. No line starts like an item of a list."""
    start, end = marker_length(text), len(text.rstrip())
    spaces = [
        gap.span()
        for gap in re.finditer(r"(?<=\S) +(?=\S)", text)
        if gap.start() > start and not marker_length(text[gap.end() : gap.end() + 8])
    ]
    ideographs = [
        (at, at) for at in range(start + 1, end) if _is_ideograph(text[at]) and _is_wide(text[at - 1])
    ]
    return sorted(spaces + ideographs)


def _is_full(line: str, following: str, width: int) -> bool:
    return _reach(line, following) >= _FULL * width


def _reach(line: str, following: str) -> int:
    """How wide `line` would be with the next word."""
    word = _body(following).split()[0]
    return _columns(line.rstrip()) + 1 + _columns(word[0] if _is_ideograph(word[0]) else word)


def _ends_sentence(line: str) -> bool:
    return bool(_SENTENCE_END.search(line.rstrip()[-12:]))


def _initial(line: str) -> str:
    return next((character for character in line if character.isalnum()), "")


def _margin(line: str) -> str:
    return line[: margin.end()] if (margin := _MARGIN.match(line)) else ""


def _body(line: str) -> str:
    return line[len(_margin(line)) :].rstrip()


def _columns(text: str) -> int:
    return len(text) if text.isascii() else len(text) + sum(map(_is_wide, text))


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"


def _is_ideograph(character: str) -> bool:
    return _is_wide(character) and character.isalpha() and not "가" <= character <= "힣"
