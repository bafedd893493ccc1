"""The decoder's step, bound to tensors that stay on the device."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from seqedge.runtime.devices.memory import DeviceMemory, Sizes, form_of
from seqedge.runtime.devices.recording import HoldsGpu

_RUNS_BEFORE_RECORDING = 4  # a recording costs several runs, and many shapes pass quickly
_NOT_RECORDED = "-1"
_SYNCHRONIZED_EVERY = 64  # runs. Only a synchronized one gives back any pinned memory that kernels took.


class BoundStep(HoldsGpu):
    """The decoder with all its tensors at fixed addresses, so that CUDA can record its run and replay it."""

    def __init__(
        self,
        session: ort.InferenceSession,
        memory: DeviceMemory,
        sizes: Sizes,
        addresses: Mapping[str, int],
        replay_id: int,
    ) -> None:
        """A tensor that has none of the `addresses` gets a buffer of its own."""
        self._session, self._runs, self._provider = session, 0, memory.device.provider
        self._replay = _run_options(str(replay_id), synchronized=False)
        inputs, outputs = (
            {tensor.name: form_of(tensor, sizes) for tensor in side if tensor.name not in addresses}
            for side in (session.get_inputs(), session.get_outputs())
        )
        self.inputs: dict[str, NDArray[Any]] = {name: np.zeros(*form) for name, form in inputs.items()}
        self._uploaded: dict[str, bytes] = {}
        self._own = {name: memory.tensor(*form) for name, form in (inputs | outputs).items()}
        own_addresses = {name: tensor.data_ptr() for name, tensor in self._own.items()}
        self._bind = partial(memory.bind, session, sizes, {**addresses, **own_addresses})
        self._binding = self._bind()

    @property
    def records_next(self) -> bool:
        """Whether CUDA will record the next launch."""
        return self._provider == "cuda" and self._runs == _RUNS_BEFORE_RECORDING

    def upload(self) -> None:
        """Sends those of the `inputs` that have changed."""
        for name, values in self.inputs.items():
            if (content := values.tobytes()) != self._uploaded.get(name):
                self._own[name].update_inplace(values)
                self._uploaded[name] = content

    def launch(self) -> None:
        """Mostly returns while a GPU still works."""
        if self._provider == "cuda" and self._runs >= _RUNS_BEFORE_RECORDING:
            options = self._replay
        else:
            options = _run_options(_NOT_RECORDED, synchronized=self._runs % _SYNCHRONIZED_EVERY == 0)
        # WebGPU copies the input of a node that it leaves to the CPU only when that is bound.
        if self._provider == "webgpu":
            self._binding = self._bind()
        self._runs += 1
        self._session.run_with_iobinding(self._binding, options)

    def fetch(self, name: str) -> NDArray[Any]:
        return np.asarray(self._own[name].numpy())


def _run_options(replay_id: str, synchronized: bool) -> ort.RunOptions:
    options = ort.RunOptions()
    options.add_run_config_entry("gpu_graph_id", replay_id)
    options.add_run_config_entry("disable_synchronize_execution_providers", str(int(not synchronized)))
    return options
