"""CommonMark with GitHub's extensions. Only runs of prose are rewritten; all else is copied."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import pyromark
import regex
import turbohtml
from pyromark import Options

from seqedge.documents import limits
from seqedge.documents.passages.batch import Batch, Passage
from seqedge.documents.passages.html_roles import KEPT, role_of_element
from seqedge.documents.passages.pieces import Piece, Role, Tag, has_letters, merged, role_of, scan
from seqedge.documents.source import LineNumbers, MalformedError, Source, splice

_OPTIONS = (
    Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_MATH
    | Options.ENABLE_GFM
)
_FRONT_MATTER = Options.ENABLE_YAML_STYLE_METADATA_BLOCKS | Options.ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS
_EMPHASIS = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del"}
_WORDS = ("Code", "InlineMath", "DisplayMath", "FootnoteReference")
_INLINE = {"Text", "InlineHtml", "SoftBreak", "HardBreak", "Link", "Image", *_EMPHASIS, *_WORDS}
_NOT_PROSE = ("CodeBlock", "HtmlBlock")

# What site generators and GitHub read as syntax, though it is text to CommonMark.
_EXTENSIONS = regex.compile(
    r"(?P<wall>\A(?:!!!|\?\?\?|:::|--8<--|\[TOC\]|\[!\w+\]).*|\A: +"
    r"|\{%[^{}]*%\}|\{\{[<%][^{}]*\}\}|\{ ?[#:.][^{}]*\})"
    r"|(?<![\w/])(?:https?://|www\.)[^\s<>]*[^\s<>.,:;!?'\")\]]|\{\{[^{}]*\}\}|\[\[[^\[\]]*\]\]|\[[\^@][^\[\]]*\]"
    r"|(?<=\])\[[^\[\]]*\]|(?<!\w):[a-z][a-z0-9_+-]*:(?!\w)"
)
_SPECIAL = regex.compile(r"[\\`*\[\]<|~$]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|&(?=[#\w]+;)|\{(?=[{%#:.])")
_BLOCK_START = regex.compile(r"\A(?:[#>+=:-]|\d{1,9}\K[.)](?= |\Z))")
_HEADING_END = regex.compile(r"(?<= )#(?=#*\Z)")


@dataclass(frozen=True)
class _Event:
    kind: str
    role: Role | None  # "open" at an element's start and "close" at its end
    detail: Any
    start: int
    end: int


@dataclass(frozen=True)
class _Run:
    """The inline content of a paragraph, heading, list item or cell."""

    start: int
    end: int
    pieces: list[Piece]


def translate(source: Source, batch: Batch) -> bytes:
    data = source.text().encode()
    lines = LineNumbers(data)
    runs = [run for run in _runs(data) if has_letters(run.pieces)]
    passages = {run.start: _add(run.pieces, lines.at(run.start), batch) for run in runs}
    batch.run()
    results = {run.start: merged(_unfold(passages[run.start].result)) for run in runs}
    changed = [run for run in runs if results[run.start] != run.pieces]
    # Whether a character is syntax depends on its neighbours, so the output is parsed again. A run that
    # doesn't read back as it was meant is written more cautiously, and in the end is left as it was.
    caution = dict.fromkeys((run.start for run in changed), 0)
    while True:
        drafts = [(run, _draft(results[run.start], run, data, caution[run.start])) for run in changed]
        output = splice(data, [(run.start, run.end, written) for run, (written, _) in drafts])
        wrong = list(_misread(output, drafts))
        if not wrong:
            return source.encode(output.decode())
        for run in wrong:
            caution[run.start] += 1
            if caution[run.start] > 2:
                batch.flag(
                    passages[run.start], "Markdown can't express the translation; the source text is kept"
                )
        changed = [run for run in changed if caution[run.start] <= 2]


def _events(data: bytes) -> Iterator[_Event]:
    skipped = 0
    if data.startswith((b"---", b"+++")):
        # The parser would take any two rules further down for front matter too.
        first, span = next(iter(pyromark.events_with_range(data.decode(), options=_FRONT_MATTER)))
        skipped = span["end"] if "MetadataBlock" in str(first) else 0
    depth = 0
    for event, span in pyromark.events_with_range(data[skipped:].decode(), options=_OPTIONS):
        kind, detail = _unpack(event)
        role: Role | None = "open" if kind == "Start" else "close" if kind == "End" else None
        if role:
            kind, detail = _unpack(detail)
            depth += 1 if role == "open" else -1
        if depth > limits.NESTING:
            raise MalformedError(limits.TOO_DEEP, data.count(b"\n", 0, span["start"] + skipped) + 1)
        yield _Event(kind, role, detail, span["start"] + skipped, span["end"] + skipped)


def _unpack(value: Any) -> tuple[str, Any]:
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


def _runs(data: bytes) -> Iterator[_Run]:
    inline: list[_Event] = []
    is_prose = True
    for event in _events(data):
        if event.kind in _INLINE:
            inline += [event] if is_prose else []
            continue
        if inline:
            yield _run(data, inline)
        inline, is_prose = [], not (event.kind in _NOT_PROSE and event.role == "open")


def _run(data: bytes, events: Sequence[_Event]) -> _Run:
    """Tags hold the source between one piece of text and the next, so that no byte is left over."""
    starts: list[int] = []
    ends: list[int] = []
    opened: list[_Event] = []
    for event in events:
        end = event.end
        if event.role == "open":
            opened.append(event)
            end = event.start + _opening_length(data, event)
        elif (
            event.role == "close" and _link_type(opened.pop()) == "Collapsed" and data[end : end + 2] == b"[]"
        ):
            end += 2
        is_escaped = event.kind == "Text" and data[event.start - 1 : event.start] == b"\\"
        start = event.start - (is_escaped and (not ends or ends[-1] < event.start))
        starts.append(ends[-1] if event.role == "close" else start)
        ends.append(end)
    pieces: list[Piece] = []
    text: list[tuple[str, str]] = []
    position = starts[0]
    openings: list[tuple[_Event, int]] = []
    for index, event in enumerate(events):
        # A line break takes in the next line's indentation and quote marks.
        is_break = (
            event.kind.endswith("Break") and index + 1 < len(events) and events[index + 1].role != "close"
        )
        end = starts[index + 1] if is_break else ends[index]
        written, position = data[position:end].decode(), end
        if event.kind == "Text":
            text.append((event.detail, written))
            continue
        pieces += _text(text)
        text = []
        if event.role == "open":
            openings.append((event, len(pieces)))
        elif event.role == "close":
            opening, first = openings.pop()
            if _link_type(opening) in ("Autolink", "Email"):
                pieces[first:] = [Tag("word", data[opening.start : end].decode())]
                continue
            if _link_type(opening) in ("Shortcut", "Collapsed"):
                # The text was also the reference's label, which must survive its translation.
                written = f"{written.removesuffix('[]')}[{opening.detail['id']}]"
        pieces.append(_tag(event, written))
    return _Run(starts[0], position, _with_code_kept(merged([*pieces, *_text(text)])))


def _link_type(event: _Event) -> str:
    return str(event.detail["link_type"]) if event.kind in ("Link", "Image") else ""


def _opening_length(data: bytes, event: _Event) -> int:
    if event.kind == "Strikethrough":
        return 1 + data.startswith(b"~~", event.start)
    return 2 if event.kind in ("Strong", "Image") else 1


def _tag(event: _Event, written: str) -> Tag:
    if event.role:
        return Tag(event.role, written, event.kind)
    if event.kind == "InlineHtml":
        token = next(turbohtml.tokenize(event.detail), None)
        if token is None or token.tag is None:
            return Tag("anchor", written)
        closes = token.type is turbohtml.TokenType.END_TAG
        role = role_of_element(token.tag, closes=closes, empty=token.self_closing)
        is_kept = not closes and (token.tag in KEPT or (token.attr("translate") or "").lower() == "no")
        return Tag(role, _Kept(written) if is_kept else written, token.tag)
    roles: dict[str, Role] = {"SoftBreak": "wrap", "HardBreak": "wall", "FootnoteReference": "object"}
    return Tag(roles.get(event.kind, "word"), written)


class _Kept(str):
    """An HTML start tag whose element isn't translated."""


def _text(chunks: Sequence[tuple[str, str]]) -> Iterator[Piece]:
    """Pieces from (text, as written) chunks. The two differ by an escape or an entity at the start."""
    text = "".join(chunk for chunk, _ in chunks)
    written: list[str] = []
    for chunk, raw in chunks:
        if raw.endswith(chunk):
            written += [raw[: len(raw) - len(chunk) + 1], *chunk[1:]][: len(chunk)]
        else:
            written += [raw, *[""] * (len(chunk) - 1)]

    def tag(match: regex.Match[str]) -> Piece:
        raw = "".join(written[match.start() : match.end()])
        return match[0] if raw.startswith(("\\", "&")) else Tag("wall" if match["wall"] else "word", raw)

    return scan(text, _EXTENSIONS, tag)


def _with_code_kept(pieces: list[Piece]) -> list[Piece]:
    result: list[Piece] = []
    last_close = {p.name: i for i, p in enumerate(pieces) if isinstance(p, Tag) and p.value.startswith("</")}
    kept: list[Piece] = []
    name, depth = "", 0
    for index, piece in enumerate(pieces):
        if isinstance(piece, Tag):
            if not kept and isinstance(piece.value, _Kept) and last_close.get(piece.name, 0) > index:
                name, depth = piece.name, 0
            if name and piece.name == name:
                depth += -1 if piece.value.startswith("</") else 1
        (kept if name else result).append(piece)
        if name and (depth == 0 or index == last_close[name]):
            result.append(
                Tag("word", "".join(_escape(p, "") if isinstance(p, str) else p.value for p in kept))
            )
            name, kept = "", []
    return result


def _add(pieces: list[Piece], line: int, batch: Batch) -> Passage:
    """An image is one word of its sentence, and its description a passage of its own."""
    stack: list[list[Piece]] = [[]]
    for piece in pieces:
        is_image = isinstance(piece, Tag) and piece.name == "Image"
        if isinstance(piece, Tag) and is_image and piece.role == "open":
            stack.append([])
        stack[-1].append(piece)
        if isinstance(piece, Tag) and is_image and piece.role == "close" and len(stack) > 1:
            image = batch.add(stack.pop(), line)
            stack[-1].append(Tag("object", image))
    return batch.add([piece for level in stack for piece in level], line)


def _unfold(pieces: Sequence[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        is_image = isinstance(piece, Tag) and isinstance(piece.value, Passage)
        yield from _unfold(piece.value.result) if is_image and isinstance(piece, Tag) else [piece]


def _draft(pieces: list[Piece], run: _Run, data: bytes, caution: int) -> tuple[bytes, list[Piece]]:
    """The run as Markdown, and the pieces that it should read back as.

    At caution 0, what the author left unescaped stays so. At 1, everything is escaped. At 2, emphasis is
    written as HTML, which doesn't depend on the characters beside it.
    """
    if caution == 2 or _has_doubtful_tildes(pieces):
        pieces = [_as_html(piece) for piece in pieces]
    source, plain = data[run.start : run.end].decode(), ""
    references = set(regex.findall(r"\]\[[^\[\]]+\]", source))
    if caution == 0 and "\\" not in source:
        plain = "".join({character for piece in run.pieces if isinstance(piece, str) for character in piece})
    written: list[str] = []
    starts_line = True
    for index, piece in enumerate(pieces):
        if isinstance(piece, Tag):
            is_own_label = piece.value.startswith("][") and written[-2:] == ["[", piece.value[2:-1]]
            written.append(
                "]" if is_own_label and caution == 0 and piece.value not in references else piece.value
            )
            starts_line = "\n" in piece.value and piece.role in ("wrap", "wall")
            continue
        text = _escape(piece, plain)
        if starts_line and not (caution == 0 and index == 0 and source.startswith(text[0])):
            text = _BLOCK_START.sub(r"\\\g<0>", text)
        if caution and text.startswith(("(", ":")) and written and written[-1].endswith("]"):
            text = "\\" + text
        if index == len(pieces) - 1:
            text = _HEADING_END.sub(r"\\#", text)
        elif text.endswith("!") and str(getattr(pieces[index + 1], "value", "")).startswith("["):
            text = text[:-1] + "\\!"
        written.append(text)
    return "".join(written).encode(), pieces


def _has_doubtful_tildes(pieces: Sequence[Piece]) -> bool:
    """Parsers disagree about a ~~ that touches a word on its outer side."""
    return any(
        isinstance(piece, Tag) and piece.name == "Strikethrough" and isinstance(outer, str) and edge.isalnum()
        for left, right in pairwise(pieces)
        for piece, outer, role, edge in (
            (right, left, "open", str(left)[-1]),
            (left, right, "close", str(right)[0]),
        )
        if role_of(piece) == role
    )


def _as_html(piece: Piece) -> Piece:
    if isinstance(piece, Tag) and piece.name in _EMPHASIS:
        return replace(piece, value=f"<{'/' * (piece.role == 'close')}{_EMPHASIS[piece.name]}>")
    return piece


def _escape(text: str, plain: str) -> str:
    text = _SPECIAL.sub(lambda match: match[0] if match[0] in plain else _escaped(match[0]), text)
    return text.replace("\xa0", "&nbsp;").replace("\n", "&#10;")


def _escaped(character: str) -> str:
    # Older parsers know no backslash before these, and some see a table in an escaped bar.
    return {"<": "&lt;", "&": "&amp;", "|": "&#124;"}.get(character, "\\" + character)


def _misread(output: bytes, drafts: Sequence[tuple[_Run, tuple[bytes, list[Piece]]]]) -> Iterator[_Run]:
    found = {run.start: run for run in _runs(output)} if drafts else {}
    shift = 0
    for run, (written, meant) in drafts:
        read = found.get(run.start + shift)
        shift += len(written) - (run.end - run.start)
        if read is None or _reading(read.pieces) != _reading(meant):
            yield run


def _reading(pieces: Sequence[Piece]) -> tuple[str, list[str]]:
    """All of the text and tags in one string, and the tags that the parser itself recognised."""
    whole = "".join(piece if isinstance(piece, str) else piece.value for piece in pieces)
    parsed = [
        p.value.strip()
        for p in pieces
        if isinstance(p, Tag) and (p.name or p.value.startswith(("`", "$", "<")))
    ]
    return "".join(whole.split()), parsed
