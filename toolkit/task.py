"""One call's translation settings, applied to window after window of texts."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import exp
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from seqedge.meter import LineMeter
from seqedge.runtime.bare import BareModel, SearchOptions
from seqedge.runtime.errors import InputError, UsageError
from seqedge.runtime.results import MarkedTranslation, Segment, Translation
from seqedge.runtime.text.flags import LENGTH_LIMIT

if TYPE_CHECKING:
    from seqedge.runtime.text.glossary import Glossary

# The engine sorts each window by length, so large windows waste little on padding.
WINDOW_TEXTS = 4000
WINDOW_CHARACTERS = 600_000

T = TypeVar("T")


def windows(items: Iterable[T], length: Callable[[T], int], size: Callable[[], int]) -> Iterator[list[T]]:
    """Consecutive runs of items, bounded in number and in characters."""
    window: list[T] = []
    characters = 0
    for item in items:
        window.append(item)
        characters += length(item)
        if len(window) >= size() or characters >= WINDOW_CHARACTERS:
            yield window
            window, characters = [], 0
    if window:
        yield window


class Task:
    """Made by `Translator.task`. It remembers recent sentences, so it belongs to one thread."""

    def __init__(
        self,
        model: BareModel,
        bundle: Path,
        meter: LineMeter,
        beam: int,
        raw: bool,
        glossary: "Glossary | None",
    ) -> None:
        self.source, self.target, self.meter = model.source, model.target, meter
        self._model, self._bundle, self._beam, self._glossary = model, bundle, beam, glossary
        self._pipeline = None
        if not raw:
            from seqedge.runtime.text.pipeline import Pipeline

            self._pipeline = Pipeline(model, beam=beam, glossary=glossary, on_plan=meter.expect)

    def translate(self, texts: Sequence[str]) -> list[Translation]:
        texts = [checked_text(text) for text in texts]
        self.meter.begin(len(texts))
        translations = self._pipeline.translate(texts) if self._pipeline else self._translate_raw(texts)
        self.meter.end()
        return translations

    def translate_marked(self, segments: Sequence[Segment]) -> list[MarkedTranslation]:
        if self._pipeline is None:
            raise UsageError("The bare model can't carry markup.")
        for segment in segments:
            checked_text("".join(part for part in segment if isinstance(part, str)))
        self.meter.begin(len(segments))
        translations = self._pipeline.translate_marked(segments)
        self.meter.end()
        return translations

    def fingerprint(self) -> str:
        """Changes with anything that changes a translation, apart from the text."""
        from importlib.metadata import version

        terms = self._glossary.terms if self._glossary else None
        settings = [version("seqedge"), self.source, self.target, self._beam, self._pipeline is None, terms]
        digest = hashlib.sha256(json.dumps(settings).encode())
        # The manifest holds the checksums of the bundle's other files.
        for path in sorted(self._bundle.glob("*.json")):
            digest.update(path.read_bytes())
        return digest.hexdigest()

    def _translate_raw(self, texts: Sequence[str]) -> list[Translation]:
        return [
            Translation(
                source=text,
                text=output.text.replace("\r", " ").replace("\n", " "),
                confidence=exp(output.log_probability / max(output.target_tokens, 1)),
                flags=(LENGTH_LIMIT,) if output.reached_limit else (),
            )
            for text, output in zip(
                texts, self._model.generate(texts, SearchOptions(self._beam)), strict=True
            )
        ]


def checked_text(text: str) -> str:
    if not isinstance(text, str):
        raise UsageError(f"A text to translate must be a str, not {type(text).__name__}.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError("A text holds bytes that aren't valid Unicode. Give it as UTF-8.") from None
    return text
