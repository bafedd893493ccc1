"""A glossary from a CSV or TSV file, as a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from os import PathLike
from pathlib import Path

from seqedge.io.encodings import decode
from seqedge.io.streams import read_whole
from seqedge.runtime.errors import InputError, LanguageError
from seqedge.runtime.languages.codes import language_code
from seqedge.runtime.text.protect.glossary import MAX_TERM_LENGTH, Glossary

MAX_GLOSSARY_BYTES = 20_000_000

_SEPARATORS = "\t;,|"
_SOURCE_TITLE = re.compile(r"(source|src|original)([ _-]?(term|text|word))?|term|word|from")
_TARGET_TITLE = re.compile(r"(target|tgt|translated)([ _-]?(term|text|word))?|translation|to")
_ROWS_ABOVE_HEADER = 10

Row = tuple[int, list[str]]


def read_glossary(
    path: str | PathLike[str], *, source: str | None = None, target: str | None = None
) -> Glossary:
    """Two columns, term and translation, or any number under a header that names those two."""
    rows = _rows(_read(Path(path), source, target), path)
    columns = None
    for index, (number, cells) in enumerate(rows[:_ROWS_ABOVE_HEADER]):
        # Only titles stand above a header. Further down, "English, German" is an entry.
        if columns := _header(cells, source, target, f"{path}:{number}"):
            rows = rows[index + 1 :]
            break
        if sum(map(bool, cells)) > 1 and not any(_names_both(row) for _, row in rows[:_ROWS_ABOVE_HEADER]):
            break
    terms: dict[str, str] = {}
    for number, cells in rows:
        if columns is None and any(cells[2:]):
            raise InputError(
                f"{path}:{number}: more than two columns. Put quotes around a term that holds the separator, "
                "or add a header row that names the columns 'source' and 'target'."
            )
        term, translation = (cells[column] if column < len(cells) else "" for column in columns or (0, 1))
        if not term and not translation:
            continue
        if not 0 < len(term) <= MAX_TERM_LENGTH:
            raise InputError(f"{path}:{number}: the source term must have 1 to {MAX_TERM_LENGTH} characters.")
        if terms.setdefault(term, translation or term) != (translation or term):
            raise InputError(f"{path}:{number}: this term already has another translation. Keep one of them.")
    if not terms:
        raise InputError(f"The glossary {path} holds no terms. Give a term and its translation on each row.")
    return Glossary(terms)


def _read(path: Path, source: str | None, target: str | None) -> str:
    data = read_whole(path, MAX_GLOSSARY_BYTES, "the glossary ")
    try:
        # English fits every code page, so the other language decides.
        return decode(data, name=str(path), language=target if source == "en" else source)
    except InputError:
        raise InputError(f"The glossary {path} isn't readable text. Save it as CSV in UTF-8.") from None


def _rows(text: str, path: str | PathLike[str]) -> list[Row]:
    text = unicodedata.normalize("NFC", text)
    if declared := re.match(r'"?sep=(.)"?(?=[\r\n])', text, re.IGNORECASE):
        text, separator = text[declared.end() :], declared[1]
    else:
        lines = re.sub(r'"[^"]*"', "", text).splitlines()
        separator = max(_SEPARATORS, key=lambda candidate: sum(candidate in line for line in lines))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            if any(len(cell.strip().splitlines()) > 1 and separator in cell for cell in cells):
                raise csv.Error("a quote above is never closed")
            cells = [" ".join(cell.split()) for cell in cells]
            if any(cells) and not cells[0].startswith("# "):
                rows.append((reader.line_num, cells))
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: not a CSV or TSV table: {error}.") from None
    margin = min((next(i for i, cell in enumerate(cells) if cell) for _, cells in rows), default=0)
    return [(number, cells[margin:]) for number, cells in rows]


def _header(cells: list[str], source: str | None, target: str | None, place: str) -> tuple[int, int] | None:
    if titled := _names_both(cells):
        return titled
    languages = [_language(cell) for cell in cells]
    if source is None or target is None or source not in languages:
        return None
    if target in languages:
        return languages.index(source), languages.index(target)
    if sum(map(bool, languages)) > 1:
        raise InputError(f"{place}: the header has no column for the target language, {target}.")
    return None


def _names_both(cells: list[str]) -> tuple[int, int] | None:
    first, second = (
        next((index for index, cell in enumerate(cells) if title.fullmatch(cell.casefold())), None)
        for title in (_SOURCE_TITLE, _TARGET_TITLE)
    )
    return None if first is None or second is None else (first, second)


def _language(cell: str) -> str | None:
    try:
        return language_code({"deutsch": "de", "français": "fr", "español": "es"}.get(cell.casefold(), cell))
    except LanguageError:
        return None
