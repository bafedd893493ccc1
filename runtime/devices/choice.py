"""Whether a device works, and which one runs a bundle."""

import logging

from seqedge.runtime.bundle.manifest import AnyManifest
from seqedge.runtime.devices.device import CPU, CUDA, PROVIDERS, TENSORRT, Device, graphs_for, parse_device
from seqedge.runtime.errors import DeviceError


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
