"""Models from the user's cache: chosen by pair, loaded when needed, and dropped past a budget."""

from collections.abc import Iterable

from seqedge.exporters.zoo.table import listed_as
from seqedge.models.cache import CachedModel, cached_models
from seqedge.models.loading import LoadOptions
from seqedge.runtime.bundle.manifest import Manifest
from seqedge.runtime.cache_folder import cache_folder
from seqedge.runtime.engine.caller import Caller
from seqedge.runtime.languages.codes import ENGLISH, language_code
from seqedge.runtime.languages.variants import code_of_name, everyday_code
from seqedge.runtime.models.direction import Direction
from seqedge.server.models.pairs import Pairs, ServedModels
from seqedge.translation.models import ChosenModels


class CachedModels(ServedModels):
    def __init__(self, options: LoadOptions, budget: int, downloads: Iterable[str] = ()) -> None:
        """`budget` is in bytes. A model is downloaded only between English and the languages `downloads`."""
        codes = frozenset(everyday_code(language_code(name)) for name in downloads)
        self._downloads = codes | {ENGLISH} if codes else codes
        self._listing: tuple[int | None, Pairs] = (-1, Pairs())
        self._models = ChosenModels(options, budget, self._may_download)

    def pairs(self) -> Pairs:
        """Read again when a model enters or leaves the cache."""
        folder = cache_folder()
        stamp = folder.stat().st_mtime_ns if folder.is_dir() else None
        if stamp != self._listing[0]:
            cached = [pairs for model in cached_models() for pairs in _pairs_of(model)]
            allowed = Pairs(dict.fromkeys(self._downloads, self._downloads))
            self._listing = stamp, Pairs.joined([*cached, allowed])
        return self._listing[1]

    def loaded_bytes(self) -> int:
        return self._models.loaded_bytes()

    def directions(self, source: str | None, target: str | None, caller: Caller) -> list[Direction]:
        assert source and target
        self.pairs().require(source, target)
        return self._models.directions(source, target, caller)

    def _may_download(self, pair: tuple[str, str]) -> bool:
        return self._downloads.issuperset(map(code_of_name, pair))


def _pairs_of(model: CachedModel) -> list[Pairs]:
    """Those for which it can be chosen. The zoo knows the sources of a model that doesn't name them."""
    if not isinstance(model.manifest, Manifest):
        return []
    own = Pairs.of(model.manifest)
    listed = [Pairs({row.source: frozenset([code_of_name(row.target)])}) for row in listed_as(model.name)]
    return [Pairs(variants=own.variants) if model.is_from_the_zoo else own, *listed]
