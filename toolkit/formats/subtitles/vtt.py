"""WebVTT subtitles. Only the text of the cues is rewritten."""

import html
from collections.abc import Iterator

import regex

from seqedge.formats.passages.batch import Batch
from seqedge.formats.passages.pieces import Tag
from seqedge.formats.passages.rolling import Cue
from seqedge.formats.passages.subtitles import Dialect, check_line_lengths, translate_cues
from seqedge.formats.source import MalformedError, Source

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


def translate(source: Source, batch: Batch) -> bytes:
    text = source.text()
    if not text.lstrip().startswith("WEBVTT"):
        raise MalformedError(
            "not WebVTT, which begins with the line WEBVTT. For SubRip, use `format='srt'`", 1
        )
    check_line_lengths(text)
    dialect = Dialect(_MARKUP, _tag, html.unescape, escape)
    text = translate_cues(text, list(_cues(text)), dialect, batch)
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
        yield Cue(start, start + len(content.rstrip()), _seconds(times[1]), _seconds(times[2]))


def _seconds(time: str) -> float:
    fields = reversed(time.replace(",", ".").split(":"))
    return float(sum(float(field) * 60**power for power, field in enumerate(fields)))


def _tag(match: regex.Match[str]) -> Tag:
    if match[0].startswith("{"):
        return Tag("wall", match[0])
    if match["name"] is None:
        return Tag("anchor", match[0])
    # Automatic captions put each word in a <c> without a class, which styles nothing.
    if match[0] == "<c>" or (match[0] == "</c>" and _follows_bare_class(match)):
        return Tag("anchor", match[0])
    return Tag("close" if match["slash"] else "open", match[0], match["name"].lower())


def _follows_bare_class(match: regex.Match[str]) -> bool:
    line: str = match.string
    return line.startswith("<c>", max(line.rfind("<", 0, match.start()), 0))


def escape(text: str) -> str:
    return html.escape(text, quote=False)
