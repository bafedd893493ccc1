"""Whether a device works, and which one runs a bundle."""

import logging

from seqedge.runtime.bundle.manifest import AnyManifest
from seqedge.runtime.devices.device import (
    CPU,
    CUDA,
    PROVIDERS,
    TENSORRT,
    WEBGPU,
    Device,
    graphs_for,
    parse_device,
)
from seqedge.runtime.devices.webgpu import find_adapters
from seqedge.runtime.errors import DeviceError


def obstacle(device: Device) -> str | None:
    """Why a GPU doesn't run a small graph, with the remedy. None if it does."""
    if device == CPU:
        return None
    from seqedge.runtime.devices.availability import tried_obstacle

    return tried_obstacle(device)


def is_usable(device: Device) -> bool:
    """Whether `auto` may take a GPU. The build is asked first, as finding a cause would slow every start."""
    import onnxruntime as ort

    is_built_in = device == WEBGPU or PROVIDERS[device.provider] in ort.get_available_providers()
    return is_built_in and not _obstacle_to_auto(device)


def _obstacle_to_auto(device: Device) -> str | None:
    if device == WEBGPU and find_adapters() and (adapter := find_adapters()[0]).is_software:
        return f"{adapter.name} is a software adapter, which is far slower. Install a GPU's driver."
    return obstacle(device)


def require(device: Device) -> None:
    if cause := obstacle(device):
        raise DeviceError(f"Can't run on {device}: {cause}")


def choose_device(manifest: AnyManifest, name: str) -> Device:
    if (device := parse_device(name)) is None:
        return _best(manifest)
    require(device)
    if not graphs_for(manifest, device):
        raise DeviceError(
            f"This {manifest.precision} bundle is made for {' and '.join(manifest.graphs)}, not {device}. "
            f"Make one with `seqedge quantize --device {device.provider}` from the float32 bundle."
        )
    if cause := _float16_obstacle(manifest, device):
        raise DeviceError(f"Can't run this bundle on {device}: {cause}")
    return device


def lacks_float16(device: Device) -> bool:
    """Of a device that runs."""
    return device.provider == "webgpu" and not find_adapters()[device.index].has_float16


def _float16_obstacle(manifest: AnyManifest, device: Device) -> str | None:
    if manifest.precision == "float16" and lacks_float16(device):
        return (
            "its adapter has no float16. Use `seqedge quantize --device webgpu --precision int8`, or float32."
        )
    return None


def _best(manifest: AnyManifest) -> Device:
    """TensorRT builds for minutes at first, and WebGPU may be slower than the CPU.

    So each is taken only for a bundle that is made for it alone.
    """
    wanted = {"tensorrt": [TENSORRT, CUDA], "webgpu": [WEBGPU]}.get(" ".join(manifest.graphs), [CUDA])
    wanted = [device for device in wanted if graphs_for(manifest, device)]
    device = next((own for own in wanted if is_usable(own) and not _float16_obstacle(manifest, own)), CPU)
    if "cpu" not in manifest.graphs and wanted and device != wanted[0]:
        cause = _obstacle_to_auto(wanted[0]) or _float16_obstacle(manifest, wanted[0])
        logging.getLogger("seqedge").warning(
            "This bundle is made for %s, but runs on %s: %s", wanted[0], device, cause
        )
    return device
