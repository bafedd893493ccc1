"""What this machine offers, and whether each provider really runs on it."""

import platform
from dataclasses import dataclass
from pathlib import Path

from seqedge.runtime.devices.cores import usable_cores
from seqedge.runtime.devices.device import PROVIDERS, Device
from seqedge.runtime.devices.driver import find_driver, tensorrt_version
from seqedge.runtime.devices.installation import GPU_INSTALL, conflict, installed_packages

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
    processor: str
    features: tuple[str, ...]
    usable_cores: int
    packages: dict[str, str]  # ONNX Runtime's, with their versions
    build: str | None  # None where ONNX Runtime can't be imported
    driver_cuda: str | None  # the newest CUDA version that NVIDIA's driver serves
    gpus: tuple[str, ...]
    tensorrt: str | None
    providers: dict[str, str | None]  # why each didn't run a small graph; None where it did
    problem: str | None  # a fault of the installation, with its fix


def diagnose() -> Diagnosis:
    from numpy._core._multiarray_umath import __cpu_features__ as present

    problem, driver, tensorrt = conflict(), find_driver(), tensorrt_version()
    try:
        build, providers = _try_providers()
    except (ImportError, AttributeError) as error:  # removing one of its packages takes the other's files too
        build, providers = None, dict.fromkeys(PROVIDERS, "ONNX Runtime can't be imported.")
        fix = (
            GPU_INSTALL
            if "onnxruntime-gpu" in installed_packages()
            else "pip install --force-reinstall onnxruntime"
        )
        problem = problem or f"ONNX Runtime can't be imported ({error}). Run: {fix}"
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
    )


def _try_providers() -> tuple[str, dict[str, str | None]]:
    import onnxruntime as ort

    from seqedge.runtime.devices.availability import tried_obstacle

    build = f"{ort.__version__}, " + (f"for CUDA {ort.cuda_version}" if ort.cuda_version else "for the CPU")
    return build, {provider: tried_obstacle(Device(provider)) for provider in PROVIDERS}


def processor_name() -> str:
    try:
        lines = Path("/proc/cpuinfo").read_text(errors="replace").splitlines()
    except OSError:
        lines = []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())
