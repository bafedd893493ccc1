"""The registry of formats. docs/reference/documents.md says what a format's module must have."""

from dataclasses import dataclass
from os import PathLike
from pathlib import PurePath

from seqedge.runtime.errors import UsageError


@dataclass(frozen=True)
class Format:
    title: str  # for messages
    extensions: tuple[str, ...]
    module: str = ""  # in this package; its function is `translate`, or the one after a colon
    is_catalogue: bool = False  # of keyed messages, so that an existing translation can be merged
    is_package: bool = False  # a ZIP file, not text


REGISTRY = {
    "srt": Format("SubRip", (".srt",), "subtitles:translate_subrip"),
    "vtt": Format("WebVTT", (".vtt", ".webvtt"), "subtitles:translate_webvtt"),
    "markdown": Format("Markdown", (".md", ".markdown", ".mdown", ".mkd"), "markdown.page"),
    "mdx": Format("MDX", (".mdx",), "markdown.page:translate_mdx"),
    "html": Format("HTML", (".html", ".htm"), "html.page"),
    "po": Format("PO", (".po", ".pot"), "catalogues.po", is_catalogue=True),
    "xliff": Format("XLIFF", (".xlf", ".xliff"), "catalogues.xliff", is_catalogue=True),
    "json": Format("JSON", (".json", ".arb"), "catalogues.json", is_catalogue=True),
    "android": Format("Android strings", (".xml",), "catalogues.android", is_catalogue=True),
    "strings": Format("Apple strings", (".strings",), "catalogues.strings", is_catalogue=True),
    "xcstrings": Format("Apple string catalogue", (".xcstrings",), "catalogues.xcstrings", is_catalogue=True),
    "yaml": Format("YAML", (".yml", ".yaml"), "catalogues.yaml", is_catalogue=True),
    "properties": Format("Java properties", (".properties",), "catalogues.properties", is_catalogue=True),
    "docx": Format("DOCX", (".docx",), "office.docx", is_package=True),
    "pptx": Format("PPTX", (".pptx",), "office.drawing:translate_pptx", is_package=True),
    "xlsx": Format("XLSX", (".xlsx",), "office.xlsx", is_package=True),
    "odt": Format("ODT", (".odt",), "office.odt", is_package=True),
    "epub": Format("EPUB", (".epub",), "office.epub", is_package=True),
    "text": Format("plain text", (".txt", ".text")),
}
FORMATS = tuple(REGISTRY)
# Their modules are in tables/.
TABLES = {
    "csv": Format("CSV", (".csv",)),
    "tsv": Format("TSV", (".tsv", ".tab")),
    "jsonl": Format("JSON Lines", (".jsonl", ".ndjson", ".jsonlines")),
    "parquet": Format("Parquet", (".parquet", ".pq")),
}
STREAMED = ("text", *TABLES)  # read and written a few rows at a time; all others are documents
WITH_COLUMNS = (*TABLES, "xlsx")  # take `column`
MULTILINGUAL = ("xcstrings",)  # one file holds every language

_BY_EXTENSION = {extension: name for name, format in REGISTRY.items() for extension in format.extensions}


def format_of(path: str | PathLike[str] | None, format: str | None = None) -> str | None:
    """The document format that `format` names, or else the path's extension. None for plain text."""
    name = format_named(format) if format is not None else format_by_extension(path or "")
    return None if name == "text" else name


def is_catalogue(kind: str | None) -> bool:
    return kind is not None and kind in REGISTRY and REGISTRY[kind].is_catalogue


def format_by_extension(path: str | PathLike[str]) -> str | None:
    return _BY_EXTENSION.get(PurePath(path).suffix.lower())


def table_named(name: str) -> str | None:
    """The format of table that has this name or extension."""
    extension = "." + name.strip().lstrip(".").lower()
    return next((kind for kind, format in TABLES.items() if extension in format.extensions), None)


def format_named(name: str) -> str:
    wanted = name.strip().lstrip(".").lower()
    found = wanted if wanted in REGISTRY else _BY_EXTENSION.get(f".{wanted}")
    if table := table_named(name):
        raise UsageError(
            f"{TABLES[table].title} is a table, not a document. Use translate_file with `column`."
        )
    if found is None:
        raise UsageError(f"Unknown format {name!r}. Choose from {', '.join([*FORMATS, *TABLES])}.")
    return found
