"""What this machine offers, and whether each provider really runs on it. Also mends the installation."""

import json
import logging
import platform
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from seqedge.runtime.devices.cores import usable_cores
from seqedge.runtime.devices.device import PROVIDERS, Device
from seqedge.runtime.devices.driver import find_driver, tensorrt_version
from seqedge.runtime.devices.installation import FIX, conflict, installed_packages, repair_commands
from seqedge.runtime.devices.webgpu import Adapter, find_adapters
from seqedge.runtime.errors import DeviceError

# Those that ONNX Runtime's integer and float kernels are chosen by, as NumPy names them.
_FEATURES = (
    "SSE41",
    "AVX",
    "AVX2",
    "FMA3",
    "F16C",
    "AVX512F",
    "AVX512VNNI",
    "AVX512FP16",
    "NEON",
    "ASIMDDP",
    "SVE",
)


@dataclass(frozen=True)
class Diagnosis:
    """What `seqedge doctor` shows."""

    processor: str
    features: tuple[str, ...]
    usable_cores: int
    packages: dict[str, str]  # ONNX Runtime's, with their versions
    build: str | None  # None where ONNX Runtime can't be imported
    driver_cuda: str | None  # the newest CUDA version that NVIDIA's driver serves
    gpus: tuple[str, ...]
    tensorrt: str | None
    # Why each device didn't run a small graph; None where it did. Further adapters are webgpu:1 and so on.
    providers: dict[str, str | None]
    problem: str | None  # a fault of the installation, with its fix
    adapters: tuple[Adapter, ...] = ()  # WebGPU's, by number


def diagnose() -> Diagnosis:
    """Describes this machine, and runs a small graph on each device."""
    from numpy._core._multiarray_umath import __cpu_features__ as present

    problem, driver, tensorrt = conflict(), find_driver(), tensorrt_version()
    try:
        build, providers = _try_providers()
    except (ImportError, AttributeError) as error:  # removing one of its packages takes the other's files too
        build, providers = None, dict.fromkeys(PROVIDERS, "ONNX Runtime can't be imported.")
        problem = problem or f"ONNX Runtime can't be imported ({error}). Run: {FIX}"
    return Diagnosis(
        processor_name(),
        tuple(name for name in _FEATURES if present.get(name)),
        usable_cores(),
        installed_packages(),
        build,
        ".".join(map(str, driver.cuda)) if driver else None,
        driver.gpus if driver else (),
        None if tensorrt is None else f"{tensorrt // 10000}.{tensorrt // 100 % 100}",
        providers,
        problem,
        find_adapters(),
    )


def repair() -> None:
    """Says which commands the installation needs, and runs them. ONNX Runtime must not be imported yet."""
    log = logging.getLogger("seqedge")
    # In another process, as Windows can't replace a library that is loaded.
    report = subprocess.run(
        [sys.executable, "-P", "-m", "seqedge", "doctor", "--json"], capture_output=True
    ).stdout
    found = json.loads(report or "{}")  # empty if it crashed
    runs_cuda = bool(found) and not found["providers"]["cuda"]
    commands = repair_commands(is_broken=not found or bool(found["problem"]), runs_cuda=runs_cuda)
    if not commands:
        log.info("Nothing to fix: ONNX Runtime's build suits this machine.")
        return
    log.info("Running:\n%s", "\n".join(f"  {shlex.join(command)}" for command in commands))
    for command in commands:
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        )
        if done.returncode:
            log.error("%s", done.stdout.strip())
            raise DeviceError(
                f"This failed: {shlex.join(command)}\nRemove the cause above, and run {FIX} again."
            )


def _try_providers() -> tuple[str, dict[str, str | None]]:
    import onnxruntime as ort

    from seqedge.runtime.devices.availability import tried_obstacle

    build = f"{ort.__version__}, " + (f"for CUDA {ort.cuda_version}" if ort.cuda_version else "for the CPU")
    tried = {provider: tried_obstacle(Device(provider)) for provider in PROVIDERS}
    further = (Device("webgpu", index) for index in range(1, len(find_adapters())))
    return build, tried | {str(device): _obstacle_in_a_new_process(device) for device in further}


def _obstacle_in_a_new_process(device: Device) -> str | None:
    """A process can use only one WebGPU adapter."""
    script = (
        "from seqedge.runtime.devices import choice, device; "
        f"print(choice.obstacle(device.parse_device('{device}')) or '')"
    )
    done = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True)
    return "the test crashed. Check the driver." if done.returncode else done.stdout.strip() or None


def processor_name() -> str:
    try:
        lines = Path("/proc/cpuinfo").read_text(errors="replace").splitlines()
    except OSError:
        lines = []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())
