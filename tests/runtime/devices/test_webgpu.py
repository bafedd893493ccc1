"""Which WebGPU adapter is taken, and what a user is told where none will do."""

import pytest
from running import raw_texts

import seqedge
from seqedge.exporters.bundle.weights import weights_of
from seqedge.runtime.bundle.folder import open_bundle
from seqedge.runtime.devices import availability, choice
from seqedge.runtime.devices.device import CPU, WEBGPU, Device
from seqedge.runtime.devices.webgpu import SOFTWARE_SWITCH, Adapter, find_adapters
from seqedge.runtime.errors import DeviceError
from seqedge.runtime.models.seq2seq import Model
from seqedge.runtime.options import Resources

GPU, OLD_GPU, SOFTWARE = (
    Adapter("New", False, True),
    Adapter("Old", False, False),
    Adapter("llvmpipe", True, True),
)


@pytest.fixture
def adapters(monkeypatch):
    """A list for the machine's adapters. Each runs a small graph, and there is no NVIDIA driver."""
    found = []
    for module in (availability, choice):
        monkeypatch.setattr(module, "find_adapters", lambda: found)
    monkeypatch.setattr(availability, "tried_obstacle", availability.tried_obstacle.__wrapped__)
    monkeypatch.setattr(availability, "_run_obstacle", lambda device: None)
    monkeypatch.setattr(availability, "find_driver", lambda: None)
    return found


def chosen(bundle, device="auto"):
    return Model(bundle, Resources(device=device)).device


def test_auto_takes_webgpu_only_for_a_bundle_that_is_made_for_it(adapters, marian_float32, marian_for_gpu):
    adapters.append(GPU)
    assert chosen(marian_for_gpu("webgpu", "int8")) == WEBGPU
    assert (chosen(marian_float32), chosen(marian_float32, "webgpu")) == (CPU, WEBGPU)


def test_auto_never_takes_a_software_adapter_and_says_so(adapters, marian_for_gpu, caplog, monkeypatch):
    adapters.append(SOFTWARE)
    monkeypatch.setenv(SOFTWARE_SWITCH, "1")
    assert chosen(marian_for_gpu("webgpu", "int8")) == CPU
    assert "made for webgpu, but runs on cpu: llvmpipe is a software adapter" in caplog.text
    assert chosen(marian_for_gpu("webgpu", "int8"), "webgpu") == WEBGPU


@pytest.mark.parametrize(
    ("found", "device", "remedy"),
    [
        ([], "webgpu", "Install the GPU's driver"),
        ([SOFTWARE], "webgpu", f"set {SOFTWARE_SWITCH}=1"),
        ([GPU, SOFTWARE], "webgpu:1", "llvmpipe is a software adapter"),
        ([GPU], "webgpu:1", "no such GPU"),
        ([OLD_GPU], "webgpu", "no float16.*--precision int8"),
    ],
)
def test_an_adapter_that_will_not_do_is_refused(adapters, marian_for_gpu, monkeypatch, found, device, remedy):
    adapters.extend(found)
    monkeypatch.delenv(SOFTWARE_SWITCH)
    with pytest.raises(DeviceError, match=remedy):
        chosen(marian_for_gpu("webgpu", "float16"), device)


def test_a_missing_plug_in_is_refused_with_the_command_that_installs_it(adapters, monkeypatch):
    monkeypatch.setattr(availability, "is_installed", lambda: False)
    with pytest.raises(DeviceError, match=r'pip install ".\[webgpu\]"'):
        seqedge.Translator("google-t5/t5-small", device="webgpu")


@pytest.mark.parametrize("precision", ["int8", "int4"])
def test_an_integer_bundle_needs_no_float16(marian_for_gpu, precision):
    tensors = weights_of(open_bundle(marian_for_gpu("webgpu", precision))).tensor_index
    assert {stored.dtype.name for stored in tensors.values()} == {"float32", "uint8"}


@pytest.mark.slow
def test_doctor_runs_a_graph_on_each_adapter_and_a_checkpoint_is_cached_for_it(
    marian_checkpoint, monkeypatch, tmp_path
):
    """This is not marked `gpu`, so that CI fails if it lacks its software adapter."""
    if cause := choice.obstacle(WEBGPU):
        pytest.skip(cause)
    found = seqedge.diagnose()
    assert found.adapters == find_adapters() and found.providers["webgpu"] is None
    assert all(str(Device("webgpu", index)) in found.providers for index in range(len(found.adapters)))
    monkeypatch.setenv("SEQEDGE_CACHE", str(tmp_path))
    for device in ("webgpu", "cpu"):
        assert raw_texts(marian_checkpoint, ["red cat"], device=device) == ["blue dog"]
        assert seqedge.Translator(device=device, offline=True).translate("red cat", target="de", raw=True)
    assert sorted(list(model.manifest.graphs) for model in seqedge.cached_models()) == [["cpu"], ["webgpu"]]
