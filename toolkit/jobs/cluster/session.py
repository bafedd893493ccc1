"""Joins a Ray cluster, or starts one that stays on this machine."""

import logging
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

from seqedge.jobs.cluster.actor import LOCAL
from seqedge.runtime.errors import InputError, first_line, needing_extra

_CONNECT_SECONDS = 10
_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would upload the working folder
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
}
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # on Linux too, despite its name
# Ray asks Google's metadata service about any TPU that it finds.
LOCAL_NODE = {"include_dashboard": False, "resources": {"TPU": 0}}


@contextmanager
def session(address: str, **node: object) -> Iterator[None]:
    """Where the program has already called `ray.init`, that connection is used and left open.

    `node` holds further arguments of `ray.init`.
    """
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, _ENVIRONMENT))
        # Ray's core prints a false alarm about the arguments that Ray Data gives to every actor.
        os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
        with needing_extra("ray", "`ray`"):
            import pyarrow  # noqa: F401
            import ray.data
        if not ray.is_initialized():
            if address == LOCAL:
                stack.enter_context(kept_on_this_machine())
                stack.enter_context(_with_a_token())
            stack.callback(ray.shutdown)
            stack.enter_context(_quiet())
            _connect(address, **(LOCAL_NODE if address == LOCAL else {}), **node)
        yield


@contextmanager
def kept_on_this_machine() -> Iterator[None]:
    """Nodes that start in this block listen on the loopback address, and contact no other.

    Even with usage statistics and the dashboard off, Ray starts the dashboard's server, which then asks the
    metadata services of three clouds where it is. No setting stops that, so that server isn't started.
    `patch.object` raises if a release of Ray renames what it replaces.
    """
    from ray._private import ray_constants, services

    with (
        patch.dict(os.environ, _ENVIRONMENT | _LOOPBACK_ONLY),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(services, "start_api_server", lambda *_, **__: (None, None)),
    ):
        yield


@contextmanager
def _with_a_token() -> Iterator[None]:
    """Without a token, any user of this machine could run code in the cluster."""
    from ray._raylet import AuthenticationTokenLoader, Config

    def read_environment() -> None:
        Config.initialize("")
        AuthenticationTokenLoader.instance().reset_cache()

    try:
        with patch.dict(os.environ, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32)):
            read_environment()
            yield
    finally:
        read_environment()


@contextmanager
def _quiet() -> Iterator[None]:
    """Ray Data narrates each run on stderr."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("ray", "ray.data")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


def _connect(address: str, **node: object) -> None:
    import ray

    try:
        if ":" in address:  # Ray would go on trying for many minutes
            parts = urlsplit(f"//{address}")
            socket.create_connection((parts.hostname, parts.port or 0), _CONNECT_SECONDS).close()
        with _without_stderr():  # Ray's core announces its log level there, whichever that is
            ray.init(address, configure_logging=False, log_to_driver=False, **node)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(f"Can't use the Ray cluster {address!r}: {first_line(error)}") from None


@contextmanager
def _without_stderr() -> Iterator[None]:
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
