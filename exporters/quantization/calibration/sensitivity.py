"""Which products of an int4 bundle keep eight bits."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable

from seqedge.exporters.bundle.weights import Directory, WeightFile
from seqedge.exporters.quantization.calibration.trials import Trial
from seqedge.runtime.bundle.spec import BuiltSpec, ModelSpec
from seqedge.runtime.progress import progress_bar

ALTERNATIVE = "as_int4/"  # marks the four-bit form of a product whose eight-bit form is in the same file

_BITS_PER_WEIGHT = 5.3  # over all products, scales included
_DEPTHS = 3


def with_int4(both: Directory, products: Collection[str]) -> dict[str, str]:
    """Maps each tensor of a bundle that has these products in four bits to its name in `both`."""
    names = {}
    for name in both:
        plain = name.removeprefix(ALTERNATIVE)
        product, _, part = plain.rpartition(".")
        if (name != plain) == (product in products and part != "bias"):
            names[plain] = name
    return names


def choose_int4_products(spec: BuiltSpec, both: WeightFile, trial: Trial) -> set[str]:
    """Tries each group of products in four bits alone, and spares those that lose most for a byte saved."""
    directory = both.directory
    sizes = {
        name.removeprefix(ALTERNATIVE).removesuffix(".int4"): math.prod(stored.shape) * 2
        for name, stored in directory.items()
        if name.endswith(".int4")
    }

    def size(products: Collection[str]) -> int:
        return sum(directory[name].size for name in with_int4(directory, products).values())

    def divergence(products: Collection[str]) -> float:
        chosen = {plain: directory[name] for plain, name in with_int4(directory, products).items()}
        return trial.divergence(WeightFile(both.folder, chosen))

    groups, floor, harm = _groups(spec, sizes), divergence(()), []
    with progress_bar("Measuring layers", len(groups), "groups") as advance:
        for group in groups:
            harm.append((divergence(group) - floor) / sum(sizes[name] for name in group))
            advance(1)
    budget = size(()) - sum(sizes.values()) * (8 - _BITS_PER_WEIGHT) / 8
    products = set(sizes)
    for _, group in sorted(zip(harm, groups, strict=True), reverse=True):
        if size(products.difference(group)) <= budget:
            products.difference_update(group)
    return products


def _groups(spec: BuiltSpec, products: Iterable[str]) -> list[list[str]]:
    """Like products of neighbouring layers, so that a deep model takes no more trials than a shallow one."""
    groups = defaultdict(list)
    for name in products:
        side, layer, *kind = name.split(".")
        layers = (spec.decoder if side == "decoder" and isinstance(spec, ModelSpec) else spec.encoder).layers
        groups[side, int(layer) * _DEPTHS // layers if kind else layer, *kind].append(name)
    return list(groups.values())
