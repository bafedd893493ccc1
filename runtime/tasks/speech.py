"""Speech to text, for a recording of any length."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import regex

from seqedge.runtime.bundle.manifest import Language, Transcription
from seqedge.runtime.bundle.spec import SpeechFrontend
from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.errors import LanguageError, UsageError
from seqedge.runtime.languages.variants import closest_name
from seqedge.runtime.media.clips import Clip, spoken_parts, windows_of
from seqedge.runtime.media.files import MediaFile
from seqedge.runtime.media.mel import speech_source
from seqedge.runtime.models.seq2seq import Model
from seqedge.runtime.search.job import Job
from seqedge.runtime.search.protocol import Hypothesis, Tokens
from seqedge.runtime.search.speech import SearchesSideBySide, SpeechSearch
from seqedge.runtime.tasks.results import Transcript, Utterance

_CLIPS_AT_ONCE = 4
_RESERVE = 16  # a fixed number, as the count of candidates must not follow the batch
_SURE_OF_LANGUAGE = 0.8
_LIKELY_SILENT, _UNSURE_OF_WORDS = 0.6, -1.0  # Whisper's own thresholds
# Lengths are in frames, which are hundredths of a second.
_FRAMES_PER_TIME = 2
_FRAMES_PER_TOKEN = 4  # faster than anyone speaks, in any script
_SHORTEST_HALVED = 400
_SKIPPED_SOUND = 150
_ANNOUNCED_SOUND = 25
_MORE_TEXT, _MORE_LETTERS = 1.05, 6  # two hearings of the same speech differ by less
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}。、，！？]")


@dataclass(frozen=True)
class _Segment:
    start: int  # in frames, from the start of its clip
    stop: int
    words: Tokens


def blocks_of(recording: MediaFile | Floats, frontend: SpeechFrontend) -> Iterable[Floats]:
    rate = frontend.sampling_rate
    if not isinstance(recording, np.ndarray):
        from seqedge.runtime.media.audio import read_audio

        return read_audio(recording, rate)
    if recording.ndim != 1 or recording.dtype.kind != "f" or not np.isfinite(recording).all():
        raise UsageError(f"Samples must be one row of finite floats: mono, at {rate:,} a second.")
    return (recording[start : start + rate].astype(np.float32) for start in range(0, len(recording), rate))


def transcribe(
    model: Model,
    task: Transcription,
    frontend: SpeechFrontend,
    blocks: Iterable[Floats],
    language: str | None,
    timestamps: bool,
    on_seconds: Callable[[int], object],
) -> Transcript:
    """Times show what the model has passed over, so a recording of several windows always has them.

    One that fits a window is heard without them, as is the model's plain use, and then checked with them.
    """
    listener = _Listener(model, task, frontend, _choose_language(model, task, language), timestamps)
    samples = 0

    def clips() -> Iterator[Clip]:
        nonlocal samples
        windows = windows_of(blocks, frontend)
        first = list(islice(windows, 2))
        listener.timed |= len(first) > 1
        for window in chain(first, windows):
            samples += len(window.samples)
            on_seconds(round(len(window.samples) / frontend.sampling_rate))
            yield from (part.trimmed() if listener.timed else part for part in spoken_parts(window))

    waiting = clips()
    segments: list[Utterance] = []
    while group := list(islice(waiting, _CLIPS_AT_ONCE)):
        segments += listener.utterances(group) if listener.timed else listener.checked_utterances(group)
    usual = max(listener.spoken, key=listener.spoken.__getitem__, default=None)
    return Transcript(_joined(segments), usual, samples / frontend.sampling_rate, tuple(segments))


class _Listener:
    """Clips are heard together and judged in order, so that a result doesn't depend on their grouping."""

    def __init__(
        self,
        model: Model,
        task: Transcription,
        frontend: SpeechFrontend,
        language: Language | None,
        timed: bool,
    ) -> None:
        self._model, self._task, self._frontend, self._language = model, task, frontend, language
        self._last_sure: Language | None = None
        self.timed = timed
        self.spoken: Counter[str] = Counter()  # frames, by language

    def utterances(self, clips: Sequence[Clip]) -> Iterator[Utterance]:
        for clip, search in zip(clips, self._hear(clips, self._language), strict=True):
            yield from self._judge(clip, self._in_sure_language(clip, search))

    def checked_utterances(self, clips: Sequence[Clip]) -> Iterator[Utterance]:
        """Without times, a model may stop at a change of speaker or language, and nothing shows it.

        So a search with times runs beside each one without. The clip is heard again if that shows more.
        """
        for clip, (search, with_times) in zip(
            clips, self._search(clips, self._language, (False, True)), strict=True
        ):
            before = self.spoken.copy()
            heard = list(self._judge(clip, self._in_sure_language(clip, search)))
            timed = _Listener(self._model, self._task, self._frontend, self._language, timed=True)
            if clip.sound.sum() > _SKIPPED_SOUND and timed._shows_more(clip, with_times, heard):
                others = list(timed.utterances([clip.trimmed()]))
                if _is_longer(_joined(others), _joined(heard)):
                    heard, self.spoken = others, before + timed.spoken
            yield from heard

    def _shows_more(self, clip: Clip, search: SpeechSearch, heard: Sequence[Utterance]) -> bool:
        """Whether a search with times has more words than were `heard`, or leaves sound uncovered."""
        assert search.result is not None
        segments, announced = self._segments(search.result.tokens, len(clip))
        uncovered = clip.sound.copy()
        for segment in segments:
            uncovered[segment.start : segment.stop] = False
        text = self._model.tokenizer.decode([word for segment in segments for word in segment.words])
        is_uncovered = uncovered.sum() >= (_ANNOUNCED_SOUND if announced else _SKIPPED_SOUND)
        return bool(is_uncovered) or _is_longer(text, _joined(heard))

    def _in_sure_language(self, clip: Clip, search: SpeechSearch) -> SpeechSearch:
        """A clip whose language is doubtful is heard again in the last one that was sure."""
        if search.language_probability >= _SURE_OF_LANGUAGE:
            self._last_sure = search.language
        elif self._last_sure not in (None, search.language):
            (search,) = self._hear([clip], self._last_sure)
        return search

    def _hear(self, clips: Sequence[Clip], language: Language | None) -> list[SpeechSearch]:
        return [search for (search,) in self._search(clips, language, (self.timed,))]

    def _search(
        self, clips: Sequence[Clip], language: Language | None, timed: tuple[bool, ...]
    ) -> list[list[SpeechSearch]]:
        """For each clip, one finished search for each entry of `timed`."""
        manifest = self._model.manifest
        searches: dict[int, list[SpeechSearch]] = {}

        def search_for(index: int) -> SearchesSideBySide:
            limit = min(manifest.spec.longest_sequence, 32 + len(clips[index]) // _FRAMES_PER_TOKEN)
            searches[index] = [
                SpeechSearch(manifest.generation, self._task, language, one, limit) for one in timed
            ]
            return SearchesSideBySide(searches[index])

        sources = [speech_source(clip.samples, self._frontend) for clip in clips]
        self._model.engine.run(Job(sources, search_for, beam=len(timed), reserve=_RESERVE))
        return [searches[index] for index in range(len(clips))]

    def _again(self, clip: Clip, language: Language | None) -> Iterator[Utterance]:
        """A part that the model passed over is often in another `language` than the clip around it."""
        if clip.sound.any():
            clip = clip.trimmed()
            (search,) = self._hear([clip], self._language)
            if search.language_probability < _SURE_OF_LANGUAGE and search.language != language:
                (search,) = self._hear([clip], language)
            yield from self._judge(clip, search)

    def _judge(self, clip: Clip, search: SpeechSearch) -> Iterator[Utterance]:
        result = search.result
        assert result is not None
        if _heard_nothing(search.silence_probability, result):
            return
        if result.reached_limit:  # a loop, or more words than the decoder has room for
            if len(clip) >= _SHORTEST_HALVED:
                for half in clip.halves():
                    yield from self._again(half, search.language)
                return
            logging.getLogger("seqedge").warning(
                "The model doesn't come to an end with the sound at %.0f s, so its text there is doubtful.",
                self._seconds(clip.start),
            )
        done = 0
        segments, announced = self._segments(result.tokens, len(clip))
        for segment in segments:
            if clip.sound[done : segment.start].sum() >= _SKIPPED_SOUND:
                yield from self._again(clip.part(done, segment.start), search.language)
            done = segment.stop
            text = " ".join(self._model.tokenizer.decode(segment.words).split())
            if any(map(str.isalnum, text)):
                start, stop = clip.sounding(segment.start, segment.stop, margin=10)
                self.spoken[search.language.code if search.language else "en"] += stop - start
                yield Utterance(self._seconds(clip.start + start), self._seconds(clip.start + stop), text)
        if done and clip.sound[done:].sum() >= (_ANNOUNCED_SOUND if announced else _SKIPPED_SOUND):
            yield from self._again(clip.part(done, len(clip)), search.language)

    def _segments(self, tokens: Tokens, frames: int) -> tuple[list[_Segment], bool]:
        """Also whether the model began a further segment, and left it for the next window."""
        first, end = self._task.first_time_token, self._model.manifest.generation.end_tokens[0]
        segments: list[_Segment] = []
        start, words, times = 0, [], 0
        for token in tokens:
            if token < end:
                words.append(token)
            elif token >= first and self.timed:
                time, times = min((token - first) * _FRAMES_PER_TIME, frames), times + 1
                if words:
                    segments.append(_Segment(start, time, tuple(words)))
                start, words = time, []
        if words:
            segments.append(_Segment(start, frames, tuple(words)))
        elif segments and (last := segments[-1]).stop - last.start < _FRAMES_PER_TOKEN * len(last.words):
            # A model that was fine-tuned without times has forgotten them, and would say the rest twice.
            segments[-1] = _Segment(last.start, frames, last.words)
        # What the model times past the clip's end was made up from the padding.
        return [segment for segment in segments if segment.start < frames], times % 2 == 1

    def _seconds(self, frames: int) -> float:
        return frames * self._frontend.hop / self._frontend.sampling_rate


def _is_longer(text: str, other: str) -> bool:
    """Letters are counted in bytes, so that a Chinese character counts for more than a Latin letter."""
    own, others = (len("".join(filter(str.isalnum, one)).encode()) for one in (text, other))
    return own > others * _MORE_TEXT + _MORE_LETTERS


def _heard_nothing(silence_probability: float, result: Hypothesis) -> bool:
    confidence = result.log_probability / len(result.tokens)
    if silence_probability > _LIKELY_SILENT:
        return result.reached_limit or confidence < _UNSURE_OF_WORDS
    # Beeps and music may stay just below that threshold, with words that are far worse.
    return silence_probability > _LIKELY_SILENT / 2 and confidence < 1.5 * _UNSURE_OF_WORDS


def _choose_language(model: Model, task: Transcription, asked: str | None) -> Language | None:
    if asked is None:
        return task.usual_language
    name = closest_name(asked, {language.name: language.code for language in task.languages} or {"en": "en"})
    if name is None:
        known = ", ".join(sorted(language.code for language in task.languages)) or "en"
        raise LanguageError(f"{model.manifest.origin.name} can't transcribe {asked!r}. It has {known}.")
    return next((language for language in task.languages if language.name == name), None)


def _joined(segments: Sequence[Utterance]) -> str:
    parts: list[str] = []
    for segment in segments:
        is_spaced = parts and not (_UNSPACED.match(parts[-1][-1]) and _UNSPACED.match(segment.text))
        parts.append(f" {segment.text}" if is_spaced else segment.text)
    return "".join(parts)
