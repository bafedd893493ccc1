"""A transcript as subtitles."""

import textwrap
from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import pairwise

import srt

from seqedge.formats.subtitles import srt as subrip
from seqedge.formats.subtitles import vtt
from seqedge.runtime.errors import UsageError
from seqedge.runtime.tasks.results import Transcript, Utterance
from seqedge.runtime.text.split.long_sentences import fitting_ends

FORMATS = ("srt", "vtt")
_LINE, _LINES = 42, 2  # characters, as broadcasters allow


def subtitles(transcript: Transcript, format: str = "srt") -> str:
    """SubRip or WebVTT. Transcribe with `timestamps` first, or the cues' times are rough."""
    if format == "srt":
        cues = (srt.Subtitle(None, *cue) for cue in _cues(transcript, subrip.escape))
        return str(srt.compose(cues))
    if format == "vtt":
        blocks = (
            f"{_vtt_time(start)} --> {_vtt_time(end)}\n{text}\n\n"
            for start, end, text in _cues(transcript, vtt.escape)
        )
        return "WEBVTT\n\n" + "".join(blocks)
    raise UsageError(f"Unknown subtitle format {format!r}. Use {' or '.join(FORMATS)}.")


def _cues(transcript: Transcript, escape: Callable[[str], str]) -> Iterator[tuple[timedelta, timedelta, str]]:
    """A segment that is too long for one cue shares its time among several, by their lengths."""
    for segment in transcript.segments:
        text = segment.text
        ends = fitting_ends(text, lambda part: len(_lines(part)) <= _LINES)
        for start, stop in pairwise([0, *ends]):
            if lines := _lines(text[start:stop]):
                yield _time_at(segment, start), _time_at(segment, stop), "\n".join(map(escape, lines))


def _lines(text: str) -> list[str]:
    return textwrap.wrap(" ".join(text.split()), _LINE, break_on_hyphens=False)


def _time_at(segment: Utterance, offset: int) -> timedelta:
    seconds = segment.start + (segment.end - segment.start) * offset / len(segment.text)
    return timedelta(milliseconds=round(1000 * seconds))


def _vtt_time(time: timedelta) -> str:
    return str(srt.timedelta_to_srt_timestamp(time)).replace(",", ".")
