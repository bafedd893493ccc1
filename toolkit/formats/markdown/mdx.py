"""MDX: Markdown with JSX, expressions, imports and exports, in which indentation makes no code."""

from seqedge.formats.markdown.page import MarkdownPage
from seqedge.formats.passages.batch import Batch
from seqedge.formats.source import Source


def translate(source: Source, batch: Batch) -> bytes:
    page = MarkdownPage(source, batch, mdx=True)
    batch.run()
    return source.encode(page.translated())
