"""Putting translated sentences and fragments side by side."""

import regex

from seqedge.runtime.text.scripts import UNSPACED, UNSPACED_LANGUAGES

_WIDE_MARKS = {"，": ",", "、": ",", "；": ";", "၊": ","}
_ENDS_UNSPACED = regex.compile(rf"(?<=[{UNSPACED}。！？；：，、｡][”’」』》）]?)")
_LOOSE_MARK = regex.compile(r" (?=[,.](?:\s|$))")
_LAST_LETTER = regex.compile(r"(?r)\p{L}(\P{L}*+)")
_FIRST_WORD = regex.compile(r"\p{L}++")
# German capitalizes every noun, so only these are known to be wrong with a capital in mid-sentence.
_GERMAN_SMALL_WORDS = regex.compile(
    r"D(?:er|ie|as|en|em|es|ass|ann)|Ein(?:e[mnrs]?)?|Und|Oder|Aber|We(?:nn|il)|Bevor|I[mn]|Mit|Von|Für|Zu[mr]?"
    r"|A(?:uf|n|m|us|ls)|Bei|Um|Es|Er|Wir|Ich|Ist|Hat|Nach"
)


def tidy(source: str, translation: str) -> str:
    """Without the commas that models put around a clause, or the space that some write before a mark.

    A model also closes a bracket that the source leaves to the text after it, which would then have two.
    """
    translation = translation.strip(", ")
    for opening, closing in ("()", "[]"):
        opened, closed = source.count(opening), source.count(closing)
        if opened > closed and translation.count(closing) > closed:
            translation = "".join(translation.rsplit(closing, 1))
        elif closed > opened and translation.count(opening) > opened:
            translation = translation.replace(opening, "", 1)
    return translation if _LOOSE_MARK.search(source) else _LOOSE_MARK.sub("", translation)


def join(source: str, translation: str, following: str, target: str | None) -> str:
    """A piece's translation as it must end before the `following` one: Chinese had no space there."""
    if translation == source or target in UNSPACED_LANGUAGES or not _ENDS_UNSPACED.match(source, len(source)):
        return translation
    translation = translation[:-1] + _WIDE_MARKS.get(translation[-1], translation[-1])
    return translation + " " * bool(following[:1].strip() and following[0] not in ".,!?;:")


def as_fragment(source: str, translation: str, target: str | None) -> str:
    """Undo the capital and the full stop that a model gives to a piece from the middle of a sentence."""
    if translation == source:
        return translation
    ending = _LAST_LETTER.search(source)
    if ending and not any(mark in ending[1] for mark in ".!?…。！？။"):
        translation = regex.sub(r"(?<=\p{L}{3})[.。](?=\P{L}*+$)", "", translation, count=1)
    before, after = _FIRST_WORD.search(source), _FIRST_WORD.search(translation)
    if not (before and after and before[0].islower() and after[0].istitle()) or after[0] in source:
        return translation
    if target == "de" and not _GERMAN_SMALL_WORDS.fullmatch(after[0]):
        return translation
    return translation[: after.start()] + after[0].lower() + translation[after.end() :]
