"""The bundle of an encoder alone, loaded."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from seqedge.runtime.bundle import EncoderBundle
from seqedge.runtime.encoding import Reading, encode
from seqedge.runtime.errors import BundleError
from seqedge.runtime.scheduler import SourceQueue
from seqedge.runtime.sessions import open_session, session_options
from seqedge.runtime.tasks.windows import TextReader
from seqedge.runtime.tensors import Floats
from seqedge.runtime.tokenization import open_tokenizer
from seqedge.runtime.tokenization.pipeline import PipelineTokenizer


class EncoderModel:
    """Thread-safe."""

    def __init__(
        self,
        bundle: EncoderBundle,
        *,
        threads: int | None = None,
        batch_size: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.bundle, self.manifest, self._batch_size = bundle, bundle.manifest, batch_size
        self._session = open_session(bundle.folder / "encoder.onnx", session_options(threads or 1))

    @cached_property
    def reader(self) -> TextReader:
        tokenizer, settings = open_tokenizer(self.bundle), self.manifest.tokenizer
        if settings is None or not isinstance(tokenizer, PipelineTokenizer):
            raise BundleError(f"{self.manifest.origin.name} needs a tokenizer that has a tokenizer.json.")
        return TextReader(tokenizer, settings.trained_length)

    def read(
        self, readings: Sequence[Sequence[Reading]], output: str, finish: Callable[[Floats], Any] = np.copy
    ) -> list[list[Any]]:
        """Each input has any number of readings. `finish` reduces a reading's rows as soon as they come."""
        flat = [reading for own in readings for reading in own]
        results: dict[int, Any] = {}
        for group in encode(
            self._session, flat, SourceQueue([len(r.source) for r in flat]), output, self._batch_size
        ):
            results.update((i, finish(rows)) for i, rows in group)
        ordered = (results[i] for i in range(len(flat)))
        return [list(islice(ordered, len(own))) for own in readings]
