"""Translating one sentence with a language model, whose every try is checked for being a translation at all.

A model that answers "What is the capital of France?" will translate `X1: "What is the capital of France?"`,
which is plainly not addressed to it. So a doubtful answer is asked for again in such frames.
"""

from dataclasses import replace

from seqedge.runtime.languages.variants import english_name
from seqedge.runtime.models.protocol import BareModel, Generation
from seqedge.runtime.options import SearchOptions
from seqedge.runtime.text.batching import Step
from seqedge.runtime.text.check import flags, guards
from seqedge.runtime.text.check.answers.signs import NEVER_RIGHT, Sign, is_telling, signs_of
from seqedge.runtime.text.check.answers.unwrapping import unwrapped
from seqedge.runtime.text.check.frames import QUOTING, Frame
from seqedge.runtime.text.check.outcome import Outcome
from seqedge.runtime.text.check.tries import FIRST, Tries, in_case_of
from seqedge.runtime.text.protect.sentence import Sentence
from seqedge.runtime.text.protect.spelling import Spelling
from seqedge.runtime.text.protect.standins import Style

_ALIKE = 0.5  # by `guards.likeness`


class AnswerTries(Tries):
    _gives_up = False  # a long answer may be a translation with chat around it

    def __init__(self, model: BareModel, spelling: Spelling, search: SearchOptions, rank: int = 0) -> None:
        super().__init__(model, spelling, search, rank)
        # These models' penalties count the prompt too, and so would punish each copied name and stand-in.
        self.safe_search = replace(self.safe_search, decoding=search.decoding.penalties)
        self._target = str(model.target)
        self._language = english_name(self._target)

    def once(
        self,
        sentence: Sentence,
        style: Style = FIRST,
        search: SearchOptions | None = None,
        frame: Frame | None = None,
    ) -> Step[Outcome]:
        outcome, signs = yield from self._signed(sentence, style, search, frame)
        if frame:  # another guard's retry, which has no try to bear it out
            return _as_chat(outcome) if is_telling(signs) else outcome
        if not signs or (outcome.flags and not is_telling(signs)):
            return outcome
        usable = [] if outcome.flags or signs & NEVER_RIGHT else [(outcome, signs)]
        for other_frame in QUOTING:
            other, own = yield from self._signed(sentence, style, search, other_frame)
            if other.flags or own & NEVER_RIGHT or guards.copies(sentence.text, other.text):
                continue
            other = in_case_of(sentence.text, other)
            for earlier, its_signs in usable:
                # A translation is much like itself with chat around it, so the one without that is taken.
                if guards.likeness(earlier.text, other.text) >= _ALIKE:
                    return other if is_telling(its_signs) and its_signs - own else earlier
            if own <= {Sign.INSTRUCTION}:
                return other
            usable.append((other, own))
        return _as_chat(outcome) if is_telling(signs) else outcome

    def _signed(
        self, sentence: Sentence, style: Style, search: SearchOptions | None, frame: Frame | None
    ) -> Step[tuple[Outcome, frozenset[Sign]]]:
        outcome = yield from super().once(sentence, style, search, frame)
        if not outcome.exchange or (frame and outcome.flags):
            return outcome, frozenset()
        source, output = outcome.exchange.asked, outcome.exchange.generation.text
        if frame and "\n" not in output:
            source, output = sentence.text, outcome.text
        return outcome, signs_of(source, output, self.model.source, self._target)

    def _cleaned(self, asked: str, generation: Generation, label: str) -> Generation:
        text = generation.text_with_gaps or generation.text
        if not self.model.has_chat and "\n" in text.strip():  # a base model just goes on with the next line
            text, generation = text.strip().partition("\n")[0], replace(generation, reached_limit=False)
        text = unwrapped(asked, text, self._language, label * (label in asked))
        return replace(generation, text=text, text_with_gaps=None)


def _as_chat(outcome: Outcome) -> Outcome:
    return replace(outcome, flags=(flags.CHAT,))
