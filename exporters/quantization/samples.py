"""The text that quantization is calibrated on, and the separate text that it is then checked on."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import cycle

import numpy as np

from seqedge.runtime.manifest import Manifest, Route
from seqedge.runtime.model import Model
from seqedge.runtime.prompts import Prompt, prompt_for
from seqedge.runtime.routes import choose_route

_CALIBRATION = 128
_MOST_OF_USERS = 256
_PROBE = 48
_LANGUAGES = 64
_LONGEST = 96  # tokens


@dataclass(frozen=True)
class Samples:
    calibration: list[Prompt]
    probe: list[Prompt]
    probe_text: str  # where the probe came from


def choose_samples(model: Model, own_text: Sequence[str] = ()) -> Samples:
    """The user's sentences come first, then shipped ones in the source language, then made-up ones."""
    routes, varied = _routes(model.manifest)
    shipped = _spread(_shipped(routes[0].source))
    own = _spread(list(dict.fromkeys(filter(None, map(str.strip, own_text)))))
    if len(own) >= 2 * _PROBE:
        probe, own, origin = own[:_PROBE], own[_PROBE:], "the calibration file, held out"
    elif shipped:
        probe, shipped, origin = shipped[:_PROBE], shipped[_PROBE:], "model-written sentences"
    else:
        probe, origin = _made_up(model, _PROBE, seed=1), "text sampled from the vocabulary"
    texts = own[:_MOST_OF_USERS]
    made_up = _made_up(model, _CALIBRATION, seed=0)
    # A model that reads many languages gets half of its text from all of its vocabulary.
    others = _encode(model, made_up[_CALIBRATION // 2 :], varied) if varied else []
    texts += (shipped + made_up)[: max(0, _CALIBRATION - len(others) - len(texts))]
    return Samples(_encode(model, texts, routes) + others, _encode(model, probe, routes), origin)


def _routes(manifest: Manifest) -> tuple[Sequence[Route], Sequence[Route]]:
    """The directions for text in one language, and those for text in any, if the model reads many."""
    if not manifest.language_tokens:
        return manifest.routes, ()
    usual, languages = manifest.routes[0], manifest.language_tokens.languages
    if usual.source_token is not None:
        return [usual], ()
    names = _spread([language.name for language in languages])
    source = next((language.name for language in languages if language.code == "en"), names[0])
    targets: Sequence[str | None] = names[:_LANGUAGES] if usual.target_token is None else [None]
    sources = names[-_LANGUAGES:]
    return (
        [choose_route(manifest, source, target) for target in targets],
        [choose_route(manifest, *pair) for pair in zip(sources, cycle(targets))],
    )


def _shipped(language: str | None) -> list[str]:
    for file in files(__package__).joinpath("sentences").iterdir():
        if file.name == f"{language}.txt":
            return file.read_text("utf-8").splitlines()
    return []


def _spread(texts: list[str]) -> list[str]:
    """A fixed shuffle, so that any slice draws on the whole of a file."""
    return [texts[index] for index in np.random.default_rng(0).permutation(len(texts))]


def _made_up(model: Model, count: int, seed: int) -> list[str]:
    """Pieces drawn as often as the tokenizer expects them: no sentences, but any language's own words."""
    pieces = model.tokenizer.source_pieces()
    weights = np.exp(list(pieces.values()))
    random = np.random.default_rng(seed)
    drawn = random.choice(list(pieces), (count, 32), p=weights / weights.sum())
    return [model.tokenizer.spell(ids[: random.integers(4, 33)].tolist()) for ids in drawn]


def _encode(model: Model, texts: Sequence[str], routes: Sequence[Route]) -> list[Prompt]:
    longest, prompts = min(_LONGEST, model.manifest.spec.longest_sequence), []
    for text, route in zip(texts, cycle(routes)):
        while (
            len((prompt := prompt_for(model.manifest, model.tokenizer, route, text)).source) > longest
            and text
        ):
            text = text[: min(len(text) * 3 // 4, 10 * longest)]
        prompts.append(prompt)
    return prompts
