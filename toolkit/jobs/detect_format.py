"""Finds an input's format, and refuses what would be damaged by being read as plain text or as messages."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from seqedge.formats.document import size_limit
from seqedge.formats.registry import (
    REGISTRY,
    STREAMED,
    TABLES,
    WITH_COLUMNS,
    format_by_extension,
    format_of,
    is_catalogue,
    table_named,
)
from seqedge.io.encodings import rough_text
from seqedge.io.streams import read_at_most, without_compression
from seqedge.jobs.job import FileOptions, Input
from seqedge.runtime.errors import InputError, UsageError
from seqedge.runtime.languages.codes import TWO_LETTER_CODES

_SAMPLE_BYTES = 1 << 14
RECORDING, PICTURE = "a recording", "a picture"
_SIGNATURES = {
    "a PDF file": r"%PDF-\d",
    "RTF": r"\{\\rtf\d",
    "a script": r"#! ?/",
    "PHP": r"<\?php",
    "HTML": r"(?i:<!doctype html|<html[\s>])",
    "XML": r"<\?xml\s|<[\w:]+\s[^<>]*xmlns",
    "PostScript": r"%!PS",
    "a key or certificate": r"-----BEGIN (?!PGP SIGNED)",
    "LaTeX": r"\\documentclass[\[{]",
    "JSON": r'\[?\s*\{\s*"[^"\n]*"\s*:',
    "WebVTT": r"WEBVTT\s",
    "SubRip": r"\d+\s+\d+:\d\d:\d\d[,.]\d+ --> ",
}
_OTHER_EXTENSIONS = {
    ("xliff", ".xml"),
    ("html", ".xhtml"),
    ("jsonl", ".json"),
    ("csv", ".txt"),
    ("tsv", ".txt"),
}
# As in corpus.pl, which is Polish or Perl. The content decides.
_AMBIGUOUS = TWO_LETTER_CODES | {
    *"123456789",
    "asc",
    "geo",
    "jp",
    "kal",
    "mac",
    "pan",
    "run",
    "sp",
    "target",
}
_CODE_LINE = re.compile(
    r"""[;{}(\[,\\]$|^\s*(?:[#%(]|//|/\*|\s\*|--|;|[\dA-F\s]+$|\.[A-Za-z]{1,2}\b|[\w.$-]+:$)|[:+<]?=|\w\(|\w_\w|\$[\w({]|</|::"""
)
_LONGEST_FIRST_ROW = 1 << 20  # bytes
_PARQUET_MAGIC = b"PAR1"
_JSON_OBJECT = r'\s*\{\s*"[^"\n]*"\s*:.*\}\s*$'
_COLUMN_NAME = r'"[^"]*"|[^\W\d][\w./()#% -]*(?<![. ])|'
_DATUM = r'""|[-+]?\d[\d.:/-]*'  # a quoted cell, a number or a date
_FEWEST_ROWS = 2


def _by_extension(titles: dict[str, str]) -> dict[str, str]:
    return {
        f".{extension}": title for title, extensions in titles.items() for extension in extensions.split()
    }


_BINARY = _by_extension(
    {
        RECORDING: "aac aif aiff amr avi flac m4a m4v mkv mov mp3 mp4 mpeg mpg oga ogg opus wav webm wma wmv",
        PICTURE: "avif bmp gif heic ico jpeg jpg png tif tiff webp",
        "a PDF file": "pdf",
        "a Word file that isn't DOCX": "doc docm dot dotx",
        "an Excel file that isn't XLSX": "xls xlsb xlsm",
        "a PowerPoint file that isn't PPTX": "ppt pptm pps ppsx",
        "an OpenDocument file that isn't ODT": "odg odp ods",
        "an iWork file": "pages numbers",
        "a Kindle book": "azw azw3 mobi",
        "an archive": "7z bz2 gz rar tar tgz xz zip zst",
        "a compiled catalogue": "mo qm",
        "binary data": "arrow db feather sqlite",
    }
)
# Pygments knows source code by its file names. These are the formats that it lacks or names obscurely.
_MARKUP = _by_extension(
    {
        "JSON data": "geojson json5 jsonc webmanifest har",
        "a Jupyter notebook": "ipynb",
        "reStructuredText": "rst rest",
        "RTF": "rtf",
        "AsciiDoc": "adoc asciidoc",
        "LaTeX": "tex latex ltx sty cls",
        "wiki markup": "wiki mediawiki textile creole",
        "R Markdown or Quarto": "rmd qmd",
        "documentation markup": "pod rdoc ronn mdoc sgml sgm",
        "Texinfo": "texi texinfo",
        "SubStation Alpha subtitles": "ass ssa",
        "subtitles that are neither SubRip nor WebVTT": "sub sbv smi sami lrc ttml dfxp scc itt",
        "XML": "resx resw plist stringsdict storyboard xib xaml tmx tbx dita ditamap dbk fodt fb2 "
        "gpx kml opml sdlxliff",
        "SVG": "svg",
        "XHTML": "xhtml",
        "a template": "astro ejs erb hbs j2 jinja jinja2 liquid mustache njk svelte tmpl tpl twig",
        "Fluent": "ftl",
        "an e-mail message": "eml mbox mht mhtml",
        "calendar or contact data": "ics vcf",
        "configuration": "cfg cnf conf config env ini lock",
    }
)


def detect_format(input: Input, options: FileOptions, output: Path | None = None) -> str:
    """The name of a document's or a table's format, or "text"."""
    if table := _table_format(input, options, output):
        return table
    path = input.file_name
    kind = format_of(path, options.format) or "text"
    if options.format is not None or path is None:
        return kind
    if kind == "text":
        _refuse_unreadable(path, rough_text(input.start()))
    elif is_catalogue(kind) and input.is_file:
        from seqedge.formats.catalogues.recognition import recognize

        with input.open() as file:
            data = read_at_most(file, size_limit(kind), input.name)
        # The folders around a file are a sign of what it is. An upload has none.
        if (found := recognize(path.absolute() if input.path else path, data)).grade == "other":
            remedy = "text" if kind == "android" else kind  # other XML has no Android strings to find
            raise InputError(
                f"{path} is {found.title}, not a catalogue of messages, and translating it would damage it. "
                f"To do that all the same, add `format='{remedy}'`."
            )
    return kind


def media_kind(path: Path) -> str | None:
    """`RECORDING` or `PICTURE`, by the file's name."""
    title = _BINARY.get(path.suffix.lower())
    return title if title in (RECORDING, PICTURE) else None


def _refuse_unreadable(path: Path, head: str) -> None:
    """For a file that would otherwise be read as plain text. `head` is its start."""
    name = without_compression(path)
    if kind := format_of(name):
        raise InputError(f"{path} is compressed {REGISTRY[kind].title}. Unpack it first.")
    suffix = (name.suffix or name.name).lower()  # as in .env
    title = _BINARY.get(suffix) or _MARKUP.get(suffix)
    if title is None and format_by_extension(name) != "text":
        title = _source_code(name, head) or _by_signature(head) or _by_lines(name, head)
    if title is None:
        return
    if title in (RECORDING, PICTURE):
        raise InputError(
            f"{path} is {title}. Get its text with `seqedge run -m MODEL -i FILE`, then translate that."
        )
    if title in _BINARY.values():
        raise InputError(
            f"{path} is {title}, which seqedge can't read. Save it in another format, such as DOCX or text."
        )
    if readable := next((name for name, format in REGISTRY.items() if format.title == title), None):
        raise InputError(
            f"{path} holds {title}. Read it as that with `format='{readable}'`, or use `format='text'`."
        )
    raise InputError(
        f"{path} is {title}, which seqedge can't read, and translating it as plain text would "
        "damage it. To do that all the same, add `format='text'`."
    )


def refuse_mismatch(kind: str, input: Path | None, output: Path, *, is_declared_text: bool = False) -> None:
    """Refuses an output whose extension promises another format than the one that would be written.

    With `is_declared_text`, the user has said that the text is plain whatever its file is called.
    """
    if kind in STREAMED:  # only plain text and tables are compressed
        input, output = input and without_compression(input), without_compression(output)
    formats, suffix = REGISTRY | TABLES, output.suffix.lower()
    wanted = format_by_extension(output) or table_named(suffix)
    is_binary = (
        suffix in _BINARY or wanted == "parquet" or (wanted is not None and formats[wanted].is_package)
    )
    title = formats[wanted].title if wanted else _BINARY.get(suffix) or _MARKUP.get(suffix)
    if title is None or wanted == kind or (input and suffix == input.suffix.lower()):
        return
    if kind == "text":
        # Lines of text are valid Markdown, and lines with tabs or commas are a table.
        fits = not is_binary and (is_declared_text or wanted == "markdown" or title in ("CSV", "TSV"))
    else:
        fits = {kind, wanted} == {"srt", "vtt"} or (kind, suffix) in _OTHER_EXTENSIONS
    if not fits:
        written = formats[kind]
        raise UsageError(
            f"The input is {written.title}, and seqedge doesn't convert that to {suffix} ({title}). "
            f"Name an output that ends in {written.extensions[0]}."
        )


def _by_signature(head: str) -> str | None:
    return next((title for title, start in _SIGNATURES.items() if re.match(start, head.lstrip())), None)


def _by_lines(path: Path, head: str) -> str | None:
    """For an unknown extension. A log, a corpus or a README is text, however odd its lines are."""
    is_text = path.suffix[1:].lower() in {"", "log", *TWO_LETTER_CODES} or path.stem.isupper()
    return (
        "source code or data" if not is_text and head.count("\n") > 4 and _share_of_code(head) > 0.7 else None
    )


def _source_code(path: Path, head: str) -> str | None:
    from pygments.lexers import get_all_lexers

    names = {path.name, path.stem + path.suffix.lower()}
    extension = path.suffix[1:].lower()
    found = [
        title
        for title, _, patterns, _ in get_all_lexers(plugins=False)
        if any(_matches(name, pattern) for pattern in patterns for name in names)
    ]
    if not found or (extension in _AMBIGUOUS and _share_of_code(head) < 1 / 3):
        return None
    return f"source code or markup ({' or '.join(sorted(found, key=len)[:2])})"


def _matches(name: str, pattern: str) -> bool:
    """Most patterns are plain, and compiling them all would take longer than loading a model."""
    if "[" in pattern:
        return fnmatchcase(name, pattern)
    if pattern.startswith("*") and "*" not in pattern[1:]:
        return name.endswith(pattern[1:])
    return name == pattern or (pattern.endswith(".*") and name.startswith(pattern[:-1]))


def _share_of_code(head: str) -> float:
    lines = [line.rstrip() for line in head.splitlines() if line.strip()]
    return sum(bool(_CODE_LINE.search(line)) for line in lines) / max(len(lines), 1)


def _table_format(input: Input, options: FileOptions, output: Path | None) -> str | None:
    """None for what isn't a table. Once columns are named, so is a pipe, or a file such as export.txt."""
    name, format = without_compression(input.file_name or Path()), options.format
    if table := table_named(name.suffix if format is None else format):
        return table
    if not options.column:  # Data sets often call JSON Lines .json.
        return "jsonl" if not format and name.suffix.lower() == ".json" and _is_json_lines(input) else None
    if (
        output
        and not (input.file_name or format)
        and (table := table_named(without_compression(output).suffix))
    ):
        return table  # a pipe has no name, so the output's tells
    kind = format_of(name, format)
    if kind == "json" and format is None:
        return "jsonl"
    if kind in WITH_COLUMNS:
        return None
    if kind or format:
        title = REGISTRY[kind or "text"].title
        raise UsageError(f"`column` is for CSV, TSV, JSON Lines, Parquet and XLSX, and the input is {title}.")
    start = input.start()
    return table_by_content(start) or ("tsv" if b"\t" in start.partition(b"\n")[0] else "csv")


def format_in_folder(path: Path, has_columns: bool) -> str | None:
    """The format that a file's name gives, "text" among them. Only text and tables may be compressed."""
    name = without_compression(path)
    kind = format_by_extension(name)
    if kind == "json" and has_columns:
        with suppress(OSError, InputError):
            if _is_json_lines(Input.at(path)):
                return "jsonl"
    return table_named(name.suffix) or (kind if name == path or kind == "text" else None)


def _is_json_lines(input: Input) -> bool:
    """One object on one line is as likely a catalogue, or a description of the data set."""
    lines = [
        line.strip() for line in rough_text(input.start(_LONGEST_FIRST_ROW)).split("\n", 9) if line.strip()
    ]
    return len(lines) > 1 and lines[0].startswith("{") and lines[0].endswith("}") and lines[1].startswith("{")


def table_by_content(start: bytes) -> str | None:
    """ "parquet", "jsonl" or "csv", where that is plain to see. Lines with tabs are also good plain text."""
    if start.startswith(_PARQUET_MAGIC) and b"\0" in start:
        return "parquet"
    text = rough_text(start[:_SAMPLE_BYTES])
    first, *rows = [line.rstrip("\r") for line in text.split("\n") if line.strip()] or [""]
    if len(start) > _SAMPLE_BYTES:
        rows = rows[:-1]
    if first.lstrip().startswith("{"):
        return "jsonl" if all(re.match(_JSON_OBJECT, line) for line in (first, *rows)) else None
    return "csv" if any(_is_delimited(first, rows, separator) for separator in ",;") else None


def refusing_data(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """A pipe's blocks, unless the first shows a table or JSON, which plain text's rules would damage."""
    for index, block in enumerate(blocks):
        if index == 0 and (kind := table_by_content(block)):
            raise InputError(
                f"{name} holds a table ({kind}). Name what to translate with `column`, "
                "or read it as plain text with `format='text'`."
            )
        if index == 0 and _by_signature(rough_text(block[:_SAMPLE_BYTES])) == "JSON":
            raise InputError(
                f"{name} holds JSON. Read it as messages with `format='json'`, as rows with `column`, "
                "or as plain text with `format='text'`."
            )
        yield block


def _is_delimited(header: str, rows: list[str], separator: str) -> bool:
    """In prose a space or the line's end follows each comma, and lines differ in their number of commas."""
    names = header.split(separator)
    if not any(names[1:]) or not all(
        re.fullmatch(_COLUMN_NAME, name) and name.count(" ") < 4 for name in names
    ):
        return False
    rows = re.sub(r'"[^"]*"', '""', "\n".join(rows)).split("\n")
    fitting = [row for row in rows if row.count(separator) == len(names) - 1 and f"{separator} " not in row]
    if 2 * len(fitting) <= len(rows):
        return False
    if any(re.fullmatch(_DATUM, cell) for row in fitting for cell in row.split(separator)):
        return True
    # Some people type no space after a comma, so words alone need more rows, and names that aren't phrases.
    return len(fitting) >= _FEWEST_ROWS and (len(names) > 2 or " " not in header)
