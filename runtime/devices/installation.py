"""Which of ONNX Runtime's packages are installed, and the commands that leave only the right one.

The two share one folder, and overwrite each other.
"""

import shutil
import sys
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec

from seqedge.runtime.devices.device import OLDEST_FOR_GPUS
from seqedge.runtime.devices.driver import find_driver
from seqedge.runtime.errors import DeviceError

FIX = "seqedge doctor --fix"
_CPU_BUILD, _GPU_BUILD = "onnxruntime", "onnxruntime-gpu"
_CUDA = 13  # the version that the GPU build's wheels are for


def installed_packages() -> dict[str, str]:
    """Versions by name."""
    packages = {}
    for name in (_CPU_BUILD, _GPU_BUILD):
        with suppress(metadata.PackageNotFoundError):
            packages[name] = metadata.version(name)
    return packages


def conflict() -> str | None:
    if len(installed_packages()) < 2:
        return None
    return f"onnxruntime and onnxruntime-gpu are both installed, and overwrite each other. Run: {FIX}"


def repair_commands(is_broken: bool, runs_cuda: bool) -> list[list[str]]:
    """They leave the GPU build where it is installed or has an NVIDIA GPU to run on, and else the CPU's."""
    packages, driver = installed_packages(), find_driver()
    if _GPU_BUILD not in packages and not (driver and driver.gpus):
        return [_pip("install", "--force-reinstall", "--no-deps", _CPU_BUILD)] if is_broken else []
    if not is_broken and (runs_cuda or not (driver and driver.gpus)):
        return []
    if driver and _GPU_BUILD not in packages and (cause := driver.too_old_for(_CUDA)):
        raise DeviceError(f"Nothing was changed, as {cause}")
    # The download comes first, so that a failed one leaves the old build. Removing that takes shared files.
    return [
        _pip("install", f"{_GPU_BUILD}[cuda,cudnn]>={OLDEST_FOR_GPUS}"),
        _pip("uninstall", _CPU_BUILD),
        _pip("install", "--force-reinstall", "--no-deps", f"{_GPU_BUILD}>={OLDEST_FOR_GPUS}"),
    ]


def _pip(action: str, *arguments: str) -> list[str]:
    """An environment that uv made has no pip."""
    if not find_spec("pip") and (uv := shutil.which("uv")):
        return [uv, "pip", action, "--python", sys.executable, *arguments]
    return [sys.executable, "-m", "pip", action, *(["--yes"] if action == "uninstall" else []), *arguments]
