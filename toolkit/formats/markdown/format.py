"""CommonMark, with the extensions of GitHub, MkDocs, Docusaurus, Hugo, Jekyll and Obsidian."""

from seqedge.formats.markdown.page import MarkdownPage
from seqedge.formats.passages.batch import Batch
from seqedge.formats.source import Source


def translate(source: Source, batch: Batch) -> bytes:
    page = MarkdownPage(source, batch)
    batch.run()
    return source.encode(page.translated())
