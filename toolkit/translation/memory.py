"""A translation memory: approved translations, which are used wherever their source comes up exactly."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate, pairwise
from typing import TypeVar

import regex

from seqedge.runtime.results import MarkedTranslation, Markup, Segment
from seqedge.runtime.text.scripts import WORD
from seqedge.runtime.text.segments import merge_text, nesting_fault
from seqedge.runtime.text.split.boundaries import sentence_ends
from seqedge.runtime.text.split.layout import cells

T = TypeVar("T")
Translate = Callable[[Sequence[Segment]], list[MarkedTranslation]]

_LINE_BREAK = re.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_SPACE = re.compile(r"\s+")
UNNAMED = "\ufffc"  # in a memory's text, stands for a lone markup that has no spelling
_TOKEN = regex.compile(rf"{WORD}|\s+|.", regex.V1)
_CODE = re.compile(r"(`+)(?P<code>[^`]+)\1|<(code|kbd|samp|tt|var)>(?P<element>[^<&]+)</\3>")


class Memory:
    """A match is exact but for white space and the way in which accents are encoded."""

    def __init__(self, translations: Mapping[str, str]) -> None:
        pairs = ((_key(source), translation.strip()) for source, translation in translations.items())
        self.translations = {source: translation for source, translation in pairs if source and translation}

    def get(self, source: str, context: str = "", count: int | None = None) -> str | None:
        """The entry for a message's `context` and a plural's `count` outranks the general one."""
        keys = (
            qualified(source, *way) for way in ((context, count), ("", count), (context, None), ("", None))
        )
        found = next(filter(None, (self.translations.get(_key(key)) for key in dict.fromkeys(keys))), None)
        return found and _within_layout(found, source)

    def split(self, segment: Segment, language: str | None) -> list["MemoryPart"]:
        """The segment in parts: those that have an approved translation, and the spans between them."""
        spelt = _Spelt(segment)
        parts, done = [], 0
        for start, end, part in self._matches(spelt, language):
            parts += [MemoryPart(spelt.cut(done, start)), part]
            done = end
        parts.append(MemoryPart(spelt.cut(done, len(spelt.text))))
        if len(parts) == 1 or not _covers(parts, segment):
            return [MemoryPart(segment)]
        return [part for part in parts if part.source]

    def _matches(self, spelt: "_Spelt", language: str | None) -> Iterator[tuple[int, int, "MemoryPart"]]:
        """The whole text is tried first, then each line or cell, then each of its sentences."""
        if whole := self._match(spelt, 0, len(spelt.text)):
            yield whole
            return
        for start, end in cells(spelt.text):
            if cell := self._match(spelt, start, end):
                yield cell
                continue
            ends = pairwise([0, *sentence_ends(spelt.text[start:end], language)])
            yield from filter(None, (self._match(spelt, start + first, start + last) for first, last in ends))

    def _match(self, spelt: "_Spelt", start: int, end: int) -> tuple[int, int, "MemoryPart"] | None:
        text = spelt.text[start:end]
        start, end = start + len(text) - len(text.lstrip()), start + len(text.rstrip())
        source = spelt.cut(start, end)
        if nesting_fault(source):
            return None
        if not any(isinstance(part, Markup) for part in source):
            approved = self.get(text)
            # Two cells of a row may read like one approved text.
            if not approved or approved.count("\t") != spelt.text.count("\t", start, end):
                return None
            return start, end, MemoryPart(source, (approved,))
        for spell in _SPELLINGS:
            approved = self.get("".join(part if isinstance(part, str) else spell(part) for part in source))
            markup = ((part, spell(part)) for part in source if isinstance(part, Markup))
            if approved and (parts := put_markup(approved, markup)) and not nesting_fault(parts):
                return start, end, MemoryPart(source, tuple(parts))
        return None


@dataclass(frozen=True)
class MemoryPart:
    source: Segment
    approved: Segment | None = None

    @property
    def needs_model(self) -> bool:
        """An approved text that lacks its source's markup needs the model, to show where that belongs."""
        return self.approved is None or _markup(self.approved) != _markup(self.source)


def translate_parts(split: Sequence[Sequence[MemoryPart]], translate: Translate) -> list[MarkedTranslation]:
    """One translation for each list of parts. `translate` gets only what the memory can't answer."""
    asked = [part.source for parts in split for part in parts if part.needs_model]
    answers, translations = iter(translate(asked)), []
    for parts in split:
        pieces: list[str | Markup] = []
        from_model = []
        for part in parts:
            if part.approved is None:
                from_model.append(next(answers))
                pieces += from_model[-1].parts
            else:
                pieces += like(next(answers).parts, part.approved) if part.needs_model else part.approved
        confidence = min((answer.confidence for answer in from_model), default=1.0)
        flags = tuple(dict.fromkeys(flag for answer in from_model for flag in answer.flags))
        translations.append(MarkedTranslation(tuple(merge_text(pieces)), confidence, flags))
    return translations


class _Spelt:
    """A segment as one string, in which each lone markup is one character and pairs take no space."""

    def __init__(self, segment: Segment) -> None:
        texts = [part if isinstance(part, str) else UNNAMED * (part.role == "alone") for part in segment]
        self.text, self._segment = "".join(texts), segment
        self._starts = [0, *accumulate(map(len, texts))]

    def cut(self, start: int, end: int) -> Segment:
        """A pair that opens at `start` or closes at `end` belongs to the span."""
        parts: list[str | Markup] = []
        first, last = max(bisect_left(self._starts, start) - 1, 0), bisect_right(self._starts, end)
        for at, part in zip(self._starts[first:last], self._segment[first:last], strict=False):
            if isinstance(part, str):
                parts.append(part[max(start - at, 0) : end - at])
            elif start < at <= end if part.role == "close" else start <= at < end:
                parts.append(part)
        return tuple(merge_text(parts))


def qualified(source: str, context: str, count: int | None) -> str:
    """The key of an entry that is for one context or count only."""
    return source if not context and count is None else f"{context}\0{count}\0{source.strip()}"


def _within_layout(approved: str, source: str) -> str:
    """A line break or a tab becomes a space where the source has none, so that lines and cells line up."""
    has_lines, has_cells = _LINE_BREAK.search(source.strip()), "\t" in source.strip()

    def space(match: re.Match[str]) -> str:
        is_allowed = has_lines if _LINE_BREAK.search(match[0]) else has_cells or "\t" not in match[0]
        return match[0] if is_allowed else " "

    return _SPACE.sub(space, approved)


def _key(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _markup(segment: Segment) -> set[Markup]:
    return {part for part in segment if isinstance(part, Markup)}


def _covers(parts: Sequence[MemoryPart], segment: Segment) -> bool:
    """Whether the parts hold all the markup, with no pair cut in two."""
    whole = _markup(tuple(piece for part in parts for piece in part.source)) == _markup(segment)
    return whole and not any(nesting_fault(part.source) for part in parts)


def _in_full(markup: Markup) -> str:
    return markup.text or UNNAMED


def _without_pairs(markup: Markup) -> str:
    return _in_full(markup) if markup.role == "alone" else ""


def _as_shown(markup: Markup) -> str:
    """Inline code without its backticks or tags, as a memory made from another format has it."""
    match = _CODE.fullmatch(markup.text)
    return (match["code"] or match["element"]) if match else _without_pairs(markup)


_SPELLINGS = _in_full, _without_pairs, _as_shown  # the ways in which a memory's text may show markup


def put_markup(approved: str, spelt: Iterable[tuple[T, str]]) -> list[str | T] | None:
    """`approved` with each markup in the place of its spelling. None unless each is there just once."""
    waiting: dict[str, deque[T]] = defaultdict(deque)
    for markup, spelling in spelt:
        if spelling:
            waiting[spelling].append(markup)
    if not waiting:
        return [approved]
    pattern = "|".join(map(re.escape, sorted(waiting, key=len, reverse=True)))
    parts: list[str | T] = []
    for index, piece in enumerate(re.split(f"({pattern})", approved)):
        if index % 2 and not waiting[piece]:
            return None
        parts.append(waiting[piece].popleft() if index % 2 else piece)
    return None if any(waiting.values()) else merge_text(parts)


def like(model: Segment, approved: Segment) -> Segment:
    """`approved` with the pairs of the model's translation, around the words that correspond."""
    ours, pairs = _tokens(approved), []
    theirs: list[str | Markup] = []
    for token in _tokens(model):
        if isinstance(token, Markup) and token.role != "alone":
            pairs.append((len(theirs), token))
        else:
            theirs.append(token)
    changes = SequenceMatcher(None, theirs, ours, autojunk=False).get_opcodes()

    def place(at: int, markup: Markup) -> int:
        """Inside a span that differs, a pair widens to the whole of it."""
        for kind, start, end, our_start, our_end in changes:
            if start <= at < end if markup.role == "open" else start < at <= end:
                if kind == "equal":
                    return our_start + at - start
                return our_start if markup.role == "open" else our_end
        return len(ours) if markup.role == "open" else 0

    places = accumulate((place(*pair) for pair in pairs), max)
    for at, (_, markup) in reversed(list(zip(places, pairs, strict=True))):
        ours.insert(at, markup)
    return tuple(merge_text(ours))


def _tokens(segment: Segment) -> list[str | Markup]:
    return [
        token for part in segment for token in (_TOKEN.findall(part) if isinstance(part, str) else [part])
    ]
