"""Downloads, against a hub that these tests serve themselves on the loopback address."""

import pytest
import tiny_models
import torch
from mock_hub import COMMIT, serving
from running import assert_short_error, seqedge_command
from safetensors.torch import load_file

import seqedge


@pytest.fixture
def hub(tmp_path):
    with serving(tmp_path) as hub:
        yield hub.models.setdefault("maker/model", {}), hub.requests, hub.env


@pytest.mark.slow
def test_a_model_with_only_a_pickle_is_downloaded_once_and_then_needs_no_hub(
    hub, marian_checkpoint, tmp_path
):
    files, requests, env = hub
    files |= {file.name: file.read_bytes() for file in marian_checkpoint.iterdir()}
    torch.save(load_file(marian_checkpoint / "model.safetensors"), tmp_path / "weights")
    del files["model.safetensors"]
    files |= {"pytorch_model.bin": (tmp_path / "weights").read_bytes(), "tf_model.h5": b"unwanted"}
    files["README.md"] = b"---\r\nlicense: cc-by-4.0\r\n---\r\nA model."
    translate = ("translate", "-m", "maker/model", "--raw", "red cat")

    first = seqedge_command(*translate, env=env)

    assert first.stdout == tiny_models.respelled("red cat") + "\n", first.stderr
    assert "Exporting and quantizing maker/model, once" in first.stderr
    assert not any("tf_model" in path for path in requests)
    source = seqedge.inspect(next((tmp_path / "cache").glob("*/manifest.json")).parent).source
    assert (source.name, source.revision, source.licence) == ("maker/model", COMMIT, "cc-by-4.0")

    requests.clear()
    second = seqedge_command(*translate, env=env)
    assert (second.stdout, second.stderr, requests) == (first.stdout, "", [])


def test_an_unknown_model_is_named(hub, tmp_path):
    done = seqedge_command("export", "nobody/nothing", "-o", tmp_path / "out", env=hub[2])
    assert_short_error(done, "Unknown model nobody/nothing")
    assert not (tmp_path / "out").exists()


def test_an_unsupported_architecture_is_refused_before_its_weights_are_fetched(hub, tmp_path):
    files, requests, env = hub
    files |= {"config.json": b'{"model_type": "gpt2"}', "model.safetensors": b"large"}
    done = seqedge_command("export", "maker/model", "-o", tmp_path / "out", env=env)
    assert_short_error(done, "unsupported architecture 'gpt2'")
    assert not any("safetensors" in path for path in requests)


def test_offline_asks_the_hub_nothing(hub):
    _, requests, env = hub
    assert_short_error(
        seqedge_command("translate", "-m", "maker/model", "--offline", "x", env=env), "downloads are off"
    )
    assert requests == []
