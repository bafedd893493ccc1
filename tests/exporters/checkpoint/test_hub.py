"""Downloads, against a hub that these tests serve themselves on the loopback address."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import tiny_models
import torch
from running import assert_short_error, seqedge_command
from safetensors.torch import load_file

import seqedge

COMMIT = "a" * 40


@pytest.fixture
def hub(tmp_path):
    files, requests = {}, []

    class Hub(BaseHTTPRequestHandler):
        def answer(self):
            path = self.path.partition("?")[0]
            requests.append(path)
            if "/maker/model" not in path:
                return 404, {"X-Error-Code": "RepoNotFound"}, b""
            if "/tree/" in path:
                listing = [
                    {"type": "file", "path": name, "size": len(files[name]), "oid": "0"} for name in files
                ]
                return 200, {}, json.dumps(listing).encode()
            if path.startswith("/api/"):
                siblings = [{"rfilename": name} for name in files]
                return (
                    200,
                    {},
                    json.dumps({"id": "maker/model", "sha": COMMIT, "siblings": siblings}).encode(),
                )
            data = files[path.rpartition("/")[2]]
            return 200, {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(data).hexdigest()}, data

        def do_HEAD(self):
            status, headers, data = self.answer()
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(data)}).items():
                self.send_header(name, value)
            self.end_headers()
            return data

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hub")}
        yield files, requests, env | {"SEQEDGE_CACHE": str(tmp_path / "cache")}
        server.shutdown()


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
