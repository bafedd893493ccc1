"""Matching the languages that a user asks for with the directions that a model has."""

from collections.abc import Iterable

from seqedge.runtime.errors import LanguageError
from seqedge.runtime.languages import language_code, language_name
from seqedge.runtime.manifest import Manifest, Route


def choose_route(manifest: Manifest, source: str | None, target: str | None) -> Route:
    """Either language may be left out where the model has only one."""
    model, routes = manifest.origin.name, manifest.routes
    source = _choose(model, "from", source, {route.source for route in routes})
    routes = tuple(route for route in routes if route.source in (source, None))
    target = _choose(model, "to", target, {route.target for route in routes})
    route = next(route for route in routes if route.target in (target, None))
    return Route(source, target, route.prefix)


def describe_languages(codes: Iterable[str | None]) -> str:
    return ", ".join(f"{code} ({language_name(code)})" for code in sorted(filter(None, set(codes))))


def _choose(model: str, side: str, asked: str | None, known: set[str | None]) -> str | None:
    if asked is None:
        if len(known) > 1 and None not in known:
            raise LanguageError(
                f"Say which language to translate {side}, with --{side}. "
                f"{model} has {describe_languages(known)}."
            )
        return None if None in known else next(iter(known))
    if asked in known:
        return asked
    try:
        code = language_code(asked)
    except LanguageError:
        if None in known:
            raise
        code = None
    if code not in known and None not in known:
        raise LanguageError(f"{model} can't translate {side} {asked!r}. It has {describe_languages(known)}.")
    return code
