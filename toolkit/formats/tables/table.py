"""What the formats of tables share: the columns that a user names, and the lines of a table that is text."""

import codecs
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import BinaryIO, Self

from seqedge.io.encodings import Language, byte_order_mark, decode_stream
from seqedge.io.lines import Line, split_lines
from seqedge.runtime.errors import InputError, UsageError
from seqedge.runtime.results import Translation
from seqedge.translation.options import tag_for_names

_MOST_LISTED = 40
_LONGEST_LISTED = 120  # characters


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]
    suffix: str | None = None  # of the names of added columns. With None, the named ones are replaced

    @classmethod
    def of(cls, column: str | Sequence[str], add_columns: bool, target: str | None) -> Self:
        names = column if isinstance(column, Iterable) and not isinstance(column, str) else [column]
        if not all(isinstance(name, str) and name.strip() for name in names):
            raise UsageError("A `column` is a name, as a string that isn't empty.")
        suffix = tag_for_names(target) if target else "translation"
        return cls(tuple(dict.fromkeys(names)), suffix if add_columns else None)

    def added_to(self, column: str, present: Collection[str], table: str) -> list[str]:
        """The names for a column's translation, its flags and its confidence."""
        stem = f"{column.strip()}_{self.suffix}"
        names = [stem, f"{stem}_flags", f"{stem}_confidence"]
        if taken := [name for name in names if matching(name, present)]:
            raise InputError(f"{table} already has a column {taken[0]}. Rename or remove it.")
        return names


def added_values(result: Translation) -> tuple[str, str, float]:
    return result.text, " ".join(result.flags), round(result.confidence, 4)


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """Letter case, spacing and the way that accents are encoded make no difference to a name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("\ufeff", "").split())


def matching(name: str, present: Iterable[str]) -> list[int]:
    """The positions of the name as it is spelled, or else in any other spelling."""
    found = [(index, other) for index, other in enumerate(present) if folded(other) == folded(name)]
    return [index for index, other in found if other == name] or [index for index, _ in found]


def next_steps(path: str, present: Sequence[str]) -> tuple[list[int], str | None]:
    """Where a dotted path leads among these names, and what is left of it. A name may itself hold dots."""
    end = len(path)
    while end > 0:
        if found := matching(path[:end], present):
            return found, path[end + 1 :] if end < len(path) else None
        end = path.rfind(".", 0, end)
    return [], None


def ambiguous(table: str, name: str) -> InputError:
    return InputError(f"{table} has several columns called {name!r}. Rename all but one.")


def not_found(table: str, name: str | None, present: Iterable[str], hint: str = "") -> Exception:
    """The error for a column that the table lacks or, with None, for no column at all."""
    names = [" ".join(each.split())[:_LONGEST_LISTED] for each in dict.fromkeys(present) if each.strip()]
    listed = ", ".join("".join(filter(str.isprintable, each)) for each in names[:_MOST_LISTED])
    listed += f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    columns = f"Its columns are: {listed}." if names else "It has no column of text."
    if name is None:
        return UsageError(f"{table} is a table. Name what to translate with `column`. {columns}{hint}")
    return InputError(f"{table} has no column of text called {name!r}. {columns}{hint}")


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
