"""Bytes to text."""

import codecs
from collections.abc import Iterable, Iterator

from seqedge.runtime.errors import InputError, UsageError

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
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
_SAMPLE_BYTES = 1 << 22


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
    return "".join(decode_stream([data], name=name, language=language, encoding=encoding))


def decode_stream(
    blocks: Iterable[bytes], *, name: str, language: str | None = None, encoding: str | None = None
) -> Iterator[str]:
    """The same for a stream, with each whole line given as soon as its block has come."""
    check_encoding(encoding)
    decoder, held, lines, at_start = None, b"", 1, True
    for block, is_last in _with_end(blocks):
        held += block
        whole_lines = held[: held.rfind(b"\n") + 1]
        # Every candidate reads ASCII alike, so a stream's encoding is settled by its first other whole line.
        if encoding is None and _is_ascii(held):
            text, held = held.decode("ascii"), b""
        elif encoding is None and _is_ascii(whole_lines) and not is_last and len(held) < _SAMPLE_BYTES:
            text, held = whole_lines.decode("ascii"), held[len(whole_lines) :]
        else:
            encoding = encoding or _detect(held, name, language)
            decoder = decoder or codecs.getincrementaldecoder(encoding)()
            try:
                text = decoder.decode(held, is_last)
            except UnicodeError as error:
                line = lines + held[: getattr(error, "start", 0)].count(b"\n")
                raise InputError(
                    f"{name}:{line}: not valid {encoding}. Save it as UTF-8, or give its `encoding`."
                ) from None
            held = b""
        lines += text.count("\n")
        if "\0" in text:
            raise _not_text(name, language)
        if text:
            yield text.removeprefix("\ufeff") if at_start else text
            at_start = False


def _is_ascii(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data


def _detect(data: bytes, name: str, language: str | None) -> str:
    import chardet

    encoding = chardet.detect(
        data,
        include_encodings=(*_UNICODE, code_page(language)),
        max_bytes=len(data),
        no_match_encoding=None,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise _not_text(name, language)
    return encoding


def _not_text(name: str, language: str | None) -> InputError:
    return InputError(
        f"{name} is binary, or text in another encoding than UTF-8, UTF-16 or {code_page(language)}. "
        "If it is text, name its encoding with `encoding`."
    )


def _with_end(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    for block in blocks:
        yield block, False
    yield b"", True
