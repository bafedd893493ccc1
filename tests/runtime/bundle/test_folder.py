import json
import shutil

import pytest
import tiny_models
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from running import raw_texts

from seqedge.runtime.bundle.folder import open_bundle
from seqedge.runtime.errors import BundleError

FILES = ["weights.bin", "encoder.onnx", "decoder.onnx", "vocab.json", "manifest.json"]


@pytest.fixture
def bundle(marian_int8, tmp_path):
    return shutil.copytree(marian_int8, tmp_path / "bundle")


@pytest.mark.parametrize("name", FILES)
def test_a_missing_file_is_named(bundle, name):
    (bundle / name).unlink()
    with pytest.raises(BundleError, match=f"{name} is missing|has no {name}"):
        open_bundle(bundle)


@pytest.mark.parametrize("name", FILES)
def test_a_truncated_file_is_named(bundle, name):
    (bundle / name).write_bytes((bundle / name).read_bytes()[:-10])
    with pytest.raises(BundleError, match=f"{name} is (truncated|damaged)"):
        open_bundle(bundle)


def test_one_flipped_bit_in_the_weights_is_found(bundle):
    data = bytearray((bundle / "weights.bin").read_bytes())
    data[len(data) // 2] ^= 1
    (bundle / "weights.bin").write_bytes(data)
    with pytest.raises(BundleError, match="checksum"):
        open_bundle(bundle)


@pytest.mark.parametrize(
    "name", ["../encoder.onnx", "..\\encoder.onnx", "{parent}/encoder.onnx", "..", "link.onnx"]
)
def test_a_manifest_that_points_outside_is_refused(bundle, name):
    shutil.copy(bundle / "encoder.onnx", bundle.parent)
    if name == "link.onnx":
        (bundle / name).symlink_to(bundle.parent / "encoder.onnx")
    name, files = (
        name.format(parent=bundle.parent),
        json.loads((bundle / "manifest.json").read_bytes())["files"],
    )
    graphs = {"cpu": {"encoder": name, "decoder": "decoder.onnx"}}
    tiny_models.edit_json(
        bundle / "manifest.json", graphs=graphs, files=files | {name: files["encoder.onnx"]}
    )
    with pytest.raises(BundleError, match="points outside its folder"):
        open_bundle(bundle)


def test_a_newer_format_or_runtime_is_asked_for(bundle):
    tiny_models.edit_json(bundle / "manifest.json", oldest_onnxruntime="99.0")
    with pytest.raises(BundleError, match=r"needs ONNX Runtime 99\.0"):
        raw_texts(bundle, ["cat"])
    tiny_models.edit_json(bundle / "manifest.json", format_version=99, spec="changed")
    with pytest.raises(BundleError, match=r"newer bundle format 99.*Upgrade seqedge"):
        open_bundle(bundle)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    key=st.sampled_from(
        ["origin", "spec", "routes", "generation", "tokenizer", "precision", "graphs", "files"]
    ),
    value=st.sampled_from([None, 3, "text", [], [[]], {}, {"cpu": 1}]),
)
def test_a_field_of_the_wrong_kind_is_a_bundle_error(bundle, marian_int8, key, value):
    shutil.copy(marian_int8 / "manifest.json", bundle)
    tiny_models.edit_json(bundle / "manifest.json", **{key: value})
    with pytest.raises(BundleError):
        raw_texts(bundle, ["cat"])


def test_a_bundle_holds_no_path_of_the_machine_that_made_it(marian_checkpoint, marian_int8):
    for file in marian_int8.iterdir():
        assert str(marian_checkpoint.parent).encode() not in file.read_bytes()
