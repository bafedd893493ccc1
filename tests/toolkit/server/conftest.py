import pytest
from servers import RunningServer


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(scope="session")
def server():
    """For tests that need neither settings nor a fresh start."""
    running = RunningServer()
    yield running
    running.stop()


@pytest.fixture
def start():
    started = []

    def start(models=None, **settings):
        started.append(RunningServer(models, **settings))
        return started[-1]

    yield start
    for running in started:
        running.stop()
