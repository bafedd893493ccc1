"""A document's bytes and languages, and the edits that turn its text into the translation."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import AnyStr, Generic

from seqedge.io.encodings import byte_order_mark, decode
from seqedge.runtime.errors import InputError, LanguageError
from seqedge.runtime.languages.codes import language_code, tag_of_name

XML_ENCODING = re.compile(r"""\s*<\?xml\s[^<>]*encoding\s*=\s*["']([\w.:-]+)""")
# mBART's codes end in XX where they have no region.
_SUBTAGS = re.compile(
    r"(?i)[a-z]{2,3}(?:[-_](?P<script>[a-z]{4})(?![a-z]))?(?:[-_](?!XX)(?P<region>[a-z]{2}|\d{3})\b)?"
)

_RIGHT_TO_LEFT_SCRIPTS = ("Adlm", "Arab", "Aran", "Hebr", "Mand", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa")
# Models use these codes of individual languages, which CLDR lists only under their macrolanguage.
_MACROLANGUAGES = {"arb": "ar", "ajp": "ar", "pes": "fa", "prs": "fa", "ydd": "yi"}


class MalformedError(InputError):
    """A fault in a document, raised where the file's name isn't known."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line

    def located(self, name: str) -> str:
        """The cause, after the name of its file and its line."""
        return f"{name}:{self.line}: {self}" if self.line else f"{name}: {self}"


@dataclass(frozen=True)
class Source:
    data: bytes
    name: str
    language: str | None = None
    target: str | None = None  # a BCP 47 tag, such as pt-BR
    encoding: str | None = None
    path: Path | None = None  # only with this may a format look at the files around the document
    columns: tuple[str, ...] = ()  # of a workbook, if only those are to be translated
    column_suffix: str | None = None  # of the names of added columns. With None, the named ones are replaced
    is_cell: bool = False  # of a table. Nothing links to it, and its table reports its flags

    def text(self, declared: str | None = None) -> str:
        """The text with LF line ends. The user's encoding outranks a byte-order mark, and that `declared`."""
        # Editors change the bytes and add the mark, but leave the declaration as it was.
        if self.encoding or byte_order_mark(self.data)[0]:
            declared = None
        if declared:
            try:
                b" ".decode(declared, "ignore")
            except (LookupError, ValueError):
                raise MalformedError(
                    f"declares the unknown encoding {declared!r}. Name the real one with `encoding`"
                ) from None
        text = decode(self.data, name=self.name, language=self.language, encoding=self.encoding or declared)
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def xml_encoding(self) -> str | None:
        """What an XML declaration names. One that can be read as ASCII can't be right about UTF-16."""
        declared = XML_ENCODING.match(self.data[:1000].decode("latin-1"))
        return declared[1] if declared and not re.match(r"(?i)utf-?(?:16|32)", declared[1]) else None

    def encode(self, text: str) -> bytes:
        """UTF-8, with CRLF where the source's first line ends that way."""
        first_line = self.data[: self.data.find(b"\n") + 1]
        if first_line.replace(b"\0", b"").endswith(b"\r\n"):
            text = text.replace("\n", "\r\n")
        return text.encode()

    def check_existing_translations(self, declared: str | None, line: int | None = None) -> None:
        """Refuses to fill the gaps of a catalogue that is already translated into a third language."""
        known = known_language(declared)
        if known and self.target and known not in (known_language(self.target), self.language):
            raise MalformedError(
                f"already holds translations into {declared}, and {self.target} would be mixed in. "
                f"Use `target='{declared}'`, or start from the untranslated template",
                line,
            )


def known_language(tag: str | None) -> str | None:
    try:
        return language_code(tag) if tag else None
    except LanguageError:
        return None


def language_tag(code: str | None, as_given: str | None) -> str | None:
    """The code with the script and region that the user gave, in BCP 47's spelling: pt-BR for PT_br."""
    match = _SUBTAGS.match(tag_of_name(as_given or ""))
    if code is None or match is None:
        return code
    return "-".join(filter(None, [code, (match["script"] or "").title(), (match["region"] or "").upper()]))


class LineNumbers:
    def __init__(self, text: str | bytes) -> None:
        lines = text.split("\n") if isinstance(text, str) else text.split(b"\n")
        self.starts = [0, *accumulate(len(line) + 1 for line in lines)]

    def at(self, offset: int) -> int:
        return bisect_right(self.starts, offset)


def with_joined_surrogates(text: str) -> str:
    """For text whose escapes spell a character as the two halves that UTF-16 has for it."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def splice(text: AnyStr, edits: list[tuple[int, int, AnyStr]]) -> AnyStr:
    """The text with each (start, end, replacement) applied. The edits are in order and don't overlap."""
    parts: list[AnyStr] = []
    position = 0
    for start, end, replacement in edits:
        parts.extend((text[position:start], replacement))
        position = end
    parts.append(text[position:])
    return text[:0].join(parts)


def is_right_to_left(tag: str | None) -> bool:
    """Goes by the tag's script, as in pa-Arab, or else by the script that the language usually has."""
    if not tag:
        return False
    language, *subtags = re.split("[-_]", tag)
    script = next((subtag.title() for subtag in subtags[:1] if len(subtag) == 4), None)
    if script is None:
        from babel.core import get_global  # not at the top: every job imports this module

        code = known_language(language) or language.lower()
        code = _MACROLANGUAGES.get(code, code)
        likely = get_global("likely_subtags")
        regional = likely.get(f"{code}_{subtags[0].upper()}") if subtags else None
        script = (regional or likely.get(code, "und_Latn")).split("_")[1]
    return script in _RIGHT_TO_LEFT_SCRIPTS


class Replacements(Generic[AnyStr]):
    """Edits that are made wherever their part of a page is copied to.

    A translated attribute is one: it lies inside a tag, and the tag moves with its words.
    """

    def __init__(self, text: AnyStr, edits: Iterable[tuple[int, int, AnyStr]]) -> None:
        self._text: AnyStr = text
        self._edits: list[tuple[int, int, AnyStr]] = sorted(edits, key=lambda edit: edit[:2])
        self._ends = [end for _, end, _ in self._edits]

    def copy(self, start: int, end: int) -> AnyStr:
        """A part of the page, edited. An insertion between two parts belongs to the first."""
        inside = self._edits[bisect_left(self._ends, start + 1) : bisect_left(self._ends, end + 1)]
        return splice(
            self._text[start:end], [(first - start, last - start, new) for first, last, new in inside]
        )
