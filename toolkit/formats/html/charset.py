"""The encoding that a page declares."""

import html
import re

import turbohtml
import turbohtml.detect

CHARSET = re.compile(r"""(?i)(charset\s*=\s*["']?\s*)([\w.:-]+)""")
XML_ENCODING = re.compile(r"""\s*<\?xml\s[^<>]*encoding\s*=\s*["']([\w.:-]+)""")


def declared_encoding(data: bytes) -> str | None:
    text = data.decode("latin-1")
    metas = (token for token in turbohtml.tokenize(text) if token.tag == "meta")
    label = next(filter(None, (charset_of_meta(dict(token.attrs or ())) for token in metas)), None)
    if label is None and (declaration := XML_ENCODING.match(text)):
        label = declaration[1]
    if label is None:
        return None
    # Browsers read some labels as a wider encoding: ISO-8859-1 as Windows-1252, GB2312 as GBK.
    match = turbohtml.detect.detect(f'<meta charset="{html.escape(label)}">\xff'.encode("latin-1"))
    if match.confidence < 1 or match.encoding is None:
        return label
    wider = {
        "Shift_JIS": "cp932",
        "EUC-KR": "cp949",
        "GBK": "gb18030",
        "Big5": "cp950",
        "windows-874": "cp874",
    }
    return wider.get(match.encoding, match.encoding.removesuffix("-I").removeprefix("x-"))


def charset_of_meta(attributes: dict[str, str]) -> str | None:
    if attributes.get("http-equiv", "").lower() == "content-type":
        match = CHARSET.search(attributes.get("content", ""))
        return match[2] if match else None
    return attributes.get("charset", "").strip() or None
