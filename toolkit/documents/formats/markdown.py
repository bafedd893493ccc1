"""CommonMark, with the extensions of GitHub, MkDocs, Docusaurus, Hugo, Jekyll and Obsidian."""

from seqedge.documents.pages.markdown.page import MarkdownPage
from seqedge.documents.passages.batch import Batch
from seqedge.documents.source import Source


def translate(source: Source, batch: Batch) -> bytes:
    page = MarkdownPage(source, batch)
    batch.run()
    return source.encode(page.translated())
