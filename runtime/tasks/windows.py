"""Texts as an encoder reads them: tokens that know their place, cut to its window and framed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

import regex

from seqedge.runtime.tokenization.tokenizer_json import PipelineTokenizer

_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_INSIDE_WORD = regex.compile(rf"(?V1)(?<={_LETTER}){_LETTER}")


@dataclass(frozen=True)
class Tokenized:
    text: str
    ids: list[int]
    offsets: list[tuple[int, int]]
    words: list[int | None]  # the tokens of one word have the same number

    def __len__(self) -> int:
        return len(self.ids)

    def word_start(self, index: int, lowest: int = 0) -> int:
        """The first token of the word at `index`, or `index` itself where that lies below `lowest`."""
        start = index
        while lowest <= start < len(self) and start > 0 and self.words[start] == self.words[start - 1]:
            start -= 1
        return start if start >= lowest else index

    def word_stop(self, index: int) -> int:
        stop = index + 1
        while stop < len(self) and self.words[stop] == self.words[index]:
            stop += 1
        return stop

    def span(self, start: int, stop: int) -> tuple[int, int]:
        """The characters of a run of tokens, without the spaces that some tokens hold."""
        first, last = self.offsets[start][0], self.offsets[stop - 1][1]
        part = self.text[first:last]
        first += len(part) - len(part.lstrip())
        return first, first + len(part.strip())

    def pieces(self, capacity: int, start: int = 0) -> Iterator[slice]:
        """As few as fit, of about one length, cut between words."""
        while (left := len(self) - start) > capacity:
            even = start + math.ceil(left / math.ceil(left / capacity))
            stop = self.word_start(even, lowest=(start + even + 1) // 2)
            yield slice(start, stop)
            start = stop
        yield slice(start, len(self))

    def overlapping(self, capacity: int) -> Iterator[slice]:
        """Windows that share about a third, so that whatever one of them cuts is whole in another."""
        start, step = 0, max(1, capacity * 2 // 3)
        while start + capacity < len(self):
            yield slice(start, start + capacity)
            start = self.word_start(start + step, lowest=start + (step + 1) // 2)
        yield slice(start, len(self))


@dataclass(frozen=True)
class Framed:
    ids: list[int]
    segments: list[int]
    last_start: int  # where its last text begins


class TextReader:
    def __init__(self, tokenizer: PipelineTokenizer, window: int) -> None:
        self.tokenizer, self.window = tokenizer, window
        # SentencePiece's words would hold their punctuation, and a whole sentence of Chinese.
        self._splits_at_spaces_only = len(set(tokenizer.encoding("a,a", framed=False).word_ids)) == 1
        # The special tokens around one text and around two, each with its segment. None stands for a text.
        self._frames: dict[int, list[tuple[int | None, int]]] = {}
        for texts in (("a",), ("a", "a")):
            sample = tokenizer.encoding(*texts, framed=True)
            marked = zip(sample.ids, sample.type_ids, sample.special_tokens_mask, strict=True)
            parts = [(token if is_special else None, segment) for token, segment, is_special in marked]
            self._frames[len(texts)] = [
                part for key, run in groupby(parts) for part in ([key] if key[0] is None else run)
            ]

    def split(self, text: str) -> Tokenized:
        encoding = self.tokenizer.encoding(text, framed=False)
        offsets, words = encoding.offsets, encoding.word_ids
        if self._splits_at_spaces_only:
            words = list(accumulate(not _INSIDE_WORD.match(text, start) for start, _ in offsets))
        return Tokenized(text, encoding.ids, offsets, words)

    def capacity(self, texts: int) -> int:
        """The tokens that one text, or two together, may have."""
        return self.window - len(self._frames[texts]) + texts

    def frame(self, *texts: Sequence[int]) -> Framed:
        ids: list[int] = []
        segments: list[int] = []
        waiting, start = iter(texts), 0
        for token, segment in self._frames[len(texts)]:
            if token is None:
                start = len(ids)
            ids += next(waiting) if token is None else [token]
            segments += [segment] * (len(ids) - len(segments))
        return Framed(ids, segments, start)
