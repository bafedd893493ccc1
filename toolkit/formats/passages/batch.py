"""Gathers the passages of a whole file, cuts them into segments, and translates those in one call."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import regex

from seqedge.formats.passages.pieces import Piece, Tag, has_letters, is_read, partners, role_of
from seqedge.formats.passages.segment import TaggedSegment
from seqedge.formats.passages.words import STYLED_WORD, with_initials, with_whole_words
from seqedge.formats.source import MalformedError
from seqedge.runtime.results import MarkedTranslation, Segment
from seqedge.runtime.text.check.flags import describe
from seqedge.runtime.text.check.meaning.labels import Labels
from seqedge.runtime.text.segments import merge_text

Translate = Callable[[Sequence[Segment]], list[MarkedTranslation]]

_log = logging.getLogger("seqedge")

_SENTENCE_END = regex.compile(r"(?r)[\p{Sentence_Terminal}…:：][\p{Pe}\p{Pf}\p{Pi}\"']*\s*\Z")
_ABBREVIATION = regex.compile(
    r"(?r)(?<![\w'’])(?:\p{Lu}|Mrs?|Ms|Dr|Prof|St|Sra?|Mme|Fig|vs|e\.g|i\.e)\.\s*\Z"
)
_UNFINISHED = regex.compile(r"(?r)[\w,]\s*\Z")
_LOWER_CASE_START = regex.compile(r"\s*\p{Ll}")
_PUNCTUATION_START = regex.compile(r"[).,;!?]")
_ENDS = ("object", "position", "wrap", "firm_wrap", "break")
_LOOK_AROUND = 8


@dataclass(eq=False)
class Passage:
    """A paragraph, cue or message. `result` is its translation once the batch has run."""

    pieces: list[Piece]
    line: int | None
    place: str
    result: list[Piece]

    @property
    def changed(self) -> bool:
        return self.result != self.pieces


class Batch:
    def __init__(
        self,
        translate: Translate,
        name: str,
        is_quiet: bool = False,
        languages: tuple[str | None, str | None] = (None, None),
    ) -> None:
        self.translate, self._languages = translate, languages
        self._name, self._is_quiet = name, is_quiet
        self._cuts: dict[Passage, list[Piece | TaggedSegment]] = {}
        self._sources: dict[Passage, list[Piece]] = {}  # the pieces that were cut
        self._flagged: set[Passage] = set()

    @property
    def flagged(self) -> int:
        return len(self._flagged)

    def add(self, pieces: Iterable[Piece], line: int | None = None, place: str = "") -> Passage:
        whole = merge_text(pieces)
        passage = Passage(whole, line, place, whole)
        try:
            self._sources[passage] = with_whole_words(whole)
            self._cuts[passage] = list(_cut(self._sources[passage]))
        except MalformedError as error:
            raise MalformedError(str(error), line) from None
        return passage

    def run(self, context: Iterable[str] | None = None) -> None:
        """`context` has all the file's texts, if only some of them were added."""
        pending = [
            (passage, s)
            for passage, items in self._cuts.items()
            for s in items
            if isinstance(s, TaggedSegment)
        ]
        if context is None:
            context = filter(None, (_label(tagged.segment) for _, tagged in pending))
        labels = Labels(*self._languages, (text.strip() for text in context))
        retries = []
        for passage, tagged in self._attempt(pending, labels):
            tagged.result = list(_cut_apart(tagged))
            retries += [(passage, item) for item in tagged.result if isinstance(item, TaggedSegment)]
        for passage, _ in self._attempt(retries, labels):
            self.flag(passage, "the translation held markup of its own; the source text is kept")
        for passage, items in self._cuts.items():
            if (result := merge_text(_flatten(items))) != self._sources[passage]:
                passage.result = with_initials(result)
        self._cuts, self._sources = {}, {}

    def flag(self, passage: Passage, cause: str) -> None:
        self._flagged.add(passage)
        quote = "".join(
            piece if isinstance(piece, str) else " " * (piece.role not in ("open", "close"))
            for piece in passage.pieces
        )
        self.notify(f"{passage.place}: {cause}" if passage.place else cause, passage.line, quote)

    def notify(self, notice: str, line: int | None = None, quote: str = "") -> None:
        """`quote` is not logged. The server shows it to the client that sent the text."""
        if not self._is_quiet:
            place = f"{self._name}:{line}" if line else self._name
            _log.warning("%s: %s", place, notice, extra={"quote": quote})

    def _attempt(
        self, pending: Sequence[tuple[Passage, TaggedSegment]], labels: Labels
    ) -> list[tuple[Passage, TaggedSegment]]:
        """Translates the segments, and returns those whose tags couldn't be put back."""
        segments = {tagged.key: tagged.segment for _, tagged in pending}
        results = self.translate(list(segments.values())) if segments else []
        translations = dict(zip(segments, results, strict=True))
        failed = []
        for passage, tagged in pending:
            translation = self._in_context(tagged.segment, translations[tagged.key], labels)
            parts = tagged.cleaned(translation.parts)
            if not any(isinstance(part, str) and part.strip() for part in parts):
                self.flag(passage, "the translation was empty; the source text is kept")
            elif (pieces := tagged.restore(parts)) is None:
                failed.append((passage, tagged))
            else:
                tagged.result = list(pieces)
                if translation.flags:
                    self.flag(passage, describe(translation.flags))
        return failed

    def _in_context(self, segment: Segment, result: MarkedTranslation, labels: Labels) -> MarkedTranslation:
        """The translator takes each segment alone. Only the file shows that "Sun" is one of seven days."""
        label = _label(segment)
        if not (label and (known := labels.known(label))):
            return result
        alone = Labels(*self._languages).known(label)
        # Where no model ran, a glossary or a memory has given the text, and those come first.
        is_given = result.confidence == 1 and not result.flags and result.parts != (alone,)
        return result if is_given or known == alone else MarkedTranslation((known,))


def _label(segment: Segment) -> str | None:
    """The text of a segment without markup."""
    return segment[0] if len(segment) == 1 and isinstance(segment[0], str) else None


def _flatten(items: Iterable[Piece | TaggedSegment]) -> Iterator[Piece]:
    for item in items:
        yield from _flatten(item.result) if isinstance(item, TaggedSegment) else [item]


def ends_sentence(before: str, after: str = "") -> bool:
    tail = before[-40:]
    return bool(_SENTENCE_END.match(tail)) and not _ABBREVIATION.match(tail) and not runs_on(after)


def runs_on(text: str) -> bool:
    return bool(_LOWER_CASE_START.match(text))


def _cut(pieces: Sequence[Piece]) -> Iterator[Piece | TaggedSegment]:
    """The same pieces in the same order, with those that need translating gathered into segments."""
    partner = partners(pieces)
    boundaries = [
        index
        for index, piece in enumerate(pieces)
        if role_of(piece) in ("boundary", "open", "close") and index not in partner
    ]
    # A stack instead of recursion, since tags may nest as deep as the limit.
    pending: list[Piece | TaggedSegment | range] = _split(pieces, range(len(pieces)), boundaries)[::-1]
    while pending:
        item = pending.pop()
        if isinstance(item, range):
            pending += _refine(pieces, partner, item)[::-1]
        else:
            yield item


def _cut_apart(tagged: TaggedSegment) -> Iterator[Piece | TaggedSegment]:
    """The segment in parts that hold no tag that a translation could misplace."""
    pieces = tagged.pieces
    boundaries = [
        index for index, piece in enumerate(pieces) if role_of(piece) not in (None, "position", "wrap")
    ]
    for item in _split(pieces, range(len(pieces)), boundaries):
        yield from _cut(pieces[item.start : item.stop]) if isinstance(item, range) else [item]


def _split(
    pieces: Sequence[Piece], span: range, boundaries: Sequence[int]
) -> list[Piece | TaggedSegment | range]:
    items: list[Piece | TaggedSegment | range] = []
    start = span.start
    for boundary in boundaries:
        items += [range(start, boundary), pieces[boundary]]
        start = boundary + 1
    return [*items, range(start, span.stop)]


def _refine(
    pieces: Sequence[Piece], partner: dict[int, int], span: range
) -> list[Piece | TaggedSegment | range]:
    if not has_letters(pieces[index] for index in span):
        return list(pieces[span.start : span.stop])
    body = _trimmed(pieces, partner, span)
    boundaries = _label_boundaries(pieces, partner, body) or _line_boundaries(pieces, partner, body)
    inner = (
        _split(pieces, body, boundaries) if boundaries else [TaggedSegment(pieces[body.start : body.stop])]
    )
    return [*pieces[span.start : body.start], *inner, *pieces[body.stop : span.stop]]


def _trimmed(pieces: Sequence[Piece], partner: dict[int, int], span: range) -> range:
    def skip(index: int, step: int) -> int:
        while True:
            piece = pieces[index]
            if index in partner:
                first, last = sorted((index, partner[index]))
                inside = pieces[first:last]
                if has_letters(inside) or is_read(inside) or "word" in map(role_of, inside):
                    return index
                index = partner[index]
            elif not (piece.isspace() if isinstance(piece, str) else piece.role in _ENDS):
                return index
            index += step

    return range(skip(span.start, 1), skip(span.stop - 1, -1) + 1)


def _top_level(partner: dict[int, int], span: range) -> Iterator[int]:
    index = span.start
    while index < span.stop:
        yield index
        index = partner.get(index, index) + 1


def _label_boundaries(pieces: Sequence[Piece], partner: dict[int, int], span: range) -> list[int]:
    """The ends of pairs that aren't parts of one sentence: a wrapper around it all, or a row of links."""
    top = list(_top_level(partner, span))
    if any(role_of(pieces[index]) == "word" for index in top) or has_letters(pieces[index] for index in top):
        return []
    opens = [index for index in top if index in partner]
    starts = [_nearest_text(pieces, range(index, partner[index])) for index in opens[1:]]
    if any(runs_on(text) or _PUNCTUATION_START.match(text) for text in starts):
        return []
    if starts and any(isinstance(tag := pieces[index], Tag) and tag.name == STYLED_WORD for index in opens):
        return []
    return [end for index in opens for end in (index, partner[index])]


def _line_boundaries(pieces: Sequence[Piece], partner: dict[int, int], span: range) -> list[int]:
    """The line ends that a sentence doesn't run across, and the pairs around them."""
    boundaries: list[int] = []
    opens: list[int] = []
    for index in span:
        piece = pieces[index]
        if not isinstance(piece, Tag):
            continue
        if piece.role == "open":
            opens.append(index)
        elif piece.role == "close":
            del opens[-1:]
        elif piece.role in ("wrap", "firm_wrap", "break"):
            before = _nearest_text(pieces, range(index - 1, span.start - 1, -1))
            after = _nearest_text(pieces, range(index + 1, span.stop))
            if piece.role == "break":
                is_boundary = bool(opens) or not (_UNFINISHED.match(before[-40:]) and runs_on(after))
            else:
                is_boundary = not opens and ends_sentence(before, after)
            if is_boundary:
                boundaries += [index, *opens, *(partner[start] for start in opens)]
                opens = []
    return sorted(boundaries)


def _nearest_text(pieces: Sequence[Piece], indexes: range) -> str:
    for index in islice(indexes, _LOOK_AROUND):
        piece = pieces[index]
        if isinstance(piece, str) and not piece.isspace():
            return piece
        if role_of(piece) in ("word", "object", "break"):
            break
    return ""
