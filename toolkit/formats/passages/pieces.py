"""What formats reduce a paragraph, cue or message to: text and tags, each tag with a role."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import regex

from seqedge.formats import limits
from seqedge.formats.source import MalformedError

Role = Literal[
    "open",  # with the "close" of the same name, stays around the matching words
    "close",
    "word",  # is part of the sentence and moves with it: code, a placeholder
    "object",  # a word inside a sentence, but no part of it at either end: an image
    "position",  # belongs to no word, and keeps its relative position: a bookmark, a timestamp
    "wrap",  # stands for a space, near the same position; may be left out: a soft line break
    "firm_wrap",  # a wrap that can't be left out: the change from one cue to the next
    "break",  # a firm wrap where the sentence plainly runs on, and else a boundary: <br>
    "boundary",  # nothing moves across it
]

# A shortcode of WordPress, Grav or Discourse, as in [button url="/shop"]Buy[/button].
# With `loose_words` after its arguments, it may also be prose: [for n=5 this fails].
SHORTCODE_NAME = r"[A-Za-z][\w-]*+"
_VALUE = r"""=(?:"[^"\n]{0,1000}+"|'[^'\n]{0,1000}+'|[^\s\[\]]*+)"""
SHORTCODE_END = (
    rf"(?P<arguments>(?:{_VALUE}|\s++[\w-]++{_VALUE})++(?:\s*+/?|(?P<loose_words>[^\[\]]++))|\s*+/)?\]"
)
SHORTCODE = rf"\[(?P<slash>/?)(?P<name>{SHORTCODE_NAME}){SHORTCODE_END}"
LETTER = regex.compile(r"\p{L}")
# A sentence's punctuation, or an amount whose separator means something else in other languages.
_READ = regex.compile(
    r"""\s*+(?:[().,;!?"“”][().,;!?"“”\s]*+|\p{Sc}?\d{1,3}(?:[.,]\d{3})++[\d.,\s%\p{Sc}]*+)"""
)

# Fonts that draw a symbol for each letter, as Wingdings draws an arrow for à.
SYMBOL_FONT = regex.compile(
    r"(?i)(?:Wingdings(?: ?[23])?|Webdings|Symbol|(?:Zapf ?)?Dingbats|Marlett|MT Extra)\d?"
)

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
_EMPTY: dict[str, Role] = {"br": "break", "wbr": "position", "img": "object", "input": "object"}


@dataclass(frozen=True, eq=False, slots=True)
class Tag:
    role: Role
    value: Any  # what the format needs to write it back
    name: str = ""
    ordered: bool = False  # keeps its order among the other ordered tags, as %s must
    text: str = ""  # becomes the `text` of its `Markup`
    number: int | None = None  # likewise: the count that it stands for in this form of a plural


Piece = str | Tag


def plain_text(pieces: Iterable[Piece]) -> str:
    """The text without the tags."""
    return "".join(piece for piece in pieces if isinstance(piece, str))


def joined(pieces: Iterable[Piece], escape: Callable[[str], str] = str) -> str:
    """The pieces as their file has them, for tags whose value is how they are written."""
    return "".join(escape(piece) if isinstance(piece, str) else piece.value for piece in pieces)


def has_letters(pieces: Iterable[object]) -> bool:
    return any(isinstance(piece, str) and LETTER.search(piece) for piece in pieces)


def is_read(pair: Iterable[Piece]) -> bool:
    """Whether the translator must see the inside of a pair that holds no letter. Others are hidden whole."""
    return bool(_READ.fullmatch(plain_text(pair)))


def role_of(piece: Piece) -> Role | None:
    return None if isinstance(piece, str) else piece.role


def scan(text: str, pattern: regex.Pattern[str], tag: Callable[[regex.Match[str]], Piece]) -> Iterator[Piece]:
    """The text, with each match of the pattern turned into a piece."""
    position = 0
    for match in pattern.finditer(text):
        if match.start() > position:
            yield text[position : match.start()]
        yield tag(match)
        position = match.end()
    if position < len(text):
        yield text[position:]


def disarmed(text: str, syntax: regex.Pattern[str]) -> str:
    """With a full-width look-alike for each matched ASCII character, for formats that have no escape."""
    return str(syntax.sub(lambda match: chr(ord(match[0]) + 0xFEE0), text))


def partners(pieces: Sequence[Piece]) -> dict[int, int]:
    """The other end of each open and close, by index. Stray, crossed and separated ones have none."""
    found: dict[int, int] = {}
    stack: list[tuple[int, str]] = []
    depths: list[int] = []
    for index, piece in enumerate(pieces):
        if isinstance(piece, str):
            continue
        if piece.role == "open":
            stack.append((index, piece.name))
            depths.append(1)
        elif piece.role == "close" and stack and stack[-1][1] == piece.name:
            start, _ = stack.pop()
            found[start], found[index] = index, start
            depth = depths.pop()
            if depth > limits.NESTING:
                raise MalformedError(limits.TOO_DEEP)
            if depths:
                depths[-1] = max(depths[-1], depth + 1)
        elif piece.role in ("close", "boundary"):
            stack, depths = [], []
    return found


def role_of_element(name: str, *, closes: bool, empty: bool = False, in_page: bool = False) -> Role:
    """An unknown element is a block in a page, and elsewhere a component inside the sentence."""
    if name in _EMPTY:
        return _EMPTY[name]
    if name in _BLOCKS or (in_page and name not in _INLINE):
        return "boundary"
    return "word" if empty else "close" if closes else "open"
