"""What the script of the target language means for an office file."""

from typing import Literal

from seqedge.documents.direction import is_right_to_left
from seqedge.documents.source import Source

# Office programs keep a font, size and language for each of three classes of script.
ScriptClass = Literal["western", "asian", "complex"]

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


def new_script_class(source: Source) -> ScriptClass | None:
    """The target's class, where the source is western and so may never have formatted that class."""
    if source.target is None or script_class(source.language or "en") != "western":
        return None
    return None if script_class(source.target) == "western" else script_class(source.target)


def changes_direction(source: Source) -> bool:
    return source.target is not None and is_right_to_left(source.target) != is_right_to_left(source.language)
