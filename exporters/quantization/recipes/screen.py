"""The tensors of a screened output layer: an int8 head of likely tokens, and a low-rank tail of the rest.

The tail only has to name the tokens that are worth an exact score. `graphs/tables.py` lists the tensors.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from seqedge.exporters.graphs.cpu.candidates import GROUP
from seqedge.exporters.quantization.recipes import cpu
from seqedge.exporters.quantization.recipes.rounding import int8_scales
from seqedge.runtime.bundle.tensors import Floats, Ids

_TOKENS_AT_ONCE = 8192  # so that a large table is never copied whole
_CONTENDERS = 64  # at each step, this many of the best tokens count as likely
_LAST_TOKENS = 256  # always in the head: special tokens come last, such as T5's sentinels
_DAMPING = 0.02  # of the mean variance, for the directions that calibration never took
_HEADROOM = 1.5  # over the largest projection that calibration saw
_BIAS_RANGE = 40.0  # nats on either side of the median; a token that is further down is as good as banned


@dataclass(frozen=True)
class OutputLayer:
    table: Floats  # [vocabulary, width]
    bias: Floats  # [vocabulary]
    # Given states and a count: so many of each state's best tokens, their logits, and its log-normalizer.
    best: Callable[[Floats, int], tuple[Ids, Floats, Floats]]

    def rows(self, tokens: Ids) -> Iterator[Floats]:
        """Their rows of the table, some at a time."""
        for start in range(0, len(tokens), _TOKENS_AT_ONCE):
            yield self.table[tokens[start : start + _TOKENS_AT_ONCE]]

    def times(self, tokens: Ids, matrix: Floats) -> Floats:
        """Their rows of the table, multiplied by a matrix [width, any]."""
        return np.concatenate([rows @ matrix for rows in self.rows(tokens)])


def likeliest_first(layer: OutputLayer, states: Floats) -> Ids:
    """The tokens by how often they are among the best, which also keeps the tail free of false alarms.

    A few thousand states meet only some tokens. Vocabularies are sorted by frequency, so the id decides too.
    """
    counts = 1.0 + np.bincount(layer.best(states, _CONTENDERS)[0].ravel(), minlength=len(layer.table))
    counts[-_LAST_TOKENS:] = np.inf
    return np.argsort(-counts / (np.arange(len(counts)) + 10), kind="stable")


class Split:
    """A head, and the tail's principal directions, from which a screen of any rank is cut."""

    def __init__(self, layer: OutputLayer, states: Floats, order: Ids, head: int) -> None:
        """`states` are the layer's inputs. The head grows until the tail is a whole number of groups."""
        head += (len(order) - head) % GROUP
        self._layer, self.head, self.tail = layer, np.sort(order[:head]), np.sort(order[head:])
        moment = states.T @ states / np.float32(len(states))
        self._head = cpu.with_fixed_scale(
            cpu.table(layer.table[self.head], moment, residual=False),
            np.abs(states).max(axis=0),
            layer.bias[self.head] if layer.bias.any() else None,
        )
        self._head["columns"] = self._head.pop("int8").T
        self._mean, gram = states.mean(axis=0), sum(rows.T @ rows for rows in layer.rows(self.tail))
        covariance = np.cov(states, rowvar=False)
        covariance += np.eye(len(covariance)) * (_DAMPING * covariance.diagonal().mean() + 1e-20)
        # With the states whitened, the rows' first singular vectors give the logits' least squared error.
        root = np.linalg.cholesky(covariance)
        directions = np.linalg.eigh(root.T @ gram @ root)[1][:, ::-1]
        self._encode = np.linalg.solve(root.T, directions).astype(np.float32)  # [width, direction]
        self._decode = (root @ directions).astype(np.float32)
        self._peaks = np.abs((states - self._mean) @ self._encode).max(axis=0) + np.float32(1e-6)
        self._usual_logits = layer.times(self.tail, self._mean) + layer.bias[self.tail]

    def tensors(self, rank: int) -> cpu.Parts:
        """All but the table itself. The last of the `rank` codes is a constant, which carries the bias."""
        middle = np.median(self._usual_logits)
        bias = (self._usual_logits - middle).clip(-_BIAS_RANGE, _BIAS_RANGE)
        weights = self._layer.times(self.tail, self._decode[:, :rank])
        # The weights have one scale, as the scores stay integers. So a weak direction takes only a part of
        # the codes' range, which shares the loss of precision evenly between codes and weights.
        peaks = self._peaks[: rank - 1] * np.float32(_HEADROOM)
        strengths = peaks * np.maximum(weights.max(axis=0), -weights.min(axis=0))[:-1] + np.float32(1e-20)
        steps = peaks / (127 * np.sqrt(strengths / strengths.max()))
        weights[:, :-1] *= steps
        weights[:, -1] = bias / 127
        step = max(int8_scales(part).max() for part in np.array_split(weights, len(weights) // GROUP))
        weights /= step
        parts: dict[str, cpu.Parts] = {
            "head": self._head | {"tokens": self.head},
            "projection": self._projection(self._encode[:, : rank - 1].T / steps[:, None]),
            "tail": {
                "columns": np.rint(weights, out=weights).astype(np.int8).T,
                "tokens": self.tail,
                "step": np.array([step], np.float32),
                "shift": np.array([middle], np.float32),
            },
        }
        return {f"{name}.{kind}": tensor for name, part in parts.items() for kind, tensor in part.items()}

    def _projection(self, weights: Floats) -> cpu.Parts:
        """It reads the head's input codes. Its offsets take away the mean state, and add the constant."""
        smoothing, step = self._head["smoothing"], self._head["input_scale"][0]
        scales = int8_scales(np.asarray(weights / smoothing, np.float32))
        codes = np.rint(weights / smoothing / scales[:, None])
        offsets = np.rint(-codes @ (self._mean * smoothing / step))
        return {
            "columns": np.pad(codes.T, ((0, 0), (0, 1))).astype(np.int8),
            "scales": np.append(scales, 1 / step).astype(np.float32),
            "offsets": np.append(offsets, 127).astype(np.int32),
        }
