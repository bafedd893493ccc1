"""The few shapes that a GPU is given, and the ranges that TensorRT builds its engines for.

Sizes go by the names that the graphs give their axes.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.spec import ModelSpec
from seqedge.runtime.engine.limits import Limits

Sizes = Mapping[str, int]
Ranges = Mapping[str, tuple[int, int]]  # the least and the most of each size

_ROWS = 256
_CACHE_POSITIONS = 32768
_FIRST_TARGET_CAPACITY = 256  # at most: summaries and transcripts are far shorter than their sources
_SHORT_SOURCE = 256
_ENCODER_TOKENS = 8192


def bucket(size: int, least: int, factor: int = 2) -> int:
    while least < size:
        least *= factor
    return least


@dataclass(frozen=True)
class Shapes:
    spec: ModelSpec
    beam: int
    sentences: int  # the most in a batch

    @property
    def longest_source(self) -> int:
        return self.spec.encoder_spec.longest_sequence

    def source_capacity(self, length: int) -> int:
        """Recordings and pictures fill all positions."""
        return self.longest_source if self.spec.frontend else min(bucket(length, 16), self.longest_source)

    def target_capacity(self, steps: int) -> int:
        """In wide strides, as TensorRT needs an engine for each."""
        return min(bucket(steps, 64, 4), self.spec.longest_output)

    def first_target_capacity(self, source_length: int) -> int:
        return self.target_capacity(min(source_length * 3 // 2 + 8, _FIRST_TARGET_CAPACITY))

    def encoded_together(self, source_capacity: int) -> int:
        return max(1, _ENCODER_TOKENS // self._source_class(source_capacity))

    def step(
        self, sentences: int, source_capacity: int, target_capacity: int, count: int, asked: int
    ) -> Sizes:
        sentences = bucket(sentences, 1)
        count, asked = min(bucket(count, 16), self.spec.decoder.vocabulary), bucket(asked, 1, 4)
        return {
            "sentences": sentences,
            "beam": self.beam,
            "rows": sentences * self.beam,
            tensors.SOURCE_CAPACITY: source_capacity,
            "target_entries": self.beam * target_capacity,
            "count": count,
            "asked_count": asked,
            "candidate_count": count + asked,
        }

    def encoder_ranges(self, sizes: Sizes) -> Ranges:
        """One range for all lengths would have TensorRT set memory aside for many very long sentences."""
        capacity = sizes[tensors.SOURCE_CAPACITY]
        return {
            "sentences": (1, self.encoded_together(capacity)),
            tensors.SOURCE_CAPACITY: (1, self._source_class(capacity)),
        }

    def decoder_ranges(self, sizes: Sizes) -> Ranges:
        """An engine has one size of cache, as its in-place update needs, and one number of best tokens."""
        return {
            "sentences": (1, bucket(max(self.sentences, _ROWS // self.beam), 1)),
            tensors.SOURCE_CAPACITY: (1, self.longest_source),
            "asked_count": (1, bucket(sizes["asked_count"], 4096, 4)),
            **{name: (sizes[name], sizes[name]) for name in ("beam", "target_entries", "count")},
        }

    def _source_class(self, capacity: int) -> int:
        return min(_SHORT_SOURCE, self.longest_source) if capacity <= _SHORT_SOURCE else self.longest_source


def any_ranges(sizes: Sizes) -> Ranges:
    """For a graph whose axes mean nothing to us. A traced cache may start empty."""
    return {name: (min(size, 1), bucket(size, 64, 4)) for name, size in sizes.items()}


def gpu_limits(beam: int, batch_size: int | None) -> Limits:
    # A batch is padded to a power of two anyway.
    return Limits.of(beam, batch_size or bucket(_ROWS // beam + 1, 1) // 2 or 1, _ROWS, _CACHE_POSITIONS)
