"""Messages that a program reads whole, and the comments that say so."""

import regex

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
    | [a-z]{2}-[A-Z]{2} | \#[\da-fA-F]{3,8} | \.{0,2}/[\w./-]++"""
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
