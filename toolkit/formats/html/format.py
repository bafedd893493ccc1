"""HTML pages and fragments."""

from seqedge.formats.html.charset import declared_encoding
from seqedge.formats.html.page import HtmlPage
from seqedge.formats.passages.batch import Batch
from seqedge.formats.source import Source


def translate(source: Source, batch: Batch) -> bytes:
    text = source.text(declared_encoding(source.data))
    page = HtmlPage(text, batch, source.language, source.target)
    batch.run()
    return source.encode(page.translated())
