"""Translating one sentence with a model that someone trained themselves.

The guards and retries of `Attempts` are made for large models of prose. On a small model they give up on half
its lines, and a model that rewrites numbers or symbols fails them by being right. So this one reads its text
as it did in training, unknown words and all, and its first output stands, flagged if it looks wrong.
"""

from seqedge.runtime.text.batching import Step, ask
from seqedge.runtime.text.check import flags, guards
from seqedge.runtime.text.check.attempts import Attempts
from seqedge.runtime.text.check.outcome import Outcome
from seqedge.runtime.text.protect.patterns import Kind
from seqedge.runtime.text.protect.sentence import Sentence, has_prose
from seqedge.runtime.text.protect.standins import runs
from seqedge.runtime.text.split.spacing import tidy


class FirstTry(Attempts):
    def translate(self, sentence: Sentence, cuts: int = 0) -> Step[Outcome]:
        """Placeholders, markup and a glossary's terms still come out exactly once."""
        # A model without languages may well be one for dates or formulas, which are all spans.
        is_data = not (self.translates or cuts or has_prose(sentence.text))
        shown = {
            slot: kept.value
            for slot, kept in sentence.kept.items()
            if isinstance(kept.value, str)
            and (
                kept.kind in (Kind.NAME, Kind.UNSPELLABLE) or (is_data and self._model.can_spell(kept.value))
            )
        }
        whole = sentence.text.translate(str.maketrans(shown))
        if any(slot in whole for slot in sentence.kept):
            return (yield from self._around_spans(sentence, whole, cuts))
        if not (text := whole.strip()) or not (is_data or has_prose(text)):
            return Outcome(sentence.text)
        if self._model.count_tokens([text])[0] > self._model.max_source_tokens:
            return Outcome(sentence.text).given_up(sentence.text, flags.LENGTH_LIMIT)
        generation = (yield from ask(text, self.tries.search)).ranked(self.tries.rank)
        output = " ".join(generation.text.splitlines())
        faults = {
            flags.LENGTH_LIMIT: generation.reached_limit,
            flags.UNKNOWN: generation.text_with_gaps is not None,
            guards.fault(text, output, self._model.source): self.translates,
        }
        outcome = Outcome(
            whole.replace(text, tidy(text, output) if self.translates else output, 1),
            generation.log_probability,
            generation.target_tokens,
            tuple(flag for flag, is_found in faults.items() if flag and is_found),
            generation.score,
        )
        return outcome if output.strip() else outcome.given_up(sentence.text, flags.EMPTY)

    def _around_spans(self, sentence: Sentence, shown: str, cuts: int) -> Step[Outcome]:
        """A vocabulary of whole words has no stand-in for a span, so the stretches between them go alone."""
        if self._model.can_write("X1") and self._model.can_spell("X1"):
            return (yield from Attempts(self.tries).translate(sentence))
        text = sentence.text
        hidden = [
            run for run in runs(text, ()) if any(c in sentence.kept and c in shown for c in text[slice(*run)])
        ]
        places = [edge for run in hidden for edge in run if 0 < edge < len(text)]
        return (yield from self._in_pieces(sentence, places, cuts)) if places else Outcome(text)
