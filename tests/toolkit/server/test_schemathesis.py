import json
import subprocess
import sys

import pytest

LANGUAGES = {"source": ["en", "auto"], "target": ["de"], "source_lang": ["EN"], "target_lang": ["DE"]}


def with_real_languages(fields):
    """Random names of languages are all refused, and would keep the other parameters from being tried."""
    return fields | {
        name: {"enum": codes} for name, codes in LANGUAGES.items() if isinstance(fields.get(name), dict)
    }


@pytest.mark.slow
def test_no_generated_request_gives_a_server_error_or_an_undocumented_reply(start, tmp_path):
    pytest.importorskip("schemathesis")
    server = start()
    schema = server.get("/openapi.json").json(object_hook=with_real_languages)
    (tmp_path / "openapi.json").write_text(json.dumps(schema))
    checks = ["--checks", "not_a_server_error,response_schema_conformance"]
    options = ["--phases", "examples,fuzzing", "--max-examples", "10", "--seed", "1", "--url", server.url]
    command = [sys.executable, "-m", "schemathesis.cli", "run", "openapi.json", *checks, *options]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert len(server.models.asked) > 5
