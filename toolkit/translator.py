"""The public translation API."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, TypeAlias

from seqedge.runtime.errors import InputError, SourceTooLongError, UsageError
from seqedge.runtime.options import Decoding
from seqedge.runtime.progress import progress_bar
from seqedge.runtime.results import MarkedTranslation, Score, Segment, Translation
from seqedge.runtime.text.split.wrapping import unwrap
from seqedge.translation.call import WINDOW_TEXTS, Task, TaskSettings, checked_search, checked_text, windows
from seqedge.translation.meter import LineMeter

if TYPE_CHECKING:
    from seqedge.explaining.records import Explanation
    from seqedge.runtime.text.protect.glossary import Glossary

GlossaryLike: TypeAlias = "Glossary | Mapping[str, str | None] | str | PathLike[str] | None"

LONG_INPUT = 50  # texts; fewer are done before a progress bar is of use


class Translator:
    """A loaded model. One instance can serve many threads at once.

    `model` is a bundle, a checkpoint folder or a hub id; the last two are exported and quantized
    once, into the user's cache. Without one, a model is chosen for each pair of languages when that pair
    is first asked for. `prefix` goes before each text in place of the model's own task prefix.
    """

    def __init__(
        self,
        model: str | PathLike[str] | None = None,
        *,
        threads: int | None = None,
        batch_size: int | None = None,
        device: str = "auto",
        offline: bool = False,
        prefix: str | None = None,
    ) -> None:
        from seqedge.translation.loaded import LoadedModels

        self._prefix = prefix
        self._models = LoadedModels(
            model, threads=threads, batch_size=batch_size, device=device, offline=offline, prefix=prefix
        )

    def languages(
        self, source: str | None = None, target: str | None = None
    ) -> tuple[str | None, str | None]:
        """The codes of the direction that these arguments select."""
        legs = self._models.legs(source, target)
        return legs[0].direction().source, legs[-1].direction().target

    def translate(
        self,
        texts: str | Iterable[str],
        *,
        source: str | None = None,
        target: str | None = None,
        beam: int | None = None,
        decoding: Decoding | None = None,
        raw: bool = False,
        glossary: GlossaryLike = None,
        join_lines: bool = False,
    ) -> list[Translation]:
        """One translation for each text, in order. A single string counts as one text.

        `decoding` holds penalties, n-best lists, sampling and the like.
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
                decoding=decoding,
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
        decoding: Decoding | None = None,
        raw: bool = False,
        glossary: GlossaryLike = None,
        join_lines: bool = False,
        window: int = WINDOW_TEXTS,
    ) -> Iterator[Translation]:
        """Like `translate`, but lazy: it reads at most `window` texts ahead of what it has yielded."""
        if window < 1:
            raise UsageError(f"The window must be at least 1, not {window}.")
        task = self.task(
            source=source, target=target, beam=beam, decoding=decoding, raw=raw, glossary=glossary
        )
        return _stream(task, _listed(texts), window, join_lines)

    def translate_marked(
        self,
        segments: Sequence[Segment],
        *,
        source: str | None = None,
        target: str | None = None,
        beam: int | None = None,
        decoding: Decoding | None = None,
        glossary: GlossaryLike = None,
    ) -> list[MarkedTranslation]:
        """Translate text with inline markup. Each `Markup` comes out once, around the matching words."""

        def translate(advance: Callable[[int], object] | None) -> list[MarkedTranslation]:
            task = self.task(
                source=source,
                target=target,
                beam=beam,
                decoding=decoding,
                glossary=glossary,
                on_progress=advance,
            )
            parts = windows(segments, _segment_length, lambda: WINDOW_TEXTS)
            return [translation for part in parts for translation in task.translate_marked(part)]

        if len(segments) < LONG_INPUT:
            return translate(None)
        with progress_bar("Translating", len(segments), "segments") as advance:
            return translate(advance)

    def stream_tokens(
        self,
        text: str,
        *,
        source: str | None = None,
        target: str | None = None,
        beam: int | None = None,
        decoding: Decoding | None = None,
    ) -> Iterator[str]:
        """The bare model's translation of one text, piece by piece. Joined, they are the `raw` result."""
        from seqedge.translation.live import written_by

        task = self.task(source=source, target=target, beam=beam, decoding=decoding, raw=True)
        return written_by(partial(task.translate_live, checked_text(text)))

    def score(
        self,
        sources: str | Iterable[str],
        translations: str | Iterable[str],
        *,
        source: str | None = None,
        target: str | None = None,
    ) -> list[Score]:
        """How likely the bare model finds each translation of its source, token by token."""
        texts = [[checked_text(text) for text in _listed(side)] for side in (sources, translations)]
        if len(texts[0]) != len(texts[1]):
            raise InputError(f"There are {len(texts[0]):,} sources and {len(texts[1]):,} translations.")
        leg, *others = self._models.legs(source, target)
        if others:
            raise UsageError(
                "Scoring needs one model for the pair, not two through English. Name it with -m."
            )
        return leg.direction().score(list(zip(*texts, strict=True)))

    def explain(
        self,
        texts: str | Iterable[str],
        *,
        source: str | None = None,
        target: str | None = None,
        beam: int | None = None,
        decoding: Decoding | None = None,
        raw: bool = False,
        glossary: GlossaryLike = None,
    ) -> list["Explanation"]:
        """Attention maps and each step's best tokens, for every sequence that `translate` gives the model."""
        from seqedge.explaining.records import check_size

        texts = [checked_text(text) for text in _listed(texts)]
        check_size(texts)
        task = self.task(
            source=source, target=target, beam=beam, decoding=decoding, raw=raw, glossary=glossary
        )
        task.keep_history()
        task.translate(texts)
        return task.explanations()

    def task(
        self,
        *,
        source: str | None = None,
        target: str | None = None,
        beam: int | None = None,
        decoding: Decoding | None = None,
        raw: bool = False,
        glossary: GlossaryLike = None,
        on_progress: Callable[[int], object] | None = None,
    ) -> Task:
        """Check the options once, for a caller that forms its own windows. `on_progress` counts texts."""
        search = checked_search(beam, decoding, raw)
        if raw and glossary is not None:
            raise UsageError("The bare model takes no glossary. Leave out one of the two.")
        meter = LineMeter(on_progress)
        *earlier, last = self._models.legs(source, target)
        model = last.direction(meter.count)
        first = earlier[0].direction() if earlier else model
        settings = TaskSettings(
            search, raw, _load_glossary(glossary, first.source, model.target), self._prefix
        )
        if not earlier:
            return Task(model, last.bundle, meter, settings)
        inward, outward = settings.halves()
        return Task(model, last.bundle, meter, outward, Task(first, earlier[0].bundle, LineMeter(), inward))


def _listed(texts: str | Iterable[str]) -> Iterable[str]:
    return [texts] if isinstance(texts, str) else texts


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
    from seqedge.files.glossary_file import read_glossary
    from seqedge.runtime.text.protect.glossary import Glossary

    if isinstance(glossary, Glossary):
        return glossary
    if isinstance(glossary, Mapping):
        return Glossary(glossary)
    return read_glossary(glossary, source=source, target=target)


def _segment_length(segment: Segment) -> int:
    return sum(len(part) if isinstance(part, str) else 1 for part in segment)
