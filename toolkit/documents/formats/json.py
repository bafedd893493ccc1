"""JSON message files. Only string values are rewritten, so layout, order and numbers stay as written."""

import json
import re
from collections.abc import Iterator

from seqedge.documents import limits
from seqedge.documents.passages.batch import Batch
from seqedge.documents.passages.messages import Message
from seqedge.documents.source import LineNumbers, MalformedError, Source, splice

_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+")(?P<is_key>\s*+:)?|[\[\]{}]')
# Descriptions for tools and translators: ARB's and MediaWiki's "@name" objects, and the like.
_METADATA = re.compile(r'"(?:@@\w+"\s*:|\$schema"\s*:|@[^"]*"\s*:\s*\{)')


def translate(source: Source, batch: Batch) -> bytes:
    text = source.text()
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        raise MalformedError(f"not valid JSON: {error.msg} (column {error.colno})", error.lineno) from None
    except RecursionError:
        raise MalformedError(limits.TOO_DEEP) from None
    lines = LineNumbers(text)
    messages, edits = [], []
    for key, match in _values(text, lines):
        value = json.loads(match[0])
        if key == '"@@locale"' and source.target:
            edits.append((*match.span(), json.dumps(source.target.replace("-", "_"))))
        elif key is None:
            messages.append((match, value, Message([value], batch, lines.at(match.start()))))
    batch.run()
    for match, value, message in messages:
        if (translated := message.text) != value:
            # Half of a surrogate pair is legal in JSON, but only as an escape.
            written = json.dumps(translated, ensure_ascii=False).encode(errors="backslashreplace").decode()
            edits.append((*match.span(), written))
    return source.encode(splice(text, sorted(edits)))


def _values(text: str, lines: LineNumbers) -> Iterator[tuple[str | None, re.Match[str]]]:
    """The string values of valid JSON, each with the metadata key that it stands under, if any."""
    under: list[str | None] = [None]
    key = None
    for match in _TOKEN.finditer(text):
        if match["is_key"]:
            key = match["string"] if _METADATA.match(text, match.start()) else None
            continue
        if match["string"]:
            yield under[-1] or key, match
        elif match[0] in "[{":
            under.append(under[-1] or key)
            if len(under) > limits.NESTING + 1:
                raise MalformedError(limits.TOO_DEEP, lines.at(match.start()))
        else:
            under.pop()
        key = None
