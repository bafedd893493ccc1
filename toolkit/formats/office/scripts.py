"""What the script of the target language means for an office file."""

from dataclasses import dataclass
from typing import Literal

import regex

from seqedge.formats.direction import is_right_to_left
from seqedge.formats.source import Source

# Office programs keep a font, size and language for each of three classes of script.
ScriptClass = Literal["western", "asian", "complex"]

_LETTER = regex.compile(r"\p{L}")
_RIGHT_TO_LEFT = regex.compile(r"[\p{bc=R}\p{bc=AL}]")
_WESTERN = regex.compile(r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{Armenian}\p{Georgian}]")
_ASIAN = ("zh", "yue", "ja", "ko")
_COMPLEX = "as bn bo gu hi km kn lo ml mr my ne or pa sa si ta te th".split()  # noqa: SIM905


def script_class(language: str) -> ScriptClass:
    code = language.partition("-")[0]
    return (
        "asian"
        if code in _ASIAN
        else "complex"
        if code in _COMPLEX or is_right_to_left(language)
        else "western"
    )


@dataclass(frozen=True)
class ScriptChange:
    turns: bool  # the target is written in the other direction than the source
    right_to_left: bool  # the target's direction
    new_class: ScriptClass | None  # the target's, if a western source may never have formatted that class


def script_change(source: Source, text: str = "") -> ScriptChange:
    """`text` is a sample of the source, which tells its script where the language is left to detection."""
    if source.target is None:
        return ScriptChange(False, False, None)
    half = len(_LETTER.findall(text)) / 2
    was_right_to_left = is_right_to_left(source.language) or len(_RIGHT_TO_LEFT.findall(text)) > half
    was_western = script_class(source.language or "en") == "western" and len(_WESTERN.findall(text)) >= half
    right_to_left, kind = is_right_to_left(source.target), script_class(source.target)
    return ScriptChange(
        right_to_left != was_right_to_left, right_to_left, kind if was_western and kind != "western" else None
    )
