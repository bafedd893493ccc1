"""A file or a pipe as blocks of bytes: reading them, compressing them with gzip or zstd, and hashing them."""

import hashlib
import io
import json
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path, PurePath
from typing import Any, BinaryIO, TypeVar

from seqedge.runtime.errors import InputError, first_line
from seqedge.runtime.media.files import can_rewind

P = TypeVar("P", bound=PurePath)

BLOCK_BYTES = 1 << 20
MAGIC_BYTES = 4

_READ_BYTES = 1 << 16
_BY_SUFFIX = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd"}
# pzstd starts a file with a frame that readers skip.
_BY_MAGIC = {b"\x1f\x8b\x08": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\x50\x2a\x4d\x18": "zstd"}
_LONGEST_ZSTD_WINDOW = 31  # bits; large dumps are made with `zstd --long=31`
_HASH_DIGITS = 24


def read_blocks(stream: BinaryIO) -> Iterator[bytes]:
    """A pipe is read from this call on, so that input gathers while the caller loads or runs a model."""
    if can_rewind(stream):
        return iter(lambda: stream.read(BLOCK_BYTES), b"")
    return iter(_ReadAhead(stream).take, b"")


def read_whole(path: Path, limit: int, title: str = "") -> bytes:
    """A file of at most `limit` bytes. `title` goes before its name in an error, as in "the glossary "."""
    try:
        with path.open("rb") as file:
            return read_at_most(file, limit, str(path))
    except OSError as error:
        raise InputError(f"Can't read {title}{path}: {error.strerror}.") from None


def read_at_most(file: BinaryIO, limit: int, name: str) -> bytes:
    data = io.BytesIO()
    while block := file.read(BLOCK_BYTES):
        data.write(block)
        if data.tell() > limit:
            raise InputError(f"{name}: larger than {limit // 10**6} MB, which is the limit.")
    return data.getvalue()


def at_line_ends(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut after line feeds. A line longer than a block is cut anywhere."""
    held = b""
    for block in blocks:
        held += block
        end = held.rfind(b"\n") + 1 or (len(held) if len(held) >= BLOCK_BYTES else 0)
        if end:
            yield held[:end]
            held = held[end:]
    if held:
        yield held


def count_lines(stream: BinaryIO, name: str = "<stdin>") -> int:
    """The lines left in a file, which is put back where it was; 0 for a pipe."""
    if not can_rewind(stream):
        return 0
    start = stream.tell()
    lines = sum(block.count(b"\n") for block in decompressed(read_blocks(stream), name))
    stream.seek(start)
    return lines


class _ReadAhead:
    """Reads in a thread, because Windows can't poll a pipe."""

    def __init__(self, stream: BinaryIO) -> None:
        self._arrived = bytearray()
        self._ended = False
        self._error: Exception | None = None
        self._changed = threading.Condition()
        # A thread left waiting inside a buffered reader holds its lock, which aborts the interpreter's exit.
        threading.Thread(target=self._read, args=(getattr(stream, "raw", stream),), daemon=True).start()

    def take(self) -> bytes:
        with self._changed:
            self._changed.wait_for(lambda: self._arrived or self._ended)
            if self._error and not self._arrived:
                raise self._error
            block = bytes(self._arrived)
            self._arrived.clear()
            self._changed.notify()
        return block

    def _read(self, stream: BinaryIO) -> None:
        try:
            while block := stream.read(_READ_BYTES):
                with self._changed:
                    self._arrived += block
                    self._changed.notify()
                    self._changed.wait_for(lambda: len(self._arrived) < BLOCK_BYTES)
        except (OSError, ValueError) as error:
            self._error = error
        with self._changed:
            self._ended = True
            self._changed.notify()


def compression_by_name(path: PurePath) -> str | None:
    return _BY_SUFFIX.get(path.suffix.lower())


def compression_of(start: bytes) -> str | None:
    return next((codec for magic, codec in _BY_MAGIC.items() if start.startswith(magic)), None)


def compression_in(file: BinaryIO) -> str | None:
    """The codec of a file that can be rewound, which is put back where it was."""
    position = file.tell()
    codec = compression_of(file.read(MAGIC_BYTES))
    file.seek(position)
    return codec


def without_compression(path: P) -> P:
    """rows.csv for rows.csv.gz."""
    return path.with_suffix("") if compression_by_name(path) else path


def decompressed(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """The blocks as they are, or else what they hold."""
    blocks, start = iter(blocks), b""
    for block in blocks:
        start += block
        if len(start) >= MAGIC_BYTES or not any(magic.startswith(start) for magic in _BY_MAGIC):
            break
    blocks = chain([start] if start else [], blocks)
    if (codec := compression_of(start)) is None:
        yield from blocks
        return
    with decompressing(_BlockStream(blocks), codec, name) as file:
        yield from iter(lambda: file.read(BLOCK_BYTES), b"")


@contextmanager
def decompressing(file: Any, codec: str, name: str) -> Iterator[BinaryIO]:
    import gzip
    import zlib

    reader: Any
    faults: tuple[type[Exception], ...]
    if codec == "gzip":
        reader, faults = gzip.GzipFile(fileobj=file, mode="rb"), (EOFError, gzip.BadGzipFile, zlib.error)
    else:
        zstd = _zstd()
        reader = zstd.ZstdFile(
            file, options={zstd.DecompressionParameter.window_log_max: _LONGEST_ZSTD_WINDOW}
        )
        faults = EOFError, zstd.ZstdError
    try:
        with reader:
            yield reader
    except faults as error:
        raise InputError(f"{name} is cut off or damaged ({codec}: {first_line(error)}).") from None


@contextmanager
def compressing(file: BinaryIO, path: PurePath) -> Iterator[BinaryIO]:
    """Writes into `file` as the name of `path` asks. The same text always gives the same bytes."""
    writer: Any
    if (codec := compression_by_name(path)) is None:
        yield file
        return
    if codec == "gzip":
        import gzip

        writer = gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0)
    else:
        zstd = _zstd()
        writer = zstd.ZstdFile(file, "wb", options={zstd.CompressionParameter.checksum_flag: 1})
    with writer:
        yield writer


def _zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


class _BlockStream(io.RawIOBase):
    """Blocks as a file, which is what the decompressors read."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._rest = blocks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        done = 0
        while done < len(buffer) and (rest := self._rest or memoryview(next(self._blocks, b""))):
            size = min(len(buffer) - done, len(rest))
            buffer[done : done + size], self._rest = rest[:size], rest[size:]
            done += size
        return done


def hash_bytes(blocks: Iterable[bytes]) -> str:
    """CRLF counts as LF, because Git changes line ends from one clone to the next."""
    digest, held = hashlib.sha256(), b""
    for block in blocks:
        block = held + block
        held = b"\r" if block.endswith(b"\r") else b""
        digest.update(block.removesuffix(held).replace(b"\r\n", b"\n"))
    digest.update(held)
    return digest.hexdigest()[:_HASH_DIGITS]


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hash_bytes(iter(lambda: file.read(BLOCK_BYTES), b""))


def hash_values(*values: object) -> str:
    return hash_bytes([json.dumps(values, sort_keys=True).encode()])
