"""With --no-skips, as in .ci/run, a test can't go unnoticed for lack of a tool."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import pytest

@pytest.mark.skipif(True, reason="needs a tool")
def test_marked(): ...

def test_in_the_body(): pytest.skip("needs a tool")

@pytest.mark.gpu
def test_gpu(): pytest.skip("needs a GPU")

def test_data(shared_data): ...
"""


@pytest.mark.slow
def test_a_skip_fails_unless_it_is_for_a_gpu_or_public_data(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "test_a.py").write_text(TESTS)
    (tmp_path / "test_b.py").write_text("import pytest\npytest.importorskip('no_such_library')")
    monkeypatch.setenv("SEQEDGE_DATA", str(tmp_path / "absent"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    command = [sys.executable, "-m", "pytest", "--no-skips", "--continue-on-collection-errors", "-rfEs"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    failed = {line.split()[1] for line in done.stdout.splitlines() if line.startswith(("FAILED ", "ERROR "))}
    assert failed == {"test_a.py::test_marked", "test_a.py::test_in_the_body", "test_b.py"}
    assert "2 skipped" in done.stdout
