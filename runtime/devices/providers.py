"""Sessions on a GPU, and what their failures mean."""

import re
from collections.abc import Mapping
from pathlib import Path

import onnxruntime as ort

from seqedge.runtime.devices.device import PROVIDERS, Device
from seqedge.runtime.errors import DeviceError

_OUT_OF_MEMORY = re.compile(
    "out of memory|OutOfMemory|Failed to allocate memory|_ALLOC_FAILED|smaller than requested bytes"
)


def open_on_gpu(
    graph: Path, options: ort.SessionOptions, device: Device, settings: Mapping[str, str] | None = None
) -> ort.InferenceSession:
    """`settings` are for the device's own provider. CUDA stands behind TensorRT, for what it refuses."""
    ort.set_default_logger_severity(3)  # or each session warns that CUDA is no plug-in
    common = {"device_id": str(device.index)}
    # TF32 keeps ten bits of a float32. An arena that doubles would take memory that the caches need.
    cuda = common | {"use_tf32": "0", "arena_extend_strategy": "kSameAsRequested"}
    providers = {PROVIDERS[device.provider]: common} | {PROVIDERS["cuda"]: cuda}
    providers[PROVIDERS[device.provider]].update(settings or {})
    session = ort.InferenceSession(graph, options, providers=list(providers.items()), enable_fallback=False)
    # A provider that fails to load raises nothing, and leaves its work to the CPU.
    if missing := [name for name in providers if name not in session.get_providers()]:
        raise DeviceError(
            f"ONNX Runtime's {missing[0]} didn't load. `seqedge doctor` checks the installation."
        )
    return session


def is_out_of_memory(error: BaseException) -> bool:
    return bool(_OUT_OF_MEMORY.search(str(error))) or bool(
        error.__cause__ and is_out_of_memory(error.__cause__)
    )
