"""The formats by name. Each is the module of that name, with `translate(source, batch) -> bytes`."""

from os import PathLike
from pathlib import PurePath

from seqedge.runtime.errors import UsageError

EXTENSIONS = {
    "srt": (".srt",),
    "vtt": (".vtt", ".webvtt"),
    "markdown": (".md", ".markdown", ".mdown", ".mkd"),
    "html": (".html", ".htm"),
    "po": (".po", ".pot"),
    "xliff": (".xlf", ".xliff"),
    "json": (".json", ".arb"),
    "docx": (".docx",),
    "text": (".txt", ".text"),
}
FORMATS = tuple(EXTENSIONS)

_BY_EXTENSION = {extension: name for name, extensions in EXTENSIONS.items() for extension in extensions}


def format_of(path: str | PathLike[str] | None, format: str | None = None) -> str | None:
    """The document format that `format` names, or else the path's extension. None for plain text."""
    name = format_named(format) if format is not None else format_by_extension(path or "")
    return None if name == "text" else name


def format_by_extension(path: str | PathLike[str]) -> str | None:
    return _BY_EXTENSION.get(PurePath(path).suffix.lower())


def format_named(name: str) -> str:
    found = _BY_EXTENSION.get("." + name.strip().lstrip(".").lower())
    if found is None:
        raise UsageError(f"Unknown format {name!r}. Choose from {', '.join(FORMATS)}.")
    return found
