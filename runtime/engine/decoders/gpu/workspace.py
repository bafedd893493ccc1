"""A bundle's GPU graphs on one device, with the caches and the recorded steps that outlive a job."""

import itertools
import math
from collections.abc import Sequence

import onnxruntime as ort

from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.folder import Bundle
from seqedge.runtime.bundle.manifest import GraphFiles
from seqedge.runtime.devices.device import Device
from seqedge.runtime.devices.graph_files import open_graph_file
from seqedge.runtime.devices.sessions import loading
from seqedge.runtime.devices.tensorrt import TensorRtEngines
from seqedge.runtime.engine.decoders.gpu.binding import BoundGraph, form_of, zeros
from seqedge.runtime.engine.decoders.gpu.shapes import Shapes, Sizes

_KEPT = "cross.", "past.", tensors.CACHE_INDIRECTION, tensors.NEXT_CACHE_INDIRECTION


class Workspace:
    """The sessions and buffers on one device. Only one thread may use them, as CUDA's recordings demand."""

    def __init__(self, bundle: Bundle, files: GraphFiles, threads: int, device: Device) -> None:
        with loading(bundle):
            self._encoder = open_graph_file(bundle, files.encoder, threads, device)
            self._decoder = open_graph_file(bundle, files.decoder, threads, device, replayed=True)
        self._device, self._replay_ids = device, itertools.count(1)
        self._buffers: dict[str, ort.OrtValue] = {}
        self._steps: dict[object, BoundGraph] = {}

    def reserve(self, sizes: Sizes) -> None:
        """Makes the caches large enough for a step of these sizes. One that had to grow is empty."""
        signature: Sequence[ort.NodeArg] = [*self._decoder.get_inputs(), *self._decoder.get_outputs()]
        for tensor in signature:
            if tensor.name.startswith(_KEPT) and not tensor.name.endswith(tensors.updated("")):
                shape, dtype = form_of(tensor, sizes)
                if tensor.name not in self._buffers or self._buffers[tensor.name].shape()[0] < math.prod(
                    shape
                ):
                    self._steps.clear()  # they point into the old buffer
                    self._buffers.pop(tensor.name, None)
                    self._buffers[tensor.name] = zeros(self._device, [math.prod(shape)], dtype)

    def encoding(self, shapes: Shapes, sizes: Sizes, first_sentence: int) -> BoundGraph:
        """The encoder writes straight into the cross caches."""
        session = self._encoder
        if isinstance(session, TensorRtEngines):
            session = session.session_for(shapes.encoder_ranges(sizes))
        return BoundGraph(session, self._device, sizes, self._buffers, first_sentence)

    def step(self, shapes: Shapes, sizes: Sizes) -> BoundGraph:
        key, session = tuple(sizes.values()), self._decoder
        if key not in self._steps:
            if isinstance(session, TensorRtEngines):
                session = session.session_for(shapes.decoder_ranges(sizes))
            self._steps[key] = BoundGraph(
                session, self._device, sizes, self._buffers, 0, next(self._replay_ids)
            )
        return self._steps[key]

    def adopt_indirection(self) -> None:
        """A copy within the device. The graph can't write it in place, as it reads other rows of it."""
        self._buffers[tensors.CACHE_INDIRECTION].update_inplace(self._buffers[tensors.NEXT_CACHE_INDIRECTION])
