"""A checkpoint's tensors, read one at a time, with a record of which were used."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from seqedge.exporters.checkpoint.pickled import Loader, pickled_tensors
from seqedge.exporters.checkpoint.settings import read_settings
from seqedge.runtime.bundle.tensors import Floats
from seqedge.runtime.errors import CheckpointError

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")  # in order of preference

StoredTensors = Mapping[str, tuple[Path, Loader]]  # by name: the file, for messages, and how to read it


class State:
    def __init__(self, tensors: StoredTensors) -> None:
        self.stored = tensors
        self._unused = set(tensors)
        self._derived: dict[str, Callable[[], Floats]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.stored

    def take(self, name: str, *shape: int) -> Floats:
        tensor = self._read(name)
        self._unused.discard(name)
        if tensor.shape != shape:
            raise CheckpointError(
                f"The weight {name} has shape {list(tensor.shape)}, but its config calls for {list(shape)}."
            )
        if tensor.dtype.kind in "iub":
            raise CheckpointError(f"The weight {name} is {tensor.dtype}. Export an unquantized checkpoint.")
        values = np.ascontiguousarray(tensor, np.float32)
        if np.isnan(values.min()):
            raise CheckpointError(f"The weight {name} holds NaN, so the checkpoint is damaged.")
        return values

    def first(self, *names: str) -> str:
        """The first of a tied weight's names that the checkpoint has."""
        return next((name for name in names if name in self), names[0])

    def same(self, first: str, second: str) -> bool:
        return first == second or np.array_equal(self._read(first), self._read(second))

    def derive(self, name: str, make: Callable[[], Floats]) -> None:
        """Offers a weight that the checkpoint implies, or holds in another form."""
        self._derived[name] = make

    def ignore(self, *names: str) -> None:
        self._unused.difference_update(names)

    def ignore_modules(self, *modules: str) -> None:
        prefixes = tuple(f"{module}." for module in modules)
        self.ignore(*(name for name in self.stored if name.startswith(prefixes)))

    def length(self, name: str) -> int:
        return len(self._read(name))

    def refuse_unused(self) -> None:
        if self._unused:
            names = ", ".join(sorted(self._unused)[:3])
            raise CheckpointError(
                f"The checkpoint has {len(self._unused)} weights that its config has no place for: {names}. "
                "If only training uses them, load the model with its class in Transformers, which leaves "
                "them out, and save it again. Otherwise export your own class as FILE.py:NAME."
            )

    def _read(self, name: str) -> NDArray[Any]:
        if name in self._derived:
            return self._derived[name]()
        if name not in self.stored:
            raise CheckpointError(f"The checkpoint lacks the weight {name}.")
        file, load = self.stored[name]
        with _reading(file):
            return load()


def tensors_in(folder: Path) -> StoredTensors:
    return {name: stored for file in _weight_files(folder) for name, stored in tensors_of(file).items()}


def tensors_of(file: Path) -> StoredTensors:
    with _reading(file):
        loaders = _safe_tensors(file) if file.suffix == ".safetensors" else pickled_tensors(file)
    return {_modern(name): (file, loader) for name, loader in loaders.items()}


def _modern(name: str) -> str:
    """The first BERTs kept TensorFlow's names for a norm's weights."""
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")


def _weight_files(folder: Path) -> list[Path]:
    for name in WEIGHT_FILES:
        if (folder / name).is_file():
            return [folder / name]
        if (index := folder / f"{name}.index.json").is_file():
            return [folder / shard for shard in shard_names(index)]
    raise CheckpointError(f"{folder} has no {' or '.join(WEIGHT_FILES)}.")


def shard_names(index: Path) -> list[str]:
    shards = sorted({str(name) for name in read_settings(index).need("weight_map", dict).values()})
    if outside := [shard for shard in shards if Path(shard).name != shard]:
        raise CheckpointError(f"{index} points outside its folder, at {outside[0]!r}.")
    return shards


def _safe_tensors(file: Path) -> dict[str, Loader]:
    def load(name: str) -> NDArray[Any]:
        # Opened for each tensor, so that the pages already read leave the process's memory.
        with safe_open(file, "numpy") as tensors:
            return np.asarray(tensors.get_tensor(name))

    with safe_open(file, "numpy") as tensors:
        return {name: partial(load, name) for name in tensors.keys()}  # noqa: SIM118


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except CheckpointError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise CheckpointError(f"{file} can't be read: {str(error) or type(error).__name__}.") from error
