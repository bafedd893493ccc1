"""From prompts and a call's options to the searches that the engine runs."""

from collections.abc import Sequence
from dataclasses import replace

from seqedge.runtime.bundle.manifest import GenerationSettings
from seqedge.runtime.bundle.spec import Spec
from seqedge.runtime.errors import UsageError
from seqedge.runtime.models.prompts import Prompt
from seqedge.runtime.options import Decoding, SearchOptions
from seqedge.runtime.search.beam import BeamSearch
from seqedge.runtime.search.greedy import GreedySearch
from seqedge.runtime.search.job import Job
from seqedge.runtime.search.protocol import Search, Tokens
from seqedge.runtime.search.rules import PrefixedRules, Rules
from seqedge.runtime.search.sampling import DEFAULT_TOP_K, SampledSearch

_RESERVE = 24  # of the best tokens, rules are taken to strike at most this many
_CANDIDATES_AT_ONCE = 4096  # a quantized graph holds a row of its table in float32 for each


def search_job(
    prompts: Sequence[Prompt], rules: Sequence[Rules], options: SearchOptions, quantized: bool = False
) -> Job:
    """Each prompt has its own rules, and `options.draws` adjacent searches."""
    decoding, draws = options.decoding, options.draws

    def search_for(index: int) -> Search:
        prompt, draw = divmod(index, draws)
        if decoding.samples:
            return SampledSearch(rules[prompt], decoding, prompts[prompt].source, draw)
        return GreedySearch(rules[prompt]) if options.beam == 1 else BeamSearch(rules[prompt], options.beam)

    job = Job([prompt.source for prompt in prompts for _ in range(draws)], search_for, options.beam)
    if decoding.samples:
        job = replace(job, most_sentences=_CANDIDATES_AT_ONCE // (decoding.top_k or DEFAULT_TOP_K))
    if quantized and prompts:
        job = replace(job, reserve=_reserve(rules[0].settings))
    return job


def plain_job(spec: Spec, prompts: Sequence[Prompt], beam: int = 1) -> Job:
    """With the checkpoint's own settings."""
    options = SearchOptions(beam)
    return search_job(prompts, [rules_for(spec, prompt, options.decoding) for prompt in prompts], options)


def rules_for(spec: Spec, prompt: Prompt, decoding: Decoding, prefix: Tokens = ()) -> Rules:
    """The checkpoint's rules with the user's changes. Every output starts with `prefix`."""
    settings, longest = _settings(prompt.settings, decoding), spec.longest_output
    for name in ("min_length", "max_length"):
        if (getattr(decoding, name) or 0) > longest:
            raise UsageError(f"`{name}` is above the {longest:,} tokens that this model can write.")
    natural = 3 * len(prompt.source) + settings.spare_tokens + settings.min_new_tokens + len(prefix)
    limit = decoding.max_length or min(natural, longest)
    if not prefix:
        return Rules(settings, limit)
    rules = PrefixedRules(settings, limit, prefix)
    if rules.given >= limit:
        raise UsageError(
            f"`target_prefix` takes {rules.given:,} tokens, which leaves none of the {limit:,} allowed."
        )
    return rules


def _settings(settings: GenerationSettings, decoding: Decoding) -> GenerationSettings:
    if decoding.length_penalty is not None:
        settings = replace(settings, length_penalty=decoding.length_penalty)
    if decoding.repetition_penalty is not None:
        settings = replace(settings, repetition_penalty=decoding.repetition_penalty)
    if decoding.no_repeat_ngram_size is not None:
        settings = replace(settings, no_repeat_ngram_size=decoding.no_repeat_ngram_size)
    if decoding.min_length is not None:
        settings = replace(settings, min_new_tokens=decoding.min_length)
    return settings


def _reserve(settings: GenerationSettings) -> int | None:
    """A quantized graph's normalizer shifts a little with the number of candidates that it returns.

    So where rows ask for different numbers of tokens, that number is fixed, or a score would depend on
    the other sentences in the batch.
    """
    always = sum(len(sequence) == 1 for sequence in settings.banned_sequences)
    varies = (
        settings.repetition_penalty != 1
        or settings.no_repeat_ngram_size
        or settings.min_new_tokens
        or settings.banned_first_tokens
        or always < len(settings.banned_sequences)
    )
    return always + len(settings.banned_first_tokens) + _RESERVE if varies else None
