"""The public translation API."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Unpack

from seqedge.models.loading import LoadArguments, LoadOptions, ModelName, model_identity
from seqedge.runtime.engine.caller import Caller, Progress
from seqedge.runtime.errors import InputError, SourceTooLongError, UsageError
from seqedge.runtime.progress import progress_bar
from seqedge.runtime.results import MarkedTranslation, Score, Segment, TokenTranslation, Translation
from seqedge.runtime.text.split.wrapping import unwrap
from seqedge.translation.call import TranslationCall, Watcher
from seqedge.translation.models import Models, models_for
from seqedge.translation.options import TranslateArguments, TranslateOptions, is_auto
from seqedge.translation.texts import LONG_INPUT, WINDOW_TEXTS, Texts, checked_text, each_text, windows

if TYPE_CHECKING:
    from seqedge.explaining import Explanation
    from seqedge.runtime.models.direction import Direction


class Translator:
    """A loaded translation model. One instance can serve many threads at once, which share its batches.

    Args:
        model: A bundle, a checkpoint folder or a hub id. The last two are exported and quantized once, into
            the user's cache. Without one, a model is chosen for each pair of languages that is asked for.
        options: How to load it. Its fields can be given as keywords too, as in `threads=2`.

    Each method that translates takes a `TranslateOptions`, or its fields as keywords, as in `target="de"`.
    """

    def __init__(
        self,
        model: ModelName | None = None,
        options: LoadOptions | None = None,
        **keywords: Unpack[LoadArguments],
    ) -> None:
        options = replace(options or LoadOptions(), **keywords)
        self._models = models_for(model, options)
        self._watcher: Watcher | None = None
        self.identity = model_identity(model, options.prefix)  # a hash, for the record of outputs
        self.model, self.load_options = model, options  # for a cluster, whose actors load it again

    def languages(
        self, source: str | None = None, target: str | None = None
    ) -> tuple[str | None, str | None]:
        """The codes of the direction that these arguments select. The source "auto" gives None."""
        return self._models.languages(source, target)

    def translate(
        self,
        texts: Texts,
        options: TranslateOptions | None = None,
        *,
        join_lines: bool = False,
        **keywords: Unpack[TranslateArguments],
    ) -> list[Translation]:
        """One translation for each text, in order. A single string counts as one text.

        `join_lines` first joins each text's hard-wrapped lines into paragraphs.
        """
        return list(self.stream(texts, options, join_lines=join_lines, **keywords))

    def submit(
        self,
        texts: Texts,
        options: TranslateOptions | None = None,
        *,
        join_lines: bool = False,
        **keywords: Unpack[TranslateArguments],
    ) -> Future[list[Translation]]:
        """Like `translate`, but returns at once. Cancelling the future stops the work at any point."""
        from seqedge.translation.background import in_background

        chosen, listed = _options(options, keywords), list(each_text(texts))

        def work(caller: Caller) -> list[Translation]:
            return translator_for(self._models, Watcher(caller)).translate(
                listed, chosen, join_lines=join_lines
            )

        return in_background(work)

    async def translate_async(
        self,
        texts: Texts,
        options: TranslateOptions | None = None,
        *,
        join_lines: bool = False,
        **keywords: Unpack[TranslateArguments],
    ) -> list[Translation]:
        """Like `translate`, without blocking the event loop. Cancelling the task stops the work."""
        import asyncio

        return await asyncio.wrap_future(self.submit(texts, options, join_lines=join_lines, **keywords))

    def stream(
        self,
        texts: Texts,
        options: TranslateOptions | None = None,
        *,
        join_lines: bool = False,
        window: int = WINDOW_TEXTS,
        **keywords: Unpack[TranslateArguments],
    ) -> Iterator[Translation]:
        """Like `translate`, but lazy: it reads at most `window` texts ahead of what it has yielded."""
        if window < 1:
            raise UsageError(f"The window must be at least 1, not {window}.")
        return _stream(start_call(self, _options(options, keywords)), each_text(texts), window, join_lines)

    def translate_marked(
        self,
        segments: Sequence[Segment],
        options: TranslateOptions | None = None,
        **keywords: Unpack[TranslateArguments],
    ) -> list[MarkedTranslation]:
        """Translates text with inline markup. A segment is a tuple of strings and `Markup`.

        Each `Markup` comes out once, and each pair around the matching words.
        """
        with (
            progress_bar("Translating", len(segments), "segments")
            if len(segments) >= LONG_INPUT
            else nullcontext() as advance
        ):
            call = start_call(self, _options(options, keywords), advance)
            return [
                result for window in windows(segments, _length) for result in call.translate_marked(window)
            ]

    def stream_tokens(
        self, text: str, options: TranslateOptions | None = None, **keywords: Unpack[TranslateArguments]
    ) -> Iterator[str]:
        """The bare model's translation of one text, piece by piece. Joined, they are the `raw` result."""
        from seqedge.translation.background import written_by

        call = start_call(self, replace(_options(options, keywords), raw=True))
        return written_by(partial(call.translate_live, checked_text(text)))

    def score(
        self, sources: Texts, translations: Texts, *, source: str | None = None, target: str | None = None
    ) -> list[Score]:
        """How likely the bare model finds each translation of its source, token by token."""
        texts = [list(map(checked_text, each_text(side))) for side in (sources, translations)]
        if len(texts[0]) != len(texts[1]):
            raise InputError(f"There are {len(texts[0]):,} sources and {len(texts[1]):,} translations.")
        if is_auto(source):
            from seqedge.translation.languages import guessed_source

            source = guessed_source(texts[0], self._models.usual_source(target), None)
        return self._one_model("Scoring", source, target).score(list(zip(*texts, strict=True)))

    def translate_tokens(
        self,
        sources: Iterable[Sequence[str | int]],
        options: TranslateOptions | None = None,
        **keywords: Unpack[TranslateArguments],
    ) -> list[TokenTranslation]:
        """The bare model, for callers that tokenize by themselves. Each source is a list of tokens or of ids.

        Nothing is added to it, so it must hold its special tokens and any task prefix.
        """
        chosen = replace(_options(options, keywords), raw=True)
        direction = self._one_model("Translating tokens", chosen.source, chosen.target)
        return direction.generate_tokens(list(sources), chosen.search(direction.defaults.beam))

    def _one_model(self, purpose: str, source: str | None, target: str | None) -> "Direction":
        direction, *others = self._models.directions(source, target, Caller())
        if others:
            raise UsageError(
                f"{purpose} needs one model for the pair, not two through English. Name it with `model`."
            )
        return direction

    def explain(
        self, texts: Texts, options: TranslateOptions | None = None, **keywords: Unpack[TranslateArguments]
    ) -> list["Explanation"]:
        """Attention maps and each step's best tokens, for every sequence that `translate` gives the model."""
        from seqedge.explaining import check_size

        texts = list(map(checked_text, each_text(texts)))
        check_size(texts)
        call = start_call(self, _options(options, keywords))
        call.keep_history()
        call.translate(texts)
        return call.explanations()


def translator_for(models: Models, watcher: Watcher | None = None, identity: str = "") -> Translator:
    """A translator for models that are already loaded, or for a test's. Its calls report to the `watcher`."""
    translator = Translator.__new__(Translator)
    translator._models, translator._watcher, translator.identity = models, watcher, identity
    translator.model, translator.load_options = None, LoadOptions()
    return translator


def start_call(
    translator: Translator, options: TranslateOptions, on_progress: Progress | None = None
) -> TranslationCall:
    """Checks the options once, for code in this package that forms its own windows of texts."""
    return TranslationCall(translator._models, options, on_progress, translator._watcher)


def stores_raw(translator: Translator) -> bool:
    """Whether its bundle was exported with `raw`."""
    return getattr(translator._models, "stores_raw", False)


def _options(options: TranslateOptions | None, keywords: TranslateArguments) -> TranslateOptions:
    return replace(options or TranslateOptions(), **keywords)


def _stream(
    call: TranslationCall, texts: Iterable[str], size: int, join_lines: bool
) -> Iterator[Translation]:
    done = 0
    for window in windows(map(checked_text, texts), len, size):
        try:
            translations = call.translate([unwrap(text) for text in window] if join_lines else window)
        except SourceTooLongError as error:
            error.index += done
            raise
        done += len(window)
        for text, translation in zip(window, translations, strict=True):
            yield replace(translation, source=text) if join_lines else translation


def _length(segment: Segment) -> int:
    return sum(len(part) if isinstance(part, str) else 1 for part in segment)
