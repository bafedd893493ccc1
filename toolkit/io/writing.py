"""Safe writing: a file appears whole or not at all, under a lock, and is as private as its inputs."""

import errno
import hashlib
import json
import os
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO, Self

from seqedge.runtime.errors import InputError, UsageError

_LINE_END_ESCAPES = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}  # to some readers
_MAX_NAME_BYTES = 200
_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
File = Path | int  # an int is an open descriptor, such as that of a redirected stdin
_ACL = "system.posix_acl_access"


def json_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).translate(_LINE_END_ESCAPES)


def json_line(record: object) -> bytes:
    return json_text(record).encode() + b"\n"


def refuse_overwrite(output: Path, *inputs: Path) -> None:
    """Stop if `output` is one of the inputs, under any name."""
    if output.is_file() and any(path.exists() and output.samefile(path) for path in inputs):
        raise UsageError(f"The output {output} is also an input. Choose another output.")


def is_open_as(path: Path | None, stream: IO[Any] | None) -> bool:
    """Whether `path` is the file behind a stream such as stdout."""
    try:
        return bool(
            path and stream and path.is_file() and os.path.samestat(path.stat(), os.fstat(stream.fileno()))
        )
    except OSError:
        return False


@contextmanager
def new_folders(folder: Path) -> Iterator[None]:
    """Makes the folder and those above it, and removes the new ones again if they stay empty."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        if missing:
            folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for path in missing:
            with suppress(OSError):
                path.rmdir()


def check_destination(path: Path) -> None:
    """Stop before any work if a file can't be put at `path`."""
    if path.is_dir():
        raise UsageError(f"The output {path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise InputError(f"Can't write {path}: the folder {path.parent} doesn't exist.")
    if not is_device(path):
        check_writable(path.resolve().parent, path)


def check_writable(folder: Path, output: Path) -> None:
    """Tries it, because a folder's mode doesn't tell of read-only mounts or access lists."""
    try:
        tempfile.TemporaryFile(dir=folder, prefix=".seqedge-").close()
    except OSError as error:
        raise InputError(
            f"Can't write {output}: no file can be made in {folder} ({error.strerror}). Choose another."
        ) from None


def is_device(path: Path) -> bool:
    """Whether `path` is a pipe or a device, which a rename would destroy."""
    return path.exists() and not path.is_file() and not path.is_dir()


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """The error of a write to a full disk doesn't say which file it was."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM:
            error.filename = error.filename or str(path)
        raise


class Draft:
    """A file under a temporary name beside its destination, which is removed unless it is put in place."""

    def __init__(
        self, destination: Path, inputs: Sequence[File] = (), *, is_locked: bool = False, run_bits: int = 0
    ) -> None:
        """Nobody can read the file who can't read `inputs`, or the file that it replaces."""
        # Under a lock the name is fixed, so that the next job clears away the draft of one that was killed.
        mark = "" if is_locked else f".{os.urandom(4).hex()}"
        self.path = destination.with_name(f".{short_name(destination)}{mark}.seqedge-partial")
        self._destination, self._run_bits = destination, run_bits
        self._limits = [*inputs, destination]

    def __enter__(self) -> Self:
        self._usual_mode = self._create(0o666 | self._run_bits)
        if (allowed := allowed_mode(self._limits)) != 0o777:
            # Made anew, as anyone who has opened the empty file could go on reading it after a chmod.
            self.file.close()
            self._create(self._usual_mode & allowed)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.file.close()
        finally:
            self.path.unlink(missing_ok=True)

    def finish(self) -> None:
        self.file.flush()
        os.fsync(self.file.fileno())
        self.file.close()

    def put_in_place(self) -> None:
        mode = self._usual_mode
        if self._destination.exists():
            kept = take_over(self.path, self._destination)
            mode = kept | (self._run_bits & kept >> 2)  # whoever may read a script may run it
        restrict(self.path, self._limits, mode)
        self.path.replace(self._destination)

    def _create(self, mode: int) -> int:
        """Returns the mode that the umask has left."""
        self.path.unlink(missing_ok=True)
        self.file: BinaryIO = open(self.path, "xb", opener=partial(os.open, mode=mode))  # noqa: SIM115
        return os.fstat(self.file.fileno()).st_mode & 0o777


@contextmanager
def atomic_write(path: Path, *, is_locked: bool = False) -> Iterator[BinaryIO]:
    """For seqedge's own files. A user's output goes through `jobs.outputs.claim`, which guards it."""
    with naming(path), Draft(path.resolve(), is_locked=is_locked) as draft:
        yield draft.file
        draft.finish()
        draft.put_in_place()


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


def allowed_mode(inputs: Sequence[File]) -> int:
    """The permission bits that are safe for a new file, whichever group it gets."""
    is_public = all(os.stat(file).st_mode & 0o044 == 0o044 for file in _regular(inputs))  # noqa: PTH116
    return 0o777 if is_public else 0o700


def restrict(path: Path, inputs: Sequence[File], mode: int | None = None) -> None:
    """Gives `path` its present mode or `mode`, less the access of anyone who can't read all of `inputs`."""
    present = stat.S_IMODE(path.stat().st_mode)
    mode = present if mode is None else mode
    for file in _regular(inputs):
        status = os.stat(file)  # noqa: PTH116
        if not status.st_mode & stat.S_IROTH:
            mode &= ~stat.S_IRWXO
            if mode & stat.S_IRWXG and not _join_group(path, file, status.st_gid):
                mode &= ~stat.S_IRWXG
        if not status.st_mode & stat.S_IRGRP:
            mode &= ~stat.S_IRWXG
    if mode != present:
        with suppress(PermissionError):  # FAT and some network mounts have no modes to change
            path.chmod(mode)


def restrict_folder(path: Path, original: Path) -> None:
    """A private folder hides its files whatever their own modes, so its mirror must hide them too."""
    status, mode = original.stat(), stat.S_IMODE(path.stat().st_mode)
    if os.name == "posix" and not status.st_mode & stat.S_IXOTH:
        is_for_group = status.st_mode & stat.S_IXGRP and _join_group(path, original, status.st_gid)
        with suppress(PermissionError):
            path.chmod(mode & ~stat.S_IRWXO & ~(0 if is_for_group else stat.S_IRWXG))


def take_over(path: Path, replaced: Path) -> int:
    """Gives `path` the owner, group and access list of the file that it will replace. Returns that mode."""
    status = replaced.stat()
    if os.name == "posix":
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):  # only root can give a file away
                os.chown(path, owner, group)
    if access_list := _access_list(replaced):
        with suppress(OSError):
            os.setxattr(path, _ACL, access_list)
    return status.st_mode & 0o777


def _join_group(path: Path, file: File, group: int) -> bool:
    """Whether the group bits of `path` now stand for the same people as those of `file`."""
    if path.stat().st_gid != group:
        with suppress(OSError):
            os.chown(path, -1, group)
    return path.stat().st_gid == group and _named_entries(path) == _named_entries(file)


def _access_list(file: File) -> bytes:
    try:
        return os.getxattr(file, _ACL)
    except (AttributeError, OSError):  # it has none, or this isn't Linux
        return b""


def _named_entries(file: File) -> set[bytes]:
    """An access list's entries for users and groups. Each is 8 bytes, and starts with its kind."""
    entries = _access_list(file)[4:]
    return {entries[at : at + 8] for at in range(0, len(entries), 8) if entries[at] in (2, 4, 8)}


def _regular(files: Sequence[File]) -> list[File]:
    """The mode of a pipe or a terminal says nothing about its text."""
    return [file for file in files if os.path.isfile(file)]  # noqa: PTH113
