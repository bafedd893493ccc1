"""Whether an output was invented: the model would have written it about as readily with no source at all.

Of an output's surprisal given an empty source, the real source explains one part and leaves the other. What
the output owes to its source is the first part less the second. It is counted for each letter, not each
token, so that it means the same whatever the vocabulary.
"""

from collections.abc import Sequence
from itertools import compress
from math import ceil, log

from seqedge.runtime.text.batching import Step, rescore, together
from seqedge.runtime.text.check import flags, guards
from seqedge.runtime.text.check.frames import ROUNDS
from seqedge.runtime.text.check.outcome import Outcome
from seqedge.runtime.text.check.tries import Tries
from seqedge.runtime.text.protect.sentence import Sentence

LEAST_OWED = 0.4  # nats for each letter
_GUESSING = log(0.3)  # for each token; a model garbles words that it has never seen
_ALIKE = 0.75
# Scoring costs a third of a search, so it is spared where a model is this sure of each token.
_SURE, _SURE_OF_SHORT = log(0.56), log(0.85)
_USUAL_SURPRISAL, _MOST_OF_IT = 3.5, 0.75  # nats for a token without its source, and a share of the tokens
_SHORT, _ONE_SHORT_WORD = 50, 4  # letters
_GROWN = 2.5  # times the source's length


def owes_enough(outcome: Outcome) -> Step[bool]:
    """Whether the output owes at least `LEAST_OWED` to its source. A guess owes nothing."""
    if (exchange := outcome.exchange) is None:
        return True
    generation, own = exchange.generation, outcome.log_probability
    if not exchange.is_plain:
        (own,) = yield from rescore([exchange.asked], generation)
    if own < _GUESSING * outcome.tokens:
        return False
    needed = LEAST_OWED * max(guards.length(generation.text), 1) - 2 * own  # surprisal without the source
    # Surprisal only grows with each token, so the first ones may settle it. A frame's add next to nothing.
    first, parts = ceil(needed / _USUAL_SURPRISAL), [generation]
    if not exchange.blank and first <= _MOST_OF_IT * generation.target_tokens:
        parts.insert(0, generation.beginning(first))
    for part in parts:
        (blank,) = yield from rescore([exchange.blank], part)
        if -blank >= needed:
            return True
    return False


def is_doubtful(tries: Tries, source: str, outcome: Outcome) -> Step[bool]:
    sure = _SURE_OF_SHORT if guards.length(source) <= _SHORT else _SURE
    has_grown = guards.length(outcome.text) > _GROWN * guards.length(source)
    is_sure = outcome.log_probability >= sure * outcome.tokens and not (outcome.flags or has_grown)
    return tries.model.can_score and not is_sure and not (yield from owes_enough(outcome))


def grounded(tries: Tries, outcomes: Sequence[Outcome]) -> Step[list[Outcome]]:
    """Those outcomes that owe enough to their source."""
    if not tries.model.can_score:
        return list(outcomes)
    return list(compress(outcomes, (yield from together(map(owes_enough, outcomes)))))


def cured(tries: Tries, sentence: Sentence, doubtful: Outcome) -> Step[Outcome]:
    """A framed try that owes enough to the source, else a wording that the tries agree on, else the source.

    A set phrase owes little to its source, as it is likely anyway. But it stays the same in any frame.
    """
    text, others = sentence.text, []
    copies = []

    def shared(outcome: Outcome) -> int:
        return guards.shared_words(text, outcome.text)

    # No try beats the first frame's if that has none of the source's words, which spares most of the others.
    for outcome in (yield from tries.framed(sentence, ROUNDS[0][:1])):
        if not (shared(outcome) or guards.copies(text, outcome.text)) and (
            yield from grounded(tries, [outcome])
        ):
            return outcome
    for frames in ROUNDS:
        framed = yield from tries.framed(sentence, frames)
        copies += [outcome for outcome in framed if guards.copies(text, outcome.text)]
        fresh = [outcome for outcome in framed if outcome not in copies]
        if len(copies) == len(frames) and guards.length(text) <= _ONE_SHORT_WORD:
            return copies[0]
        for outcome in sorted(fresh, key=shared):
            if (yield from grounded(tries, [outcome])):
                return outcome
        others += fresh
        if len(others) == len(frames) and (agreed := agreed_on([doubtful, *others], len(others) + 1)):
            return agreed
    if agreed := agreed_on([doubtful, *others], 3):
        return agreed
    if unchanged := [outcome for outcome in copies if guards.is_copy(text, outcome.text)]:
        return unchanged[0]
    return doubtful.given_up(text, *(doubtful.flags or (flags.INVENTED,)))


def agreed_on(outcomes: Sequence[Outcome], least: int) -> Outcome | None:
    """The first of `least` or more outcomes that are much alike."""
    usable = [one for one in outcomes if not one.flags and one.log_probability >= _GUESSING * one.tokens]
    for outcome in usable:
        if sum(guards.likeness(outcome.text, other.text) >= _ALIKE for other in usable) >= least:
            return outcome
    return None
