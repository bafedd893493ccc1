"""One try at a sentence: hide its spans, ask the model, put them back, and check the output's form."""

from dataclasses import replace

from seqedge.runtime.models.protocol import BareModel, Generation
from seqedge.runtime.options import Decoding, SearchOptions
from seqedge.runtime.text.batching import Step, ask, together
from seqedge.runtime.text.check import flags, guards
from seqedge.runtime.text.check.frames import Frame, free_label
from seqedge.runtime.text.check.gaps import GAP, fill_gaps
from seqedge.runtime.text.check.outcome import Exchange, Outcome
from seqedge.runtime.text.protect.sentence import Sentence
from seqedge.runtime.text.protect.spelling import Spelling
from seqedge.runtime.text.protect.standins import Style, mask
from seqedge.runtime.text.split.spacing import tidy

FIRST, SECOND = Style("X", natural=True), Style("Z")
_SAFE_BEAM = 4


class Tries:
    _gives_up = True  # on an output as soon as it is too long

    def __init__(self, model: BareModel, spelling: Spelling, search: SearchOptions, rank: int = 0) -> None:
        """`rank` picks the entry of each n-best list that is tried."""
        self.model, self.search, self._spelling, self.rank = model, search, spelling, rank
        asked = search.decoding
        stricter = replace(
            asked.penalties,
            no_repeat_ngram_size=min(asked.no_repeat_ngram_size or 4, 4),
            repetition_penalty=max(asked.repetition_penalty or 1.2, 1.2),
        )
        self.safe_search = SearchOptions(max(search.beam, _SAFE_BEAM), stricter)

    def once(
        self,
        sentence: Sentence,
        style: Style = FIRST,
        search: SearchOptions | None = None,
        frame: Frame | None = None,
    ) -> Step[Outcome]:
        """If the outcome is flagged, its text must not be used."""
        masked, search = mask(sentence, style), search or self.search
        asked = bare = self._spelling.plain(masked.text)
        label = blank = ""
        if frame:
            label = free_label(bare)
            asked, blank = (self._spelling.plain(frame.around(text, label)) for text in (bare, ""))
        # Names and stand-ins can make a sentence longer than it was counted.
        limit = self.model.max_source_tokens
        if len(asked.encode()) >= limit and self.model.count_tokens([asked])[0] > limit:
            return Outcome(sentence.text, flags=(flags.LENGTH_LIMIT,))
        if self._gives_up:
            search = replace(search, longest_output=guards.longest_output)
        generation = self._cleaned(asked, (yield from ask(asked, search)).ranked(self.rank), label)
        output = " ".join(fill_gaps(generation.text_with_gaps or generation.text, self.model.target).split())
        outcome = Outcome(
            sentence.text,
            generation.log_probability,
            generation.target_tokens,
            score=generation.score,
            exchange=Exchange(asked, blank, generation, search.decoding == Decoding()),
        )
        if generation.reached_limit:
            return replace(outcome, flags=(flags.LENGTH_LIMIT,))
        if frame:
            output = frame.inside(output, label) or ""
            if label in output:
                return replace(outcome, flags=(flags.SPAN,))
        if output == bare:
            return outcome
        restored = masked.restore(output)
        if restored is None:
            return replace(outcome, flags=(flags.SPAN if output else flags.EMPTY,))
        fault = flags.UNKNOWN if GAP in output else guards.fault(sentence.text, restored, self.model.source)
        return replace(outcome, text=tidy(sentence.text, restored), flags=(fault,) if fault else ())

    def _cleaned(self, asked: str, generation: Generation, label: str) -> Generation:
        """Without what the model has put around the translation, which only a language model does."""
        return generation

    def framed(self, sentence: Sentence, frames: tuple[Frame, ...]) -> Step[list[Outcome]]:
        """The well-formed outcomes of a try in each frame that the model can spell."""
        usable = [frame for frame in frames if not self._spelling.lacks(frame.around("a", "X1"))]
        outcomes = yield from together(self.once(sentence, frame=frame) for frame in usable)
        return [in_case_of(sentence.text, outcome) for outcome in outcomes if not outcome.flags]


def in_case_of(source: str, outcome: Outcome) -> Outcome:
    """After a colon, a model starts with a small letter."""
    text = outcome.text
    return replace(outcome, text=text[0].upper() + text[1:]) if source[0].isupper() else outcome
