"""One call's options, applied to window after window of texts in a known source language."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import exp
from typing import TYPE_CHECKING, TypeVar

from seqedge.runtime.engine.caller import Caller
from seqedge.runtime.errors import BundleError, UsageError
from seqedge.runtime.languages.variants import region_of
from seqedge.runtime.models.direction import Direction
from seqedge.runtime.models.protocol import Generation
from seqedge.runtime.options import DEFAULT_BEAM, SearchOptions
from seqedge.runtime.results import Alternative, MarkedTranslation, Segment, Translation
from seqedge.runtime.text.check.flags import LENGTH_LIMIT
from seqedge.translation.models import Models
from seqedge.translation.options import TranslateOptions
from seqedge.translation.texts import LineMeter, checked_text, text_of

if TYPE_CHECKING:
    from seqedge.explaining import Explanation
    from seqedge.runtime.text.pipeline import Pipeline
    from seqedge.runtime.text.protect.glossary import Glossary
    from seqedge.translation.memory import Memory, MemoryPart

Result = TypeVar("Result", Translation, MarkedTranslation)


def start_model_call(
    models: Models, options: TranslateOptions, meter: LineMeter, caller: Caller
) -> "ModelCall":
    *earlier, last = directions = models.directions(options.source, options.target, caller)
    languages = directions[0].source, last.target
    defaults = last.defaults
    raw = options.raw or (defaults.raw and options.raw is None and options.glossary is options.memory is None)
    search, glossary = options.search(defaults.beam), options.load_glossary(*languages)
    named = zip(languages, (options.source, options.target), strict=True)
    regions = {code: region for code, name in named if code and name and (region := region_of(name))}
    settings, before = _Settings(search, raw, not options.raw, glossary, regions), None
    if earlier:
        inward, settings = settings.halves()
        before = ModelCall(earlier[0], LineMeter(), inward)
    return ModelCall(last, meter, settings, before, options.load_memory(*languages))


@dataclass(frozen=True)
class _Settings:
    """What the options come to for one model."""

    search: SearchOptions
    raw: bool  # for plain text
    takes_markup: bool
    glossary: "Glossary | None"
    regions: Mapping[str, str]  # by language

    def halves(self) -> tuple["_Settings", "_Settings"]:
        """For the way into English and the way out. The first writes the terms, and the second keeps them."""
        from seqedge.runtime.text.protect.glossary import MAX_TERM_LENGTH, Glossary

        decoding = self.search.decoding
        inward = SearchOptions(DEFAULT_BEAM if decoding.samples else self.search.beam, decoding.penalties)
        terms = self.glossary.terms.values() if self.glossary else ()
        kept = {term: None for term in terms if 0 < len(term) <= MAX_TERM_LENGTH}
        return replace(self, search=inward), replace(self, glossary=Glossary(kept) if kept else None)


class ModelCall:
    """Takes a call's texts to the model. It remembers recent sentences, so it belongs to one thread."""

    def __init__(
        self,
        model: Direction,
        meter: LineMeter,
        settings: _Settings,
        before: "ModelCall | None" = None,
        memory: "Memory | None" = None,
    ) -> None:
        """`before` first translates each text into the language that `model` reads."""
        self.source: str | None = before.source if before else model.source
        self.target, self.meter, self.is_raw = model.target, meter, settings.raw
        self._model, self._settings, self._before = model, settings, before
        self._memory = memory
        self._pipeline: Pipeline | None = None
        model.check(settings.search)

    def _pipeline_for(self, texts: Sequence[str]) -> "Pipeline":
        self._model.expect(texts)  # first, so that the sessions open while the patterns and tokenizer load
        if self._pipeline is None:
            from seqedge.runtime.text.pipeline import Pipeline

            self._pipeline = Pipeline(
                self._model,
                search=self._settings.search,
                glossary=self._settings.glossary,
                on_plan=self.meter.expect,
                regions=self._settings.regions,
            )
        return self._pipeline

    def translate(self, texts: Sequence[str]) -> list[Translation]:
        """The texts must be valid Unicode: decoded from a file, or passed by `checked_text`."""
        if self._settings.takes_markup and self._memory:
            return self._translate_with(self._memory, texts)
        return self._translate(texts, self._translate_raw if self.is_raw else self._translate_guarded)

    def translate_live(self, text: str, write: Callable[[str], object]) -> Translation:
        """`write` gets the bare model's translation piece by piece, from another thread."""
        search = self._settings.search
        if search.decoding.n_best:
            raise UsageError("A stream of tokens follows one output, so it takes no `n_best`.")

        def translate(texts: Sequence[str]) -> list[Translation]:
            output = self._model.generate_live(texts[0], search, lambda piece: write(_one_line(piece)))
            return [self._as_translation(texts[0], output)]

        return self._translate([text], translate)[0]

    def translate_marked(self, segments: Sequence[Segment]) -> list[MarkedTranslation]:
        if self._memory is None:
            return self._translate_marked(segments)
        return self._from_parts(
            [self._memory.split(segment, self.source) for segment in segments], self._translate_marked
        )

    def _translate_marked(self, segments: Sequence[Segment]) -> list[MarkedTranslation]:
        if not self._settings.takes_markup:
            raise UsageError("The bare model can't carry markup.")
        if self._settings.search.decoding.n_best:
            raise UsageError("`n_best` is for plain text. A document has room for one translation.")
        texts = [checked_text(text_of(segment)) for segment in segments]
        halfway = self._before.translate_marked(segments) if self._before else None
        self.meter.begin(len(segments))
        pipeline = self._pipeline_for(texts)
        results = pipeline.translate_marked([each.parts for each in halfway] if halfway else segments)
        self.meter.end()
        return list(map(_relayed, halfway, results)) if halfway else results

    def keep_history(self) -> None:
        """From now on, remember each sequence that goes through a model, for `explanations`."""
        manifest = self._model.model.manifest
        if manifest.spec.kind != "seq2seq":
            raise BundleError(
                f"{manifest.origin.name} runs as traced graphs, which return no attention maps. "
                "An explanation needs a family that seqedge builds itself."
            )
        if not manifest.spec.has_cross_cache:
            raise BundleError(
                f"{manifest.origin.name} has no cross-attention block, whose maps an explanation shows. "
                "`score` gives each token's probability for any model."
            )
        if self._before:
            self._before.keep_history()
        self._model.history = []

    def explanations(self) -> list["Explanation"]:
        from seqedge.explaining.tracing import explain_history

        return [*(self._before.explanations() if self._before else ()), *explain_history(self._model)]

    def _translate(
        self, texts: Sequence[str], translate: Callable[[Sequence[str]], list[Translation]]
    ) -> list[Translation]:
        halfway = self._before.translate(texts) if self._before else None
        self.meter.begin(len(texts))
        results = translate([each.text for each in halfway] if halfway else texts)
        self.meter.end()
        if not halfway:
            return results
        relayed = []
        for first, last in zip(halfway, results, strict=True):
            listed = tuple(replace(entry, flags=_flags_of(first, entry)) for entry in last.alternatives)
            relayed.append(replace(_relayed(first, last), source=first.source, alternatives=listed))
        return relayed

    def _translate_with(self, memory: "Memory", texts: Sequence[str]) -> list[Translation]:
        def translate_plain(segments: Sequence[Segment]) -> list[MarkedTranslation]:
            plain = ["".join(map(str, segment)) for segment in segments]
            results = self._translate(plain, self._translate_guarded)
            return [MarkedTranslation((result.text,), result.confidence, result.flags) for result in results]

        split = [memory.split((text,), self.source) for text in texts]
        results = self._from_parts(split, translate_plain)
        return [
            Translation(
                text,
                "".join(map(str, result.parts)),
                result.confidence,
                result.flags,
                from_memory=any(part.approved for part in parts),
            )
            for text, parts, result in zip(texts, split, results, strict=True)
        ]

    def _from_parts(
        self,
        split: list[list["MemoryPart"]],
        translate: Callable[[Sequence[Segment]], list[MarkedTranslation]],
    ) -> list[MarkedTranslation]:
        from seqedge.translation.memory import translate_parts

        self.meter.skip(len(split) - sum(part.needs_model for parts in split for part in parts))
        return translate_parts(split, translate)

    def _translate_guarded(self, texts: Sequence[str]) -> list[Translation]:
        return self._pipeline_for(texts).translate(texts)

    def _translate_raw(self, texts: Sequence[str]) -> list[Translation]:
        return list(map(self._as_translation, texts, self._model.generate(texts, self._settings.search)))

    def _as_translation(self, source: str, output: Generation) -> Translation:
        listed = (output, *output.runners_up) if self._settings.search.decoding.n_best else ()
        return Translation(
            source=source,
            text=_one_line(output.text),
            confidence=exp(output.log_probability / max(output.target_tokens, 1)),
            flags=(LENGTH_LIMIT,) if output.reached_limit else (),
            alternatives=tuple(
                Alternative(_one_line(entry.text), entry.score, (LENGTH_LIMIT,) * entry.reached_limit)
                for entry in listed
            ),
        )


def _relayed(first: Result, last: Result) -> Result:
    return replace(last, confidence=first.confidence * last.confidence, flags=_flags_of(first, last))


def _flags_of(*legs: Translation | MarkedTranslation | Alternative) -> tuple[str, ...]:
    return tuple(dict.fromkeys(flag for leg in legs for flag in leg.flags))


def _one_line(text: str) -> str:
    return text.replace("\r", " ").replace("\n", " ")
