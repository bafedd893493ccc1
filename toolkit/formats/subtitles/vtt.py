"""WebVTT subtitles, and their conversion from and to SubRip. Only the text of the cues is rewritten."""

import html
import logging
import re
from collections.abc import Iterator
from datetime import timedelta

import regex
import srt

from seqedge.formats.passages.batch import Batch
from seqedge.formats.passages.pieces import Tag
from seqedge.formats.source import MalformedError, Source
from seqedge.formats.subtitles import srt as subrip
from seqedge.formats.subtitles.cues import Cue, CueSyntax, check_line_lengths, translate_cues

_TIME = r"(?:\d{1,9}:)?\d\d?:\d\d?(?:[.,]\d{1,3})?"
_TIMES = regex.compile(rf"[ \t]*({_TIME})[ \t]*-->[ \t]*({_TIME})(?!\S)")
# A cue's text runs from a line with an arrow to an empty line, or to the next line with an arrow. The
# WebVTT libraries give no positions, and drop cues and blocks that they don't understand.
_CUE = regex.compile(r"(?m)^(?P<times>(?=.*-->).*)\n?(?P<text>(?:(?!.*-->).+\n?)*+)")
_REMARK = regex.compile(r"(?:NOTE|STYLE)(?!\S)")
_NEXT_IDENTIFIER = regex.compile(r"(?r)(?:\n|\A)[ \t]+\n.+\n|\n\d+\n")
_LANGUAGE = regex.compile(r"\A\s*WEBVTT.*\n(?:(?!.*-->).+\n)*?Language: *\K[\w-]+")
# A ruby's reading is part of its end tag, and so no part of the sentence.
_MARKUP = regex.compile(
    r"<rt>[^<>]*+(?:</rt>)?<(?P<slash>/)(?P<name>ruby)>|<(?P<slash>/?)(?P<name>[A-Za-z]+)[^<>]*>|<\d[\d:.]*>|\{\\[^{}]*\}"
)

_SHARED_TAG = re.compile(r"<(/?)([biu])(?:[.\s][^<>]*)?>", re.IGNORECASE)
_SUBRIP_MARKUP = re.compile(r"(</?[A-Za-z][^<>]*>|\{(?:\\|[a-zA-Z]:)[^{}]*\}|\\[Nh])")
_SUBRIP_TOP = re.compile(r"\{[^{}]*\\an[789]")
_SUBRIP_SPACES = {"\\N": "\n", "\\h": "\u00a0", "<br>": "\n", "<br/>": "\n", "<br />": "\n"}
_WEBVTT_MARKUP = re.compile(r"(</?[A-Za-z\d][^<>]*>)")
_SPACES = re.compile(r"[ \t]+")
_WEBVTT_RUBY = {"<rt>": "(", "</rt>": ")"}
_WEBVTT_BLOCK = re.compile(r"(?m)\n\n(?:NOTE|STYLE|REGION)(?!\S)")
_log = logging.getLogger("seqedge")


def translate(source: Source, batch: Batch) -> bytes:
    text = source.text()
    if not text.lstrip().startswith("WEBVTT"):
        raise MalformedError(
            "not WebVTT, which begins with the line WEBVTT. For SubRip, use `format='srt'`", 1
        )
    check_line_lengths(text)
    syntax = CueSyntax(_MARKUP, _tag, html.unescape, escape)
    text = translate_cues(text, list(_cues(text)), syntax, batch)
    return source.encode(_LANGUAGE.sub(lambda match: source.target or match[0], text, count=1))


def _cues(text: str) -> Iterator[Cue]:
    previous = block = 0
    for match in _CUE.finditer(text):
        block = max(block, text.rfind("\n\n", max(previous - 1, 0), match.start()) + 2)
        previous = match.end()
        times = _TIMES.match(match["times"])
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


def _tag(match: regex.Match[str]) -> Tag:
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


def escape(text: str) -> str:
    return html.escape(text, quote=False)


def to_webvtt(text: str, name: str) -> str:
    blocks, lost = ["WEBVTT\n"], False
    for cue in srt.parse(text.replace("\r\n", "\n")):
        parts = _SUBRIP_MARKUP.split(cue.content)
        markup = [_shared(tag) or _SUBRIP_SPACES.get(tag, "") for tag in parts[1::2]]
        lost |= "" in markup or bool(cue.proprietary)
        # Players show SubRip's &amp; as it is written or as &, and the author meant the second.
        parts[::2], parts[1::2] = [escape(_unescaped(part)) for part in parts[::2]], markup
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
    for number, cue in enumerate(_cues(plain), 1):
        last_spaces = _SPACES.match(plain, cue.end)
        parts = _WEBVTT_MARKUP.split(plain[cue.start : last_spaces.end() if last_spaces else cue.end])
        markup = [_shared(tag) or _WEBVTT_RUBY.get(tag, "") for tag in parts[1::2]]
        lost |= "" in markup or bool(cue.settings)
        parts[::2] = ["\n".join(map(subrip.escape, html.unescape(part).split("\n"))) for part in parts[::2]]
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
