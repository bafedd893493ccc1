"""Names the formats that seqedge can't read, so that none of them is damaged by being read as plain text."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from seqedge.files.compression import decompressed, without_compression
from seqedge.formats.registry import REGISTRY, TABLES, format_by_extension, format_of, table_named
from seqedge.runtime.errors import InputError, UsageError
from seqedge.runtime.languages.codes import TWO_LETTER_CODES

_SAMPLE_BYTES = 1 << 14


def _by_extension(titles: dict[str, str]) -> dict[str, str]:
    return {
        f".{extension}": title for title, extensions in titles.items() for extension in extensions.split()
    }


RECORDING, PICTURE = "a recording", "a picture"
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


def media_kind(path: Path) -> str | None:
    """`RECORDING` or `PICTURE`, by the file's name."""
    title = _BINARY.get(path.suffix.lower())
    return title if title in (RECORDING, PICTURE) else None


def refuse_unreadable(path: Path) -> None:
    """For a file that would otherwise be read as plain text."""
    head, name = sample(path), without_compression(path)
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


def refuse_mismatch(
    kind: str | None, input: Path | None, output: Path, *, is_declared_text: bool = False
) -> None:
    """Refuses an output whose extension promises another format than the one that would be written.

    With `is_declared_text`, the user has said that the text is plain whatever its file is called.
    """
    if kind not in REGISTRY:  # only plain text and tables are compressed
        input, output = input and without_compression(input), without_compression(output)
    formats, suffix = REGISTRY | TABLES, output.suffix.lower()
    wanted = format_by_extension(output) or table_named(suffix)
    is_binary = (
        suffix in _BINARY or wanted == "parquet" or (wanted is not None and formats[wanted].is_package)
    )
    title = formats[wanted].title if wanted else _BINARY.get(suffix) or _MARKUP.get(suffix)
    if title is None or wanted == (kind or "text") or (input and suffix == input.suffix.lower()):
        return
    if kind is None:
        # Lines of text are valid Markdown, and lines with tabs or commas are a table.
        fits = not is_binary and (is_declared_text or wanted == "markdown" or title in ("CSV", "TSV"))
    else:
        fits = {kind, wanted} == {"srt", "vtt"} or (kind, suffix) in _OTHER_EXTENSIONS
    if not fits:
        written = formats[kind or "text"]
        raise UsageError(
            f"The input is {written.title}, and seqedge doesn't convert that to {suffix} ({title}). "
            f"Name an output that ends in {written.extensions[0]}."
        )


def sample(path: Path, size: int = _SAMPLE_BYTES) -> str:
    """The start of a file, with its ASCII right in any encoding. Empty for a pipe, which it would drain."""
    start = first_bytes(path, size).lstrip(b"\xef\xbb\xbf\xff\xfe")
    return start.replace(b"\0", b"").decode(errors="replace")


def first_bytes(path: Path, size: int = _SAMPLE_BYTES) -> bytes:
    """Decompressed, if the file is compressed."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        blocks = decompressed(iter(lambda: file.read(size), b""), str(path))
        return next(blocks, b"")[:size]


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
