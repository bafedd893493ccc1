"""One call's translation settings, applied to window after window of texts."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from math import exp
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from seqedge.runtime.bundle.spec import ModelSpec
from seqedge.runtime.errors import BundleError, InputError, UsageError
from seqedge.runtime.models.protocol import DEFAULT_BEAM, Generation, SearchOptions
from seqedge.runtime.options import Decoding
from seqedge.runtime.results import Alternative, MarkedTranslation, Segment, Translation
from seqedge.runtime.text.check.flags import LENGTH_LIMIT
from seqedge.translation.meter import LineMeter

if TYPE_CHECKING:
    from seqedge.explaining.records import Explanation
    from seqedge.runtime.models.direction import Direction
    from seqedge.runtime.text.protect.glossary import Glossary

# The engine sorts each window by length, so large windows waste little on padding.
WINDOW_TEXTS = 4000
WINDOW_CHARACTERS = 600_000

STREAM_NEEDS_RAW = "--stream shows text before any guard could check it. Add --raw."

T = TypeVar("T")
Result = TypeVar("Result", Translation, MarkedTranslation)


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


@dataclass(frozen=True)
class TaskSettings:
    search: SearchOptions
    raw: bool
    glossary: "Glossary | None"
    prefix: str | None

    def halves(self) -> tuple["TaskSettings", "TaskSettings"]:
        """For the way into English and the way out. The first writes the terms, and the second keeps them."""
        from seqedge.runtime.text.protect.glossary import MAX_TERM_LENGTH, Glossary

        decoding = self.search.decoding
        inward = SearchOptions(DEFAULT_BEAM if decoding.samples else self.search.beam, decoding.penalties)
        terms = self.glossary.terms.values() if self.glossary else ()
        kept = {term: None for term in terms if 0 < len(term) <= MAX_TERM_LENGTH}
        return replace(self, search=inward), replace(self, glossary=Glossary(kept) if kept else None)


class Task:
    """Made by `Translator.task`. It remembers recent sentences, so it belongs to one thread."""

    def __init__(
        self,
        model: "Direction",
        bundle: Path,
        meter: LineMeter,
        settings: TaskSettings,
        before: "Task | None" = None,
    ) -> None:
        """`before` first translates each text into the language that `model` reads."""
        self.source: str | None = before.source if before else model.source
        self.target, self.meter = model.target, meter
        self._model, self._bundle, self._settings, self._before = model, bundle, settings, before
        model.check(settings.search)
        self._pipeline = None
        if not settings.raw:
            from seqedge.runtime.text.pipeline import Pipeline

            self._pipeline = Pipeline(
                model, search=settings.search, glossary=settings.glossary, on_plan=meter.expect
            )

    def translate(self, texts: Sequence[str]) -> list[Translation]:
        if self._pipeline:
            return self._translate(texts, self._pipeline.translate)
        return self._translate(texts, self._translate_raw)

    def translate_live(self, text: str, write: Callable[[str], object]) -> Translation:
        """`write` gets the translation piece by piece, from another thread."""
        search = self._settings.search
        if self._pipeline:
            raise UsageError(STREAM_NEEDS_RAW)
        if search.decoding.n_best:
            raise UsageError("--stream follows one output, so it takes no --n-best.")

        def translate(texts: Sequence[str]) -> list[Translation]:
            output = self._model.generate_live(texts[0], search, lambda piece: write(_one_line(piece)))
            return [self._as_translation(texts[0], output)]

        return self._translate([text], translate)[0]

    def translate_marked(self, segments: Sequence[Segment]) -> list[MarkedTranslation]:
        if self._pipeline is None:
            raise UsageError("The bare model can't carry markup.")
        if self._settings.search.decoding.n_best:
            raise UsageError("--n-best is for plain text. A document has room for one translation.")
        for segment in segments:
            checked_text("".join(part for part in segment if isinstance(part, str)))
        self.meter.begin(len(segments))
        if self._before:
            halfway = self._before.translate_marked(segments)
            results = self._pipeline.translate_marked([result.parts for result in halfway])
            translations = list(map(_relayed, halfway, results))
        else:
            translations = self._pipeline.translate_marked(segments)
        self.meter.end()
        return translations

    def keep_history(self) -> None:
        """From now on, remember each sequence that goes through a model, for `explanations`."""
        manifest = self._model.model.manifest
        if not isinstance(manifest.spec, ModelSpec):
            raise BundleError(
                f"{manifest.origin.name} runs as traced graphs, which return no attention maps. "
                "--explain needs a family that seqedge builds itself."
            )
        if self._before:
            self._before.keep_history()
        self._model.history = []

    def explanations(self) -> list["Explanation"]:
        from seqedge.explaining.tracing import explain_history

        return [*(self._before.explanations() if self._before else ()), *explain_history(self._model)]

    def fingerprint(self) -> str:
        """Changes with anything that changes a translation, apart from the text."""
        from importlib.metadata import version

        settings = self._settings
        facts = [
            version("seqedge"),
            self.source,
            asdict(self._model.route),  # with the variant, such as zh-TW, that a language's code hides
            asdict(settings.search),
            settings.raw,
            settings.glossary.terms if settings.glossary else None,
            settings.prefix,
            self._before and self._before.fingerprint(),
        ]
        digest = hashlib.sha256(json.dumps(facts).encode())
        # The manifest holds the checksums of the bundle's other files.
        for path in sorted(self._bundle.glob("*.json")):
            digest.update(path.read_bytes())
        return digest.hexdigest()

    def _translate(
        self, texts: Sequence[str], translate: Callable[[Sequence[str]], list[Translation]]
    ) -> list[Translation]:
        texts = [checked_text(text) for text in texts]
        self.meter.begin(len(texts))
        if self._before:
            halfway = self._before.translate(texts)
            results = zip(halfway, translate([result.text for result in halfway]), strict=True)
            translations = [replace(_relayed(first, last), source=first.source) for first, last in results]
        else:
            translations = translate(texts)
        self.meter.end()
        return translations

    def _translate_raw(self, texts: Sequence[str]) -> list[Translation]:
        return list(map(self._as_translation, texts, self._model.generate(texts, self._settings.search)))

    def _as_translation(self, source: str, output: Generation) -> Translation:
        listed = (output, *output.runners_up) if self._settings.search.decoding.n_best else ()
        return Translation(
            source=source,
            text=_one_line(output.text),
            confidence=exp(output.log_probability / max(output.target_tokens, 1)),
            flags=(LENGTH_LIMIT,) if output.reached_limit else (),
            alternatives=tuple(Alternative(_one_line(entry.text), entry.score) for entry in listed),
        )


def _relayed(first: Result, last: Result) -> Result:
    flags = tuple(dict.fromkeys(first.flags + last.flags))
    return replace(last, confidence=first.confidence * last.confidence, flags=flags)


def _one_line(text: str) -> str:
    return text.replace("\r", " ").replace("\n", " ")


def checked_search(beam: int | None, decoding: Decoding | None, raw: bool) -> SearchOptions:
    search = SearchOptions.of(beam, decoding)
    if not raw and (names := search.decoding.whole_output_settings):
        raise UsageError(
            f"{names[0]} shapes one whole output, and by default a text is split, checked and retried. "
            "Add --raw (raw=True)."
        )
    return search


def checked_text(text: str) -> str:
    if not isinstance(text, str):
        raise UsageError(f"A text to translate must be a str, not {type(text).__name__}.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError("A text holds bytes that aren't valid Unicode. Give it as UTF-8.") from None
    return text
