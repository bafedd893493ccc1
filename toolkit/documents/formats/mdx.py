"""MDX: Markdown with JSX, expressions, imports and exports, in which indentation makes no code."""

from seqedge.documents.pages.markdown.page import MarkdownPage
from seqedge.documents.passages.batch import Batch
from seqedge.documents.source import Source


def translate(source: Source, batch: Batch) -> bytes:
    page = MarkdownPage(source, batch, mdx=True)
    batch.run()
    return source.encode(page.translated())
