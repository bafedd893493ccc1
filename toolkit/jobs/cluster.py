"""A job on a cluster is the ordinary job, whose windows are read ahead and translated elsewhere.

The ordinary job still writes each output and its journal, so each row is written once, and in its place.
Ray Data schedules the windows, and repeats those of an actor that dies.
"""

import json
import logging
import os
import secrets
import socket
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from math import gcd
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch
from urllib.parse import urlsplit

from seqedge.io.streams import hash_values
from seqedge.jobs.actors import LOCAL, Cluster, WindowActor, sent_files, ship_model
from seqedge.jobs.job import FileJob, Input
from seqedge.jobs.journal import Journal, journal_path
from seqedge.jobs.outputs import Output
from seqedge.jobs.record import Records
from seqedge.jobs.stream import in_windows, open_rows
from seqedge.jobs.updating import planned_entry
from seqedge.jobs.windows import Window, unpacked
from seqedge.models.cache import bundle_for, first_available
from seqedge.runtime import errors
from seqedge.runtime.errors import (
    DeviceError,
    InputError,
    SeqedgeError,
    SourceTooLongError,
    UsageError,
    first_line,
    needing_extra,
)
from seqedge.runtime.results import Translation
from seqedge.translation.options import TranslateOptions, is_auto

# A dataset is made of blocks that already exist, so a long job is several, which bounds the memory.
_ROUND_BYTES = 128 << 20
_ROUND_WINDOWS = 10_000
_MOST_THREADS = 4  # of an actor, unless the user says. Small actors share out the last windows evenly
_CONNECT_SECONDS = 10
_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would upload the working folder
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
}
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # on Linux too, despite its name
# Ray asks Google's metadata service about any TPU that it finds.
LOCAL_NODE = {"include_dashboard": False, "resources": {"TPU": 0}}


class Shard(NamedTuple):
    input: Path
    output: Path
    kind: str


@contextmanager
def on_cluster(job: FileJob, shards: Iterable[Shard]) -> Iterator[None]:
    """In this block, the job's actors translate the shards' windows, which must be asked for in order.

    The cluster is contacted when the first is asked for, so not at all if everything is up to date.
    """
    assert job.cluster
    with closing(_translated(job, job.cluster, _unfinished(job, shards))) as answers:

        def translate(window: Window) -> list[Translation]:
            wanted = _key(window)
            job.failed_to_start = True  # a fault of the cluster is not that of one file
            # This passes over the rest of a shard that has failed.
            answer = next((answer for key, answer in answers if key == wanted), None)
            if answer is None:
                raise InputError("An input changed while it was being translated. Run it again.")
            job.failed_to_start = not answer.get("is_loaded", True)
            if "index" in answer:
                error = SourceTooLongError(answer["index"], 0, 0)
                error.args = (answer["error"],)
                raise error
            if "error" in answer:
                raise getattr(errors, answer["type"], InputError)(answer["error"])
            return unpacked(window, answer["results"])

        job.actors = translate
        yield


def _unfinished(job: FileJob, shards: Iterable[Shard]) -> Iterator[tuple[bytes, Window]]:
    records = Records()
    for path, output, kind in shards:
        # The ordinary job meets the same fault at the same row, and reports it.
        with suppress(SeqedgeError, OSError), ExitStack() as stack:
            input, saved = Input.at(path), journal_path(output)
            if planned_entry(job, input, kind, found := Output(output, records)) is None:
                continue
            journal = Journal(stack.enter_context(saved.open("rb")), job) if saved.is_file() else None
            file, is_saved = stack.enter_context(input.open()), not found.is_device
            rows = stack.enter_context(open_rows(job, input, file, kind, is_saved))
            for _, windows in in_windows(rows, kind, job.options, is_saved):
                yield from (
                    (_key(window), window) for window in windows if not (journal and journal.find(window))
                )


def _key(window: Window) -> bytes:
    return hash_values(window).encode()


def _translated(
    job: FileJob, cluster: Cluster, windows: Iterable[tuple[bytes, Window]]
) -> Generator[tuple[bytes, dict[str, Any]], None, None]:
    """Each window's key and its actor's answer, in order."""
    files, bundle = sent_files(job.options), _bundle(job, cluster)
    with session(cluster.address):
        import ray

        cores, actors = _actors(cluster)
        cluster = replace(cluster, loading=replace(cluster.loading, threads=cores))
        model = bundle if cluster.address == LOCAL and len(ray.nodes()) == 1 else ship_model(bundle)
        windows = iter(windows)
        while blocks := _round(windows):
            size = min(actors, len(blocks))
            dataset = _dataset(blocks).map_batches(
                WindowActor,
                fn_constructor_args=(cluster, model, TranslateOptions(**job.options.arguments), files),
                batch_size=1,
                batch_format="pyarrow",
                # With a minimum of one, the job also moves on a cluster that others are using.
                compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=size, max_size=size),
                num_cpus=cores,
                num_gpus=int(cluster.actor_device != "cpu"),
            )
            del blocks
            yield from _answers(dataset)


def _answers(dataset: Any) -> Iterator[tuple[bytes, dict[str, Any]]]:
    import ray

    try:
        for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            yield from ((row["key"], json.loads(row["answer"])) for row in batch.to_pylist())
    except ray.exceptions.RayError as error:
        cause = str(error).strip().rpartition("\n")[2]  # of a traceback
        raise InputError(f"The job failed on the Ray cluster: {cause}") from error


def _bundle(job: FileJob, cluster: Cluster) -> Path:
    offline, options = cluster.loading.offline, job.options
    if cluster.model is not None:
        return bundle_for(cluster.model, offline=offline, device=cluster.actor_device)
    if not is_auto(options.source):
        from seqedge.models.choice import choose_bundles, pair_of

        choose = partial(choose_bundles, pair_of(options.source, options.target), offline)
        bundle, *others = first_available(cluster.actor_device, choose)
        if not others:
            return bundle
    raise UsageError(
        "With `ray`, each actor holds one model, and these languages need several. Name one with `model`."
    )


def _actors(cluster: Cluster) -> tuple[int, int]:
    """The cores of each actor, and the number of actors that the cluster has room for."""
    import ray

    uses_gpu = cluster.actor_device != "cpu"
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    sizes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes]
    sizes = [(cpus, gpus) for cpus, gpus in sizes if cpus and (gpus or not uses_gpu)]
    if not sizes:
        raise DeviceError(f"The Ray cluster has no node with {'a GPU' if uses_gpu else 'a CPU'}.")
    each = gcd(*(max(cpus // gpus, 1) if uses_gpu else cpus for cpus, gpus in sizes))
    cores = cluster.loading.threads or max(size for size in range(1, _MOST_THREADS + 1) if each % size == 0)
    actors = sum(min(cpus // cores, gpus) if uses_gpu else cpus // cores for cpus, gpus in sizes)
    if not actors:
        raise DeviceError(f"No node of the Ray cluster has {cores} cores for an actor. Lower `threads`.")
    return cores, actors


def _round(windows: Iterable[tuple[bytes, Window]]) -> list[Any]:
    import pyarrow as pa

    blocks, size = [], 0
    for key, window in windows:
        blocks.append(pa.table({"key": [key], "window": [json.dumps(window, ensure_ascii=False)]}))
        size += blocks[-1].nbytes
        if size >= _ROUND_BYTES or len(blocks) >= _ROUND_WINDOWS:
            break
    return blocks


def _dataset(blocks: list[Any]) -> Any:
    import ray

    dataset = ray.data.from_blocks(blocks)
    dataset.context.execution_options.preserve_order = True
    dataset.context.enable_progress_bars = dataset.context.print_on_execution_start = False
    return dataset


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
