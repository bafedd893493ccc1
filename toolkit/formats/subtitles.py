"""SubRip and WebVTT: translating them, converting one into the other, and writing a transcript as either.

A translation rewrites only the text of the cues. cues.py gathers the sentences from them.
"""

import html
import logging
import re
import textwrap
from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import pairwise

import regex
import srt

from seqedge.formats.cues import Cue, CueSyntax, check_line_lengths, translate_cues
from seqedge.formats.passages.batch import Batch
from seqedge.formats.passages.pieces import Tag, disarmed
from seqedge.formats.source import MalformedError, Source
from seqedge.runtime.errors import UsageError
from seqedge.runtime.tasks.results import Transcript, Utterance
from seqedge.runtime.text.split.long_sentences import fitting_ends

_SUBRIP_MARKUP = regex.compile(
    r"<(?P<slash>/?)(?P<name>[A-Za-z]+)[^<>]*>|(?P<override>\{(?:\\|[a-zA-Z]:)[^{}]*\}|\\N)|\\h"
)
_SUBRIP_TIMES = regex.compile(r"(?m)^[ \t]*(?:\d+[:.,][^\n>]{0,30}-[ -]?>|[^\n>]{0,30}-->[ \t]*\d+:\d)")
# SubRip has no escapes, so whatever would act as markup is written with a look-alike.
_ACTIVE_IN_SUBRIP = regex.compile(
    r"<(?=[A-Za-z/!]|$)|\{(?=\\|[a-zA-Z]:|$)|\\(?=N)|(?<=-[ -] *)>|(?<=^\d+):(?=\d+:\d+[,.]\d)"
)

_TIME = r"(?:\d{1,9}:)?\d\d?:\d\d?(?:[.,]\d{1,3})?"
_WEBVTT_TIMES = regex.compile(rf"[ \t]*({_TIME})[ \t]*-->[ \t]*({_TIME})(?!\S)")
# A cue's text runs from a line with an arrow to an empty line, or to the next line with an arrow. The
# WebVTT libraries give no positions, and drop cues and blocks that they don't understand.
_WEBVTT_CUE = regex.compile(r"(?m)^(?P<times>(?=.*-->).*)\n?(?P<text>(?:(?!.*-->).+\n?)*+)")
_REMARK = regex.compile(r"(?:NOTE|STYLE)(?!\S)")
_NEXT_IDENTIFIER = regex.compile(r"(?r)(?:\n|\A)[ \t]+\n.+\n|\n\d+\n")
_LANGUAGE = regex.compile(r"\A\s*WEBVTT.*\n(?:(?!.*-->).+\n)*?Language: *\K[\w-]+")
# A ruby's reading is part of its end tag, and so no part of the sentence.
_WEBVTT_MARKUP = regex.compile(
    r"<rt>[^<>]*+(?:</rt>)?<(?P<slash>/)(?P<name>ruby)>|<(?P<slash>/?)(?P<name>[A-Za-z]+)[^<>]*>|<\d[\d:.]*>|\{\\[^{}]*\}"
)

_SHARED_TAG = re.compile(r"<(/?)([biu])(?:[.\s][^<>]*)?>", re.IGNORECASE)
_ANY_SUBRIP_TAG = re.compile(r"(</?[A-Za-z][^<>]*>|\{(?:\\|[a-zA-Z]:)[^{}]*\}|\\[Nh])")
_SUBRIP_TOP = re.compile(r"\{[^{}]*\\an[789]")
_SUBRIP_SPACES = {"\\N": "\n", "\\h": "\u00a0", "<br>": "\n", "<br/>": "\n", "<br />": "\n"}
_ANY_WEBVTT_TAG = re.compile(r"(</?[A-Za-z\d][^<>]*>)")
_SPACES = re.compile(r"[ \t]+")
_WEBVTT_RUBY = {"<rt>": "(", "</rt>": ")"}
_WEBVTT_BLOCK = re.compile(r"(?m)\n\n(?:NOTE|STYLE|REGION)(?!\S)")
_log = logging.getLogger("seqedge")

FORMATS = ("srt", "vtt")
_LINE, _LINES = 42, 2  # characters, as broadcasters allow


def translate_subrip(source: Source, batch: Batch) -> bytes:
    text = source.text()
    check_line_lengths(text)
    syntax = CueSyntax(_SUBRIP_MARKUP, _subrip_tag, unescape=str, escape=_escape_subrip)
    return source.encode(translate_cues(text, list(_subrip_cues(text)), syntax, batch))


def _subrip_cues(text: str) -> Iterator[Cue]:
    # srt.parse() would lose how numbers and times were written. Its pattern gives positions instead.
    text = text.rstrip() + "\n"
    position = 0
    while position < len(text) - 1:
        match = srt.SRT_REGEX.match(text, position)
        if match is None:
            raise _malformed(text, len(text) - len(text[position:].lstrip()))
        # The library takes a cue with damaged times for more text of the one before it.
        if damaged := _SUBRIP_TIMES.search(match[5]):
            raise _malformed(text, match.start(5) + damaged.start())
        try:
            shown, hidden = (
                srt.srt_timestamp_to_timedelta(time).total_seconds() for time in match.group(2, 3)
            )
        except OverflowError:
            raise _malformed(text, match.start(2)) from None
        yield Cue(match.start(5), match.start(5) + len(match[5].rstrip()), shown, hidden)
        position = match.end()


def _malformed(text: str, offset: int) -> MalformedError:
    return MalformedError(
        "not a SubRip cue. Expected a number, then times such as 00:01:02,000 --> 00:01:04,500",
        text.count("\n", 0, offset) + 1,
    )


def _subrip_tag(match: regex.Match[str]) -> Tag:
    name = (match["name"] or "").lower()
    if name in ("i", "b", "u", "s", "font", "span"):
        return Tag("close" if match["slash"] else "open", match[0], name)
    return Tag("boundary" if match["override"] or name == "br" else "word", match[0])


def _escape_subrip(text: str) -> str:
    return disarmed(text, _ACTIVE_IN_SUBRIP)


def translate_webvtt(source: Source, batch: Batch) -> bytes:
    text = source.text()
    if not text.lstrip().startswith("WEBVTT"):
        raise MalformedError(
            "not WebVTT, which begins with the line WEBVTT. For SubRip, use `format='srt'`", 1
        )
    check_line_lengths(text)
    syntax = CueSyntax(_WEBVTT_MARKUP, _webvtt_tag, html.unescape, _escape_webvtt)
    text = translate_cues(text, list(_webvtt_cues(text)), syntax, batch)
    return source.encode(_LANGUAGE.sub(lambda match: source.target or match[0], text, count=1))


def _webvtt_cues(text: str) -> Iterator[Cue]:
    previous = block = 0
    for match in _WEBVTT_CUE.finditer(text):
        block = max(block, text.rfind("\n\n", max(previous - 1, 0), match.start()) + 2)
        previous = match.end()
        times = _WEBVTT_TIMES.match(match["times"])
        if times is None:
            if match.start() == 0 or _REMARK.match(text, block):
                continue
            raise MalformedError(
                "bad cue times. Expected times such as 00:01:02.000 --> 00:01:04.500",
                text.count("\n", 0, match.start()) + 1,
            )
        content = match["text"]
        runs_into_next_cue = text[match.end() : match.end() + 1].strip("\n")
        if runs_into_next_cue and (identifier := _NEXT_IDENTIFIER.match(content)):
            content = content[: identifier.start()]
        start = match.start("text")
        shown, hidden = map(_seconds, times.groups())
        yield Cue(start, start + len(content.rstrip()), shown, hidden, match["times"][times.end() :].strip())


def _seconds(time: str) -> float:
    fields = reversed(time.replace(",", ".").split(":"))
    return float(sum(float(field) * 60**power for power, field in enumerate(fields)))


def _webvtt_tag(match: regex.Match[str]) -> Tag:
    if match[0].startswith("{"):
        return Tag("boundary", match[0])
    if match["name"] is None:
        return Tag("position", match[0])
    # Automatic captions put each word in a <c> without a class, which styles nothing.
    if match[0] == "<c>" or (match[0] == "</c>" and _follows_bare_class(match)):
        return Tag("position", match[0])
    return Tag("close" if match["slash"] else "open", match[0], match["name"].lower())


def _follows_bare_class(match: regex.Match[str]) -> bool:
    line: str = match.string
    return line.startswith("<c>", max(line.rfind("<", 0, match.start()), 0))


def _escape_webvtt(text: str) -> str:
    return html.escape(text, quote=False)


def to_webvtt(text: str, name: str) -> str:
    blocks, lost = ["WEBVTT\n"], False
    for cue in srt.parse(text.replace("\r\n", "\n")):
        parts = _ANY_SUBRIP_TAG.split(cue.content)
        markup = [_shared(tag) or _SUBRIP_SPACES.get(tag, "") for tag in parts[1::2]]
        lost |= "" in markup or bool(cue.proprietary)
        # Players show SubRip's &amp; as it is written or as &, and the author meant the second.
        parts[::2], parts[1::2] = [_escape_webvtt(_unescaped(part)) for part in parts[::2]], markup
        start, end = _vtt_time(cue.start), _vtt_time(cue.end)
        place = " line:0" if _SUBRIP_TOP.search(cue.content) else ""
        number = "" if cue.index is None else f"{cue.index}\n"
        blocks.append(f"{number}{start} --> {end}{place}\n{_lines(''.join(parts))}")
    if lost:
        _log.warning("%s: SubRip's fonts, colours and exact positions were left out of the WebVTT.", name)
    return _with_line_ends_of(text, "\n".join(blocks))


def to_subrip(text: str, name: str) -> str:
    plain = text.replace("\r\n", "\n")
    blocks, lost = [], bool(_WEBVTT_BLOCK.search(plain))
    for number, cue in enumerate(_webvtt_cues(plain), 1):
        last_spaces = _SPACES.match(plain, cue.end)
        parts = _ANY_WEBVTT_TAG.split(plain[cue.start : last_spaces.end() if last_spaces else cue.end])
        markup = [_shared(tag) or _WEBVTT_RUBY.get(tag, "") for tag in parts[1::2]]
        lost |= "" in markup or bool(cue.settings)
        parts[::2] = ["\n".join(map(_escape_subrip, html.unescape(part).split("\n"))) for part in parts[::2]]
        parts[1::2] = markup
        times = (srt.timedelta_to_srt_timestamp(timedelta(seconds=time)) for time in (cue.shown, cue.hidden))
        blocks.append(f"{number}\n{' --> '.join(times)}\n{_lines(''.join(parts))}\n")
    if lost:
        _log.warning("%s: SubRip has no voices, styles, positions or notes, so those were left out.", name)
    return _with_line_ends_of(text, "".join(blocks))


def _shared(tag: str) -> str:
    """Bold, italics and underlining, as both formats spell them."""
    return f"<{match[1]}{match[2].lower()}>" if (match := _SHARED_TAG.fullmatch(tag)) else ""


def _unescaped(text: str) -> str:
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)


def _lines(content: str) -> str:
    """Without blank lines, which would end the cue."""
    return "".join(f"{line}\n" for line in content.split("\n") if line.strip())


def _with_line_ends_of(original: str, text: str) -> str:
    return text.replace("\n", "\r\n") if "\r\n" in original else text


def subtitles(transcript: Transcript, format: str = "srt") -> str:
    """A transcript as SubRip or WebVTT. Transcribe with `timestamps` first, or its times are rough."""
    if format == "srt":
        cues = (srt.Subtitle(None, *cue) for cue in _transcript_cues(transcript, _escape_subrip))
        return str(srt.compose(cues))
    if format == "vtt":
        blocks = (
            f"{_vtt_time(start)} --> {_vtt_time(end)}\n{text}\n\n"
            for start, end, text in _transcript_cues(transcript, _escape_webvtt)
        )
        return "WEBVTT\n\n" + "".join(blocks)
    raise UsageError(f"Unknown subtitle format {format!r}. Use {' or '.join(FORMATS)}.")


def _transcript_cues(
    transcript: Transcript, escape: Callable[[str], str]
) -> Iterator[tuple[timedelta, timedelta, str]]:
    """A segment that is too long for one cue shares its time among several, by their lengths."""
    for segment in transcript.segments:
        text = segment.text
        ends = fitting_ends(text, lambda part: len(_wrapped(part)) <= _LINES)
        for start, stop in pairwise([0, *ends]):
            if lines := _wrapped(text[start:stop]):
                yield _time_at(segment, start), _time_at(segment, stop), "\n".join(map(escape, lines))


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(" ".join(text.split()), _LINE, break_on_hyphens=False)


def _time_at(segment: Utterance, offset: int) -> timedelta:
    seconds = segment.start + (segment.end - segment.start) * offset / len(segment.text)
    return timedelta(milliseconds=round(1000 * seconds))


def _vtt_time(time: timedelta) -> str:
    return str(srt.timedelta_to_srt_timestamp(time)).replace(",", ".")
