"""Which model translates a pair of languages when the user names none."""

import json
import logging
from contextlib import suppress
from pathlib import Path

from seqedge.files.writing import atomic_write
from seqedge.models.cache import bundle_for
from seqedge.models.listing import CachedModel, cached_models
from seqedge.runtime.bundle.manifest import AnyManifest, Manifest
from seqedge.runtime.cache_folder import cache_folder
from seqedge.runtime.devices.device import CUDA, graphs_for
from seqedge.runtime.errors import LanguageError, SeqedgeError, UnavailableModelError, UsageError
from seqedge.runtime.languages.codes import ENGLISH, language_code, language_name
from seqedge.runtime.languages.routes import choose_route

_NO_LANGUAGE = "zxx"  # ISO 639's code for text in no language
_T5 = "google-t5/t5-small"
_T5_PAIRS = {("en", "de"), ("en", "fr"), ("en", "ro")}
_log = logging.getLogger("seqedge")

Pair = tuple[str, str]


def pair_of(source: str | None, target: str | None) -> Pair:
    if target is None:
        raise UsageError("Say which language to translate into, with `target`, or name a model with `model`.")
    pair = language_code(source or ENGLISH), language_code(target)
    if pair[0] == pair[1]:
        remedy = "Check `source` and `target`." if source else "Name the source language with `source`."
        raise UsageError(f"The source and the target language are both {language_name(pair[1])}. {remedy}")
    return pair


def choose_bundles(pair: Pair, offline: bool, gpu: bool = False) -> list[Path]:
    """One bundle for the pair, or two that meet in English. The choice stands while they are cached."""
    record = cache_folder() / "choices" / f"{pair[0]}-{pair[1]}{'-gpu' if gpu else ''}.json"
    chosen = _remembered(record, pair)
    if not chosen:
        chosen = [_cached(model, offline, gpu) for model in _plan(pair, offline, gpu)]
        for model, leg in zip(chosen, legs_of(pair, len(chosen)), strict=True):
            assert isinstance(model.manifest, Manifest)
            choose_route(model.manifest, *leg)
        with suppress(OSError, SeqedgeError):  # a read-only cache still serves
            record.parent.mkdir(exist_ok=True)
            with atomic_write(record) as file:
                file.write(json.dumps([model.folder.name for model in chosen]).encode())
    for model, leg in zip(chosen, legs_of(pair, len(chosen)), strict=True):
        origin = model.manifest.origin
        _log.info("Using %s (licence: %s) for %s.", origin.name, origin.licence or "not stated", _words(leg))
    return [model.folder for model in chosen]


def legs_of(pair: Pair, count: int) -> list[Pair]:
    return [pair] if count == 1 else [(pair[0], ENGLISH), (ENGLISH, pair[1])]


def _remembered(record: Path, pair: Pair) -> list[CachedModel]:
    with suppress(OSError, ValueError, TypeError, SeqedgeError):
        models = [CachedModel.at(cache_folder() / name) for name in json.loads(record.read_bytes())]
        legs = zip(models, legs_of(pair, len(models)), strict=True)
        if all(_has(model.manifest, leg) for model, leg in legs):
            return models
    return []


def _plan(pair: Pair, offline: bool, gpu: bool) -> list[CachedModel | str]:
    """Both halves of a detour are found before either is downloaded."""
    if model := _direct(pair, offline, gpu):
        return [model]
    if ENGLISH not in pair:
        inward, outward = legs_of(pair, 2)
        if (first := _direct(inward, offline, gpu)) and (second := _direct(outward, offline, gpu)):
            return [first, second]
    wanted = _words(pair) + ("" if ENGLISH in pair else ", directly or through English")
    if offline or _hub_is_off():
        raise UnavailableModelError(f"No model is cached for {wanted}, and downloads are off.")
    raise UnavailableModelError(
        f"Found no model for {wanted}: the hub has no {_opus(pair)} or won't serve it. "
        "Name a model with `model`."
    )


def _direct(pair: Pair, offline: bool, gpu: bool) -> CachedModel | str | None:
    def preference(model: CachedModel) -> tuple[bool, ...]:
        origin = model.manifest.origin
        # Other T5s list t5-small's pairs in their config, whatever they were trained for since.
        return origin.name != _opus(pair), origin.family == "t5", origin.name != _T5, origin.revision is None

    known = sorted((model for model in cached_models() if _has(model.manifest, pair)), key=preference)
    if suitable := [model for model in known if bool(graphs_for(model.manifest, CUDA)) == gpu]:
        return suitable[0]
    from seqedge.exporters.checkpoint.hub import is_served

    # A hub's model that is cached for the other kind of device is exported again.
    names = [model.name for model in known if model.manifest.origin.revision]
    names += [_opus(pair), _T5] if pair in _T5_PAIRS else [_opus(pair)]
    return next((name for name in names if is_served(name, offline)), None)


def _has(manifest: AnyManifest, pair: Pair) -> bool:
    """A model that doesn't name its languages accepts any, which is no reason to choose it."""
    if not isinstance(manifest, Manifest):
        return False

    def accepts(source: str, target: str) -> bool:
        with suppress(LanguageError):
            choose_route(manifest, source, target)
            return True
        return False

    return accepts(*pair) and not accepts(_NO_LANGUAGE, pair[1]) and not accepts(pair[0], _NO_LANGUAGE)


def _cached(model: CachedModel | str, offline: bool, gpu: bool) -> CachedModel:
    if not isinstance(model, str):
        return model
    return CachedModel.at(bundle_for(model, offline=offline, device="cuda" if gpu else "cpu"))


def _hub_is_off() -> bool:
    from huggingface_hub import constants

    return bool(constants.HF_HUB_OFFLINE)


def _opus(pair: Pair) -> str:
    return f"Helsinki-NLP/opus-mt-{pair[0]}-{pair[1]}"


def _words(pair: Pair) -> str:
    return f"{pair[0]} to {pair[1]}"
