"""SubRip subtitles. Only the text of the cues is rewritten."""

from collections.abc import Iterator

import regex
import srt

from seqedge.formats.passages.batch import Batch
from seqedge.formats.passages.pieces import Tag, disarmed
from seqedge.formats.source import MalformedError, Source
from seqedge.formats.subtitles.cues import Cue, CueSyntax, check_line_lengths, translate_cues

_MARKUP = regex.compile(
    r"<(?P<slash>/?)(?P<name>[A-Za-z]+)[^<>]*>|(?P<override>\{(?:\\|[a-zA-Z]:)[^{}]*\}|\\N)|\\h"
)
_TIMING = regex.compile(r"(?m)^[ \t]*(?:\d+[:.,][^\n>]{0,30}-[ -]?>|[^\n>]{0,30}-->[ \t]*\d+:\d)")
# SubRip has no escapes, so whatever would act as markup is written with a look-alike.
_ACTIVE = regex.compile(
    r"<(?=[A-Za-z/!]|$)|\{(?=\\|[a-zA-Z]:|$)|\\(?=N)|(?<=-[ -] *)>|(?<=^\d+):(?=\d+:\d+[,.]\d)"
)


def translate(source: Source, batch: Batch) -> bytes:
    text = source.text()
    check_line_lengths(text)
    syntax = CueSyntax(_MARKUP, _tag, unescape=str, escape=escape)
    return source.encode(translate_cues(text, list(_cues(text)), syntax, batch))


def _cues(text: str) -> Iterator[Cue]:
    # srt.parse() would lose how numbers and times were written. Its pattern gives positions instead.
    text = text.rstrip() + "\n"
    position = 0
    while position < len(text) - 1:
        match = srt.SRT_REGEX.match(text, position)
        if match is None:
            raise _malformed(text, len(text) - len(text[position:].lstrip()))
        # The library takes a cue with damaged times for more text of the one before it.
        if damaged := _TIMING.search(match[5]):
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


def _tag(match: regex.Match[str]) -> Tag:
    name = (match["name"] or "").lower()
    if name in ("i", "b", "u", "s", "font", "span"):
        return Tag("close" if match["slash"] else "open", match[0], name)
    return Tag("boundary" if match["override"] or name == "br" else "word", match[0])


def escape(text: str) -> str:
    return disarmed(text, _ACTIVE)
