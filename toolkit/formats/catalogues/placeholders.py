"""What programs read in a message: placeholders, tags and layout, or all of it, as with ids and dates."""

from collections.abc import Sequence
from dataclasses import replace

import regex

from seqedge.formats.passages.pieces import KEPT, Piece, Role, Tag, role_of_element
from seqedge.runtime.text.pattern_table import PARTS

# While a message is read, each piece of syntax that is already known is one of these unassigned characters.
HIDDEN = range(0x40000, 0xE0000)
HIDDEN_CHARACTER = regex.compile(r"([\U00040000-\U000dffff])")

ACTIVE = regex.compile(r"[{}|]|<(?=[A-Za-z/!?]|\d+/?>)|\$(?=[\w{])|&(?=\#?\w+;)|@(?=:)")
ACTIVE_PERCENT = regex.compile(r"(?<!\d)%(?=[\w(@%]|[-+\#.]\w)")

_POSITION, _OPTIONS = PARTS["PRINTF_POSITION"], PARTS["PRINTF_OPTIONS"]
_START = f"%{PARTS['PRINTF_ARGUMENT']}?"
_BRACES = r"[$%#]?\{(?:[^{}]|\{[^{}]*+\})*+\}"
_SYNTAX = r"""(?x)
    (?P<quoted>(?<!\w)(?P<quote>''?)(?:{braces})(?P=quote))
  | (?P<code><(?P<kept>{kept})\b[^<>]*+>[^<]*+</(?P=kept)>)
  | <(?P<slash>/?)(?P<element>[A-Za-z0-9][\w.:-]*+)(?:\s[^<>]*+|/)?>
  | &lt;(?P<slash>/?)(?P<element>[a-z][a-z0-9]*+)(?:\s[\w-]++=(?:(?!&[lg]t;)[^<>]){{1,500}}+|\s?/)?(?:&gt;|>)
  | (?P<entity>&(?:\w+|\#\w+);)
  | (?P<percent>%%)
  | (?P<braces>{braces})
  | %(?:\d+\$)?\#@\w+@ | %arg\b
  | %[A-Za-z]\w++%(?![a-zA-Z(%]) | %L?\d++(?!\$|[\d.]*[a-zA-Z])
  | (?P<printf>{printf})
  | \$t\([^()]*\) | \$\([\w.]++\) | \$\w+\$? | @(?:\.\w+)?:[\w.]*\w | (?<![\w:]):[a-z_]{{2,}}\b(?!:)
  | \x1b\[[\d;]*[A-Za-z] | (?<![\w\U00040000-\U000dffff-])--?[a-zA-Z][\w-]*(?:=[^\s\U00040000-\U000dffff]+)?
  | (?P<url>(?<![\w/])(?:https?|ftp)://[^\s<>"{{}}\U00040000-\U000dffff]*
      [^\s<>"{{}}\U00040000-\U000dffff.,;:!?)'])
  | (?P<boundary>(?<![ ])[ ]*+(?:\||\t\s*)[ ]*|(?<![ .!?])[ ]{{2,}}+(?!\n))
  | (?P<newline>(?<![ ])[ ]*+\r?\n\s*)
  | (?<![:\\])\\(?:[ *_`\[\]\\]|[a-zA-Z]\b)
  | {active} | [\x00-\x08\x0b-\x1f\x7f\x85\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff\U00040000-\U000dffff]
"""
PATTERNS = {
    is_printf: regex.compile(
        _SYNTAX.format(
            braces=_BRACES,
            active=f"{ACTIVE.pattern}|{ACTIVE_PERCENT.pattern}",
            kept="|".join(sorted(KEPT)),
            # Only in a format string is a space a flag. Elsewhere "50% off" and "5%ig" hold no directive.
            printf=(rf"{_START}(?:[-+#0]*+[ ]++)?" if is_printf else rf"(?<!\d){_START}")
            + PARTS["CONVERSION"],
        )
    )
    for is_printf in (False, True)
}

DIRECTIVE = regex.compile(rf"(?<![\d%])%{_POSITION}?{_OPTIONS}l{{0,2}}([diufs@]|arg)")
_PLACEHOLDER = regex.compile(r"%[^\s%{]|\{++|#")
_COUNT = regex.compile(
    rf"(?i)\W*+(?:count|n|num|number|smart_count)(?:\W.*)?|%{_POSITION}?[',]?l{{0,2}}[diu]|%arg"
)
_TEXT_PLACEHOLDER = regex.compile(PARTS["PRINTF_STRING"] + r"|[%$]?\{+\w+\}+")

# Not the first column of a help text, which is indented or holds an option, and no label with its colon.
_SENTENCE_SO_FAR = regex.compile(r"(?![\s-])(?!.*\s--?[a-zA-Z]).*[^\s:]")
_LONGEST_LINE = 500
# The program puts an English "s" in place of the last placeholder of "%d file%s".
FILLED_ENDING = regex.compile(rf"{PARTS['PRINTF_NUMBER']}(?:[ ]\p{{L}}++){{1,3}}%{_POSITION}?s(?![\w%])")

_FIELD = r"(?:(?P<letter>[yYMLdDEcHhkKmsSaAzZXxQwGPpFjnNlgiTUeOt])(?P=letter){0,4}|[DMQd]o|LTS?)"
_JOINED_FIELDS = r"(?:yyyy|YYYY|yy|YY|MM|dd|DD|T?HH|hh|mm|ss|SSS|Z){2,}+|y?M{3,4}E*d?|yME?d?"
_QUOTED = r"'[^']*+'|\[[^\[\]]*+\]|(?:\\\w)++"
_DATE_PATTERN = regex.compile(
    rf"(?:(?P<quoted>{_QUOTED})|(?P<field>{_JOINED_FIELDS}|{_FIELD})(?![A-Za-z])"
    r"|[-\s/.,:()·–年月日時时分秒년월일])++"
)
_IDS = regex.compile(
    r"""(?x) (?i:translator[-_]credits) | default:(?:LTR|RTL|mm|inch) | ltr | rtl
    | [a-z][a-z\d]++(?:[_.][a-zA-Z\d]++)++ | [A-Z][A-Z\d]++(?:_[A-Z\d]++)++ | [a-z]{2,}+(?:[A-Z][a-z\d]++)++
    | [a-z]{2}-[A-Z]{2} | \#[\da-fA-F]{3,8} | \.{0,2}/[\w./-]++
    | (?!.*-(?:a|and|as|at|by|for|in|of|on|or|the|to|you)-)[a-z]++(?:-[a-z\d]++){2,}+  # but not up-to-date
    | sans-serif | monospace | system-ui | (?i:utf|iso|windows)-\d[\d-]*+"""
)
# "Do not translate %s" and "Don't translate the word Acme" are about a part of the message.
_FORBIDS = regex.compile(
    r"""(?ix) \b(?:do\s+not|don['’]?t|never|not\s+to\s+be|(?:should|must)\s+not\s+be)[\s_]+
        (?:translated?|locali[sz]ed?)
        (?:\s+(?:this|it)(?:\s+(?:string|message|text|value|line|entry|key))?|
          \s+into\s+your\s+own\s+language)?
        [ \t]*(?:[.!;,)\]]|-\s|\*/|-->|$)
    | \bNOI18N\b | \bDO_NOT_TRANSLATE\b | \{Locked\}
    | \bno-?translate\b | (?<!END\s)\b(?:non-|un)translatable\b""",
    regex.MULTILINE,
)
_ABOUT_A_PART = regex.compile(r"""(?i)(?:[%{"”`]|<(?!!)|placeholder|variable)[^.\n]*\Z""", regex.REVERSE)


def is_stray_space(match: regex.Match[str]) -> bool:
    """Whether several spaces are a slip of the finger inside a sentence, and no gap between two columns."""
    if match[0].strip(" "):
        return False
    before = match.string[max(match.start() - _LONGEST_LINE, 0) : match.start()].rpartition("\n")[2]
    after = match.string[match.end() : match.end() + _LONGEST_LINE].partition("\n")[0]
    if not _SENTENCE_SO_FAR.fullmatch(before) or not after:
        return False
    is_slip, is_sentence = len(match[0]) == 2, after.rstrip().endswith((".", "!", "?", "…"))
    if after[0].isupper():
        return is_slip and is_sentence and before.split()[-1].islower()
    return is_sentence or (is_slip and "  " not in before + after)


def has_directives(text: str) -> bool:
    """Whether a string of an Android or Apple app goes through printf."""
    return bool(DIRECTIVE.search(text))


def has_only_directives(text: str) -> bool:
    return 0 < len(DIRECTIVE.findall(text)) == text.count("%")


def shows_number(singular: str, plural: str) -> bool:
    return len(_PLACEHOLDER.findall(singular)) >= len(_PLACEHOLDER.findall(plural))


def role_of_match(match: regex.Match[str], *, indented: bool) -> Role:
    if name := match["element"]:
        is_empty = match[0].endswith(("/>", "/&gt;"))
        role = role_of_element(name.lower(), closes=bool(match["slash"]), empty=is_empty)
        # "<file>" in a usage line has no end tag, and is a word.
        is_closed = (
            match.string.find(
                f"{match[0][: match.start('slash') - match.start()]}/{name}", match.end(), match.end() + 5000
            )
            >= 0
        )
        return "word" if role == "open" and not is_closed else role
    if match["newline"]:
        if match[0].count("\n") > 1:
            return "boundary"
        return "wrap" if indented and not match[0].endswith("\n") else "break"
    return "boundary" if match["boundary"] or match[0].startswith(("{%", "{{#", "{{/")) else "word"


def is_positional(match: regex.Match[str]) -> bool:
    is_unnamed = match["printf"] and not regex.search(r"[($<]", match[0].replace("<PRI", ""))
    return bool(is_unnamed or regex.search(r"\{[:!}]", match[0])) or match[0] in "{}"


def count_among(pieces: Sequence[Piece]) -> Tag | None:
    """The placeholder that shows a plural's count, if it is plain which that is."""
    words = [piece for piece in pieces if isinstance(piece, Tag) and piece.role == "word"]
    words = [word for word in words if _PLACEHOLDER.search(word.text)]
    counts = [word for word in words if _COUNT.fullmatch(word.text)] or words
    return counts[0] if len(counts) == 1 else None


def with_wrapping_placeholders(pieces: list[Piece]) -> list[Piece]:
    """Makes a pair of the placeholders in "%1$sread more%2$s", which the program fills with tags."""
    padded: list[Piece] = ["", *pieces, ""]
    for index in range(1, len(padded) - 3):
        before, first, inner, last, after = padded[index - 1 : index + 4]
        if not (isinstance(first, Tag) and isinstance(inner, str) and isinstance(last, Tag)):
            continue
        is_apart = not any(isinstance(p, str) and p[i].isalnum() for p, i in ((before, -1), (after, 0)) if p)
        are_placeholders = all(
            t.role == "word" and _TEXT_PLACEHOLDER.fullmatch(t.text) for t in (first, last)
        )
        if is_apart and are_placeholders and regex.fullmatch(r"\p{Cased}{3}.*(?<=[\p{L}.!?])", inner):
            padded[index] = replace(first, role="open", name="placeholder")
            padded[index + 2] = replace(last, role="close", name="placeholder")
    return padded[1:-1]


def is_id(text: str) -> bool:
    return bool(_IDS.fullmatch(text.strip()))


def date_pattern_words(text: str) -> list[str] | None:
    """The quoted words in a pattern such as "MMM d 'at' h:mm". None if the text is no such pattern."""
    match = _DATE_PATTERN.fullmatch(text) if len(text) < 100 else None
    fields = match.captures("field") if match else []
    if match is None or not (
        len(fields) > 1 or any(len(field) > 2 or field in ("LT", "LL") for field in fields)
    ):
        return None
    return [words for words in match.captures("quoted") if regex.search(r"\p{Ll}", words)]


def forbids_translation(comment: str) -> bool:
    match = _FORBIDS.search(comment)
    return match is not None and not _ABOUT_A_PART.search(comment[: match.start()][-200:])
