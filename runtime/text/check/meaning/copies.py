"""Whether text that came back unchanged is a name, the same in both languages, or untranslated."""

from dataclasses import replace

import regex

from seqedge.runtime.models.protocol import BareModel
from seqedge.runtime.text.batching import Step
from seqedge.runtime.text.check import guards
from seqedge.runtime.text.check.frames import ROUNDS, Frame
from seqedge.runtime.text.check.meaning.invention import agreed_on, grounded
from seqedge.runtime.text.check.outcome import Outcome
from seqedge.runtime.text.check.tries import SECOND, Tries
from seqedge.runtime.text.protect import capitals
from seqedge.runtime.text.protect.sentence import Sentence

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]++")
_ENDS_A_SENTENCE = regex.compile(r"(?r)\p{Ll}{3}[.!?]")
_SOUND_CUE = regex.compile(r"\[[^\[\]]*+\]|\(\p{L}++(?:\ \p{Ll}++)++\)")
_PARTICLE = 3  # letters, as in Ludwig van Beethoven
_MOST_SHARED_WORDS, _MOST_SHARED_LETTERS = 2, 30  # no longer phrase is the same in two languages
_LONG = 100  # letters; a longer sentence gets one frame, as cutting it helps more for the cost
_RARE = 4  # tokens
# A model that gives half of its probability to the copy has chosen it. Each token costs a little too.
_CHOSEN, _FOR_EACH_TOKEN = -0.7, -0.1


def is_rightly_copied(model: BareModel, source: str, outcome: Outcome) -> bool:
    words = _WORD.findall(source)
    is_in_capitals = not any(word.islower() and len(word) > _PARTICLE for word in words)
    is_in_capitals &= not (words and (words[0].islower() or words[-1].islower()))
    if len(words) > 1 and _SOUND_CUE.fullmatch(source) and not is_in_capitals:
        return False  # it describes, as [door slams] does, and names nothing
    if not words or (is_in_capitals and any(_is_name(word, model) for word in words)):
        return True
    if len(words) > 1 and _ENDS_A_SENTENCE.match(source):
        return False  # two languages share terms, but no sentences
    is_chosen = outcome.log_probability >= _CHOSEN + _FOR_EACH_TOKEN * outcome.tokens
    return (
        is_chosen
        and len(words) <= _MOST_SHARED_WORDS
        and guards.length("".join(words)) <= _MOST_SHARED_LETTERS
    )


def may_be_a_title(source: str) -> bool:
    """Several words with capitals, which no try would translate, are taken for a name."""
    words = _WORD.findall(source)
    return len(words) > 1 and all(word[0].isupper() for word in words) and not _SOUND_CUE.fullmatch(source)


def in_other_case(tries: Tries, sentence: Sentence) -> Step[list[Outcome]]:
    """Small models copy what looks like a title."""
    text = capitals.without_title_case(sentence.text, tries.model)
    if text == sentence.text:
        text = text[0].upper() + text[1:]
    outcome = yield from tries.once(replace(sentence, text=text), SECOND)
    outcome = replace(outcome, text=capitals.with_case_of(sentence.text, outcome.text))
    return (yield from grounded(tries, [] if outcome.flags else [outcome]))


def in_frames(tries: Tries, sentence: Sentence) -> Step[list[Outcome]]:
    """A model copies what it can't translate. So if the first frames don't help, two others must agree."""
    first, second = ROUNDS
    if guards.length(sentence.text) > _LONG:
        first, second = first[:1], ()
    if found := (yield from _translated(tries, sentence, first)):
        return found
    agreed = agreed_on((yield from _translated(tries, sentence, second)), 2)
    return [agreed] if agreed else []


def _translated(tries: Tries, sentence: Sentence, frames: tuple[Frame, ...]) -> Step[list[Outcome]]:
    framed = yield from tries.framed(sentence, frames)
    return (yield from grounded(tries, [one for one in framed if not guards.copies(sentence.text, one.text)]))


def _is_name(word: str, model: BareModel) -> bool:
    """The vocabulary knows a name better with its capitals, or not at all."""
    if not word[0].isupper():
        return False
    own, small = model.count_tokens([word, word.lower()])
    return word.isupper() or own < small or small >= _RARE
