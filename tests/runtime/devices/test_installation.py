"""What `doctor --fix` would run."""

import pytest

from seqedge.runtime.devices import installation
from seqedge.runtime.devices.driver import Driver
from seqedge.runtime.errors import DeviceError

CPU, GPU = {"onnxruntime": "1.32.0"}, {"onnxruntime-gpu": "1.32.0"}
NVIDIA = Driver((13, 0), ("A",), ())
SWAP = ["install onnxruntime-gpu[cuda,cudnn]>=1.32", "uninstall onnxruntime", "install onnxruntime-gpu>=1.32"]


def commands(monkeypatch, packages, driver, is_broken=False, runs_cuda=False):
    monkeypatch.setattr(installation, "installed_packages", lambda: packages)
    monkeypatch.setattr(installation, "find_driver", lambda: driver)
    found = installation.repair_commands(is_broken, runs_cuda)
    return [f"{command[command.index('pip') + 1]} {command[-1]}" for command in found]


@pytest.mark.parametrize(
    ("packages", "driver", "state", "expected"),
    [
        (CPU, None, {}, []),
        (CPU, None, {"is_broken": True}, ["install onnxruntime"]),
        (CPU, NVIDIA, {}, SWAP),
        (CPU | GPU, None, {"is_broken": True}, SWAP),  # as in an image that is built without its GPU
        (GPU, None, {}, []),
        (GPU, NVIDIA, {"runs_cuda": True}, []),
        ({"onnxruntime-gpu": "1.30.0"}, NVIDIA, {}, SWAP),
    ],
)
def test_the_build_that_suits_the_machine_is_left(monkeypatch, packages, driver, state, expected):
    assert commands(monkeypatch, packages, driver, **state) == expected


def test_a_driver_that_is_too_old_keeps_the_working_build(monkeypatch):
    with pytest.raises(DeviceError, match=r"Nothing was changed.*serves CUDA 12\.8"):
        commands(monkeypatch, CPU, Driver((12, 8), ("A",), ()))
