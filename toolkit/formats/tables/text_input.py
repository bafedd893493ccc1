"""The lines of a table that is stored as text, and the encoding in which it is written back."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from seqedge.io.encodings import Language, byte_order_mark, decode_stream
from seqedge.io.lines import Line, split_lines


class TextInput:
    def __init__(self, blocks: Iterable[bytes], name: str, language: Language, encoding: str | None) -> None:
        """In UTF-8, a stray byte spoils only its own cell, where it is read as a lone surrogate."""
        self.name, blocks = name, iter(blocks)
        self._start = next(blocks, b"")
        self._mark, self._encoding = byte_order_mark(self._start)
        self._chunks = decode_stream(
            chain([self._start], blocks),
            name=name,
            language=language,
            encoding=encoding,
            is_table=True,
        )
        self._first = next(self._chunks, "")

    def starts_with(self, pattern: str) -> bool:
        return bool(re.match(pattern, self._first))

    def lines(self) -> Iterator[Line]:
        return chain.from_iterable(split_lines(chain([self._first], self._chunks), self.name))

    def write(self, texts: Iterable[str], file: BinaryIO, *, mark_converted: bool = False) -> None:
        """UTF-8, or the UTF-16 that the input's byte-order mark names.

        With `mark_converted`, a table that was in a code page gets a mark, or Excel would misread it.
        """
        is_converted = not self._start.startswith(
            self._first.encode(errors="surrogateescape")[: len(self._start)]
        )
        file.write(self._mark or codecs.BOM_UTF8 * (mark_converted and is_converted))
        for text in texts:
            file.write(text.encode(self._encoding, "surrogateescape"))
