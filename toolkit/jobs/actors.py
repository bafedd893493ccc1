"""The actors of a job on a cluster, and how their model reaches them."""

import hashlib
import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from seqedge.jobs.windows import Window, WindowTranslator, packed
from seqedge.models.cache import bundle_for
from seqedge.models.loading import LoadOptions, ModelName
from seqedge.runtime.cache_folder import cache_folder
from seqedge.runtime.devices.device import CPU, parse_device
from seqedge.runtime.errors import SeqedgeError, SourceTooLongError, UsageError, needing_extra
from seqedge.translation.options import TranslateOptions, is_auto
from seqedge.translator import Translator

LOCAL = "local"


_PIECE_BYTES = 32 << 20


@dataclass(frozen=True)
class Cluster:
    """Which cluster a job runs on, and the model that its actors load."""

    address: str
    model: ModelName | None
    loading: LoadOptions  # `threads` are those of each actor
    device: str  # the actors', in place of that of `loading`, which this machine must have
    load: Callable[[str, LoadOptions], Translator] = Translator

    def __post_init__(self) -> None:
        if not isinstance(self.address, str) or not self.address.strip() or "://" in self.address:
            raise UsageError(
                f"`ray` is 'local', 'auto' or the HOST:PORT of a cluster that this machine is a node of, "
                f"not {self.address!r}."
            )
        parse_device(self.device)

    @property
    def actor_device(self) -> str:
        """Without a GPU's number, as Ray shows each actor only its own."""
        return "cpu" if parse_device(self.device) in (None, CPU) else self.device.partition(":")[0]


@dataclass(frozen=True)
class ShippedModel:
    """A bundle in the object store. It lasts as long as the driver that shipped it."""

    digest: str
    files: dict[str, list[Any]]  # each file's path in the bundle, and references to its pieces

    def unpack(self) -> Path:
        """The bundle's folder in this node's cache. Only the first actor on a node fetches it."""
        import ray
        from filelock import FileLock

        from seqedge.exporters.bundle.staging import scratch_folder

        folder = cache_folder() / "shipped" / self.digest
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                with scratch_folder(folder.parent) as draft:
                    for name, pieces in self.files.items():
                        (draft / name).parent.mkdir(parents=True, exist_ok=True)
                        with (draft / name).open("wb") as file:
                            file.writelines(map(ray.get, pieces))
                    draft.rename(folder)
        return folder


def ship_model(model: ModelName, *, device: str = "cpu", offline: bool = False) -> ShippedModel:
    """A model that a `ColumnTranslator` can load on any node of the Ray cluster that is connected.

    A checkpoint or a hub id is first exported for the actors' `device`, on this machine.
    """
    with needing_extra("ray", "Shipping a model"):
        import ray
    if not ray.is_initialized():
        raise UsageError("A model is shipped to a running cluster. Call ray.init first.")
    folder = bundle_for(model, offline=offline, device=device)
    digest, files = hashlib.sha256(), dict[str, list[Any]]()
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in name.parts):
            digest.update(f"{name.as_posix()}\0{path.stat().st_size}\0".encode())
            pieces = files[name.as_posix()] = []
            with path.open("rb") as file:
                while piece := file.read(_PIECE_BYTES):
                    digest.update(piece)
                    pieces.append(ray.put(piece))
    return ShippedModel(digest.hexdigest()[:24], files)


class SentFile(NamedTuple):
    name: str
    data: bytes


def sent_files(options: TranslateOptions) -> dict[str, SentFile]:
    """The glossary and the memory, where they are files, which the nodes don't have."""
    paths = options.files
    if paths and is_auto(options.source):
        raise UsageError(f"With `ray`, a `{next(iter(paths))}` file needs one named `source`.")
    return {option: SentFile(path.name, path.read_bytes()) for option, path in paths.items()}


class WindowActor:
    """Holds one `Translator`. Each row of a batch is a window as JSON, and gives its results or an error.

    `ColumnTranslator` is the actor for users' own rows. A window also carries what settles its file's
    language, and an error in it must fail that file alone.
    """

    def __init__(
        self,
        cluster: Cluster,
        model: Path | ShippedModel,
        options: TranslateOptions,
        files: dict[str, SentFile],
    ) -> None:
        self._cluster, self._model, self._options, self._files = cluster, model, options, files

    def __call__(self, batch: Any) -> Any:
        import pyarrow as pa

        answers = [json.dumps(self._answer(Window(*json.loads(row)))) for row in batch["window"].to_pylist()]
        return pa.table({"key": batch["key"], "answer": answers})

    def _answer(self, window: Window) -> dict[str, object]:
        """An error travels as text, as Ray would wrap it in a traceback or start the actor again."""
        try:
            return {"results": packed(self._translator(window))}
        except SeqedgeError as error:
            answer = {
                "error": str(error),
                "type": type(error).__name__,
                "is_loaded": "_translator" in vars(self),
            }
            return answer | ({"index": error.index} if isinstance(error, SourceTooLongError) else {})

    @cached_property
    def _translator(self) -> WindowTranslator:
        cluster, options = self._cluster, self._options
        folder = str(self._model.unpack() if isinstance(self._model, ShippedModel) else self._model)
        loading = replace(cluster.loading, device=cluster.actor_device)
        translator = cluster.load(folder, loading)
        if self._files:
            with tempfile.TemporaryDirectory(prefix="seqedge-") as scratch:
                paths: dict[str, Any] = {
                    option: Path(scratch, option, file.name) for option, file in self._files.items()
                }
                for option, path in paths.items():
                    path.parent.mkdir()
                    path.write_bytes(self._files[option].data)
                languages = translator.languages(options.source, options.target)
                options = replace(options, **paths).with_files_read(*languages)
        return WindowTranslator(translator, options)
