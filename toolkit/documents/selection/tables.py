"""Tells which files are tables."""

from contextlib import suppress
from pathlib import Path

from seqedge.documents.selection.unreadable import first_bytes, sample
from seqedge.files.compression import without_compression
from seqedge.files.table_signs import table_by_content
from seqedge.formats.registry import REGISTRY, format_by_extension, format_of, table_named
from seqedge.runtime.errors import InputError, UsageError

_LONGEST_FIRST_ROW = 1 << 20  # bytes


def table_format(input: Path | None, format: str | None, has_columns: bool) -> str | None:
    """None for what isn't a table. Once columns are named, so is a pipe, or a file such as export.txt."""
    name = without_compression(input or Path())
    table = table_named(name.suffix if format is None else format)
    if table or not has_columns:
        return table or (None if format or not input else _by_content(input, name))
    kind = format_of(name, format)
    if kind == "json" and format is None:
        return "jsonl"
    if kind or format:
        title = REGISTRY[kind or "text"].title
        raise UsageError(f"`column` is for CSV, TSV, JSON Lines and Parquet, and the input is {title}.")
    start = first_bytes(input) if input else b""
    return table_by_content(start) or ("tsv" if b"\t" in start.partition(b"\n")[0] else "csv")


def format_in_folder(path: Path, has_columns: bool) -> str | None:
    """The format that a file's name gives, "text" among them. Only text and tables may be compressed."""
    name = without_compression(path)
    kind = format_by_extension(name)
    if kind == "json" and has_columns:
        with suppress(OSError, InputError):
            if _is_json_lines(path):
                return "jsonl"
    return table_named(name.suffix) or (kind if name == path or kind == "text" else None)


def _by_content(path: Path, name: Path) -> str | None:
    """Data sets often call JSON Lines .json."""
    return "jsonl" if name.suffix.lower() == ".json" and _is_json_lines(path) else None


def _is_json_lines(path: Path) -> bool:
    """One object on one line is as likely a catalogue, or a description of the data set."""
    lines = [line.strip() for line in sample(path, _LONGEST_FIRST_ROW).split("\n", 9) if line.strip()]
    return len(lines) > 1 and lines[0].startswith("{") and lines[0].endswith("}") and lines[1].startswith("{")
