"""A loaded model in one direction: texts in; translations, text as it comes, or scores out."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral

from seqedge.runtime.bundle.manifest import Defaults, Manifest, Route
from seqedge.runtime.devices.device import CPU
from seqedge.runtime.engine.caller import Caller
from seqedge.runtime.engine.engine import Jobs
from seqedge.runtime.errors import InputError, LanguageError, SourceTooLongError, UsageError
from seqedge.runtime.languages.routes import PromptedRoute, choose_route, prefixed_route
from seqedge.runtime.languages.variants import code_of_name
from seqedge.runtime.models.prompts import Prompt, answer_tokens, ending_with_its_line, prompt_for, prompt_of
from seqedge.runtime.models.protocol import FollowUp, Generation, Request, TermFinder
from seqedge.runtime.models.seq2seq import Model
from seqedge.runtime.options import SearchOptions
from seqedge.runtime.results import Score, TokenScore, TokenTranslation
from seqedge.runtime.search.forced import Followed
from seqedge.runtime.search.planning import forced_job
from seqedge.runtime.search.protocol import Tokens

# What later tokens may still change: half a character, or a space that `clean_up_spaces` may take out.
_UNSETTLED_END = re.compile(r"(?: n'?| '[vr]?|[\s\ufffd])*\Z")
_NOTHING = Generation("", 0, 0.0, False)
_USUAL_SENTENCE = 120  # characters
_MANY_TEXTS = 128


def direction_of(
    model: Model,
    source: str | None = None,
    target: str | None = None,
    caller: Caller | None = None,
    prefix: str | None = None,
) -> "Direction":
    """`prefix` takes the place of the model's own task prefix."""
    if prefix is not None:
        return Direction(model, prefixed_route(model.manifest, source, target, prefix), caller)
    route = choose_route(model.manifest, source, target)
    if target is not None and _only_a_prefix_chooses_the_target(model.manifest):
        raise LanguageError(
            f"{model.manifest.origin.name} doesn't say which prefix makes it translate to {target!r}. Give "
            'the one from its training as `prefix`, "" for none, or export it with `source` and `target`.'
        )
    return Direction(model, route, caller)


def _only_a_prefix_chooses_the_target(manifest: Manifest) -> bool:
    """A T5 knows several tasks. Without the right prefix it does one of them, whatever was asked for."""
    is_t5 = manifest.origin.family.endswith("t5")
    is_told = manifest.language_tokens or manifest.prompting
    return is_t5 and not is_told and not any(route.target for route in manifest.routes)


class Direction:
    """A model with one of its routes, for one caller. The text stages know it as a `BareModel`."""

    def __init__(self, model: Model, route: Route, caller: Caller | None = None) -> None:
        self.model, self.route, self._caller = model, route, caller or Caller()
        self.source, self.target = route.source, route.target
        self.history: list[tuple[Prompt, Generation]] | None = None  # kept once a list is put here
        self._terms_in: TermFinder = lambda _: {}

    @property
    def special_tokens(self) -> Sequence[str]:
        return self.model.tokenizer.special_tokens

    @property
    def defaults(self) -> Defaults:
        return self.model.manifest.defaults

    @property
    def is_self_trained(self) -> bool:
        return self.model.manifest.tokenizer.kind == "paired"

    @property
    def is_prompted(self) -> bool:
        return self.model.manifest.prompting is not None

    @property
    def has_chat(self) -> bool:
        prompting = self.model.manifest.prompting
        return prompting is not None and prompting.has_chat

    def use_terms(self, terms_in: TermFinder) -> bool:
        if isinstance(self.route, PromptedRoute) and self.route.for_terms:
            self._terms_in = terms_in
            return True
        return False

    @property
    def max_source_tokens(self) -> int:
        return self.model.manifest.tokenizer.trained_length - self._overhead

    @cached_property
    def _overhead(self) -> int:
        return len(self.prompt("").source)

    def reads(self, language: str) -> bool:
        manifest = self.model.manifest
        if tokens := manifest.language_tokens:
            return any(known.code == language for known in tokens.languages)
        if manifest.prompting:
            return not manifest.prompting.sources or language in map(code_of_name, manifest.prompting.sources)
        return any(route.source in (None, language) for route in manifest.routes)

    def check(self, options: SearchOptions) -> None:
        """Refuses what the user asks for and this kind of model can't do."""
        if not self.model.manifest.spec.autoregressive:
            options.decoding.refuse_stepwise_settings()

    def expect(self, texts: Sequence[str]) -> None:
        """Lets the engine start, while the tokenizer loads and these texts are split into sentences."""
        self.model.engine.expect(sum(-(-len(text.strip()) // _USUAL_SENTENCE) for text in texts))

    def prompt(self, text: str) -> Prompt:
        manifest, tokenizer = self.model.manifest, self.model.tokenizer
        prompt = prompt_for(manifest, tokenizer, self.route, text, terms := self._terms_in(text))
        if terms and len(prompt.source) > manifest.spec.longest_sequence:
            return prompt_for(manifest, tokenizer, self.route, text)
        return prompt

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return [len(self.prompt(text).source) - self._overhead for text in texts]

    def can_spell(self, text: str) -> bool:
        return self.model.tokenizer.can_spell(text)

    def can_write(self, text: str) -> bool:
        return self.model.tokenizer.rewrite(text).split() == text.split()

    def generate(self, texts: Sequence[str], options: SearchOptions) -> list[Generation]:
        prompts = self._fitting(self._prompts(texts))
        asked = [index for index, text in enumerate(texts) if self._needs_model(text)]
        answers = dict(
            zip(asked, self._generate([prompts[index] for index in asked], options, None), strict=True)
        )
        return [answers.get(index, _NOTHING) for index in range(len(texts))]

    def _needs_model(self, text: str) -> bool:
        """A request without its text isn't sent, as a language model would chat about that."""
        return bool(text.strip()) or not isinstance(self.route, PromptedRoute)

    def generate_live(self, text: str, options: SearchOptions, write: Callable[[str], object]) -> Generation:
        """`write` gets the output's text piece by piece, each as soon as it is certain."""
        if not self._needs_model(text):
            return _NOTHING
        written = 0

        def catch_up(output: str) -> None:
            nonlocal written
            if len(output) > written:
                write(output[written:])
                written = len(output)

        def on_tokens(tokens: Tokens) -> None:
            catch_up(self.model.tidy(_UNSETTLED_END.sub("", self.model.tokenizer.decode(tokens))))

        (generation,) = self._generate(self._prompts([text]), options, on_tokens)
        catch_up(generation.text)
        return generation

    def generate_tokens(
        self, sources: Sequence[Sequence[str | int]], options: SearchOptions
    ) -> list[TokenTranslation]:
        """Nothing is put around a source, and nothing is taken out of an output."""
        self.check(options)
        tokenizer, rows = self.model.tokenizer, self.model.manifest.spec.encoder.vocabulary
        known, settings = tokenizer.vocabulary(target=False), self.prompt("").settings
        prompts = [Prompt(_ids_of(source, known, rows), settings) for source in sources]
        if self.model.manifest.spec.decoder_only:
            prompts = [
                replace(one, settings=replace(settings, start_token=one.source[-1])) for one in prompts
            ]
        names = {token: name for name, token in tokenizer.vocabulary(target=True).items()}

        def result(output: Generation) -> TokenTranslation:
            tokens = tuple(names.get(token, f"<{token}>") for token in output.tokens)
            return TokenTranslation(
                tokens, tuple(map(int, output.tokens)), output.score, tuple(map(result, output.runners_up))
            )

        return list(map(result, self._generate(prompts, options, None)))

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[Score]:
        """The model's own probabilities for each translation of its source, with no ban or penalty."""
        spec = self.model.manifest.spec
        if not spec.autoregressive:
            raise UsageError(
                "A non-autoregressive model can't score: its tokens don't follow from earlier ones."
            )
        tokenizer, prompts = self.model.tokenizer, self._prompts([source for source, _ in pairs])
        forced, scored = [], []
        for index, (prompt, (_, translation)) in enumerate(zip(prompts, pairs, strict=True)):
            settings = prompt.settings
            given = () if settings.forced_first_token is None else (settings.forced_first_token,)
            tokens = (
                *answer_tokens(self.model.manifest, tokenizer, prompt, translation),
                settings.end_tokens[0],
            )
            for side, most in ((prompt.source, spec.longest_sequence), (given + tokens, spec.longest_output)):
                if len(side) > most:
                    raise SourceTooLongError(index, len(side), most, "Score it sentence by sentence.")
            forced.append(given + tokens)
            scored.append(tokens)
        followed = self.model.engine.run(forced_job(prompts, forced), self._caller)
        scores = []
        for index, (pair, tokens) in enumerate(zip(pairs, scored, strict=True)):
            parts = (
                TokenScore(tokenizer.token_text(token, target=True), token, min(step[token], 0.0))
                for token, step in zip(tokens, followed[index].steps[-len(tokens) :], strict=True)
            )
            scores.append(Score(*pair, tuple(parts)))
        return scores

    @property
    def can_score(self) -> bool:
        return self.model.manifest.spec.autoregressive

    def answer(self, requests: Sequence[Request], follow_up: FollowUp) -> None:
        """Each further request joins the running batch, so none waits for another sentence's."""
        answers: dict[Request, Generation] = {}
        with Jobs(self.model.engine, self._caller) as jobs:
            self._start(jobs, requests, answers)
            while jobs.unfinished:
                jobs.wait()
                arrived = answers.copy()
                answers.clear()
                self._start(jobs, follow_up(arrived), answers)

    def _start(self, jobs: Jobs, requests: Sequence[Request], answers: dict[Request, Generation]) -> None:
        """One job for each search, and one for all the scoring."""
        by_search: defaultdict[SearchOptions, list[str]] = defaultdict(list)
        scored: list[tuple[str, Generation]] = []
        for text, task in requests:
            if isinstance(task, Generation):
                scored.append((text, task))
            else:
                by_search[task].append(text)

        def on_generation(options: SearchOptions, first: int, index: int, generation: Generation) -> None:
            answers[by_search[options][index], options] = generation
            if self.history is not None:
                self.history[first + index] = self.history[first + index][0], generation

        def on_score(index: int, followed: Followed) -> None:
            _, generation = scored[index]
            steps = [step[token] for step, token in zip(followed.steps, generation.tokens, strict=True)]
            total = sum(min(step, 0.0) for step in steps[-generation.target_tokens :])
            answers[scored[index]] = replace(generation, log_probability=total)

        one_line = partial(ending_with_its_line, self.model.manifest, self.model.tokenizer)
        for options, texts in by_search.items():
            prompts = list(map(one_line, self._fitting(self._prompts(texts))))
            if longest := options.longest_output:
                bounds = zip(prompts, map(longest, texts), strict=True)
                prompts = [replace(prompt, most_characters=bound) for prompt, bound in bounds]
            self.model.start(jobs, prompts, options, partial(on_generation, options, len(self.history or ())))
            if self.history is not None:  # it lists the sequences as they were asked for, not as they finish
                self.history += [(prompt, _NOTHING) for prompt in prompts]
        # An encoder needs at least one token, and some tokenizers add none of their own.
        prompts = self._prompts([source or ("" if self._overhead else ".") for source, _ in scored])
        jobs.submit(forced_job(prompts, [generation.tokens for _, generation in scored]), on_score)

    def _prompts(self, texts: Sequence[str]) -> list[Prompt]:
        model, manifest = self.model, self.model.manifest
        model.engine.expect(len(texts))
        # A GPU would wait for one core to tokenize a file, for a quarter of the job's time.
        if (
            model.device != CPU
            and len(texts) >= _MANY_TEXTS
            and not manifest.prompting
            and hasattr(model.tokenizer, "encode_on_all_cores")
        ):
            sources = model.tokenizer.encode_on_all_cores([self.route.prefix + text for text in texts])
            return [prompt_of(manifest, self.route, source) for source in sources]
        return [self.prompt(text) for text in texts]

    def _fitting(self, prompts: Sequence[Prompt]) -> list[Prompt]:
        longest = self.model.manifest.spec.longest_sequence
        for index, prompt in enumerate(prompts):
            if len(prompt.source) > longest:
                raise SourceTooLongError(index, len(prompt.source), longest)
        return list(prompts)

    def _generate(
        self, prompts: Sequence[Prompt], options: SearchOptions, on_tokens: Callable[[Tokens], object] | None
    ) -> list[Generation]:
        generations = self.model.generate(self._fitting(prompts), options, self._caller, on_tokens)
        if self.history is not None:
            self.history += zip(prompts, generations, strict=True)
        return generations


def _ids_of(tokens: Sequence[str | int], vocabulary: Mapping[str, int], rows: int) -> list[int]:
    """A token that the vocabulary lacks becomes its unknown token."""
    if isinstance(tokens, str | bytes | Integral) or not len(tokens):
        raise InputError(
            f"Each source must be a list of tokens or of ids, and not empty. This is {tokens!r:.40}."
        )
    unknown = next((vocabulary[name] for name in ("<unk>", "[UNK]") if name in vocabulary), None)
    ids: list[int] = []
    for token in tokens:
        found = vocabulary.get(token, unknown) if isinstance(token, str) else token
        if not isinstance(found, Integral) or not 0 <= int(found) < rows:
            raise InputError(f"The model has no token {token!r:.40}.")
        ids.append(int(found))
    return ids
