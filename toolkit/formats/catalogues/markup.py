"""Markdown, reStructuredText, wiki links, shortcodes and date patterns inside a message.

The source's markup is hidden from the model, and what the model writes is kept from being read as markup.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import regex

from seqedge.formats.catalogues.placeholders import is_id
from seqedge.formats.passages.pieces import SHORTCODE_END, Piece, Role, Tag, disarmed, plain_text

# Takes some syntax, its role and the name that pairs it, and gives one character to stand in its place.
Hide = Callable[[str, Role, str], str]

BOUNDED = "bounded:"  # begins the name of markup that is only read next to a space or punctuation

_SKIPPED = r"(?:</?[A-Za-z][^<>`]*+>|\{\{[^{}]*+\}\}|(?:https?|ftp)://[^\s<>)\]*`]++|\\[*_`\[])(*SKIP)(*F)"
_ROLE = r"(?::[a-zA-Z][\w:.+-]{0,40}:|\{[a-z][\w:-]{0,40}\})"
_TEXT = r"[^\[\]\n]{1,500}+"
_URL = r"\((?:[^()\n]|\([^()\n]*+\)){1,1000}+\)"
_DATE_FIELD = r"(?:y{2,4}|Y{2,4}|M{1,4}|d{1,4}|D{1,2}|Do|E{3,4}|HH?|hh?|mm|ss|SSS)"
_DATE_CORE = r"(?:yyyy|YYYY|MMMM?|(?:MM|DD|dd|mm|HH|hh?)(?=[-/.:]" + _DATE_FIELD + r"\b))"
_STRFTIME = r"%[-_^]?[a-zA-Z]"

_CODE = regex.compile(
    rf"""(?x) (?P<block>```(?s:.){{1,5000}}?```)
    | (?<![\w`])(?: ``(?:(?!``).){{1,500}}+``
        | (?P<open>{_ROLE}`)(?P<text>[^`<>]{{1,500}}?)(?P<close>\s+<[^`<>]++>`)
        | (?P<open>:(?:guilabel|emphasis|strong|dfn):`)(?P<text>[^`]{{1,500}}+)(?P<close>`)
        | (?P<open>`)(?P<text>[^`<>]{{1,500}}?)(?P<close>\s+<[^`<>]++>`__?)
        # In GNU's `quotes', two opening marks are no pair.
        | {_ROLE}?`(?!\s)(?:(?!'\s)[^`\n]){{1,500}}+`_{{0,2}}(?![A-Za-z%`]))"""
)
_LINKS = regex.compile(
    rf"""(?x) {_SKIPPED}
    | (?P<open>\[\[[^\[\]|\n]{{1,200}}+\|)(?P<text>{_TEXT})(?P<close>\]\])
    | (?P<open>[!^]?\[)(?P<text>{_TEXT})(?P<close>\](?:{_URL}|(?<=\s[^\[\]]*\])\[[\w-]++\]))
    | (?P<open>\[(?:https?://\S++|\$\d)[ ])(?P<text>{_TEXT})(?P<close>\])
    | !\[\]{_URL} | \[\[[^\[\]\n]{{1,200}}+\]\] | <(?:https?://|mailto:)[^\s<>]++>"""
)
# A name may also be a placeholder's, as in [user:name], or that of reStructuredText's footnote [1]_.
_SHORTCODE = regex.compile(
    rf"{_SKIPPED}|\[(?P<slash>/?)(?P<name>[A-Za-z_][\w.:-]*+|[#*\d]\w*+(?=\]_)){SHORTCODE_END}_?"
)
_EMPHASIS = [
    regex.compile(
        rf"""(?x) {_SKIPPED} | (?<![A-Za-z\d{sign}/\\%])(?P<open>{mark})(?![\s{sign}.,;:)/])
        (?P<text>(?:(?!\n\n).){{1,500}}?)(?<![\s\\/%])(?P<close>{mark})(?![A-Za-z\d{sign}])""",
        regex.DOTALL,
    )
    for sign, mark in (("*", r"\*{3}"), ("*", r"\*\*"), ("*", r"\*"), ("_", "__"), ("_", "_"), ("~", "~~"))
]
_WORDS = regex.compile(
    rf"""(?x) {_SKIPPED} | (?:\{{[^{{}}\s]*+\}}|\{{[^{{}},]++,\s*+(?:date|time)\s*+,[^{{}}]*+\}})(*SKIP)(*F)
    | (?P<bounded>(?<![\w|])\|\w[\w-]*+\|_{{0,2}}(?![\w|])
        | (?<![\w$%@:.-])[A-Za-z][A-Za-z\d-]*+_(?=[\s.,;:!?)]|\Z))
    | (?<![\w%])(?:{_DATE_FIELD}[-/.:, ]{{1,2}}){{0,4}}{_DATE_CORE}(?:[-/.:, T]{{1,2}}{_DATE_FIELD}){{0,6}}\b
      (?:(?<=mm|ss)[ ][aA]\b(?![ ]\w))?
    | (?=[^\n]{{0,30}}%[-_^]?[YHMBI]){_STRFTIME}(?:[-/.:, ]{{1,2}}{_STRFTIME}){{1,12}}(?![a-z])"""
)
_BLOCK_MARKS = regex.compile(r"(?m)(?<=^[ ]{0,8})(?:[-*+•>]|\d{1,2}[.)]|#{1,6}(?=[ ]\p{Lu}))[ ]++|[ ]?::$")
_MAY_HOLD_MARKUP = regex.compile(r"(?m)[`\[*_~|%<]|::|^[ ]*+[-+•>#\d]|yy|YY|MM|DD|dd|mm")

# Light markup, by the character that a source must have as plain text for a translation to have it too.
_LIGHT_MARKUP = {
    "*": regex.compile(r"\*"),
    "\\": regex.compile(r"\\"),
    "`": regex.compile(r"`"),
    "[": regex.compile(r"[\[\]]"),
    "_": regex.compile(r"(?<![^\W_])_|_(?![^\W_])"),
    "~": regex.compile(r"~(?=~)|(?<=~)~"),
    "#": regex.compile(r"\A#(?=#*\s)"),
    ">": regex.compile(r"\A>"),
}
_LEADING_DASH = regex.compile(r"\A(\s*)(?:[-‐–—•]++(?:\s++|(?=\p{L})|\Z))++")
# What reStructuredText allows just outside inline markup. Markdown allows more.
_MAY_PRECEDE = regex.compile(r"""(?V1)[\s\-:/'"<(\[{[\p{P}--\p{ASCII}]]""")
_MAY_FOLLOW = regex.compile(r"""(?V1)[\s\-.,:;!?\\/'")\]}>[\p{P}--\p{ASCII}]]""")


def hide_markup(text: str, hide: Hide, *, is_icu: bool) -> str:
    """The text with one character for each piece of markup. The words that markup is around stay."""
    if not _MAY_HOLD_MARKUP.search(text):
        return text

    def pair_or_word(match: regex.Match[str], name: str) -> str:
        if not match["open"]:
            return hide(match[0], "word", name)
        return hide(match["open"], "open", name) + match["text"] + hide(match["close"], "close", name)

    def code(match: regex.Match[str]) -> str:
        return hide(match[0], "boundary", "") if match["block"] else pair_or_word(match, f"{BOUNDED}`")

    def shortcode(match: regex.Match[str]) -> str:
        name = match["name"]
        if match[0] == match.string.strip() and match[0][1:-1].isalpha() and name.istitle():
            return match[0]  # a label such as [Untitled]
        if match[0].endswith("_"):
            return hide(match[0], "word", BOUNDED)
        is_closed = match.string.find(f"[/{name}]", match.end(), match.end() + 5000) >= 0
        if match["loose_words"] and not (is_closed or match["arguments"].startswith("=")):
            return match[0]
        return hide(match[0], "close" if match["slash"] else "open" if is_closed else "word", f"[{name}")

    def emphasis(match: regex.Match[str]) -> str:
        if match["open"] == "__" and match["text"].isidentifier():
            return hide(match[0], "word", "")  # a placeholder such as __name__
        if is_id(match["text"]):
            return hide(match[0], "word", BOUNDED)
        return pair_or_word(match, BOUNDED + match["open"])

    def block_mark(match: regex.Match[str]) -> str:
        return match[0] if is_icu and "#" in match[0] else hide(match[0], "boundary", "")

    text = _CODE.sub(code, text)
    text = _LINKS.sub(lambda match: pair_or_word(match, "link"), text)
    text = _SHORTCODE.sub(shortcode, text)
    for pattern in _EMPHASIS:
        text = pattern.sub(emphasis, text)
    text = _WORDS.sub(lambda match: hide(match[0], "word", BOUNDED if match["bounded"] else ""), text)
    return str(_BLOCK_MARKS.sub(block_mark, text))


def without_new_markup(result: Sequence[Piece], source: Sequence[Piece]) -> list[Piece]:
    """The translation without a dash or markup that its source lacks, and with its own markup readable."""
    own = plain_text(source)
    has_dash = any(
        _begins(source, i) and _LEADING_DASH.match(p) for i, p in enumerate(source) if isinstance(p, str)
    )
    pieces = list(result)
    for index, piece in enumerate(pieces):
        if not isinstance(piece, str):
            continue
        if not has_dash and _begins(pieces, index):
            piece = _LEADING_DASH.sub(r"\1", piece)
        for sign, pattern in _LIGHT_MARKUP.items():
            if sign not in own:
                piece = disarmed(piece, pattern)
        pieces[index] = piece
    in_source = set(_run_together(source))
    spaced = {pair for pair in _run_together(pieces) if pair not in in_source}
    return [
        part
        for piece in pieces
        for part in (" " * ((piece, "open") in spaced), piece, " " * ((piece, "close") in spaced))
        if part != ""
    ]


def _run_together(pieces: Sequence[Piece]) -> Iterator[tuple[Piece, str]]:
    """The ends of markup that touch something that keeps them from being read."""
    for before, after in pairwise(piece for piece in pieces if piece != ""):
        if _is_bounded(after, "open") and (
            not _MAY_PRECEDE.match(before[-1]) if isinstance(before, str) else _is_bounded(before, "close")
        ):
            yield after, "open"
        elif _is_bounded(before, "close") and isinstance(after, str) and not _MAY_FOLLOW.match(after[0]):
            yield before, "close"


def _begins(pieces: Sequence[Piece], index: int) -> bool:
    """Whether the piece begins the message, one of its lines, or the inside of a pair of tags."""
    previous = pieces[index - 1] if index else None
    return previous is None or (isinstance(previous, Tag) and previous.role in ("open", "boundary", "break"))


def _is_bounded(piece: Piece, end: str) -> bool:
    return isinstance(piece, Tag) and piece.name.startswith(BOUNDED) and piece.role in (end, "word")
