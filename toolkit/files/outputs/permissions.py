"""Keeps an output from being readable by more people than the files that it comes from."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

File = Path | int  # an int is an open descriptor, such as that of a redirected stdin

_ACL = "system.posix_acl_access"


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
