"""Matching the languages that a user asks for with the directions that a model has."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from seqedge.runtime.bundle.manifest import Language, Manifest, Prompting, PromptTemplate, Route
from seqedge.runtime.errors import LanguageError, UsageError
from seqedge.runtime.languages.codes import language_code, language_name
from seqedge.runtime.languages.variants import (
    closest_name,
    code_of_name,
    english_name,
    everyday_code,
    script_of,
    tag_of,
)

_MOST_LISTED = 12
_MARK = re.compile(r">>(\w+)<< ")
_SAMPLE_TARGETS = "de", "fr", "es", "zh", "ru", "ja", "ar", "hi"


@dataclass(frozen=True, kw_only=True)
class PromptedRoute(Route):
    """A direction of a model that is told in words what to translate."""

    source_tag: str | None  # with any script or region
    target_tag: str | None
    template: PromptTemplate = field(compare=False)
    for_terms: PromptTemplate | None = field(compare=False)

    def languages_in(self, template: PromptTemplate) -> dict[str, str]:
        """The values of a template's fields for the languages."""
        values: dict[str, str] = {}
        for side, tag in (("source", self.source_tag), ("target", self.target_tag)):
            if tag:
                values |= {side: template.names.get(tag) or english_name(tag), f"{side}_code": tag}
        return values


def choose_route(manifest: Manifest, source: str | None, target: str | None) -> Route:
    """Either language may be left out where the model has only one, or was fine-tuned for one."""
    model, routes = manifest.origin.name, manifest.routes
    if manifest.prompting:
        return _prompted_route(
            model, manifest.prompting, source or routes[0].source, target or routes[0].target
        )
    if manifest.language_tokens:
        languages, usual = manifest.language_tokens.languages, routes[0]
        first = _choose_token(model, "from", source, languages, usual.source_token)
        second = _choose_token(model, "to", target, languages, usual.target_token)
        return Route(first.code, second.code, usual.prefix, first.token, second.token)
    source = _choose(model, "from", source, {route.source: route.source for route in routes})
    routes = tuple(route for route in routes if route.source in (source, None))
    target = _choose(model, "to", target, {route.target: _marked_name(route) for route in routes})
    route = next(route for route in routes if route.target in (target, None))
    # The prefix carries a variant, and the text stages need the plain language.
    return Route(source, target and code_of_name(target), route.prefix)


def prefixed_route(manifest: Manifest, source: str | None, target: str | None, prefix: str) -> Route:
    """The route for a user's own task prefix, which takes the place of the model's."""
    if manifest.prompting and manifest.prompting.takes_languages:
        raise UsageError(
            f"The chat template of {manifest.origin.name} writes its own request. Leave `prefix` out."
        )
    if manifest.prompting or any(route.prefix for route in manifest.routes):
        # The prefix picks the task, and a fine-tuned model's config still lists its parent's tasks.
        source, target = (language and language_code(language) for language in (source, target))
        return Route(source, target, prefix)
    return replace(choose_route(manifest, source, target), prefix=prefix)


def sample_routes(manifest: Manifest) -> Sequence[Route]:
    """The routes that a bundle is tried and calibrated on. One with prompts has too many to take them all."""
    if not (prompting := manifest.prompting):
        return [_with_sample_source(route) for route in manifest.routes]
    usual, sources = manifest.routes[0], prompting.sources
    source = usual.source or ("en" if "en" in sources or not sources else sources[0])
    if usual.target or not prompting.uses("target"):
        if not usual.source and code_of_name(usual.target or "") == source:
            source = next((tag for tag in _own_samples(sources) if tag != source), source)
        return [choose_route(manifest, source, None)]
    targets = [tag for tag in ("en", *_own_samples(prompting.targets)) if tag != source]
    targets = [tag for tag in targets if tag in prompting.targets or not prompting.targets]
    return [choose_route(manifest, source, target) for target in targets or prompting.targets]


def _with_sample_source(route: Route) -> Route:
    """A model that is told its target as MADLAD-400 is, by a token such as `<2de>`, reads any language."""
    if route.source or not route.prefix.startswith("<2"):
        return route
    return replace(route, source="de" if route.target == "en" else "en")


def _own_samples(tags: Sequence[str]) -> Sequence[str]:
    known = {tag: code_of_name(tag) for tag in tags or _SAMPLE_TARGETS}
    return [tag for code in _SAMPLE_TARGETS if (tag := closest_name(code, known))] or tags


def describe_languages(codes: Iterable[str | None]) -> str:
    known = sorted(filter(None, set(codes)))
    if len(known) > _MOST_LISTED:
        return f"{len(known)} languages, which `seqedge inspect` lists"
    return ", ".join(f"{code} ({language_name(code)})" for code in known)


def _prompted_route(model: str, prompting: Prompting, source: str | None, target: str | None) -> Route:
    sides = ("from", "source", source, prompting.sources), ("to", "target", target, prompting.targets)
    for side, name, asked, tags in sides:
        if asked is None and prompting.uses(name):
            raise _unsaid(model, side, describe_languages(tags) or "no default")
    first, second = (choose_tag(model, side, asked, tags) for side, _, asked, tags in sides)
    codes = [tag and code_of_name(tag) for tag in (first, second)]
    suiting = [one for one in prompting.templates if not one.only_with or set(one.only_with) & set(codes)]
    return PromptedRoute(
        codes[0],
        codes[1],
        source_tag=first,
        target_tag=second,
        template=next(template for template in suiting if not template.term),
        for_terms=next((template for template in suiting if template.term), None),
    )


def choose_tag(model: str, side: str, asked: str | None, tags: Sequence[str]) -> str | None:
    """One of the `tags`. Without any, a prompt can name whatever language there is."""
    if asked is None:
        return None
    if not tags:
        return tag_of(asked)
    code = code_of_name(asked)
    codes = {tag: code_of_name(tag) for tag in tags}
    found = closest_name(asked, codes)
    # Asked for plain Chinese, these models write the simplified script.
    if not found or (side, code, script_of(asked), script_of(found)) == ("to", "zh", "hant", None):
        raise _lacking(model, side, asked, codes, tags)
    return found


def _marked_name(route: Route) -> str | None:
    """OPUS-MT's mark can say more than the route's target: `>>srp_Cyrl<<` has the target `sr`."""
    mark = _MARK.fullmatch(route.prefix)
    return mark[1] if mark and code_of_name(mark[1]) == code_of_name(route.target or "") else route.target


def _choose(model: str, side: str, asked: str | None, known: Mapping[str | None, str | None]) -> str | None:
    """One of the languages `known`, each of which comes with the model's own name for it."""
    if asked is None:
        if len(known) > 1 and None not in known:
            raise _unsaid(model, side, describe_languages(known))
        return None if None in known else next(iter(known))
    languages = {name: language for language, name in known.items() if name}
    codes = {name: code_of_name(name) for name in languages}
    if found := closest_name(asked, codes):
        return languages[found]
    if None in known:
        return everyday_code(language_code(asked))
    raise _lacking(model, side, asked, codes, known)


def _choose_token(
    model: str, side: str, asked: str | None, languages: tuple[Language, ...], usual: int | None
) -> Language:
    codes = {language.name: language.code for language in languages}
    name = None if asked is None else closest_name(asked, codes)
    if asked and not name and side == "from" and code_of_name(asked) == "zh":
        name = closest_name("zh", codes)  # mBART has only zh_CN, and reads both scripts with it
    for language in languages:
        if language.token == usual if asked is None else language.name == name:
            return language
    if asked is None:
        raise _unsaid(model, side, describe_languages(codes))
    raise _lacking(model, side, asked, codes, codes)


def _lacking(
    model: str, side: str, asked: str, codes: Mapping[str, str], known: Iterable[str | None]
) -> LanguageError:
    near = [name for name, code in codes.items() if code == code_of_name(asked)]
    has = ", ".join(near) or describe_languages(known)
    return LanguageError(f"{model} can't translate {side} {asked!r}. It has {has}.")


def _unsaid(model: str, side: str, languages: str) -> LanguageError:
    argument = "source" if side == "from" else "target"
    return LanguageError(
        f"Say which language to translate {side}, with `{argument}`. {model} has {languages}."
    )
