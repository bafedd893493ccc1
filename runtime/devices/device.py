"""Which device runs a bundle, and which of the bundle's graphs it takes."""

import logging
import re
from dataclasses import dataclass

from seqedge.runtime.bundle.manifest import AnyManifest
from seqedge.runtime.errors import DeviceError, UsageError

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


def obstacle(device: Device) -> str | None:
    """Why a GPU doesn't run a small graph, with the remedy. None if it does."""
    if device == CPU:
        return None
    from seqedge.runtime.devices.availability import tried_obstacle

    return tried_obstacle(device)


def is_usable(device: Device) -> bool:
    """Asks the build first, as working out the cause would slow every start on a CPU."""
    import onnxruntime as ort

    return PROVIDERS[device.provider] in ort.get_available_providers() and not obstacle(device)


def require(device: Device) -> None:
    if cause := obstacle(device):
        raise DeviceError(f"Can't run on {device}: {cause}")


def graphs_for(manifest: AnyManifest, device: Device) -> str | None:
    """The key in `manifest.graphs` of those that the device can run."""
    if manifest.spec.kind == "traced" and manifest.precision == "float32":
        return "cpu"  # these have no cache in place, and so one form for all
    return next((name for name in _GRAPHS[device.provider] if name in manifest.graphs), None)


def choose_device(manifest: AnyManifest, name: str) -> Device:
    if (device := parse_device(name)) is None:
        return _best(manifest)
    require(device)
    if not graphs_for(manifest, device):
        raise DeviceError(
            f"This {manifest.precision} bundle is made for {' and '.join(manifest.graphs)}, not {device}. "
            f"Use the float32 bundle from `seqedge export`, or `seqedge quantize --device {device.provider}`."
        )
    return device


def _best(manifest: AnyManifest) -> Device:
    """TensorRT builds for minutes at first, so it is taken only for a bundle that is made for it alone."""
    wanted = [TENSORRT, CUDA] if set(manifest.graphs) == {"tensorrt"} else [CUDA]
    wanted = [device for device in wanted if graphs_for(manifest, device)]
    device = next(filter(is_usable, wanted), CPU)
    if "cpu" not in manifest.graphs and wanted and device != wanted[0]:
        logging.getLogger("seqedge").warning(
            "This bundle is made for %s, but runs on %s: %s", wanted[0], device, obstacle(wanted[0])
        )
    return device
