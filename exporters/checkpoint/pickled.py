"""`pytorch_model.bin`, in its zip and legacy forms, read without PyTorch and without running its code."""

import math
import pickle
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from seqedge.runtime.errors import CheckpointError

Loader = Callable[[], NDArray[Any]]

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGE_TYPES: dict[str, Any] = {
    "FloatStorage": np.float32,
    "DoubleStorage": np.float64,
    "HalfStorage": np.float16,
    "BFloat16Storage": ml_dtypes.bfloat16,
    "LongStorage": np.int64,
    "IntStorage": np.int32,
    "ShortStorage": np.int16,
    "CharStorage": np.int8,
    "ByteStorage": np.uint8,
    "BoolStorage": np.bool_,
}


# Tuples, because a pickle can set the attributes of any other object that it is handed.
class _Storage(NamedTuple):
    key: str
    kind: str
    length: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(_STORAGE_TYPES[self.kind])  # type: ignore[no-any-return]


class _Tensor(NamedTuple):
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _TensorUnpickler(pickle.Unpickler):
    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream, encoding="utf-8")
        self.storages: dict[str, _Storage] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in _STORAGE_TYPES:
            return name
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: _Tensor(storage, offset, shape, strides)
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only tensors are allowed")

    def persistent_load(self, identity: Any) -> _Storage:
        _, kind, key, _, length, *view = identity
        if any(view):
            raise pickle.UnpicklingError("it uses storage views, which PyTorch stopped writing in 0.4")
        return self.storages.setdefault(key, _Storage(key, kind, length))


@dataclass(frozen=True)
class _Contents:
    state: Any
    read: Callable[[_Storage], bytes]


def pickled_tensors(file: Path) -> dict[str, Loader]:
    """Each tensor's name, with a function that reads it."""
    with file.open("rb") as stream:
        is_zip = stream.read(4) == b"PK\x03\x04"
    contents = _open_zip(file) if is_zip else _open_legacy(file)
    if not isinstance(contents.state, dict) or not all(
        isinstance(t, _Tensor) for t in contents.state.values()
    ):
        raise CheckpointError(f"{file} holds something other than a state dict of tensors.")
    return {str(name): partial(_load, contents, tensor) for name, tensor in contents.state.items()}


def _open_zip(file: Path) -> _Contents:
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        root = names[0].partition("/")[0]
        # PyTorch doesn't compress, so this bounds memory by the file's own size with room to spare.
        if sum(member.file_size for member in archive.infolist()) > 4 * file.stat().st_size:
            raise ValueError("it unpacks to more than four times its size")
        if f"{root}/byteorder" in names and archive.read(f"{root}/byteorder") != b"little":
            raise ValueError("it was saved on a big-endian machine")
        with archive.open(f"{root}/data.pkl") as stream:
            state = _TensorUnpickler(stream).load()

    def read(storage: _Storage) -> bytes:
        with zipfile.ZipFile(file) as archive:
            return archive.read(f"{root}/data/{storage.key}")

    return _Contents(state, read)


def _open_legacy(file: Path) -> _Contents:
    """Five pickles (magic, protocol, system, state, storage keys), then each storage's length and bytes."""
    with file.open("rb") as stream:
        if _TensorUnpickler(stream).load() != _LEGACY_MAGIC:
            raise ValueError("it wasn't written by torch.save")
        _TensorUnpickler(stream).load()
        if not _TensorUnpickler(stream).load()["little_endian"]:
            raise ValueError("it was saved on a big-endian machine")
        unpickler = _TensorUnpickler(stream)
        state, starts = unpickler.load(), {}
        for key in _TensorUnpickler(stream).load():
            storage = unpickler.storages[key]
            (length,) = struct.unpack("<q", stream.read(8))
            starts[key] = stream.tell()
            end = stream.seek(length * storage.dtype.itemsize, 1)
            if length != storage.length or end > file.stat().st_size:
                raise ValueError("it is truncated")

    def read(storage: _Storage) -> bytes:
        with file.open("rb") as stream:
            stream.seek(starts[storage.key])
            return stream.read(storage.length * storage.dtype.itemsize)

    return _Contents(state, read)


def _load(contents: _Contents, tensor: _Tensor) -> NDArray[Any]:
    dtype, data = tensor.storage.dtype, contents.read(tensor.storage)
    if math.prod(tensor.shape) * dtype.itemsize > len(data) or min((tensor.offset, *tensor.strides)) < 0:
        raise ValueError("a tensor is larger than its data")
    strides = [stride * dtype.itemsize for stride in tensor.strides]
    return np.ndarray(tensor.shape, dtype, data, tensor.offset * dtype.itemsize, strides)  # checks the bounds
