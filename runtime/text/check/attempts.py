"""Translating one sentence safely: try, check, try another way, cut smaller, and at last keep the source."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

from seqedge.runtime.models.protocol import BareModel
from seqedge.runtime.options import SearchOptions
from seqedge.runtime.text.batching import Step, ask, together
from seqedge.runtime.text.check import flags, guards
from seqedge.runtime.text.check.gaps import GAP, fill_gaps
from seqedge.runtime.text.check.numbers import lost_numbers
from seqedge.runtime.text.protect import capitals
from seqedge.runtime.text.protect.sentence import Sentence, has_prose
from seqedge.runtime.text.protect.spelling import Spelling
from seqedge.runtime.text.protect.standins import Style, mask, runs
from seqedge.runtime.text.split.long_sentences import any_cut, clause_cut
from seqedge.runtime.text.split.spacing import as_fragment, join, tidy

_FIRST, _SECOND = Style("X", natural=True), Style("Z")
_SAFE_BEAM = 4
_MOST_CUTS = 3  # deep, so a hopeless sentence costs a bounded multiple of a good one
_SHORTEST_HALVED = 60  # letters; fewer, cut between words, no longer make sense


@dataclass(frozen=True)
class Outcome:
    text: str
    log_probability: float = 0.0
    tokens: int = 0
    flags: tuple[str, ...] = ()
    score: float = 0.0


def total(text: str, outcomes: Iterable[Outcome]) -> Outcome:
    """`text`, with the scores and flags of the outcomes that it was made from."""
    outcomes = list(outcomes)
    found = dict.fromkeys(flag for outcome in outcomes for flag in outcome.flags)
    return Outcome(
        text,
        sum(outcome.log_probability for outcome in outcomes),
        sum(outcome.tokens for outcome in outcomes),
        tuple(sorted(found, key=lambda flag: flag == flags.SOURCE_KEPT)),
        sum(outcome.score for outcome in outcomes),
    )


class Attempts:
    def __init__(self, model: BareModel, spelling: Spelling, search: SearchOptions, rank: int = 0) -> None:
        """`rank` picks the entry of each n-best list that is tried."""
        self._model, self._spelling, self._search, self._rank = model, spelling, search, rank
        asked = search.decoding
        stricter = replace(
            asked.penalties,
            no_repeat_ngram_size=min(asked.no_repeat_ngram_size or 4, 4),
            repetition_penalty=max(asked.repetition_penalty or 1.2, 1.2),
        )
        self._safe_search = SearchOptions(max(search.beam, _SAFE_BEAM), stricter)

    def translate(self, sentence: Sentence, cuts: int = 0) -> Step[Outcome]:
        """The outcome holds each of the sentence's spans exactly once, whatever the model does."""
        start, end = sentence.core()
        core = sentence.part(start, end)
        if not has_prose(core.text):
            return Outcome(sentence.text)
        if capitals.is_shouted(core.text):
            calm = replace(core, text=capitals.ordinary_case(core.text, self._model))
            outcome = yield from self._translate_core(calm, cuts)
            text = core.text if outcome.text == calm.text else outcome.text.upper()
        else:
            outcome = yield from self._translate_core(core, cuts)
            text = outcome.text
        return replace(outcome, text=sentence.text[:start] + text + sentence.text[end:])

    def once(
        self, sentence: Sentence, style: Style = _FIRST, search: SearchOptions | None = None
    ) -> Step[Outcome]:
        """One try. If it is flagged, its text must not be used."""
        masked = mask(sentence, style)
        asked = self._spelling.plain(masked.text)
        # Names and stand-ins can make a sentence longer than it was counted.
        limit = self._model.max_source_tokens
        if len(asked.encode()) >= limit and self._model.count_tokens([asked])[0] > limit:
            return Outcome(sentence.text, flags=(flags.LENGTH_LIMIT,))
        generation = (yield from ask(asked, search or self._search)).ranked(self._rank)
        output = " ".join(fill_gaps(generation.text_with_gaps or generation.text, self._model.target).split())
        outcome = Outcome(
            sentence.text, generation.log_probability, generation.target_tokens, score=generation.score
        )
        if generation.reached_limit:
            return replace(outcome, flags=(flags.LENGTH_LIMIT,))
        if output == asked:
            return outcome
        restored = masked.restore(output)
        if restored is None:
            return replace(outcome, flags=(flags.SPAN if output else flags.EMPTY,))
        fault = flags.UNKNOWN if GAP in output else guards.fault(sentence.text, restored, self._model.source)
        return replace(outcome, text=tidy(sentence.text, restored), flags=(fault,) if fault else ())

    def _translate_core(self, sentence: Sentence, cuts: int) -> Step[Outcome]:
        first = yield from self.once(sentence)
        if not first.flags:
            return (yield from self._second_opinion(sentence, first, cuts))
        latest, style = first, _SECOND
        for search in (self._search, self._safe_search):
            if latest.flags == (flags.TOO_SHORT,) and cuts < _MOST_CUTS and clause_cut(sentence.text):
                break
            if latest.flags == (flags.DIGITS,):
                style = replace(style, numbers={*style.numbers, *lost_numbers(sentence.text, latest.text)})
            if search == self._search and not mask(sentence, style).stand_ins:
                continue
            latest = yield from self.once(sentence, style, search)
            if not latest.flags:
                return latest
        if places := self._cuts(sentence, latest, cuts):
            return (yield from self._in_pieces(sentence, places, cuts))
        return replace(first, text=sentence.text, flags=(*first.flags, flags.SOURCE_KEPT))

    def _second_opinion(self, sentence: Sentence, first: Outcome, cuts: int) -> Step[Outcome]:
        """Look for better where the first output may be right, but often isn't."""
        text, language = sentence.text, self._model.source
        # A model that corrects, reorders or rewords text is right to keep its words.
        if self._model.target not in (None, language) and guards.seems_copied(text, first.text):
            return (yield from self._least_copied(sentence, first, cuts))
        if guards.seems_repeated(text, first.text):
            other = yield from self.once(sentence, _FIRST, self._safe_search)
            if not (
                other.flags
                or guards.seems_repeated(text, other.text)
                or guards.seems_short(text, other.text, language)
            ):
                return other
        elif (
            guards.seems_short(text, first.text, language) and cuts < _MOST_CUTS and (cut := clause_cut(text))
        ):
            other = yield from self._in_pieces(sentence, [cut], cuts)
            if not other.flags and guards.length(other.text) > 1.15 * guards.length(first.text):
                return other
        return first

    def _least_copied(self, sentence: Sentence, first: Outcome, cuts: int) -> Step[Outcome]:
        """Small models copy what looks like a title or like code. Another case or less context may help."""
        text, best = sentence.text, first

        def copied(outcome: Outcome) -> int:
            return guards.copied_words(text.casefold(), outcome.text.casefold())

        cut = clause_cut(text)
        places = [cut] if cut else [edge for run in runs(text, ()) for edge in run]
        others = [self._in_other_case(sentence)]
        if places and cuts < _MOST_CUTS:
            others.append(self._in_pieces(sentence, places, cuts))
        for step in others:
            other = yield from step
            if not other.flags and copied(other) < copied(best):
                best = other
            if not guards.seems_copied(text, best.text):
                break
        if guards.is_untranslated(text, best.text):
            return replace(best, text=text, flags=(flags.COPIED, flags.SOURCE_KEPT))
        return best

    def _in_other_case(self, sentence: Sentence) -> Step[Outcome]:
        text = capitals.without_title_case(sentence.text, self._model)
        if text == sentence.text:
            text = text[0].upper() + text[1:]
        outcome = yield from self.once(replace(sentence, text=text), _SECOND)
        return replace(outcome, text=capitals.with_case_of(sentence.text, outcome.text))

    def _cuts(self, sentence: Sentence, failed: Outcome, cuts: int) -> list[int]:
        text = sentence.text
        if cuts < _MOST_CUTS and (cut := clause_cut(text)):
            return [cut]
        # The model can't lose what it is never given.
        numbers = lost_numbers(text, failed.text) if failed.flags == (flags.DIGITS,) else ()
        if places := [edge for run in runs(text, numbers) for edge in run]:
            return places
        if cuts < _MOST_CUTS and guards.length(text) >= _SHORTEST_HALVED:
            return [any_cut(text)]
        return []

    def _in_pieces(self, sentence: Sentence, places: list[int], cuts: int) -> Step[Outcome]:
        pieces = [sentence.part(start, end) for start, end in pairwise([0, *places, len(sentence.text)])]
        outcomes = yield from together(self.translate(piece, cuts + 1) for piece in pieces)
        text = ""
        for piece, outcome in reversed(list(zip(pieces, outcomes, strict=True))):
            translation = as_fragment(piece.text, outcome.text, self._model.target)
            text = join(piece.text, translation, text, self._model.target) + text
        return total(text, outcomes)
