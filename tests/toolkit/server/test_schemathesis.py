import subprocess
import sys

import pytest


@pytest.mark.slow
def test_no_generated_request_gives_a_server_error_or_an_undocumented_reply(start, tmp_path):
    pytest.importorskip("schemathesis")
    server = start()
    options = [
        "--checks",
        "not_a_server_error,response_schema_conformance",
        "--max-examples",
        "10",
        "--seed",
        "1",
    ]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *options]
    done = subprocess.run(
        [*command, "--phases", "examples,fuzzing"], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 0, done.stdout
    assert server.models.asked
    assert 'status="500"' not in server.get("/metrics").text
