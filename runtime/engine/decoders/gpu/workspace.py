"""A bundle's GPU graphs on one device, with the caches that outlive a job."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqedge.runtime.bundle.folder import Bundle
from seqedge.runtime.bundle.manifest import GraphFiles
from seqedge.runtime.devices.device import Device
from seqedge.runtime.devices.graph_files import open_graph_file
from seqedge.runtime.devices.memory import DeviceMemory, Sizes
from seqedge.runtime.devices.recording import GATE
from seqedge.runtime.devices.sessions import loading
from seqedge.runtime.devices.tensorrt import TensorRtEngines
from seqedge.runtime.engine.decoders.gpu.binding import BoundStep
from seqedge.runtime.engine.decoders.gpu.caches import Cache, Caches
from seqedge.runtime.engine.decoders.gpu.shapes import Shapes

_NO_PLACES = np.zeros(0, np.int64)


class Workspace:
    """The sessions and buffers on one device. Only one thread may use them, as CUDA's recordings demand.

    That thread holds `GATE.using()` whenever it touches the device, except that `launch` takes it itself.
    """

    def __init__(self, bundle: Bundle, files: GraphFiles, threads: int, device: Device) -> None:
        with GATE.using(), loading(bundle):
            self._encoder = open_graph_file(bundle, files.encoder, threads, device)
            self._decoder = open_graph_file(bundle, files.decoder, threads, device, replayed=True)
            self.memory = DeviceMemory(device)
        self._replay_ids = itertools.count(1)
        self._caches: list[Caches] = []
        by_name = {tensor.name: tensor for tensor in self._encoder.get_outputs()}
        in_order = [by_name[tensor.name] for tensor in self._decoder.get_inputs() if tensor.name in by_name]
        self._encoded = Cache(self.memory, in_order)
        self._running: BoundStep | None = None

    def borrow_caches(self) -> Caches:
        """The largest that are free. The borrower gives them back by clearing `in_use`."""
        if all(caches.in_use for caches in self._caches):
            self._caches.append(Caches(self.memory, self._decoder))
        caches = max((caches for caches in self._caches if not caches.in_use), key=lambda caches: caches.size)
        caches.in_use = True
        return caches

    def encode(self, shapes: Shapes, sizes: Sizes, feeds: Mapping[str, NDArray[Any]]) -> Cache:
        """The sentences' cross caches, which the next call overwrites."""
        session = self._encoder
        if isinstance(session, TensorRtEngines):
            session = session.session_for(shapes.encoder_ranges(sizes))
        self._encoded.arrange(sizes, _NO_PLACES, _NO_PLACES)
        self.memory.run(session, sizes, self._encoded.addresses(), feeds)
        return self._encoded

    def bind(self, shapes: Shapes, sizes: Sizes, addresses: Mapping[str, int]) -> BoundStep:
        session = self._decoder
        if isinstance(session, TensorRtEngines):
            session = session.session_for(shapes.decoder_ranges(sizes))
        return BoundStep(session, self.memory, sizes, addresses, next(self._replay_ids))

    def launch(self, step: BoundStep) -> None:
        """One step runs at a time, since the host can only wait for all that the device has been given."""
        with GATE.using():
            step.upload()
            if self._running:
                self.wait(self._running)
        with GATE.recording() if step.records_next else GATE.using():
            step.launch()
        self._running = step

    def wait(self, step: BoundStep) -> None:
        if self._running is step:
            self.memory.wait()
            self._running = None
