"""HTML pages and fragments."""

from seqedge.documents.pages.html.charset import declared_encoding
from seqedge.documents.pages.html.page import HtmlPage
from seqedge.documents.passages.batch import Batch
from seqedge.documents.source import Source


def translate(source: Source, batch: Batch) -> bytes:
    text = source.text(declared_encoding(source.data))
    page = HtmlPage(text, batch, source.language, source.target)
    batch.run()
    return source.encode(page.translated())
