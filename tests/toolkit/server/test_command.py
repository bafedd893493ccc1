"""`seqedge serve` as a process of its own."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
import requests
from mock_hub import serving
from running import assert_short_error, seqedge_command

WITHOUT_FASTAPI = "import sys; sys.modules['fastapi'] = None; from seqedge.cli import main; main()"


@contextmanager
def command(*arguments, env):
    line = [sys.executable, "-m", "seqedge", "serve", "--port", "0", "--threads", "1", *arguments]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, env=os.environ | env) as process:
        try:
            yield process, next(line for line in process.stderr if "Serving on" in line).split()[-1]
        finally:
            process.kill()


@pytest.mark.slow
def test_it_downloads_only_what_is_allowed_logs_no_text_and_stops_cleanly(tmp_path, marian_checkpoint):
    with serving(tmp_path) as hub:
        for target in ("de", "fr"):
            hub.publish(f"Helsinki-NLP/opus-mt-en-{target}", marian_checkpoint)
        with command("--download", "de", env=hub.env | {"SEQEDGE_API_KEY": "secret"}) as (process, url):
            fields = {"q": "red cat", "source": "en", "api_key": "secret"}
            assert url.startswith("http://127.0.0.1:")
            assert requests.post(f"{url}/translate", params=fields | {"target": "fr"}).status_code == 400
            assert hub.requests == []
            reply = requests.post(f"{url}/translate", params=fields | {"target": "de"})
            assert reply.json()["translatedText"] == "blue dog"
            process.send_signal(signal.SIGTERM)
            log = process.stderr.read()
            assert process.wait() == 0
    assert "opus-mt-en-de" in log
    assert not any(word in log for word in ("red cat", "red+cat", "blue dog", "secret"))


def test_another_address_needs_a_key():
    done = seqedge_command("serve", "--host", "0.0.0.0")
    assert done.returncode == 2
    assert "--api-key, or --no-api-key" in done.stderr


def test_a_port_in_use_is_named(server):
    assert_short_error(seqedge_command("serve", "--port", str(server.port)), "already in use")


def test_a_missing_extra_is_named():
    done = subprocess.run([sys.executable, "-c", WITHOUT_FASTAPI, "serve"], capture_output=True, text=True)
    assert_short_error(done, "[serve] extra")
