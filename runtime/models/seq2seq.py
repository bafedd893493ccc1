"""A bundle, loaded: prompts go in, and generated text comes out."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

from seqedge.runtime.bundle.folder import Bundle, open_bundle
from seqedge.runtime.devices.choice import choose_device
from seqedge.runtime.devices.cores import usable_cores
from seqedge.runtime.devices.device import CPU, graphs_for
from seqedge.runtime.devices.graph_files import open_sessions
from seqedge.runtime.engine.assembly import gpu_engine, seq2seq_engine
from seqedge.runtime.engine.caller import Caller
from seqedge.runtime.engine.engine import Engine, Jobs
from seqedge.runtime.errors import UsageError
from seqedge.runtime.models.prompts import Prompt, answer_tokens
from seqedge.runtime.models.protocol import Generation
from seqedge.runtime.options import Decoding, Resources, SearchOptions
from seqedge.runtime.search.planning import rules_for, search_job
from seqedge.runtime.search.protocol import Hypothesis, Tokens
from seqedge.runtime.search.rules import Cutoff, Rules
from seqedge.runtime.tokenization import Tokenizer, clean_up_spaces, open_tokenizer

_LONG_TOKEN = 5  # characters: few outputs have more on average


class Model:
    """An encoder-decoder's tokenizer and engine. Any number of threads may use it at once."""

    def __init__(self, bundle: Bundle | str | os.PathLike[str], resources: Resources | None = None) -> None:
        resources = resources or Resources()
        self.bundle = bundle if isinstance(bundle, Bundle) else open_bundle(bundle)
        self.manifest = self.bundle.manifest
        self.device = choose_device(self.manifest, resources.device)
        cores = usable_cores(resources.threads)
        self.engine = self._engine(cores if self.device == CPU else 1, resources.batch_size)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return open_tokenizer(self.bundle)

    def generate(
        self,
        prompts: Sequence[Prompt],
        options: SearchOptions,
        caller: Caller | None = None,
        on_tokens: Callable[[Tokens], object] | None = None,
    ) -> list[Generation]:
        """The best output for each prompt. After each step, `on_tokens` gets the tokens that are certain."""
        generations: dict[int, Generation] = {}
        with Jobs(self.engine, caller) as jobs:
            self.start(jobs, prompts, options, generations.__setitem__, on_tokens)
        return [generations[index] for index in range(len(prompts))]

    def start(
        self,
        jobs: Jobs,
        prompts: Sequence[Prompt],
        options: SearchOptions,
        on_generation: Callable[[int, Generation], object],
        on_tokens: Callable[[Tokens], object] | None = None,
    ) -> None:
        """Adds the searches to `jobs`, whose `wait` hands each prompt's index and output to the callback."""
        spec, decoding = self.manifest.spec, options.decoding
        rules = [self._rules(prompt, decoding) for prompt in prompts]
        quantized = self.manifest.precision != "float32"
        # Only the CPU's built graphs can leave a dropped beam's row out of a step.
        prunes = quantized and spec.kind == "seq2seq" and "cpu" in self.manifest.graphs
        job = search_job(prompts, rules, options, quantized, prunes)
        drawn: defaultdict[int, dict[int, Hypothesis]] = defaultdict(dict)

        def on_result(number: int, result: Hypothesis) -> None:
            index, draw = divmod(number, options.draws)
            drawn[index][draw] = result
            if len(drawn[index]) == options.draws:
                results = [own for _, own in sorted(drawn.pop(index).items())]
                on_generation(index, self._best(results, rules[index], options.decoding.n_best or 1))

        jobs.submit(replace(job, on_tokens=on_tokens), on_result)

    def tidy(self, text: str) -> str:
        """Takes out spaces: before punctuation where the original tokenizer does, and around an answer."""
        text = text.strip() if self.manifest.prompting else text
        return clean_up_spaces(text) if self.manifest.tokenizer.clean_up_spaces else text

    def _rules(self, prompt: Prompt, decoding: Decoding) -> Rules:
        prefix = self._target_prefix(prompt, decoding.target_prefix)
        rules = rules_for(self.manifest.spec, prompt, decoding, prefix)
        if most := prompt.most_characters:
            decode = self.tokenizer.decode
            rules.cutoff = Cutoff(int(most / _LONG_TOKEN), lambda tokens: len(decode(tokens)) > most)
        return rules

    def _best(self, results: list[Hypothesis], rules: Rules, n_best: int) -> Generation:
        generations = [
            Generation(
                self.tidy(self.tokenizer.decode(result.tokens)),
                len(result.tokens) - rules.given,
                result.log_probability,
                result.reached_limit,
                self.tokenizer.decode_with_gaps(result.tokens),
                rules.score(result.log_probability, len(result.tokens)),
                result.tokens,
            )
            for result in [*results, *results[0].runners_up][:n_best]
        ]
        best, *others = sorted(generations, key=lambda generation: -generation.score)
        return replace(best, runners_up=tuple(others)) if others else best

    def _target_prefix(self, prompt: Prompt, text: str | None) -> Tokens:
        if not text:
            return ()
        tokens = tuple(answer_tokens(self.manifest, self.tokenizer, prompt, text.strip()))
        # A prompted model's tokenizer spells its control tokens out.
        names = () if self.manifest.prompting else self.tokenizer.special_tokens
        if special := [name for name in names if name in text]:
            raise UsageError(
                f"`target_prefix` holds {special[0]}, which is one of the model's control tokens."
            )
        if self.tokenizer.decode_with_gaps(tokens) is not None:
            raise UsageError(f"The model's vocabulary can't write the `target_prefix` {text!r}.")
        return tokens

    def _engine(self, cores: int, batch_size: int | None) -> Engine:
        spec, graphs = self.manifest.spec, graphs_for(self.manifest, self.device)
        if graphs is None or graphs == "cpu" or spec.kind == "traced":
            sessions = partial(open_sessions, self.bundle, device=self.device)
            return seq2seq_engine(sessions, spec, cores, batch_size, self.manifest.precision != "float32")
        from seqedge.runtime.engine.decoders.gpu.workspace import Workspace

        files = self.manifest.graphs[graphs]
        return gpu_engine(partial(Workspace, self.bundle, files, cores, self.device), spec, batch_size)
