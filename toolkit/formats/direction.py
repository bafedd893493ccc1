"""The direction in which a language is written."""

import re

from babel.core import get_global

from seqedge.formats.source import known_language

_RIGHT_TO_LEFT_SCRIPTS = ("Adlm", "Arab", "Aran", "Hebr", "Mand", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa")
# Models use these codes of individual languages, which CLDR lists only under their macrolanguage.
_MACROLANGUAGES = {"arb": "ar", "ajp": "ar", "pes": "fa", "prs": "fa", "ydd": "yi"}


def is_right_to_left(tag: str | None) -> bool:
    """Goes by the tag's script, as in pa-Arab, or else by the script that the language usually has."""
    if not tag:
        return False
    language, *subtags = re.split("[-_]", tag)
    script = next((subtag.title() for subtag in subtags[:1] if len(subtag) == 4), None)
    if script is None:
        code = known_language(language) or language.lower()
        code = _MACROLANGUAGES.get(code, code)
        likely = get_global("likely_subtags")
        regional = likely.get(f"{code}_{subtags[0].upper()}") if subtags else None
        script = (regional or likely.get(code, "und_Latn")).split("_")[1]
    return script in _RIGHT_TO_LEFT_SCRIPTS
