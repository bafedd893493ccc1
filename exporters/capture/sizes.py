"""Sizes as formulas of the batch and the two lengths, found from their values in a few recordings."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import sympy

Size: TypeAlias = Any  # an int, or an expression of SymPy in the three symbols

BATCH, SOURCE_LENGTH, TARGET_LENGTH = SYMBOLS = sympy.symbols("batch source_length target_length")

_LARGEST_BLOCK = 1024
_LARGEST_STRIDE = 16
_remembered = lru_cache(4096)


class Sizes(NamedTuple):
    batch: int
    source: int
    target: int


class Quotient(sympy.Function):  # type: ignore[misc]
    """Division that rounds down."""

    @classmethod
    def eval(cls, dividend: Size, divisor: Size) -> Size:
        return dividend // divisor if dividend.is_Integer else None


def plain(size: Size) -> Size:
    """In the one form in which equal sizes compare equal."""
    return size if isinstance(size, int) else _factored(size)


def symbols_of(size: Any) -> frozenset[Any]:
    return frozenset(size.free_symbols) if isinstance(size, sympy.Expr) else frozenset()


def value_at(size: Any, sizes: Sizes) -> Any:
    return _substituted(size, sizes) if isinstance(size, sympy.Expr) else size


@_remembered
def divided(size: Size, factor: Size) -> "Size | None":
    """None unless the division leaves no remainder at any sizes."""
    quotient = sympy.cancel(sympy.sympify(size) / factor)
    return plain(quotient) if quotient.as_numer_denom()[1] == 1 else None


@_remembered
def fitted(values: tuple[int, ...], samples: tuple[Sizes, ...]) -> "Size | None":
    """The simplest formula with whole coefficients that gives each value at its sample's sizes."""
    if len(set(values)) == 1:
        return values[0]
    for terms in _candidates():
        columns = np.array([[1, *(_term_at(term, sizes) for term in terms)] for sizes in samples], float)
        weights = np.rint(np.linalg.lstsq(columns, np.array(values, float))[0])
        if np.array_equal(columns @ weights, values):
            formulas = [1, *(_term(term, SYMBOLS, Quotient) for term in terms)]
            return plain(sum(int(weight) * x for weight, x in zip(weights, formulas, strict=True)))
    return None


class _Term(NamedTuple):
    """A product of powers of the three sizes, and of (source length + shift) // block."""

    batch: int = 0
    source: int = 0
    target: int = 0
    blocks: int = 0
    shift: int = 0
    block: int = 1


def _candidates() -> Iterator[Sequence[_Term]]:
    lengths = (0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2)
    products = [_Term(batch, *powers) for batch in (0, 1) for powers in lengths][1:]
    for count in (1, 2, 3):
        yield from combinations(products, count)
    # An encoder may shorten its source by a stride, or pad it to whole blocks.
    for block in range(2, _LARGEST_BLOCK + 1):
        for shift in reversed(range(block)) if block <= _LARGEST_STRIDE else (block - 1, 0):
            blocks = _Term(blocks=1, shift=shift, block=block)
            yield blocks, _Term(source=1)
            yield blocks._replace(batch=1), _Term(batch=1)
            yield blocks._replace(blocks=2), blocks


def _term(term: _Term, sizes: Sequence[Size], divide: Any) -> Size:
    batch, source, target = sizes
    blocks = divide(source + term.shift, term.block) ** term.blocks
    return batch**term.batch * source**term.source * target**term.target * blocks


def _term_at(term: _Term, sizes: Sizes) -> int:
    return int(_term(term, sizes, int.__floordiv__))


@_remembered
def _factored(size: Size) -> Size:
    size = sympy.factor(size)
    return int(size) if size.is_Integer else size


@_remembered
def _substituted(size: Size, sizes: Sizes) -> int:
    return int(size.xreplace(dict(zip(SYMBOLS, map(sympy.Integer, sizes), strict=True))))
