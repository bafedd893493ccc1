"""The devices by name, and which of a bundle's graphs each one takes."""

import re
from dataclasses import dataclass

from seqedge.runtime.bundle.manifest import AnyManifest
from seqedge.runtime.errors import UsageError

PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
    "webgpu": "WebGpuExecutionProvider",
}
GPU_PROVIDERS = "cuda", "tensorrt", "webgpu"
OLDEST_FOR_GPUS = "1.32"  # of ONNX Runtime: the release that the GPU graphs and their memory are made for
# Whose graphs each provider can run, the best first.
_GRAPHS = {
    "cpu": ("cpu", "tensorrt", "cuda", "webgpu"),
    "cuda": ("cuda", "tensorrt"),
    "tensorrt": ("tensorrt",),
    "webgpu": ("webgpu",),
}


@dataclass(frozen=True)
class Device:
    provider: str = "cpu"
    index: int = 0

    def __str__(self) -> str:
        return f"{self.provider}:{self.index}" if self.index else self.provider

    @property
    def memory(self) -> str:
        """ONNX Runtime's name for where its tensors are."""
        return "cuda" if self.provider == "tensorrt" else self.provider


CPU, CUDA, TENSORRT, WEBGPU = map(Device, PROVIDERS)


def parse_device(name: str) -> Device | None:
    """None stands for auto."""
    match = re.fullmatch(r"auto|(cpu|cuda|tensorrt|webgpu)(?::([0-9]{1,4}))?", str(name).strip().lower())
    if not match:
        raise UsageError(
            f"Unknown device {name!r}. Use auto, cpu, cuda, tensorrt or webgpu. A second GPU is cuda:1."
        )
    if match[1] == "cpu":
        return CPU
    return Device(match[1], int(match[2] or 0)) if match[1] else None


def graphs_for(manifest: AnyManifest, device: Device) -> str | None:
    """The key in `manifest.graphs` of those that the device can run."""
    if manifest.spec.kind == "traced" and manifest.precision == "float32":
        return "cpu"  # these have no cache in place, and so one form for all
    return next((name for name in _GRAPHS[device.provider] if name in manifest.graphs), None)
