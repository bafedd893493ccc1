"""Which languages a server translates between."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from seqedge.formats.source import language_tag
from seqedge.runtime.bundle.manifest import Manifest, Route
from seqedge.runtime.engine.caller import Caller
from seqedge.runtime.errors import LanguageError
from seqedge.runtime.languages.codes import ENGLISH, language_code, language_name
from seqedge.runtime.languages.routes import choose_route
from seqedge.runtime.languages.variants import code_of_name, everyday_code
from seqedge.runtime.models.direction import Direction
from seqedge.translation.options import is_auto

_VARIANTS = ("zh-Hant", "pt-BR")  # the ones that both APIs list apart from their language
_NORWEGIAN = {"no": "nb", "nb": "no"}


@dataclass(frozen=True)
class Pairs:
    targets: Mapping[str, frozenset[str]] = field(default_factory=dict)  # by source; all are plain codes
    variants: frozenset[str] = frozenset()  # tags for which a model writes another form than for the code

    @classmethod
    def of(cls, manifest: Manifest, source: str | None = None, target: str | None = None) -> Self:
        """`source` and `target` stand in where the model doesn't name its languages."""
        targets: dict[str, frozenset[str]] = {}
        if manifest.language_tokens:
            codes = frozenset(code_of_name(language.code) for language in manifest.language_tokens.languages)
            targets = dict.fromkeys(codes, codes)
        else:
            for route in manifest.routes:
                if (first := route.source or source) and (second := route.target or target):
                    known = targets.get(code_of_name(first), frozenset())
                    targets[code_of_name(first)] = known | {code_of_name(second)}
        some_source = next(iter(targets), None)
        return cls(targets, frozenset(tag for tag in _VARIANTS if _tells_apart(manifest, some_source, tag)))

    @classmethod
    def joined(cls, parts: Iterable["Pairs"]) -> Self:
        """All their pairs, and those that two of them make by meeting in English."""
        targets: dict[str, frozenset[str]] = {}
        variants: frozenset[str] = frozenset()
        for part in parts:
            variants |= part.variants
            for source, codes in part.targets.items():
                targets[source] = targets.get(source, frozenset()) | codes
        onward = targets.get(ENGLISH, frozenset())
        return cls(
            {
                source: (codes | onward if ENGLISH in codes else codes) - {source}
                for source, codes in targets.items()
            },
            variants,
        )

    @property
    def languages(self) -> frozenset[str]:
        return frozenset(self.targets).union(*self.targets.values())

    def has(self, source: str, target: str) -> bool:
        return code_of_name(target) in self.targets.get(code_of_name(source), ())

    def sources_of(self, target: str) -> list[str]:
        code = code_of_name(target)
        return [source for source, codes in self.targets.items() if code in codes]

    def require(self, source: str | None, target: str) -> None:
        """Without a source, any one will do."""
        if not (self.sources_of(target) if source is None else self.has(source, target)):
            start = f"from {language_name(code_of_name(source))} " if source else ""
            raise LanguageError(
                f"This server has no model {start}into {language_name(code_of_name(target))}."
            )

    def tag(self, name: str) -> str:
        """A client's name for a language as a BCP 47 tag, which is all of it that reaches a model."""
        code = everyday_code(language_code(name))
        if code in _NORWEGIAN and code not in self.languages:
            code = _NORWEGIAN[code]
        return language_tag(code, name) or code


class ServedModels(ABC):
    """The `Models` of a server, which settles both languages before it asks for a translation."""

    is_loaded = False

    @abstractmethod
    def pairs(self) -> Pairs: ...

    @abstractmethod
    def loaded_bytes(self) -> int:
        """The size on disk of the bundles that are loaded."""

    @abstractmethod
    def directions(self, source: str | None, target: str | None, caller: Caller) -> list[Direction]: ...

    def usual_source(self, target: str | None) -> str | None:
        return None

    def languages(self, source: str | None, target: str | None) -> tuple[str | None, str | None]:
        return None if is_auto(source) else source and code_of_name(source), target and code_of_name(target)


def bundle_bytes(manifest: Manifest) -> int:
    return sum(record.size for record in manifest.files.values())


def _tells_apart(manifest: Manifest, source: str | None, tag: str) -> bool:
    routes: list[Route] = []
    with suppress(LanguageError):
        routes = [choose_route(manifest, source, target) for target in (tag, code_of_name(tag))]
    return len(set(routes)) > 1
