"""The public translation API."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from seqedge.meter import LineMeter
from seqedge.runtime.bare import DEFAULT_BEAM
from seqedge.runtime.errors import SourceTooLongError, UsageError
from seqedge.runtime.progress import progress_bar
from seqedge.runtime.results import MarkedTranslation, Segment, Translation
from seqedge.runtime.text.wrapping import unwrap
from seqedge.task import WINDOW_TEXTS, Task, checked_text, windows

if TYPE_CHECKING:
    from seqedge.runtime.text.glossary import Glossary

GlossaryLike: TypeAlias = "Glossary | Mapping[str, str | None] | str | PathLike[str] | None"

MAX_BEAM = 64
LONG_INPUT = 50  # texts; fewer are done before a progress bar is of use


class Translator:
    """A loaded model. One instance can serve many threads at once.

    `model` is a bundle, a checkpoint folder or a hub id; the last two are exported and quantized
    once, into the user's cache.
    """

    def __init__(
        self,
        model: str | PathLike[str] | None = None,
        *,
        threads: int | None = None,
        batch_size: int | None = None,
        device: str = "auto",
        offline: bool = False,
    ) -> None:
        from seqedge.runtime.model import Model
        from seqedge.store import bundle_for

        self._bundle = bundle_for(
            model if model is None or isinstance(model, str) else Path(model), offline=offline
        )
        self._model = Model(self._bundle, threads=threads, batch_size=batch_size, device=device)

    def languages(
        self, source: str | None = None, target: str | None = None
    ) -> tuple[str | None, str | None]:
        """The codes of the direction that these arguments select."""
        direction = self._model.direction(source, target)
        return direction.source, direction.target

    def translate(
        self,
        texts: str | Iterable[str],
        *,
        source: str | None = None,
        target: str | None = None,
        beam: int | None = None,
        raw: bool = False,
        glossary: GlossaryLike = None,
        join_lines: bool = False,
    ) -> list[Translation]:
        """One translation for each text, in order. A single string counts as one text.

        `raw` gives each text to the model as one sequence, with no splitting, protection or retry.
        `glossary` is a CSV or TSV file, or a mapping of terms to translations (None keeps a term).
        `join_lines` joins each text's hard-wrapped lines into paragraphs first.
        """
        return list(
            self.stream(
                texts,
                source=source,
                target=target,
                beam=beam,
                raw=raw,
                glossary=glossary,
                join_lines=join_lines,
            )
        )

    def stream(
        self,
        texts: str | Iterable[str],
        *,
        source: str | None = None,
        target: str | None = None,
        beam: int | None = None,
        raw: bool = False,
        glossary: GlossaryLike = None,
        join_lines: bool = False,
        window: int = WINDOW_TEXTS,
    ) -> Iterator[Translation]:
        """Like `translate`, but lazy: it reads at most `window` texts ahead of what it has yielded."""
        if window < 1:
            raise UsageError(f"The window must be at least 1, not {window}.")
        task = self.task(source=source, target=target, beam=beam, raw=raw, glossary=glossary)
        return _stream(task, [texts] if isinstance(texts, str) else texts, window, join_lines)

    def translate_marked(
        self,
        segments: Sequence[Segment],
        *,
        source: str | None = None,
        target: str | None = None,
        beam: int | None = None,
        glossary: GlossaryLike = None,
    ) -> list[MarkedTranslation]:
        """Translate text with inline markup. Each `Markup` comes out once, around the matching words."""

        def translate(advance: Callable[[int], object] | None) -> list[MarkedTranslation]:
            task = self.task(source=source, target=target, beam=beam, glossary=glossary, on_progress=advance)
            parts = windows(segments, _segment_length, lambda: WINDOW_TEXTS)
            return [translation for part in parts for translation in task.translate_marked(part)]

        if len(segments) < LONG_INPUT:
            return translate(None)
        with progress_bar("Translating", len(segments), "segments") as advance:
            return translate(advance)

    def task(
        self,
        *,
        source: str | None = None,
        target: str | None = None,
        beam: int | None = None,
        raw: bool = False,
        glossary: GlossaryLike = None,
        on_progress: Callable[[int], object] | None = None,
    ) -> Task:
        """Check the options once, for a caller that forms its own windows. `on_progress` counts texts."""
        if beam is not None and not 1 <= beam <= MAX_BEAM:
            raise UsageError(f"The beam must be between 1 and {MAX_BEAM}, not {beam}.")
        if raw and glossary is not None:
            raise UsageError("The bare model takes no glossary. Leave out one of the two.")
        meter = LineMeter(on_progress)
        model = self._model.direction(source, target, meter.count)
        terms = _load_glossary(glossary, model.source, model.target)
        return Task(model, self._bundle, meter, beam or DEFAULT_BEAM, raw, terms)


def _stream(task: Task, texts: Iterable[str], size: int, join_lines: bool) -> Iterator[Translation]:
    done = 0
    for window in windows(map(checked_text, texts), len, lambda: size):
        try:
            translations = task.translate([unwrap(text) for text in window] if join_lines else window)
        except SourceTooLongError as error:
            error.index += done
            raise
        done += len(window)
        for text, translation in zip(window, translations, strict=True):
            yield replace(translation, source=text) if join_lines else translation


def _load_glossary(glossary: GlossaryLike, source: str | None, target: str | None) -> "Glossary | None":
    if glossary is None:
        return None
    from seqedge.plaintext.glossary_file import read_glossary
    from seqedge.runtime.text.glossary import Glossary

    if isinstance(glossary, Glossary):
        return glossary
    if isinstance(glossary, Mapping):
        return Glossary(glossary)
    return read_glossary(glossary, source=source, target=target)


def _segment_length(segment: Segment) -> int:
    return sum(len(part) if isinstance(part, str) else 1 for part in segment)
