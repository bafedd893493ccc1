"""Bytes to text: byte-order marks, and the choice of an encoding."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from seqedge.io.streams import at_line_ends
from seqedge.runtime.errors import InputError, UsageError

# A source language, or what finds that out. Finding out may load a model, and only a code page needs it.
Language = str | Callable[[], str | None] | None

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF32_BE: "utf-32-be",
}
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_BYTES_FOR_EACH_NUL = 20  # with more NULs, a file is UTF-16 or binary
_CODE_PAGES = {
    "cp1250": "bs cs hr hu pl ro sk sl sq",
    "cp1251": "be bg kk ky mk mn ru sr tt uk",
    "cp1253": "el",
    "cp1254": "az tr",
    "cp1255": "he yi",
    "cp1256": "ar fa ur",
    "cp1257": "et lt lv",
    "cp1258": "vi",
    "cp874": "th",
    "cp932": "ja",
    "cp949": "ko",
    "gb18030": "zh cmn",
}
_LEGACY = ("cp1252", *_CODE_PAGES, "big5hkscs", "euc_jis_2004", "koi8-r")
# Among all code pages, chardet errs on a few accented words. It is sure with many, or in another script.
_MANY_LETTERS = re.compile(rb"(?:[\0-\x7f]*+[\x80-\xff]){32}")
_OTHER_SCRIPT = re.compile(rb"[\xa1-\xff]{4}|[\x80-\xff]{6}")
# Those of UTF-8's sequences that a code page seldom forms by chance, as it does with ß“ or é followed by ».
_UTF8_LETTERS = re.compile(
    rb"[\xc2-\xc5\xce-\xd1\xd7-\xd9][\x80-\xbf]|[\xe2\xef\xf0][\x80-\xbf]{2,3}|(?:[\xe0-\xef][\x80-\xbf]{2}){2,}+"
)
_LATIN_PAGES = ("cp1252", "cp1250", "cp1254", "cp1257")
_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][A-Za-z\x80-\xff]*+")
_PUNCTUATION = "‘’‚“”„–—…«»¡¿\xa0•·°€©®™×§´"
_SIGN = rf"(?:[^\w\0-\x7f{_PUNCTUATION}±¥µ]|[ª¹³¼¾])"
# What a wrong code page makes of a word: a sign among its letters, or no plain letter at all.
_GARBLED = re.compile(
    rf"(?!£(?:k|m|bn)$){_SIGN}[^{_PUNCTUATION}]|[^\0-\x7f]{_SIGN}|\w\w(?<!m){_SIGN}|\w[•¿]\w|¿[a-z]+$|º\w\w"
    rf"|^(?=.*\w.*\w|.+\w.+\W|[—†‡ˆ‰]\w)[^\0-\x7f]+$"
)
_VOWEL, _CONSONANT = "[aeiouyáéíóúäöü]", "[b-df-hj-np-tv-xzç]"
# The letters of cp1252 that another Latin code page has other letters for, each with the places where
# Western languages spell it. Read in cp1252, č and ř land elsewhere: Èapek, Dvoøák.
_WESTERN_SPELLING = {
    "è": rf"(?<![ae])è(?:{_CONSONANT}{{1,3}}e|[gq]u|s\b|nci)|(?:(?<=[dfst])|(?<=[in]o))è\b",  # č
    "ê": rf"(?<!i)ê(?:{_CONSONANT}{{1,3}}[eé](?![kc]\b)|[stm]?\b|n[cds]?i|ss|t[ar])",  # ę
    "ì": r"(?<=[dlrs])ì\b",  # ě
    "ò": rf"(?<![aeou])ò(?:\b|{_CONSONANT})",  # ň
    "ù": r"ù\b",  # ů
    "û": r"û(?:[lmnprt](?:[eér]|s?\b)|ch|\b)",  # ű and ū
    "â": rf"â(?:{_CONSONANT}{{1,3}}[eé]|[mn]{_CONSONANT}|[mnt]i[acmos](?!\b)|nia)",  # ā
    "î": rf"î(?:[lmnt][eér]|t\b|ch|n{_CONSONANT})",  # ī
    "ã": r"ã(?:[eo]|s\b)|(?<=[çhmu])ã\b",  # ă
    "õ": "õe",  # ő
    "ñ": rf"(?<={_VOWEL})ñ{_VOWEL}",  # ń
    "æ": rf"(?<!{_VOWEL})æ",  # ć
    "ø": rf"(?<!{_VOWEL})ø(?:\b|{_CONSONANT}|[iy]|e[nr]?\b)",  # ř
    "œ": "œ[diu]",  # ś
    "ë": rf"(?<={_VOWEL})ë",  # ė
    "ï": rf"(?<={_VOWEL})ï",  # ď
    "ý": r"(?<=[knv])ý\b",  # ı
    "ð": "(?<=[áéíóúæ])ð|(?<=r)ður|ð[dfgjsv]",  # đ, ğ and š
    **dict.fromkeys("þÿ", "(?!)"),  # ş, ţ, ž and ź are far commoner
}
_MISSPELLED = re.compile("|".join(f"(?!{places}){letter}" for letter, places in _WESTERN_SPELLING.items()))
_WORDS_FOR_EACH_ODD = (
    4  # of those that two code pages read differently; with more, the odd ones are just rare
)
_BINARY_KINDS = {
    "application/pdf": "is a PDF file, which seqedge can't read. Export it as DOCX or text first",
    "application/zip": "is a ZIP file. If it is a document, name its `format`",
    "audio": "is a recording. To transcribe it, use `seqedge run` with a speech model",
    "video": "is a recording. To transcribe it, use `seqedge run` with a speech model",
    "image": "is a picture. To read it, use `seqedge run` with a model for pictures",
}


def byte_order_mark(data: bytes) -> tuple[bytes, str]:
    """The mark that the bytes start with, and the encoding that it names. No mark gives b"" and UTF-8."""
    return next((entry for entry in _MARKS.items() if data.startswith(entry[0])), (b"", "utf-8"))


def rough_text(data: bytes) -> str:
    """The bytes with their ASCII right in any encoding, which is enough to tell a format."""
    return data.removeprefix(byte_order_mark(data)[0]).replace(b"\0", b"").decode(errors="replace")


def is_unicode(text: str) -> bool:
    """False for a text with lone surrogates, which stand for bytes that couldn't be decoded."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def code_page(language: str | None) -> str:
    """The legacy encoding that Windows uses for a language."""
    return next((page for page, codes in _CODE_PAGES.items() if language in codes.split()), "cp1252")


def check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, UnicodeError):
        raise UsageError(
            f"Unknown encoding {encoding!r}. Give one such as utf-8, utf-16 or cp1252."
        ) from None


def decode(data: bytes, *, name: str, language: str | None = None, encoding: str | None = None) -> str:
    """A whole file's text, without a byte-order mark and with its line ends as they are."""
    check_encoding(encoding)
    return "".join(_decoded([data], encoding or _detect(data, name, language), name))


def decode_stream(
    blocks: Iterable[bytes],
    *,
    name: str,
    language: Language = None,
    encoding: str | None = None,
    is_table: bool = False,
) -> Iterator[str]:
    """The same for a stream, with each whole line given as soon as its block has come.

    In a table, a byte that isn't valid in UTF-8 becomes a lone surrogate and is no error, and nor is an odd
    NUL. Each spoils only its own row.
    """
    check_encoding(encoding)
    lines, blocks = 0, at_line_ends(blocks)
    for block in blocks:
        has_strays = is_table and block.count(b"\0") * _BYTES_FOR_EACH_NUL < len(block)
        telling = block.replace(b"\0", b"") if has_strays and byte_order_mark(block)[1] == "utf-8" else block
        if encoding or not _is_ascii(telling):
            is_guess = encoding is None
            encoding = encoding or _detect(telling, name, language, is_table)
            keeps = is_table and codecs.lookup(encoding).name.startswith("utf-8")
            errors = "surrogateescape" if keeps else "strict"
            if is_table and is_guess:  # the first name with a telling letter may come late
                blocks = map(partial(_unless_in_doubt, encoding=encoding, name=name), blocks)
            yield from _decoded(chain([block], blocks), encoding, name, lines, errors)
            return
        lines += block.count(b"\n")
        yield block.decode("ascii")  # which says nothing yet about the encoding


def _detect(data: bytes, name: str, language: Language, is_table: bool = False) -> str:
    if _is_ascii(data):
        return "ascii"
    import chardet

    if callable(language):
        language = None if byte_order_mark(data)[0] or _is_mostly_utf8(data) else language()
    page = code_page(language)
    is_telling = _MANY_LETTERS.match(data) or (page == "cp1252" and _OTHER_SCRIPT.search(data))
    found = chardet.detect(
        data,
        include_encodings=(*_UNICODE, *(_LEGACY if is_telling else [page])),
        max_bytes=len(data),
        no_match_encoding=None,
        compat_names=False,
    )
    media_type = found["mime_type"] or ""
    if kind := _BINARY_KINDS.get(media_type) or _BINARY_KINDS.get(media_type.partition("/")[0]):
        raise InputError(f"{name} {kind}.")
    if found["encoding"] not in _UNICODE and b"\0" not in data and _is_mostly_utf8(data):
        return "utf-8"  # so that the stray byte is reported, where a code page would garble all the rest
    if found["encoding"] is None:
        raise _not_text(name)
    if is_table and found["encoding"] not in (*_UNICODE, page) and not _MANY_LETTERS.match(data):
        raise _ambiguous(name, found["encoding"])  # a name or two fit several scripts
    encoding: str = found["encoding"]
    # English fits every code page, and a table's other columns needn't be in the source language.
    if encoding in _LATIN_PAGES and (is_table or language in (None, "en")):
        if page == "cp1252" and not _doubt(data, page, is_table):
            return page  # chardet takes some Western words for Baltic or Slavic ones
        _unless_in_doubt(data, encoding, name, is_table)
    return encoding


def _unless_in_doubt(data: bytes, encoding: str, name: str, is_table: bool = True) -> bytes:
    if encoding in _LATIN_PAGES and (doubt := _doubt(data, encoding, is_table)):
        raise _ambiguous(name, encoding, *doubt)
    return data


def _doubt(data: bytes, encoding: str, is_table: bool) -> tuple[str | None, bytes] | None:
    """Another code page that the bytes may be in, and a word that suggests it. None if they read well.

    A few names among much English are lost on chardet. So this looks at the words that another code page
    reads differently. In the right one, few of them are spelled in a way that no language spells.
    """
    words = {word: word.decode(encoding, "replace") for word in sorted(set(_WORD.findall(data))) if word[1:]}
    garbled = [word for word, text in words.items() if _GARBLED.search(text)]
    odd = {
        *garbled,
        *(w for w, text in words.items() if encoding == "cp1252" and _MISSPELLED.search(text.lower())),
    }
    for other in _LATIN_PAGES:
        readings = {word: text for word in words if (text := word.decode(other, "replace")) != words[word]}
        cured = [word for word, text in readings.items() if word in odd and not _GARBLED.search(text)]
        if _WORDS_FOR_EACH_ODD * len(cured) > len(readings):
            return other, cured[0]
    # Prose has signs of all sorts. In a table, they may be a name in another script.
    return (None, garbled[0]) if is_table and _WORDS_FOR_EACH_ODD * len(garbled) > len(words) else None


def _decoded(
    blocks: Iterable[bytes], encoding: str, name: str, lines: int = 0, errors: str = "strict"
) -> Iterator[str]:
    try:
        for index, text in enumerate(codecs.iterdecode(blocks, encoding, errors)):
            if "\0" in text and errors == "strict":
                raise _not_text(name)
            lines += text.count("\n")
            yield text if index else text.removeprefix("\ufeff")
    except UnicodeError as error:
        line = lines + 1 + getattr(error, "object", b"")[: getattr(error, "start", 0)].count(b"\n")
        raise InputError(
            f"{name}:{line}: not valid {encoding}, so it mixes encodings or has another. "
            "Mend that line and save the file as UTF-8, or give its `encoding`."
        ) from None


def _is_ascii(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data


def _is_mostly_utf8(data: bytes) -> bool:
    in_utf8 = len(data) - len(_UTF8_LETTERS.sub(b"", data))
    return 2 * in_utf8 > len(data.translate(None, bytes(range(0x80))))


def _ambiguous(name: str, encoding: str, other: str | None = None, word: bytes = b"") -> InputError:
    readings = " or ".join(repr(word[:40].decode(page, "replace")) for page in (encoding, other) if page)
    return InputError(
        f"{name} isn't UTF-8, and may be in {encoding} or in {other or 'another code page'}"
        f"{f': it holds {readings}' if word else ''}. Save it as UTF-8, or give its `encoding`."
    )


def _not_text(name: str) -> InputError:
    return InputError(
        f"{name} is binary, or text in an unusual encoding. If it is text, give its `encoding`."
    )
