"""When an output of ours counts as PyTorch's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqedge.runtime.errors import CheckpointError

_TOLERANCE = 1e-3
_RELATIVE = 1e-4  # float32 itself is the limit where values are large
_MASKED = -1e4  # what people put in place of minus infinity must not widen the tolerance


class MismatchError(CheckpointError):
    def __init__(self, output: str, difference: str, advice: str = "") -> None:
        super().__init__(
            f"The export doesn't match PyTorch, so no bundle was written. The first output that differs is "
            f"{output}: {difference}. {advice}".strip()
        )


def difference(ours: NDArray[Any], theirs: NDArray[Any]) -> str | None:
    """None where they agree."""
    if ours.shape != theirs.shape:
        return f"it has shape {list(ours.shape)} in place of {list(theirs.shape)}"
    exact = theirs.dtype.kind != "f"
    ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
    scale = np.abs(theirs[np.isfinite(theirs) & (theirs > _MASKED)]).max(initial=0)
    tolerance = 0.0 if exact else max(_TOLERANCE, _RELATIVE * scale)
    apart = ~np.isclose(ours, theirs, rtol=0.0 if exact else _RELATIVE, atol=tolerance)
    return f"it is off by {np.abs(ours[apart] - theirs[apart]).max():.2g}" if apart.any() else None


def shapes_to_check(longest: int) -> list[tuple[int, int]]:
    """Batch sizes and lengths. The first has no size that an exporter could mistake for another's."""
    shapes = (3, 7), (1, 1), (2, 2), (5, 12), (1, 5), (2, 33), (1, longest)
    return list(dict.fromkeys((rows, min(length, longest)) for rows, length in shapes))
