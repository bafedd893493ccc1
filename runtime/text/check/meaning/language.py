"""Sentences that the model must not be given: they are in another language, or in letters that it lacks."""

import regex

from seqedge.runtime.languages.detection import kin_of, other_language
from seqedge.runtime.models.protocol import BareModel
from seqedge.runtime.text.check import flags
from seqedge.runtime.text.check.outcome import Outcome
from seqedge.runtime.text.protect.patterns import Kind
from seqedge.runtime.text.protect.sentence import Sentence, has_prose

_LATIN_NAME = regex.compile(r"\p{Lu}(?<=\p{Latin})")


def left_alone(model: BareModel, sentence: Sentence) -> Outcome | None:
    """The sentence as it is, flagged unless it is in the target language. None if it is for the model."""
    hidden = {slot: str(kept.value) for slot, kept in sentence.kept.items() if kept.kind == Kind.UNSPELLABLE}
    text, kept = sentence.text.translate(str.maketrans(hidden)), Outcome(sentence.text)
    language = other_language(text, model.source) if model.source else None
    if language and model.target and language in kin_of(model.target):
        return kept
    if language and not model.reads(language):
        return kept.given_up(sentence.text, flags.OTHER_LANGUAGE)
    if not has_prose(sentence.text) and any(
        has_prose(word) and not _LATIN_NAME.match(word) for word in hidden.values()
    ):
        return kept.given_up(sentence.text, flags.UNREADABLE)
    return None
