"""Tensors that stay on the device, at fixed addresses, and a graph's runs on them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import ArrayLike, DTypeLike, NDArray

from seqedge.runtime.bundle import tensors
from seqedge.runtime.devices.device import Device
from seqedge.runtime.engine.decoders.gpu.shapes import Sizes

_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
}


def form_of(tensor: ort.NodeArg, sizes: Sizes) -> tuple[list[int], DTypeLike]:
    return [sizes[axis] if isinstance(axis, str) else axis for axis in tensor.shape], _TYPES[tensor.type]


def zeros(device: Device, shape: list[int], dtype: DTypeLike) -> ort.OrtValue:
    """Not left uninitialized, as a NaN behind a mask would still spread through attention."""
    return ort.OrtValue.ortvalue_from_numpy(np.zeros(shape, dtype), device.memory, device.index)


class BoundGraph:
    """A graph with all its tensors bound. One that is in no shared buffer gets a buffer of its own."""

    def __init__(
        self,
        session: ort.InferenceSession,
        device: Device,
        sizes: Sizes,
        buffers: Mapping[str, ort.OrtValue],
        first_sentence: int = 0,
        replay_id: int | None = None,
    ) -> None:
        """A buffer is used from `first_sentence` on. CUDA records the runs of one `replay_id` just once."""
        self._session, self._binding, self._options = session, session.io_binding(), ort.RunOptions()
        if replay_id is not None:
            self._options.add_run_config_entry("gpu_graph_id", str(replay_id))
        self._own: dict[str, ort.OrtValue] = {}
        self._fed: dict[str, NDArray[Any]] = {}  # what each input holds on the device, to skip copies
        sides = (
            (self._binding.bind_input, session.get_inputs()),
            (self._binding.bind_output, session.get_outputs()),
        )
        for bind, signature in sides:
            for tensor in signature:
                shape, dtype = form_of(tensor, sizes)
                if (buffer := buffers.get(tensor.name.removesuffix(tensors.updated("")))) is not None:
                    skipped = first_sentence * math.prod(shape[1:]) * np.dtype(dtype).itemsize
                    address = buffer.data_ptr() + skipped
                else:
                    self._own[tensor.name] = zeros(device, shape, dtype)
                    if bind == self._binding.bind_input:
                        self._fed[tensor.name] = np.zeros(shape, dtype)
                    address = self._own[tensor.name].data_ptr()
                bind(tensor.name, device.memory, device.index, dtype, shape, address)

    def run(self, feeds: Mapping[str, ArrayLike]) -> None:
        for name, values in feeds.items():
            on_device, on_host = self._own[name], self._fed[name]
            if np.any(on_host != values):
                on_host[...] = values
                on_device.update_inplace(on_host)
        self._session.run_with_iobinding(self._binding, self._options)

    def fetch(self, name: str) -> NDArray[Any]:
        return np.asarray(self._own[name].numpy())
