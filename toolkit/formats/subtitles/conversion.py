"""SubRip to WebVTT and back, for subtitles that their format's reader has already accepted."""

import html
import logging
import re
from datetime import timedelta

import srt

from seqedge.formats.subtitles import srt as subrip
from seqedge.formats.subtitles import vtt

_SHARED_TAG = re.compile(r"<(/?)([biu])(?:[.\s][^<>]*)?>", re.IGNORECASE)
_SUBRIP_MARKUP = re.compile(r"(</?[A-Za-z][^<>]*>|\{(?:\\|[a-zA-Z]:)[^{}]*\}|\\[Nh])")
_SUBRIP_TOP = re.compile(r"\{[^{}]*\\an[789]")
_SUBRIP_SPACES = {"\\N": "\n", "\\h": "\u00a0", "<br>": "\n", "<br/>": "\n", "<br />": "\n"}
_WEBVTT_MARKUP = re.compile(r"(</?[A-Za-z\d][^<>]*>)")
_WEBVTT_RUBY = {"<rt>": "(", "</rt>": ")"}
_TIME = r"(?:(\d+):)?(\d+):(\d+)(?:[.,](\d{1,3}))?"
_WEBVTT_CUE = re.compile(rf"(?m)^[ \t]*{_TIME}[ \t]*-->[ \t]*{_TIME}(.*)\n?((?:(?!.*-->).+\n?)*)")
_WEBVTT_BLOCK = re.compile(r"(?m)\n\n(?:NOTE|STYLE|REGION)(?!\S)")
_NEXT_IDENTIFIER = re.compile(r"(?:\n[ \t]+\n.+|\n\d+)\n\Z")
_log = logging.getLogger("seqedge")


def to_webvtt(text: str, name: str) -> str:
    blocks, lost = ["WEBVTT\n"], False
    for cue in srt.parse(text.replace("\r\n", "\n")):
        parts = _SUBRIP_MARKUP.split(cue.content)
        markup = [_shared(tag) or _SUBRIP_SPACES.get(tag, "") for tag in parts[1::2]]
        lost |= "" in markup or bool(cue.proprietary)
        # Players show SubRip's &amp; as it is written or as &, and the author meant the second.
        parts[::2], parts[1::2] = [vtt.escape(_unescaped(part)) for part in parts[::2]], markup
        start, end = (srt.timedelta_to_srt_timestamp(time).replace(",", ".") for time in (cue.start, cue.end))
        place = " line:0" if _SUBRIP_TOP.search(cue.content) else ""
        number = "" if cue.index is None else f"{cue.index}\n"
        blocks.append(f"{number}{start} --> {end}{place}\n{_lines(''.join(parts))}")
    if lost:
        _log.warning("%s: SubRip's fonts, colours and exact positions were left out of the WebVTT.", name)
    return _with_line_ends_of(text, "\n".join(blocks))


def to_subrip(text: str, name: str) -> str:
    plain = text.replace("\r\n", "\n")
    blocks, lost = [], bool(_WEBVTT_BLOCK.search(plain))
    for number, cue in enumerate(_WEBVTT_CUE.finditer(plain), 1):
        settings, content = cue.group(9, 10)
        if plain[cue.end() : cue.end() + 1].strip("\n"):  # no blank line comes before the next cue
            content = _NEXT_IDENTIFIER.sub("", content)
        parts = _WEBVTT_MARKUP.split(content)
        markup = [_shared(tag) or _WEBVTT_RUBY.get(tag, "") for tag in parts[1::2]]
        lost |= "" in markup or bool(settings.strip())
        parts[::2] = ["\n".join(map(subrip.escape, html.unescape(part).split("\n"))) for part in parts[::2]]
        parts[1::2] = markup
        times = _subrip_time(*cue.group(1, 2, 3, 4)), _subrip_time(*cue.group(5, 6, 7, 8))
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


def _subrip_time(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> str:
    time = timedelta(
        hours=int(hours or 0),
        minutes=int(minutes),
        seconds=int(seconds),
        milliseconds=int((fraction or "").ljust(3, "0")),
    )
    return str(srt.timedelta_to_srt_timestamp(time))


def _with_line_ends_of(original: str, text: str) -> str:
    return text.replace("\n", "\r\n") if "\r\n" in original else text
