"""Weights to integers. Matrices are [outputs, inputs], and `moment` is the mean of x xᵀ over their inputs."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from seqedge.runtime.bundle.tensors import Floats

Codes = NDArray[np.int8]

# Without VNNI, x86 adds the matmuls of inputs 2i and 2i + 1 in 16 bits, and saturates. With activations up
# to 255 that can't happen while the two weights sum to 128 at most, which costs far less than a whole bit.
PAIR_LIMIT = 128

_CHUNK = 64
_TINY = np.float32(1e-20)


def smoothing_factors(weights: Floats, moment: Floats) -> Floats:
    """Factors for the inputs that share each channel's range evenly between activations and weights."""
    activations = np.sqrt(moment.diagonal())
    activations = activations + 0.05 * activations.mean() + _TINY
    by_row = 1 / (np.einsum("oi,oi->o", weights, weights) + _TINY)  # each row gets a scale of its own
    columns = np.sqrt(np.einsum("oi,oi,o->i", weights, weights, by_row))
    factors = np.sqrt((columns + 0.01 * columns.mean() + _TINY) / activations)
    return np.asarray(factors / np.median(factors), np.float32)


def int8_scales(weights: Floats) -> Floats:
    """For each output, the finest step at which every weight and every pair's sum fits."""
    pairs = weights[:, 0:-1:2] + weights[:, 1::2]
    peaks = np.maximum(np.abs(weights).max(axis=1), np.abs(pairs).max(axis=1, initial=0))
    return np.asarray(np.maximum(peaks, _TINY) / (PAIR_LIMIT - 1), np.float32)


def round_int8(weights: Floats, moment: Floats) -> tuple[Codes, Floats]:
    """Codes [inputs, outputs] and scales [outputs]."""
    scales = int8_scales(weights)
    codes = np.empty(weights.T.shape, np.int8)
    code: Floats = np.zeros(0, np.float32)

    def choose(index: int, wanted: Floats) -> Floats:
        nonlocal code
        before, code = code, np.rint(wanted).clip(-127, 127)
        # Few sums of a pair reach the limit, and this loop is most of the time that rounding takes.
        if index % 2 and np.abs(before + code).max() > PAIR_LIMIT:
            code = code.clip(-PAIR_LIMIT - before, PAIR_LIMIT - before)
        codes[index] = code
        return code

    _compensate(np.ascontiguousarray(weights.T / scales), moment, choose)
    return codes, scales


def round_int4(weights: Floats, moment: Floats, block: int, signed: bool = True) -> tuple[Codes, Floats]:
    """Codes [outputs, inputs] from -8 to 7, and scales [outputs, blocks], positive unless `signed`."""
    scales = _block_scales(weights.reshape(len(weights), -1, block), signed)
    by_block = np.ascontiguousarray(scales.T)
    codes = np.empty(weights.T.shape, np.int8)

    def choose(index: int, wanted: Floats) -> Floats:
        codes[index] = np.clip(np.rint(wanted / by_block[index // block]), -8, 7)
        return np.asarray(codes[index] * by_block[index // block])

    _compensate(np.ascontiguousarray(weights.T), moment, choose)
    return codes.T, scales


def _block_scales(blocks: Floats, signed: bool) -> Floats:
    """The sign puts the largest weight on the side with eight steps, and a search finds how much to clip."""
    peaks = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=-1, keepdims=True), -1)
    peaks = np.where(peaks == 0, _TINY, peaks)
    peaks = peaks if signed else -np.abs(peaks)
    best, least = np.empty_like(peaks), np.full_like(peaks, np.inf)
    for steps in (7.0, 7.5, 8.0, 8.5, 9.0):
        scales = peaks / -steps
        error = np.square(blocks - np.clip(np.rint(blocks / scales), -8, 7) * scales).sum(-1, keepdims=True)
        best, least = np.where(error < least, scales, best), np.minimum(error, least)
    return best[..., 0]


@threadpool_limits.wrap(1, "blas")  # type: ignore[untyped-decorator]  # more threads sum in another order
def _compensate(columns: Floats, moment: Floats, choose: Callable[[int, Floats], Floats]) -> None:
    """Rounds input by input, each making up for the errors of those before it as far as they correlate.

    This is GPTQ, in the form that needs one factorization and no inverse. `columns` is [inputs, outputs].
    """
    # A few thousand tokens overstate correlations, so the diagonal is strengthened.
    diagonal = moment.diagonal().astype(np.float64)
    damped = moment.astype(np.float64)
    np.fill_diagonal(damped, 1.1 * diagonal + 0.01 * diagonal.mean() + _TINY)
    factor = np.linalg.cholesky(damped[::-1, ::-1])[::-1, ::-1]
    factor /= factor.diagonal().copy()
    feedback = np.ascontiguousarray(factor.T, np.float32)  # [input, earlier input]
    errors = np.empty_like(columns)
    for start in range(0, len(columns), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        for index, wanted in enumerate(columns[chunk] + feedback[chunk, :start] @ errors[:start], start):
            wanted += feedback[index, start:index] @ errors[start:index]
            errors[index] = columns[index] - choose(index, wanted)
