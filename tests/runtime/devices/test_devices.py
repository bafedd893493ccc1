import json

import onnxruntime as ort
import pytest
from running import assert_short_error, raw_texts, seqedge_command

import seqedge
from seqedge.runtime.devices import availability
from seqedge.runtime.devices.choice import is_usable
from seqedge.runtime.devices.device import CPU, CUDA, TENSORRT, Device, parse_device
from seqedge.runtime.devices.driver import Driver
from seqedge.runtime.devices.providers import open_on_gpu
from seqedge.runtime.devices.sessions import session_options
from seqedge.runtime.errors import DeviceError, UsageError
from seqedge.runtime.models.seq2seq import Model
from seqedge.runtime.options import Resources

NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "VK_DRIVER_FILES": "none.json"}


def test_device_names():
    names = {"auto": None, "CPU": CPU, " cuda": CUDA, "cuda:0": CUDA, "TensorRT:12": Device("tensorrt", 12)}
    assert {name: parse_device(name) for name in names} == names
    for name in ("gpu", "cuda:", "cuda:-1", "cuda:x", "cuda:١", "", None):
        with pytest.raises(UsageError, match="Unknown device"):
            parse_device(name)


@pytest.mark.parametrize("device", ["cuda", "cuda:1", "tensorrt", "webgpu"])
def test_a_gpu_that_is_absent_is_an_error_and_writes_nothing(marian_float32, tmp_path, device):
    arguments = "-m", marian_float32, "--device", device, "-o", tmp_path / "out.txt", "red cat"
    assert_short_error(seqedge_command("translate", *arguments, env=NO_GPU), f"Can't run on {device}")
    assert not list(tmp_path.iterdir())


def test_auto_says_when_a_gpu_bundle_runs_on_the_cpu(marian_for_gpu):
    done = seqedge_command("translate", "-m", marian_for_gpu("cuda", "float16"), "red cat", env=NO_GPU)
    assert (done.returncode, done.stdout) == (0, "blue dog\n")
    assert "made for cuda, but runs on cpu" in done.stderr


def test_auto_takes_the_best_provider_that_suits_the_bundle(
    fake_gpu, marian_float32, marian_int8, marian_for_gpu, monkeypatch
):
    bundles = [
        marian_float32,
        marian_int8,
        marian_for_gpu("cuda", "int8"),
        marian_for_gpu("tensorrt", "int8"),
    ]
    assert [Model(bundle, Resources(device="auto")).device for bundle in bundles] == [
        CUDA,
        CPU,
        CUDA,
        TENSORRT,
    ]
    monkeypatch.setattr("seqedge.runtime.devices.choice.is_usable", lambda device: device == CUDA)
    assert Model(bundles[-1], Resources(device="auto")).device == CUDA


def test_a_bundle_for_another_provider_is_refused_with_the_remedy(fake_gpu, marian_int8, marian_for_gpu):
    for bundle, device in ((marian_int8, "cuda"), (marian_for_gpu("cuda", "int8"), "tensorrt")):
        with pytest.raises(DeviceError, match=f"seqedge quantize --device {device}"):
            seqedge.Translator(bundle, device=device)


def test_a_checkpoint_is_cached_once_for_the_gpus_and_once_for_the_cpu(fake_gpu, marian_checkpoint):
    for device in ("cuda:1", "tensorrt", "auto", "cpu"):
        assert raw_texts(marian_checkpoint, ["red cat"], device=device) == ["blue dog"]
    assert {opened.device for opened in fake_gpu.opened} == {Device("cuda", 1), TENSORRT, CUDA}
    assert sorted(model.manifest.precision for model in seqedge.cached_models()) == ["float16", "int8"]
    for device in ("cuda", "cpu"):  # and each device chooses its own where no model is named
        translator = seqedge.Translator(device=device, offline=True)
        assert translator.translate(["red cat"], target="de", raw=True)[0].text == "blue dog"


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.skipif(is_usable(CUDA), reason="CUDA loads here")
def test_a_provider_that_falls_back_to_the_cpu_is_an_error(marian_float32):
    with pytest.raises(DeviceError, match="didn't load"):
        open_on_gpu(marian_float32 / "encoder.cuda.onnx", session_options(1), CUDA)


@pytest.mark.parametrize(
    ("driver", "printed", "device", "cause"),
    [
        (None, "", CUDA, "no NVIDIA driver"),
        (Driver((13, 0), (), ()), "", CUDA, "finds no GPU"),
        (Driver((13, 0), ("A",), ()), "", Device("cuda", 1), "no such GPU"),
        (Driver((12, 8), ("A",), ()), "", CUDA, "serves CUDA 12.8, and this ONNX Runtime needs CUDA 13"),
        (
            Driver((13, 0), ("A",), ()),
            "Failed to load libcublas.so.13: no such file",
            CUDA,
            "libcublas.so.13",
        ),
        (Driver((13, 0), ("A",), ()), "", TENSORRT, "[tensorrt] extra"),
    ],
)
def test_the_gpu_build_names_what_is_missing(monkeypatch, capsys, driver, printed, device, cause):
    monkeypatch.setattr(ort, "get_available_providers", ort.get_all_providers)
    monkeypatch.setattr(ort, "cuda_version", "13.0")
    monkeypatch.setattr(ort, "preload_dlls", lambda: print(printed))
    monkeypatch.setattr(availability, "find_driver", lambda: driver)
    monkeypatch.setattr(availability, "tensorrt_version", lambda: None)
    assert cause in availability.tried_obstacle.__wrapped__(device)
    assert capsys.readouterr().out == ""


def test_an_onnx_runtime_that_is_too_old_for_the_gpu_graphs_leaves_auto_on_the_cpu(
    monkeypatch, marian_float32
):
    monkeypatch.setattr(ort, "get_available_providers", ort.get_all_providers)
    monkeypatch.setattr(ort, "__version__", "1.30.0")
    monkeypatch.setattr(ort, "cuda_version", "13.0")
    monkeypatch.setattr(availability, "find_driver", lambda: Driver((13, 0), ("A",), ()))
    monkeypatch.setattr(availability, "tried_obstacle", availability.tried_obstacle.__wrapped__)
    assert Model(marian_float32, Resources(device="auto")).device == CPU
    with pytest.raises(DeviceError, match=r"needs ONNX Runtime 1\.32 or newer, not 1\.30\.0"):
        Model(marian_float32, Resources(device="cuda"))


def test_a_tensorrt_below_the_floor_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(ort, "preload_dlls", lambda: None, raising=False)
    monkeypatch.setattr(availability, "tensorrt_version", lambda: 100300)
    assert "TensorRT 10.3 is installed, and seqedge needs 10.15" in availability._library_obstacle(TENSORRT)


def test_doctor_tries_each_provider():
    done = seqedge_command("doctor", "--json", env=NO_GPU)
    found = json.loads(done.stdout)
    assert (done.returncode, done.stderr, found["problem"]) == (0, "", None)
    assert found["build"].startswith(ort.__version__)
    assert [name for name, cause in found["providers"].items() if cause] == ["cuda", "tensorrt", "webgpu"]


@pytest.mark.parametrize("broken", [False, True])
def test_doctor_finds_both_packages_and_prints_the_fix(tmp_path, broken):
    for name in ("onnxruntime", "onnxruntime-gpu"):
        record = tmp_path / f"{name.replace('-', '_')}-1.32.0.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.32.0\n")
    if broken:
        (tmp_path / "onnxruntime.py").touch()
    done = seqedge_command("doctor", env=NO_GPU | {"PYTHONPATH": str(tmp_path)})
    assert (done.returncode, done.stderr) == (1, "")
    assert "both installed" in done.stdout and "seqedge doctor --fix" in done.stdout


def test_half_an_onnx_runtime_is_named_as_the_cause(marian_float32, tmp_path):
    (tmp_path / "onnxruntime.py").touch()  # what is left when one of its two packages is removed
    done = seqedge_command("translate", "-m", marian_float32, "red cat", env={"PYTHONPATH": str(tmp_path)})
    assert_short_error(done, "seqedge doctor")
