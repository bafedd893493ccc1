"""The text that a document would have translated, without its markup, keys and code."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from seqedge.documents.document import size_limit, translate_document
from seqedge.formats.registry import format_of
from seqedge.runtime.results import MarkedTranslation, Segment
from seqedge.translation.options import TranslateArguments
from seqedge.translation.texts import text_of
from seqedge.translator import Translator


class _Reader(Translator):
    """Notes each passage that it is given, and changes none."""

    def __init__(self) -> None:
        self.passages: list[str] = []

    def languages(
        self, source: str | None = None, target: str | None = None
    ) -> tuple[str | None, str | None]:
        return None, None

    def translate_marked(
        self, segments: Sequence[Segment], **options: Unpack[TranslateArguments]
    ) -> list[MarkedTranslation]:
        self.passages += map(text_of, segments)
        return list(map(MarkedTranslation, segments))


def prose_of_file(path: Path, encoding: str | None = None) -> list[str] | None:
    """None for plain text."""
    if (kind := format_of(path)) is None:
        return None
    with path.open("rb") as file:
        data = file.read(min(path.stat().st_size, size_limit(kind)) + 1)
    reader = _Reader()
    translate_document(reader, data, format=kind, name=str(path), path=path, encoding=encoding)
    return reader.passages
