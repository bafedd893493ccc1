"""What NVIDIA's libraries say about this machine. ONNX Runtime only logs why a provider didn't load."""

import ctypes
import importlib
import sys
from contextlib import suppress
from dataclasses import dataclass

_DRIVER, _TENSORRT = (
    ("nvcuda.dll", "nvinfer_10.dll") if sys.platform == "win32" else ("libcuda.so.1", "libnvinfer.so.10")
)


@dataclass(frozen=True)
class Driver:
    cuda: tuple[int, int]  # the newest CUDA version that it serves
    gpus: tuple[str, ...]  # those that this process may see


def find_driver() -> Driver | None:
    try:
        library = ctypes.CDLL(_DRIVER)
    except OSError:
        return None
    version, count, names = ctypes.c_int(), ctypes.c_int(), []
    library.cuDriverGetVersion(ctypes.byref(version))
    if library.cuInit(0) == 0:
        library.cuDeviceGetCount(ctypes.byref(count))
    for index in range(count.value):
        handle, name = ctypes.c_int(), ctypes.create_string_buffer(256)
        library.cuDeviceGet(ctypes.byref(handle), index)
        library.cuDeviceGetName(name, len(name), handle)
        names.append(name.value.decode(errors="replace"))
    return Driver((version.value // 1000, version.value % 1000 // 10), tuple(names))


def tensorrt_version() -> int | None:
    """Loads TensorRT, from its wheel or the system, for ONNX Runtime to find. 10.15.1 is 101501."""
    with suppress(ImportError, OSError):
        importlib.import_module("tensorrt_libs")
    try:
        return int(ctypes.CDLL(_TENSORRT).getInferLibVersion())
    except OSError:
        return None
