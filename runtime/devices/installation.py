"""Which of ONNX Runtime's packages are installed. They share one folder, and overwrite each other."""

from contextlib import suppress
from importlib import metadata

GPU_INSTALL = 'pip uninstall -y onnxruntime onnxruntime-gpu && pip install "onnxruntime-gpu[cuda,cudnn]"'


def installed_packages() -> dict[str, str]:
    """Versions by name."""
    packages = {}
    for name in ("onnxruntime", "onnxruntime-gpu"):
        with suppress(metadata.PackageNotFoundError):
            packages[name] = metadata.version(name)
    return packages


def conflict() -> str | None:
    if len(installed_packages()) < 2:
        return None
    return f"onnxruntime and onnxruntime-gpu are both installed, and overwrite each other. Run: {GPU_INSTALL}"
