"""Choosing among a model's forms of a language: its scripts, regions and macrolanguage."""

import re
from collections.abc import Mapping
from contextlib import suppress

from seqedge.runtime.errors import LanguageError
from seqedge.runtime.languages.codes import language_code

# The member of a macrolanguage that people mean by the macrolanguage's code.
_STANDARD_FORMS = {
    "als": "sq",
    "arb": "ar",
    "ayr": "ay",
    "azj": "az",
    "cmn": "zh",
    "dik": "din",
    "ekk": "et",
    "fil": "tl",
    "fuv": "ff",
    "gaz": "om",
    "khk": "mn",
    "kmr": "ku",
    "knc": "kr",
    "lvs": "lv",
    "npi": "ne",
    "ory": "or",
    "pbt": "ps",
    "pes": "fa",
    "plt": "mg",
    "quy": "qu",
    "swh": "sw",
    "uzn": "uz",
    "ydd": "yi",
    "zsm": "ms",
}
_TAGS = {
    "simplified chinese": "zh-Hans",
    "traditional chinese": "zh-Hant",
    "chinese (simplified)": "zh-Hans",
    "chinese (traditional)": "zh-Hant",
    "pob": "pt-BR",  # OPUS-MT's own code, which ISO 639 lacks
}
_SAME_SCRIPT = {"kore": "hang"}
_TRADITIONAL_REGIONS = {"tw", "hk", "mo"}


def everyday_code(code: str) -> str:
    """`ar` for Standard Arabic's `arb`."""
    return _STANDARD_FORMS.get(code, code)


def code_of_name(name: str) -> str:
    """The language of one of a model's own names, such as `cmn_Hant`."""
    with suppress(LanguageError):
        return everyday_code(language_code(_TAGS.get(name, name)))
    return name


def closest_name(asked: str, codes: Mapping[str, str]) -> str | None:
    """The model's name for what was asked, given the code of each of its names. Never another script."""
    asked = _TAGS.get(asked.strip().casefold(), asked)
    parts = _parts(asked)
    if exact := [name for name in codes if _parts(name) == parts]:
        return exact[0]
    try:
        code = everyday_code(language_code(asked))
    except LanguageError:
        return None
    script = _script(parts)
    if code == "zh" and not script:
        script = "hant" if _TRADITIONAL_REGIONS.intersection(parts[1:]) else "hans"
    kin = {"no", "nb"} if code in ("no", "nb") else {code}
    fitting = [
        name
        for name in codes
        if codes[name] in kin and (not script or _script(_parts(name)) in (script, None))
    ]

    def distance(name: str) -> tuple[bool, int, int, bool]:
        own = _parts(name)
        qualifiers, wanted = set(own[1:]), {script, *parts[1:]}
        return codes[name] != code, -len(qualifiers & wanted), len(qualifiers), _script(own) != "latn"

    return min(fitting, key=distance, default=None)


def _parts(name: str) -> list[str]:
    return re.split(r"[-_.@]", _TAGS.get(name, name).strip().strip("_").casefold())


def _script(parts: list[str]) -> str | None:
    return next((_SAME_SCRIPT.get(part, part) for part in parts[1:2] if re.fullmatch("[a-z]{4}", part)), None)
