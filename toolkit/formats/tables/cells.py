"""What a cell holds. JSON, HTML and Markdown go through their formats, and wrapped sentences are joined."""

import ast
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from seqedge.formats.document import translate_source
from seqedge.formats.passages.batch import Translate
from seqedge.formats.source import Source
from seqedge.formats.text import rewrap, sentences_of_cell
from seqedge.runtime.errors import InputError
from seqedge.runtime.results import MarkedTranslation, Segment, Translation
from seqedge.runtime.text.check.flags import SOURCE_KEPT

# A closing tag, or an element that has none. <name> alone is as often a placeholder.
_HTML = re.compile(r"(?i)</[a-z][a-z\d]*+\s*>|<(?:br|hr|img|input|meta|p|li)(?:\s[^<>]*+|/)?>")
_MARKDOWN = re.compile(
    r"(?m)^ {0,3}(?:```|~~~|#{1,6} \S|\|? ?:?-{3,}:? ?\|)"
    r"|(?<!\w)`[^`\n]++`"  # after a letter it is an apostrophe, as in it`s
    r"|\]\([^()\n]++\)|\*\*\w[^*\n]*+\*\*"
)
_FENCE = re.compile(r"(?m)^ {0,3}(?:```|~~~)")
_PYTHON_LIST = re.compile(r"""\[['"].*['"]\]""")
_CODE_LINE = re.compile(
    r"""(?x) \{$ | ^\s*\} | \{[^{}:]++:[^{}]*;\s*\}$      # a block, or a rule of CSS
    | ^\s*(?:\w++\ )?[\w.]++\((?!e?s\)).*\)[:;]?$         # a call or a definition
    | ^\s*(?:\w++\ )?[a-z_][\w.\[\]]*+\ [-+*]?=\ (?![a-z]++\ [a-z])  # an assignment
    | ^\s+(?:return\b|[\w-]++:.*;$)                       # the inside of a block
    | ^\s*(?:for\ \w++\ in|while|if|elif|class)\ [\w.()]++(?:\ [<>=!]=?\ \S+)?:$
    | ^(?:from\ \S++\ )?import\ \S++$
    """
)


class _SegmentsFound(Exception):
    """Stops a format once it has asked for its segments."""


def format_of_cell(text: str) -> str | None:
    """None for plain text."""
    if text.lstrip()[:1] in ("[", "{"):
        with suppress(ValueError, RecursionError):
            json.loads(text, parse_int=str)
            return "json"
    if _HTML.search(text) and (
        not _MARKDOWN.search(text) or (text.lstrip()[0] == "<" and not _FENCE.search(text))
    ):
        return "html"
    return "markdown" if _MARKDOWN.search(text) else None


def is_plain(text: str) -> bool:
    """Whether a cell needs nothing that a line of plain text doesn't get."""
    cell = _read(text, None)
    return isinstance(cell, _Prose) and cell.texts == [text]


def translate_cells(
    texts: Sequence[str],
    translate: Callable[[Sequence[str]], list[Translation]],
    translate_marked: Translate,
    target: str | None,
) -> list[Translation]:
    """All the plain texts go to the model together, and then all the passages with markup."""
    cells = [_read(text, target) for text in texts]
    plain = iter(translate([text for cell in cells if isinstance(cell, _Prose) for text in cell.texts]))
    segments = [segment for cell in cells if isinstance(cell, _Document) for segment in cell.segments]
    marked = iter(translate_marked(segments) if segments else ())
    return [
        cell.translated([next(plain) for _ in cell.texts])
        if isinstance(cell, _Prose)
        else cell.translated([next(marked) for _ in cell.segments], translate_marked)
        for cell in cells
    ]


def _read(text: str, target: str | None) -> "_Prose | _Document":
    with suppress(InputError):  # what its format refuses is plain text
        if kind := format_of_cell(text):
            finish = partial(_with_bare_signs, text) if kind == "html" else str
            return _Document(text, text, kind, target, finish)
        if items := _python_list(text):
            return _Document(text, json.dumps(items), "json", target, lambda done: repr(json.loads(done)))
    return _Prose(text)


def _with_bare_signs(source: str, html: str) -> str:
    """A cell with one <br> may never reach a browser, so its "bed & board" stays so. It is no markup."""
    for sign, entity in (("<", "&lt;"), (">", "&gt;"), ("&", "&amp;")):
        if f" {sign} " in source and entity not in source:
            html = html.replace(f" {entity} ", f" {sign} ")
    return html


def _python_list(text: str) -> list[str] | None:
    """pandas writes a column of lists so."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        items = ast.literal_eval(text) if _PYTHON_LIST.fullmatch(text) else None
        return items if isinstance(items, list) and all(isinstance(item, str) for item in items) else None
    return None


class _Prose:
    """Plain text, in which a paragraph that is mostly code stays as it is."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._parts = (
            [
                (line, is_code or not line.text.strip())
                for paragraph in re.split(r"(?<=\n\n)|(?<=\n\r\n)", text)
                for is_code in [_is_code(paragraph)]
                for line in sentences_of_cell(paragraph)
            ]
            if "\n" in text or _is_code(text)
            else []
        )
        if not any(line.wraps or (is_kept and line.text.strip()) for line, is_kept in self._parts):
            self._parts = []
        self.texts = [line.text for line, is_kept in self._parts if not is_kept] if self._parts else [text]

    def translated(self, results: Sequence[Translation]) -> Translation:
        if not self._parts:
            return results[0]
        remaining = iter(results)
        lines = (
            rewrap(line.text if is_kept else next(remaining).text, line) + line.ending
            for line, is_kept in self._parts
        )
        return _together(self._text, "".join(lines), results)


def _is_code(paragraph: str) -> bool:
    lines = [line.rstrip() for line in paragraph.splitlines() if line.strip()]
    if len(lines) == 1 and not lines[0].endswith((";", "}")):  # it may be "import duties" or "Shirt(large)"
        return False
    return 2 * sum(bool(_CODE_LINE.search(line)) for line in lines) > len(lines)


class _Document:
    """It is read twice: to find its segments, and to write their translations."""

    def __init__(
        self, text: str, document: str, kind: str, target: str | None, finish: Callable[[str], str] = str
    ) -> None:
        self._text, self._finish = text, finish
        source = Source(document.encode(), "cell", None, target, "utf-8", is_cell=True)
        self._through_format = partial(translate_source, source, kind)
        self.segments: Sequence[Segment] = ()
        with suppress(_SegmentsFound):
            self._through_format(self._note)

    def _note(self, segments: Sequence[Segment]) -> list[MarkedTranslation]:
        self.segments = segments
        raise _SegmentsFound

    def translated(self, results: list[MarkedTranslation], translate_marked: Translate) -> Translation:
        if not self.segments:
            return Translation(self._text, self._text)
        answers, used = [results], list[MarkedTranslation]()

        def answer(segments: Sequence[Segment]) -> list[MarkedTranslation]:
            """A format asks again for a passage whose tags it couldn't put back."""
            found = answers.pop() if answers else translate_marked(segments)
            used.extend(found)
            return found

        done = self._through_format(answer)
        result = _together(self._text, self._finish(done.data.decode()), used)
        return replace(result, flags=(SOURCE_KEPT,)) if done.flagged and not result.flags else result


def _together(source: str, text: str, parts: Sequence[Translation | MarkedTranslation]) -> Translation:
    flags = dict.fromkeys(flag for part in parts for flag in part.flags)
    return Translation(source, text, min((part.confidence for part in parts), default=1.0), tuple(flags))
