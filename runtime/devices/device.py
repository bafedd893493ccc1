"""The devices by name, and which of a bundle's graphs each one takes."""

import re
from dataclasses import dataclass

from seqedge.runtime.bundle.manifest import AnyManifest
from seqedge.runtime.errors import UsageError

PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
}
GPU_PROVIDERS = "cuda", "tensorrt"
# Whose graphs each provider can run, the best first. TensorRT's are standard ONNX, so any provider can.
_GRAPHS = {"cpu": ("cpu", "cuda", "tensorrt"), "cuda": ("cuda", "tensorrt"), "tensorrt": ("tensorrt",)}


@dataclass(frozen=True)
class Device:
    provider: str = "cpu"
    index: int = 0

    def __str__(self) -> str:
        return f"{self.provider}:{self.index}" if self.index else self.provider

    @property
    def memory(self) -> str:
        """ONNX Runtime's name for where its tensors are."""
        return "cpu" if self.provider == "cpu" else "cuda"


CPU, CUDA, TENSORRT = map(Device, PROVIDERS)


def parse_device(name: str) -> Device | None:
    """None stands for auto."""
    match = re.fullmatch(r"auto|(cpu|cuda|tensorrt)(?::([0-9]{1,4}))?", str(name).strip().lower())
    if not match:
        raise UsageError(
            f"Unknown device {name!r}. Use auto, cpu, cuda or tensorrt, or a GPU's number as in cuda:1."
        )
    if match[1] == "cpu":
        return CPU
    return Device(match[1], int(match[2] or 0)) if match[1] else None


def graphs_for(manifest: AnyManifest, device: Device) -> str | None:
    """The key in `manifest.graphs` of those that the device can run."""
    if manifest.spec.kind == "traced" and manifest.precision == "float32":
        return "cpu"  # these have no cache in place, and so one form for all
    return next((name for name in _GRAPHS[device.provider] if name in manifest.graphs), None)
