"""What HTML tags mean for a sentence, wherever they stand: in a page, in Markdown or in a message."""

from seqedge.formats.passages.pieces import Role

KEPT = frozenset(
    """code kbd samp var tt pre listing xmp plaintext script style math textarea iframe noembed
    noframes""".split()  # noqa: SIM905
)
_INLINE = frozenset(
    """a abbr acronym b bdi bdo big cite code data del dfn em font i ins kbd mark nobr q s samp small span
    strike strong sub sup time tt u var ruby rb rt rp rtc""".split()  # noqa: SIM905
)
_BLOCKS = frozenset(
    """address article aside blockquote body button caption center dd details div dl dt figcaption figure
    footer form h1 h2 h3 h4 h5 h6 head header hr html label li main nav ol option p pre script section
    select style summary table tbody td th thead title tr ul""".split()  # noqa: SIM905
)
_EMPTY: dict[str, Role] = {"br": "break", "wbr": "anchor", "img": "object", "input": "object"}


def role_of_element(name: str, *, closes: bool, empty: bool = False, in_page: bool = False) -> Role:
    """An unknown element is a block in a page, and elsewhere a component inside the sentence."""
    if name in _EMPTY:
        return _EMPTY[name]
    if name in _BLOCKS or (in_page and name not in _INLINE):
        return "wall"
    return "word" if empty else "close" if closes else "open"
