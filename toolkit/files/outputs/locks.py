"""Locks between processes. Their files exist only while they are held."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from seqedge.runtime.errors import InputError

_MAX_NAME_BYTES = 200


def short_name(path: Path) -> str:
    """The name of `path`, or its hash where the name leaves no room for a suffix."""
    name = os.fsencode(path.name)
    return path.name if len(name) <= _MAX_NAME_BYTES else hashlib.sha256(name).hexdigest()


def lock_file(path: Path) -> Path:
    return path.with_name(f".{short_name(path)}.seqedge-lock")


@contextmanager
def locked(path: Path, *, wait: float = 0, name: Path | None = None) -> Iterator[None]:
    """Holds the lock for `path`, after waiting `wait` seconds at most. `name` is what a refusal calls it."""
    from filelock import FileLock, Timeout

    lock = FileLock(lock_file(path))
    try:
        lock.acquire(timeout=wait, poll_interval=0.01)
    except Timeout:
        raise InputError(
            f"Another job is writing {name or path}. Wait for it, or choose another output."
        ) from None
    try:
        yield
    finally:
        # Removed while it is held: filelock starts again when the file that it has locked is gone.
        with suppress(OSError):
            lock_file(path).unlink()
        lock.release()
