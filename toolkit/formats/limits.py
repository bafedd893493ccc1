"""Sizes past which a document is refused. All are far above real use."""

MEGABYTE = 1_000_000

TEXT_BYTES = 50 * MEGABYTE
ARCHIVE_BYTES = 500 * MEGABYTE  # packed, and unpacked too
ARCHIVE_XML_BYTES = 200 * MEGABYTE
# A document's XML packs to about a tenth. Only what repeats itself endlessly nears Deflate's limit of 1,000.
ARCHIVE_RATIO = 150
ARCHIVE_XML_EXCESS = 2 * MEGABYTE  # beyond that ratio, in all parts together
BYTES_OF_A_TAG = 30  # the least that one counts for in that ratio, as a tree's memory goes by its elements
ARCHIVE_EXCESS = 100 * MEGABYTE  # the same with pictures, which may be blank
ARCHIVE_ENTRIES = 20_000
NESTING = 200
HTML_NESTING = 500  # unclosed tags pile up in old pages
SUBTITLE_LINE = 4_000

TOO_DEEP = f"nested more than {NESTING} levels deep, which is the limit"
