"""The decoder for traced graphs on a GPU, where their state stays after a sentence's first step."""

import math
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.spec import TracedSpec
from seqedge.runtime.bundle.tensors import Ids
from seqedge.runtime.devices.graph_files import GpuSessions
from seqedge.runtime.devices.memory import Buffer
from seqedge.runtime.devices.recording import GATE, HoldsGpu
from seqedge.runtime.engine.decoders.traced import State, TracedDecoder, running
from seqedge.runtime.search.protocol import Feed


class GpuTracedDecoder(HoldsGpu, TracedDecoder):
    """Floats are on the device. Ids, masks and positions are small, and stay on the host."""

    def __init__(self, sessions: GpuSessions, spec: TracedSpec, beam: int) -> None:
        super().__init__(sessions, spec, beam)
        self._memory, self._doubles = sessions.memory, False

    def start_step(self, feed: Feed, count: int) -> None:
        with GATE.using():
            super().start_step(feed, count)

    def _for_each_beam(self, tensor: NDArray[Any]) -> Any:
        repeated = super()._for_each_beam(tensor)
        return self._memory.upload(repeated) if tensor.dtype == np.float32 and tensor.size else repeated

    def _step(self, state: State) -> State:
        session, memory = self._sessions.decoder, self._memory
        binding, names = session.io_binding(), [tensor.name for tensor in session.get_outputs()]
        for name in self._inputs:
            if isinstance(tensor := state[name], ort.OrtValue):
                binding.bind_input(
                    name, memory.kind, memory.index, np.float32, tensor.shape(), tensor.data_ptr()
                )
            else:
                binding.bind_cpu_input(name, np.ascontiguousarray(tensor))
        stays = {tensors.updated(name) for name, tensor in state.items() if isinstance(tensor, ort.OrtValue)}
        for name in names:
            binding.bind_output(name, *((memory.kind, memory.index) if name in stays else ()))
        with running():
            session.run_with_iobinding(binding, ort.RunOptions())
        return {
            name.removesuffix(tensors.updated("")): result if name in stays else result.numpy().copy()
            for name, result in zip(names, binding.get_outputs(), strict=True)
        }

    def _rows_of(self, state: State, rows: Ids) -> State:
        with GATE.using():
            return {name: self._taken(tensor, rows) for name, tensor in state.items()} if len(rows) else {}

    def _taken(self, tensor: Any, rows: Ids) -> Any:
        if not isinstance(tensor, ort.OrtValue):
            return tensor[rows]
        taken = self._memory.tensor([len(rows), *tensor.shape()[1:]], np.float32)
        self._copy(tensor, rows, taken, np.arange(len(rows)))
        return taken

    def _copy_rows(self, tensor: Any, parents: Ids, children: Ids) -> None:
        if not isinstance(tensor, ort.OrtValue):
            super()._copy_rows(tensor, parents, children)
        elif len(children):
            self._copy(tensor, parents, tensor, children)

    def _copy(self, source: ort.OrtValue, rows: Ids, destination: ort.OrtValue, new_rows: Ids) -> None:
        words = math.prod(source.shape()[1:])
        self._memory.copy(Buffer([source]), rows * words, Buffer([destination]), new_rows * words, words)
