"""The public translation API."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Self, Unpack

from seqedge.models.identity import model_identity
from seqedge.models.loading import LoadOptions
from seqedge.runtime.engine.caller import Caller, Progress
from seqedge.runtime.errors import InputError, SourceTooLongError, UsageError
from seqedge.runtime.progress import progress_bar
from seqedge.runtime.results import MarkedTranslation, Score, Segment, Translation
from seqedge.runtime.text.split.wrapping import unwrap
from seqedge.translation.call import TranslationCall
from seqedge.translation.models import Models, is_auto, models_for
from seqedge.translation.options import TranslateArguments, TranslateOptions
from seqedge.translation.texts import WINDOW_TEXTS, Texts, checked_text, each_text, windows

if TYPE_CHECKING:
    from seqedge.explaining import Explanation

LONG_INPUT = 50  # texts; fewer are done before a progress bar is of use


class Translator:
    """A loaded model. One instance can serve many threads at once, and their sentences share its batches.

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
        options = LoadOptions(
            threads=threads, batch_size=batch_size, device=device, offline=offline, prefix=prefix
        )
        self._models = models_for(model, options)
        self.identity = model_identity(model, prefix)  # a hash, for the record of outputs
        self.model, self.load_options = model, options  # for a cluster, whose actors load it again

    @classmethod
    def of(cls, models: Models) -> Self:
        """A translator for models that are already loaded, or for a test's stand-in."""
        translator = cls.__new__(cls)
        translator._models, translator.identity = models, ""
        translator.model, translator.load_options = None, LoadOptions()
        return translator

    def languages(
        self, source: str | None = None, target: str | None = None
    ) -> tuple[str | None, str | None]:
        """The codes of the direction that these arguments select. The source "auto" gives None."""
        return self._models.languages(source, target)

    def usual_source(self, target: str | None = None) -> str | None:
        """The language that a text is taken to be in when none is named."""
        return self._models.usual_source(target)

    def translate(
        self, texts: Texts, *, join_lines: bool = False, **options: Unpack[TranslateArguments]
    ) -> list[Translation]:
        """One translation for each text, in order. A single string counts as one text.

        `source` and `target` may be left out where the model has only one such language.
        `source="auto"` detects the language, once for all the texts.
        `beam` is the width of the search. `decoding` holds penalties, n-best lists, sampling and the like.
        `raw` gives each text to the model as one sequence, with no splitting, protection or retry.
        `glossary` is a CSV or TSV file, or a mapping of terms to translations (None keeps a term).
        `memory` is a TMX, PO or XLIFF file, or a mapping, of approved translations to use before the model.
        `join_lines` joins each text's hard-wrapped lines into paragraphs first.
        """
        return list(self.stream(texts, join_lines=join_lines, **options))

    def submit(
        self, texts: Texts, *, join_lines: bool = False, **options: Unpack[TranslateArguments]
    ) -> Future[list[Translation]]:
        """Like `translate`, but returns at once. Cancelling the future stops the work at any point."""
        from seqedge.translation.background import in_background

        chosen, listed = TranslateOptions(**options), list(each_text(texts))
        return in_background(
            lambda caller: list(_stream(self.start(chosen, caller=caller), listed, WINDOW_TEXTS, join_lines))
        )

    async def translate_async(
        self, texts: Texts, *, join_lines: bool = False, **options: Unpack[TranslateArguments]
    ) -> list[Translation]:
        """Like `translate`, without blocking the event loop. Cancelling the task stops the work."""
        import asyncio

        return await asyncio.wrap_future(self.submit(texts, join_lines=join_lines, **options))

    def stream(
        self,
        texts: Texts,
        *,
        join_lines: bool = False,
        window: int = WINDOW_TEXTS,
        **options: Unpack[TranslateArguments],
    ) -> Iterator[Translation]:
        """Like `translate`, but lazy: it reads at most `window` texts ahead of what it has yielded."""
        if window < 1:
            raise UsageError(f"The window must be at least 1, not {window}.")
        return _stream(self.start(TranslateOptions(**options)), each_text(texts), window, join_lines)

    def translate_marked(
        self, segments: Sequence[Segment], **options: Unpack[TranslateArguments]
    ) -> list[MarkedTranslation]:
        """Translate text with inline markup. Each `Markup` comes out once, around the matching words."""
        is_long = len(segments) >= LONG_INPUT
        with progress_bar("Translating", len(segments), "segments") if is_long else nullcontext() as advance:
            call = self.start(TranslateOptions(**options), advance)
            parts = windows(segments, _segment_length, lambda: WINDOW_TEXTS)
            return [translation for part in parts for translation in call.translate_marked(part)]

    def stream_tokens(self, text: str, **options: Unpack[TranslateArguments]) -> Iterator[str]:
        """The bare model's translation of one text, piece by piece. Joined, they are the `raw` result."""
        from seqedge.translation.live import written_by

        call = self.start(replace(TranslateOptions(**options), raw=True))
        return written_by(partial(call.translate_live, checked_text(text)))

    def score(
        self, sources: Texts, translations: Texts, *, source: str | None = None, target: str | None = None
    ) -> list[Score]:
        """How likely the bare model finds each translation of its source, token by token."""
        texts = [list(map(checked_text, each_text(side))) for side in (sources, translations)]
        if len(texts[0]) != len(texts[1]):
            raise InputError(f"There are {len(texts[0]):,} sources and {len(texts[1]):,} translations.")
        if is_auto(source):
            from seqedge.translation.source_language import guessed_source

            source = guessed_source(texts[0], self._models.usual_source(target), None)
        direction, *others = self._models.directions(source, target, Caller())
        if others:
            raise UsageError(
                "Scoring needs one model for the pair, not two through English. Name it with `model`."
            )
        return direction.score(list(zip(*texts, strict=True)))

    def explain(self, texts: Texts, **options: Unpack[TranslateArguments]) -> list["Explanation"]:
        """Attention maps and each step's best tokens, for every sequence that `translate` gives the model."""
        from seqedge.explaining import check_size

        texts = list(map(checked_text, each_text(texts)))
        check_size(texts)
        call = self.start(TranslateOptions(**options))
        call.keep_history()
        call.translate(texts)
        return call.explanations()

    def start(
        self, options: TranslateOptions, on_progress: Progress | None = None, caller: Caller | None = None
    ) -> TranslationCall:
        """Checks the options once, for code in this package that forms its own windows of texts."""
        return TranslationCall(self._models, options, on_progress, caller)


def _stream(
    call: TranslationCall, texts: Iterable[str], size: int, join_lines: bool
) -> Iterator[Translation]:
    done = 0
    for window in windows(map(checked_text, texts), len, lambda: size):
        try:
            translations = call.translate([unwrap(text) for text in window] if join_lines else window)
        except SourceTooLongError as error:
            error.index += done
            raise
        done += len(window)
        for text, translation in zip(window, translations, strict=True):
            yield replace(translation, source=text) if join_lines else translation


def _segment_length(segment: Segment) -> int:
    return sum(len(part) if isinstance(part, str) else 1 for part in segment)
