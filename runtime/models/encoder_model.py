"""The bundle of an encoder alone, loaded."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from typing import TypeVar

import onnxruntime as ort

from seqedge.runtime.bundle.folder import EncoderBundle
from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.devices.choice import choose_device
from seqedge.runtime.devices.cores import usable_cores
from seqedge.runtime.devices.device import CPU, graphs_for
from seqedge.runtime.devices.graph_files import open_graph_file
from seqedge.runtime.devices.sessions import loading
from seqedge.runtime.engine.assembly import encoder_engine
from seqedge.runtime.engine.encoder_only import EncoderInput, EncoderJob
from seqedge.runtime.errors import BundleError
from seqedge.runtime.options import Resources
from seqedge.runtime.tasks.windows import TextReader
from seqedge.runtime.tokenization import open_tokenizer
from seqedge.runtime.tokenization.tokenizer_json import PipelineTokenizer

T = TypeVar("T")

_GPU_TOKENS = 8192


class EncoderModel:
    """The tokenizer and the engine of an encoder-only model. Any number of threads may use it at once."""

    def __init__(self, bundle: EncoderBundle, resources: Resources | None = None) -> None:
        resources = resources or Resources()
        self.bundle, self.manifest = bundle, bundle.manifest
        self.device = choose_device(self.manifest, resources.device)
        if self.device == CPU:
            self.engine = encoder_engine(self._open, usable_cores(resources.threads), resources.batch_size)
        else:
            self.engine = encoder_engine(self._open, 1, resources.batch_size, _GPU_TOKENS)

    @cached_property
    def reader(self) -> TextReader:
        tokenizer, settings = open_tokenizer(self.bundle), self.manifest.tokenizer
        if settings is None or not isinstance(tokenizer, PipelineTokenizer):
            raise BundleError(f"{self.manifest.origin.name} needs a tokenizer that has a tokenizer.json.")
        return TextReader(tokenizer, settings.trained_length)

    def read(
        self, inputs: Sequence[Sequence[EncoderInput]], output: str, finish: Callable[[Floats], T]
    ) -> list[list[T]]:
        """Each input has any number of readings, and gets what `finish` makes of each one's rows."""
        results = iter(self.engine.run(EncoderJob([item for own in inputs for item in own], output, finish)))
        return [list(islice(results, len(own))) for own in inputs]

    def _open(self, threads: int) -> ort.InferenceSession:
        with loading(self.bundle):
            files = self.manifest.graphs[str(graphs_for(self.manifest, self.device))]
            return open_graph_file(self.bundle, files.encoder, threads, self.device)
