"""Formatted runs of text as pieces, and back: the part that Word, DrawingML, Excel and ODF have in common.

Editors split text into runs at every edit and spelling check. Runs that look the same are joined, one look
becomes plain text, and each other look becomes a pair of tags.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Literal, Protocol

import regex

from seqedge.formats.passages.pieces import LETTER, SYMBOL_FONT, Piece, Tag, role_of, scan
from seqedge.formats.source import Source, is_right_to_left
from seqedge.formats.xml import Element, local_name

_START, _END = "start of ", "end of "

# Office programs keep a font, size and language for each of three classes of script.
ScriptClass = Literal["western", "asian", "complex"]

_RIGHT_TO_LEFT = regex.compile(r"[\p{bc=R}\p{bc=AL}]")
_WESTERN = regex.compile(r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{Armenian}\p{Georgian}]")
_ASIAN = ("zh", "yue", "ja", "ko")
_COMPLEX = "as bn bo gu hi km kn lo ml mr my ne or pa sa si ta te th".split()  # noqa: SIM905

Look = frozenset[Hashable]

_INDEX_LENGTH = 3
_LINE_END_OR_TAB = regex.compile(r"(?<! ) *+[\r\n\t]\s*")
_CAPITAL = regex.compile(r"\p{P}*\p{Lu}\p{M}*")
_FIRST_LETTER = regex.compile(r"[\s\p{P}]*\X")


def range_end(value: Any, key: str, *, is_start: bool) -> Tag:
    """One end of a bookmark, a comment or a tracked insertion, which mark a range of text."""
    return Tag("position", value, (_START if is_start else _END) + key)


def _paired(pieces: Sequence[Piece]) -> list[Piece]:
    """Makes each range a pair of tags, so that it stays around its words and a reference to it still holds.

    A range that is empty, crosses another pair or leaves the paragraph stays two positions.
    """
    result = list(pieces)
    starts: list[dict[str, int]] = [{}]  # the ranges that have begun, for each pair that is open
    last_content = -1
    for index, piece in enumerate(pieces):
        role = role_of(piece)
        if role == "open":
            starts.append({})
        elif role == "close" and len(starts) > 1:
            starts.pop()
        elif role in ("close", "boundary"):
            starts = [{}]
        elif isinstance(piece, str) or role != "position":
            last_content = index
        elif piece.name.startswith(_START):
            starts[-1].setdefault(piece.name.removeprefix(_START), index)
        elif (start := starts[-1].pop(piece.name.removeprefix(_END), index)) < last_content:
            while starts[-1] and next(reversed(starts[-1].values())) > start:
                starts[-1].popitem()
            opening = pieces[start]
            assert isinstance(opening, Tag)
            result[start] = replace(opening, role="open", name=piece.name)
            result[index] = replace(piece, role="close")
    return result


def script_class(language: str) -> ScriptClass:
    code = language.partition("-")[0]
    if code in _ASIAN:
        return "asian"
    return "complex" if code in _COMPLEX or is_right_to_left(language) else "western"


@dataclass(frozen=True)
class ScriptChange:
    turns: bool  # the target is written in the other direction than the source
    right_to_left: bool  # the target's direction
    new_class: ScriptClass | None  # the target's, if a western source may never have formatted that class


def script_change(source: Source, text: str = "") -> ScriptChange:
    """`text` is a sample of the source, which tells its script where the language is left to detection."""
    if source.target is None:
        return ScriptChange(False, False, None)
    half = len(LETTER.findall(text)) / 2
    was_right_to_left = is_right_to_left(source.language) or len(_RIGHT_TO_LEFT.findall(text)) > half
    was_western = script_class(source.language or "en") == "western" and len(_WESTERN.findall(text)) >= half
    right_to_left, kind = is_right_to_left(source.target), script_class(source.target)
    return ScriptChange(
        right_to_left != was_right_to_left, right_to_left, kind if was_western and kind != "western" else None
    )


@dataclass(frozen=True)
class Run:
    """Text, or an element to be kept. The value of a `Tag` that stands for content is a list of these."""

    content: str | Element
    model: Any = None  # what the format copies the formatting from
    look: Look = frozenset()  # the visible properties
    is_raised: bool = False  # a superscript or subscript
    is_code: bool = False
    font: str = ""  # for Latin letters, if the run names one


@dataclass(frozen=True)
class _Enter:
    """Text from here on goes into `container`, if there is one, and is formatted like `model`."""

    container: Element | None
    model: Any
    initial: Any = None  # the model for an ornamental first letter


_LEAVE = object()


class RunWriter(Protocol):
    def empty(self, container: Element) -> Element:
        """Removes the content of a paragraph or link, and returns the element that takes the new content."""

    def write(self, parent: Element, run: Run, *, is_translated: bool) -> None: ...


def look_of(properties: Element | None, invisible: Collection[str]) -> Look:
    """The attributes and children of a run's properties, apart from those with a name in `invisible`."""

    def describe(element: Element) -> tuple[Hashable, ...]:
        attributes = sorted(pair for pair in element.items() if pair[0].rpartition("}")[2] not in invisible)
        children = [describe(child) for child in element if local_name(child) not in ("", *invisible)]
        return local_name(element), *attributes, *children

    return frozenset(() if properties is None else describe(properties)[1:])


def paragraph_pieces(items: Sequence[Run | Piece]) -> list[Piece]:
    """The pieces of a paragraph, from its runs of text and the tags for everything else in it."""
    model, pieces = _join(items)
    initial = None
    match pieces:
        case [Tag(name="look") as look, str(letter), Tag(name="look"), str(rest), *others] if (
            _CAPITAL.fullmatch(letter) and rest[0].isalpha()
        ):
            initial, pieces = look.value.model, [letter + rest, *others]
    return [Tag("boundary", _Enter(None, model, initial)), *pieces]


def container_pieces(container: Element, items: Sequence[Run | Piece]) -> list[Piece]:
    """A link or another element around runs, as items of the paragraph that holds it."""
    model, pieces = _join(items)
    name = local_name(container)
    return [Tag("open", _Enter(container, model), name), *pieces, Tag("close", _LEAVE, name)]


def write_paragraph(paragraph: Element, writer: RunWriter, pieces: Sequence[Piece]) -> None:
    start = pieces[0]
    if isinstance(start, Tag) and start.value.initial is not None:
        letter, at, rest = _first_letter(pieces)
        styled: list[Piece] = [Tag("open", _Enter(None, start.value.initial)), letter, Tag("close", _LEAVE)]
        pieces = [*rest[:at], *styled, *rest[at:]] if letter else pieces
    stack: list[tuple[Element, Any]] = [(writer.empty(paragraph), None)]
    for piece in pieces:
        parent, model = stack[-1]
        if isinstance(piece, str):
            if piece:
                writer.write(parent, Run(piece, model), is_translated=True)
        elif piece.value is _LEAVE:
            stack.pop()
        elif isinstance(piece.value, _Enter):
            if piece.value.container is not None:
                writer.write(parent, Run(piece.value.container), is_translated=False)
                parent = writer.empty(piece.value.container)
            stack.append((parent, model if piece.value.model is None else piece.value.model))
        else:
            for run in piece.value:
                writer.write(parent, run, is_translated=False)


def with_initial(pieces: Sequence[Piece], model: Any) -> list[Piece]:
    """A paragraph's pieces, whose first letter will be formatted like `model`."""
    start, *rest = pieces
    assert isinstance(start, Tag)
    return [replace(start, value=replace(start.value, initial=model)), *rest]


def take_first_letter(pieces: Sequence[Piece]) -> tuple[str, list[Piece]]:
    """The first letter with any quotation mark before it, and the rest. No letter if an object is first."""
    letter, _, rest = _first_letter(pieces)
    return letter, rest


def _first_letter(pieces: Sequence[Piece]) -> tuple[str, int, list[Piece]]:
    """As `take_first_letter`, with the index of the letter's piece, which may be inside a link."""
    for index, piece in enumerate(pieces):
        if isinstance(piece, str) and (first := _FIRST_LETTER.match(piece)):
            return first[0], index, [*pieces[:index], piece[first.end() :], *pieces[index + 1 :]]
        if role_of(piece) in ("word", "object"):
            break
    return "", 0, list(pieces)


def _join(items: Sequence[Run | Piece]) -> tuple[Any, list[Piece]]:
    """The model of the plain look, and the pieces. Items other than runs are pieces already."""
    items = [item for item in items if not isinstance(item, Run) or item.content]
    runs = {index: item for index, item in enumerate(items) if isinstance(item, Run)}
    looks = {index: run.look for index, run in runs.items()}
    weights: Counter[Look] = Counter()
    for index, run in runs.items():
        # Converted documents give each space a run of its own, which would set every word apart.
        if str(run.content).isspace() and index - 1 in looks and looks[index - 1] == looks.get(index + 1):
            looks[index] = looks[index - 1]
        weights[looks[index]] += len(run.content)
    # Text that lacks some of the commonest look's properties is the plain text, however much is bold.
    ranked = [look for look, _ in weights.most_common()]
    plain = min((look for look in ranked if look <= ranked[0]), key=len, default=None)
    pieces: list[Piece] = []
    for look, group in groupby(range(len(items)), key=looks.get):
        if look is None:
            pieces += [item for index in group if not isinstance(item := items[index], Run)]
        else:
            pieces += _text([runs[index] for index in group], is_plain=look == plain)
    return next((run.model for index, run in runs.items() if looks[index] == plain), None), _paired(pieces)


def _text(runs: list[Run], *, is_plain: bool) -> Iterator[Piece]:
    text, first = "".join(str(run.content) for run in runs), runs[0]
    if first.is_code or SYMBOL_FONT.fullmatch(first.font):
        yield Tag("word", runs)
        return
    if first.is_raised and len(text) <= _INDEX_LENGTH and not is_plain:
        # Letters may be an ordinal's ending, and people often raise the space after that too.
        ending = text.rstrip(" ")
        if ending.isalpha():
            yield Tag("word", [replace(first, content=ending)], text=f"<sup>{ending}</sup>")
            yield text[len(ending) :]
        else:
            yield Tag("word", runs)
        return

    def separator(match: regex.Match[str]) -> Tag:
        return Tag("boundary" if "\t" in match[0] else "break", [replace(first, content=match[0])])

    for piece in scan(text, _LINE_END_OR_TAB, separator):
        if is_plain or isinstance(piece, Tag):
            yield piece
        else:
            yield from (Tag("open", _Enter(None, first.model), "look"), piece, Tag("close", _LEAVE, "look"))
