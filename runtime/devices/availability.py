"""Whether a provider really runs. The GPU build lists all as available on any machine."""

import io
import re
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime as ort
from onnxruntime.datasets import get_example

from seqedge.runtime.devices.device import OLDEST_FOR_GPUS, PROVIDERS, Device
from seqedge.runtime.devices.driver import find_driver, tensorrt_version, turn_tf32_off
from seqedge.runtime.devices.installation import FIX, conflict
from seqedge.runtime.devices.providers import open_on_gpu
from seqedge.runtime.devices.sessions import open_session, release_of, session_options
from seqedge.runtime.devices.webgpu import SOFTWARE_SWITCH, allows_software, find_adapters, is_installed
from seqedge.runtime.errors import first_line

_OLDEST_TENSORRT = 10, 15  # the release whose operators the GPU graphs keep to


@cache
def tried_obstacle(device: Device) -> str | None:
    """Nothing is loaded until all before it is sound: a provider that fails writes to stderr and stdout."""
    nvidia = [_driver_obstacle, _build_obstacle, _release_obstacle, _library_obstacle]
    checks = {"cpu": [], "webgpu": [_adapter_obstacle, _release_obstacle]}.get(device.provider, nvidia)
    return next(filter(None, (check(device) for check in [*checks, _run_obstacle])), None)


def _adapter_obstacle(device: Device) -> str | None:
    if not is_installed():
        return 'ONNX Runtime\'s WebGPU plug-in is not installed. Run: pip install ".[webgpu]"'
    if not (adapters := find_adapters()):
        return "WebGPU finds no GPU. Install the GPU's driver: on Linux its Vulkan driver, and libvulkan1."
    if device.index >= len(adapters):
        return _no_such_gpu(len(adapters))
    if (adapter := adapters[device.index]).is_software and not allows_software():
        return (
            f"{adapter.name} is a software adapter, which is far slower than the device cpu. "
            f"Install a GPU's driver, or set {SOFTWARE_SWITCH}=1 to use it all the same."
        )
    return None


def _release_obstacle(device: Device) -> str | None:
    if release_of(ort.__version__) >= release_of(OLDEST_FOR_GPUS):
        return None
    fix = FIX if ort.cuda_version else "pip install --upgrade onnxruntime"
    return f"a GPU needs ONNX Runtime {OLDEST_FOR_GPUS} or newer, not {ort.__version__}. Run: {fix}"


def _build_obstacle(device: Device) -> str | None:
    if PROVIDERS[device.provider] not in ort.get_available_providers():
        return conflict() or f"the installed ONNX Runtime has no {device.provider} provider. Run: {FIX}"
    driver = find_driver()
    return driver.too_old_for(int(str(ort.cuda_version or "0").partition(".")[0])) if driver else None


def _no_such_gpu(count: int) -> str:
    return f"there is no such GPU. Their numbers are {', '.join(map(str, range(count)))}."


def _driver_obstacle(device: Device) -> str | None:
    driver = find_driver()
    if driver is None:
        return "no NVIDIA driver was found. Install one for an NVIDIA GPU, or use the device webgpu or cpu."
    if not driver.gpus:
        return "the NVIDIA driver finds no GPU. Check CUDA_VISIBLE_DEVICES, or use the device cpu."
    return _no_such_gpu(len(driver.gpus)) if device.index >= len(driver.gpus) else None


def _library_obstacle(device: Device) -> str | None:
    with redirect_stdout(io.StringIO()) as report:
        ort.preload_dlls()
    if missing := re.search(r"Failed to load (.+?): ", report.getvalue()):
        return f"CUDA's library {missing[1]} doesn't load. Run: {FIX}"
    return _tensorrt_obstacle() if device.provider == "tensorrt" else None


def _tensorrt_obstacle() -> str | None:
    remedy = "Install seqedge's [tensorrt] extra, or use the device cuda."
    if (version := tensorrt_version()) is None:
        return f"TensorRT 10 is not installed. {remedy}"
    if (release := (version // 10000, version // 100 % 100)) < _OLDEST_TENSORRT:
        return "TensorRT {}.{} is installed, and seqedge needs {}.{} or newer. {}".format(
            *release, *_OLDEST_TENSORRT, remedy
        )
    turn_tf32_off()
    return None


def _run_obstacle(device: Device) -> str | None:
    try:
        graph, options = Path(get_example("sigmoid.onnx")), session_options(1)
        session = (
            open_session(graph, options) if device.provider == "cpu" else open_on_gpu(graph, options, device)
        )
        (fed,) = session.get_inputs()
        (result,) = session.run(None, {fed.name: np.zeros(fed.shape, np.float32)})
    except Exception as error:  # ONNX Runtime's exceptions have no narrower common base
        if "already initialized with adapterIndex" in str(error):
            return "this process uses another WebGPU adapter already. Use one process for each."
        return f"a small graph fails there ({first_line(error)}). Check the driver and the libraries."
    return None if np.allclose(result, 0.5) else "a small graph gives a wrong result there. Check the driver."
