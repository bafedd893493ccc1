"""How closely a quantized model follows its original."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

import numpy as np

from seqedge.runtime.bundle.spec import Spec
from seqedge.runtime.engine.engine import Engine
from seqedge.runtime.models.prompts import Prompt
from seqedge.runtime.search.job import BestOutputJob
from seqedge.runtime.search.planning import forced_job, plain_job
from seqedge.runtime.search.protocol import Candidates, Tokens
from seqedge.runtime.search.rules import PrefixedRules

_AFTER_SCRIPT = 16


@dataclass(frozen=True)
class ScriptedPrompt(Prompt):
    """The output follows a script, and then goes on by itself for a few tokens."""

    script: Tokens


@dataclass(frozen=True)
class Reference:
    """The original's greedy outputs, and its likeliest tokens at each of their steps."""

    spec: Spec
    prompts: Sequence[Prompt]
    outputs: list[Tokens]
    steps: list[list[Candidates]]


@dataclass(frozen=True)
class Agreement:
    tokens: float  # the share of steps with the same likeliest token
    divergence: float  # Kullback-Leibler, for each step, over the original's likeliest tokens


def reference_of(engine: Engine, spec: Spec, prompts: Sequence[Prompt]) -> Reference:
    outputs = greedy_outputs(engine, spec, prompts)
    steps = _follow(engine, prompts, outputs, [[]] * len(prompts)) if spec.autoregressive else []
    return Reference(spec, prompts, outputs, steps)


def greedy_outputs(engine: Engine, spec: Spec, prompts: Sequence[Prompt]) -> list[Tokens]:
    return [result.tokens for result in engine.run(greedy_job(spec, prompts))]


def greedy_job(spec: Spec, prompts: Sequence[Prompt]) -> BestOutputJob:
    job = plain_job(spec, prompts)
    rules = list(job.rules)
    for index, prompt in enumerate(prompts):
        if isinstance(prompt, ScriptedPrompt):
            limit = min(len(prompt.script) + _AFTER_SCRIPT, spec.longest_sequence)
            rules[index] = PrefixedRules(prompt.settings, limit, prompt.script)
    return replace(job, rules=rules)


def agreement(engine: Engine, reference: Reference) -> Agreement:
    """Teacher-forced, so that one early difference doesn't count again at every later step."""
    if (
        not reference.spec.autoregressive
    ):  # it follows no given tokens, so those that its outputs share are counted
        pairs = zip(greedy_outputs(engine, reference.spec, reference.prompts), reference.outputs, strict=True)
        return Agreement(float(np.mean([SequenceMatcher(None, *pair, False).ratio() for pair in pairs])), 0.0)
    followed = _follow(engine, reference.prompts, reference.outputs, reference.steps)
    same, divergences = [], []
    for our_steps, their_steps in zip(followed, reference.steps, strict=True):
        for ours, theirs in zip(our_steps, their_steps, strict=True):
            expected, actual = np.array([(theirs[token], ours[token]) for token in theirs]).T
            expected, actual = expected - np.logaddexp.reduce(expected), actual - np.logaddexp.reduce(actual)
            divergences.append(np.exp(expected) @ (expected - actual))
            same.append(max(ours, key=ours.__getitem__) == max(theirs, key=theirs.__getitem__))
    return Agreement(float(np.mean(same)), float(np.mean(divergences)))


def _follow(
    engine: Engine, prompts: Sequence[Prompt], outputs: list[Tokens], watched: list[list[Candidates]]
) -> list[list[Candidates]]:
    job = forced_job(prompts, outputs, [[list(step) for step in steps] for steps in watched])
    return [followed.steps for followed in engine.run(job)]
