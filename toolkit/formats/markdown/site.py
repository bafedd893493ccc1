"""Which program will render a page. Each one names headings, and links to them, in its own way."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import regex

from seqedge.formats.source import Source

Generator = Literal["docusaurus", "gollum", "hugo", "jekyll", "mkdocs", "obsidian", "unknown"]

_SETTINGS: dict[Generator, tuple[str, ...]] = {
    "mkdocs": ("mkdocs.yml", "mkdocs.yaml"),
    "docusaurus": tuple(f"docusaurus.config.{extension}" for extension in ("js", "ts", "mjs", "cjs")),
    "jekyll": ("_config.yml",),
}
_HUGO_SETTINGS = (
    *(f"{name}.{extension}" for name in ("hugo", "config") for extension in ("toml", "yaml", "yml", "json")),
    "config/_default",
)
_ATTRIBUTE_LISTS = regex.compile(rb"(?m)^[^#\n]*?(?:\battr_list\b|(?:- |\.)extra\b)")


@dataclass(frozen=True)
class Flavor:
    generator: Generator = "unknown"
    mdx: bool = False
    has_expressions: bool = False  # {...} is JavaScript, as it is in MDX and in Docusaurus's .md files
    refuses_broken_code: bool = False
    reads_ids: bool = False  # a heading may end in {#its-id}
    path: Path | None = None  # of the page, if it is a file
    root: Path | None = None  # of its site or vault


def site_of(source: Source) -> Flavor:
    """Goes by the nearest folder above the page that has a generator's settings."""
    try:
        if source.path is None or not source.path.is_file():
            return Flavor()
        path = source.path.resolve()
        for folder in path.parents:
            if generator := _generator_in(folder, path.relative_to(folder).parts):
                return Flavor(generator, reads_ids=_reads_ids(generator, folder), path=path, root=folder)
            if (folder / ".git").exists():
                break
    except (OSError, ValueError):
        pass
    return Flavor()


def _reads_ids(generator: Generator, root: Path) -> bool:
    if generator != "mkdocs":
        return generator in ("docusaurus", "hugo")
    settings = (root / name for name in _SETTINGS["mkdocs"])
    return any(path.is_file() and _ATTRIBUTE_LISTS.search(path.read_bytes()) for path in settings)


def _generator_in(folder: Path, parts: tuple[str, ...]) -> Generator | None:
    if (folder / ".obsidian").is_dir():
        return "obsidian"
    if folder.suffix == ".wiki":
        return "gollum"
    if len(parts) == 1:
        return None  # A README beside the settings is no page of the site.
    has_hugo_settings = any((folder / name).exists() for name in _HUGO_SETTINGS)
    if parts[0].startswith("content") and has_hugo_settings:
        return "hugo"
    return next(
        (name for name, files in _SETTINGS.items() if any((folder / f).is_file() for f in files)), None
    )
